"""Compares the lines of a 3 x 3 puzzle, one feature at a time."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from keras import ops

from keras_relational.layers import checks
from keras_relational.layers.base import Tensor, WeightedLayer, register
from keras_relational.layers.grid_lines import stack_lines
from keras_relational.layers.low_dim_projection import LowDimProjection
from keras_relational.layers.mlp import MLP


@register
class LineComparator(WeightedLayer):
    """Projects a feature's three values in a line onto a few dimensions, and compares lines.

    Constants, progressions, sums and permutations all keep some projection the same from
    line to line, so a linear projection and an absolute difference can find them, and
    answers alone train that quickly. One small judge serves every feature. It sees how far
    a candidate's line lies from the mean of the complete lines, how far those lie from each
    other, their mean, and a summary of all features. A score is the sum of its judgements,
    and never depends on another candidate.

    Args:
        projections: How many projections of a line are compared.
        line_units: If not 0, the width of a hidden layer beside the linear projection.
            Set operations need it.
        judge_units: The judge's width.
        summary_units: The summary's width.
        columns: Whether columns are read as well as rows.
        exchanged: How many numbers each feature gives to the summary, and gets back from it.
        **kwargs: `Dense`'s initializers, regularizers and constraints.

    Call arguments:
        inputs: `[context, candidates]`, float tensors `(batch, 8, features)` and
            `(batch, n, features)`.

    Returns:
        Scores `(batch, n)` and the context's summary `(batch, summary_units)`.

    Example:

    >>> layer = LineComparator(summary_units=32)
    >>> [tuple(x.shape) for x in layer([ops.ones((2, 8, 10)), ops.ones((2, 5, 10))])]
    [(2, 5), (2, 32)]
    """

    def __init__(
        self,
        projections: int = 8,
        line_units: int = 0,
        judge_units: int = 16,
        summary_units: int = 128,
        *,
        columns: bool = False,
        exchanged: int = 4,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.projections = checks.positive_int("projections", projections)
        self.line_units = line_units and checks.positive_int("line_units", line_units)
        self.judge_units = checks.positive_int("judge_units", judge_units)
        self.summary_units = checks.positive_int("summary_units", summary_units)
        self.columns = columns
        self.exchanged = checks.positive_int("exchanged", exchanged)
        self._directions = 2 if columns else 1

    def build(self, input_shape: Any) -> None:
        features = checks.puzzle_features(input_shape)
        count, exchanged = self.projections, self.exchanged
        linear, relu = (partial(self._add_layer, MLP, activate_final=x) for x in (False, True))
        self.projection = self._add_layer(LowDimProjection, "projection", 3, 1, count)
        if self.line_units:
            self.line_network = linear("line_network", 3, (self.line_units, count))
        # Each feature sends a `brief` to the summary, and gets `advice` for its judge in return.
        self.brief = relu("brief", 2 * count, (self.judge_units, exchanged))
        self.summary = relu("summary", features * exchanged, (self.summary_units,))
        self.advice = linear("advice", self.summary_units, (features * exchanged,))
        self.judge = linear("judge", 3 * count + exchanged, (self.judge_units, 1))

    def call(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        # Each direction of each puzzle is one `row` of the tensors below.
        context, candidates = inputs
        count, features, directions = ops.shape(candidates)[1], context.shape[-1], self._directions
        triples = stack_lines(context, candidates, directions)
        points = self.projection(triples)[:, 0]
        if self.line_units:
            points += self.line_network(triples)
        points = ops.reshape(points, (-1, count + 2, features, self.projections))
        first, second, completed = points[:, 0], points[:, 1], points[:, 2:]
        mean = (first + second) / 2  # (rows, features, projections)

        rule = ops.concatenate([ops.abs(first - second), mean], axis=-1)
        summary = self.summary(ops.reshape(self.brief(rule), (-1, features * self.exchanged)))
        advice = ops.reshape(self.advice(summary), (-1, features, self.exchanged))

        # The judge reads `distance || rule || advice`. The last two serve all candidates.
        shared = ops.concatenate([rule, advice], axis=-1)
        judged = self.judge.on_parts(ops.abs(completed - mean[:, None]), shared[:, None])
        scores = ops.sum(ops.reshape(judged, (-1, directions, count, features)), axis=(1, 3))
        summaries = ops.reshape(summary, (-1, directions, self.summary_units))
        return [scores / directions, ops.max(summaries, axis=1)]

    def compute_output_shape(self, input_shape: Any) -> Any:
        batch, count, _ = input_shape[1]
        return [(batch, count), (batch, self.summary_units)]
