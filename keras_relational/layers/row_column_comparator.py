"""The two-level comparator for 3 x 3 puzzles."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_relational.layers import checks
from keras_relational.layers.base import Tensor, WeightedLayer, register
from keras_relational.layers.grid_lines import embed_lines
from keras_relational.layers.low_dim_comparator import LowDimComparator
from keras_relational.layers.low_dim_projection import LowDimProjection
from keras_relational.layers.mlp import MLP


@register
class RowColumnComparator(WeightedLayer):
    """Compares panels within each row and column, then compares the rows and the columns.

    From section 2.4 and Appendix E of the comparators paper. A `LowDimComparator`
    takes differences, `e_ij = f1(o_i, o_j)`, and a line's embedding is
    `r_ijk = e_ij || e_ik || e_jk`. The second level is `f2(r, s) = g(|p(r) - p(s)|)`. A
    candidate's score is the sum of `f2` between the row it completes and the other two
    rows, and between the column it completes and the other two columns.

    With `per_projection`, the first level's K projections stay apart until that last `g`.
    One small comparator network and one `p` serve them all, so a rule that is learned on
    one attribute holds for every other.

    Each panel and line is projected once, and 14 pairs serve all candidates: 8 candidates
    take 46 pairs, not 144. No score depends on another candidate.

    Args:
        pair_projections: K of the first level.
        pair_units: The layer widths of the first level's residual combiner, or with
            `per_projection` of its shared comparator.
        line_projections: K of the second level.
        line_units: The hidden widths of the second level's combiner, which ends in a score.
        activation: The activation inside both levels.
        per_projection: Whether each first-level projection is compared on its own.
        projection_initializer: The initializer of the first level's projections, if not
            `kernel_initializer`.
        return_lines: Whether to return the sum of the four complete lines' embeddings too.
        **kwargs: `Dense`'s initializers, regularizers and constraints.

    Call arguments:
        inputs: `[context, candidates]`, float tensors `(batch, 8, features)` and
            `(batch, n, features)`.

    Returns:
        Scores `(batch, n)`; if `return_lines`, also a tensor `(batch, 3 * pair_units[-1])`,
        which `per_projection` makes K times as wide.

    Example:

    >>> layer = RowColumnComparator(16, (32, 32, 8), 16, (32,))
    >>> tuple(layer([ops.ones((2, 8, 10)), ops.ones((2, 5, 10))]).shape)
    (2, 5)
    """

    def __init__(
        self,
        pair_projections: int,
        pair_units: Sequence[int],
        line_projections: int,
        line_units: Sequence[int],
        activation: Any = "relu",
        *,
        per_projection: bool = False,
        projection_initializer: Any = None,
        return_lines: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.pair_projections = checks.positive_int("pair_projections", pair_projections)
        self.pair_units = checks.positive_ints("pair_units", pair_units, allow_empty=False)
        self.line_projections = checks.positive_int("line_projections", line_projections)
        self.line_units = checks.positive_ints("line_units", line_units)
        self.activation = keras.activations.get(activation)
        self.per_projection = per_projection
        self.projection_initializer = keras.initializers.get(
            projection_initializer or self.kernel_initializer
        )
        self.return_lines = return_lines
        self._groups = self.pair_projections if per_projection else 1
        self._line_width = self._groups * 3 * self.pair_units[-1]

    def build(self, input_shape: Any) -> None:
        self.pair_comparator = self._add_layer(
            LowDimComparator,
            "pair_comparator",
            [(None, checks.puzzle_features(input_shape))] * 2,
            self.pair_projections,
            comparator_units=self.pair_units if self.per_projection else (),
            share_comparator=True,
            combiner_units=() if self.per_projection else self.pair_units,
            activation=self.activation,
            residual_combiner=True,
            projection_initializer=self.projection_initializer,
        )
        self.line_projection = self._add_layer(
            LowDimProjection, "line_projection", 3 * self.pair_units[-1], self.line_projections
        )
        width, units = self._groups * self.line_projections, (*self.line_units, 1)
        self.combiner = self._add_layer(MLP, "combiner", width, units, self.activation)

    def call(self, inputs: Sequence[Tensor]) -> Tensor | list[Tensor]:
        pairs, one_pair = self.pair_comparator, (self._groups, self.pair_units[-1])
        complete, completed = embed_lines(pairs.compare, map(pairs.project, inputs), one_pair)
        count, width = ops.shape(inputs[1])[1], self._groups * self.line_projections
        # (batch, candidate, direction, other line, width)
        of_candidate = ops.reshape(self.line_projection(completed), (-1, count, 2, 1, width))
        of_context = ops.reshape(self.line_projection(complete), (-1, 1, 2, 2, width))
        scores = ops.sum(self.combiner(ops.abs(of_candidate - of_context)), axis=(2, 3, 4))
        if not self.return_lines:
            return scores
        return [scores, ops.reshape(ops.sum(complete, axis=1), (-1, self._line_width))]

    def compute_output_shape(self, input_shape: Any) -> Any:
        batch, count, _ = input_shape[1]
        return [(batch, count), (batch, self._line_width)] if self.return_lines else (batch, count)
