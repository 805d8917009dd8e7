"""Compares the lines of a 3 x 3 puzzle, one feature at a time."""

from collections.abc import Sequence
from typing import Any

from keras import ops

from keras_relational.layers import checks
from keras_relational.layers.base import Tensor, WeightedLayer, register
from keras_relational.layers.low_dim_projection import LowDimProjection
from keras_relational.layers.mlp import MLP
from keras_relational.layers.rule_comparator import GRID_LINES

#: The numbers that each feature gives to the summary, and gets back from it.
_EXCHANGED = 4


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
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.projections = checks.positive_int("projections", projections)
        self.line_units = line_units and checks.positive_int("line_units", line_units)
        self.judge_units = checks.positive_int("judge_units", judge_units)
        self.summary_units = checks.positive_int("summary_units", summary_units)
        self.columns = columns

    def build(self, input_shape: Any) -> None:
        features = checks.puzzle_features(*checks.input_list(input_shape, "context", "candidates"))
        count = self.projections

        def network(name: str, inputs: int, *units: int, activate: bool = False) -> MLP:
            layer = MLP(units, activate_final=activate, **self._sublayer_settings(name))
            layer.build((None, inputs))
            return layer

        self.projection = LowDimProjection(1, count, **self._sublayer_settings("projection"))
        self.projection.build((None, 3))
        if self.line_units:
            self.line_network = network("line_network", 3, self.line_units, count)
        self.brief = network("brief", 2 * count, self.judge_units, _EXCHANGED, activate=True)
        self.summary = network("summary", features * _EXCHANGED, self.summary_units, activate=True)
        self.advice = network("advice", self.summary_units, features * _EXCHANGED)
        self.judge = network("judge", 3 * count + _EXCHANGED, self.judge_units, 1)

    def call(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        context, candidates = inputs
        count, features, width = ops.shape(candidates)[1], context.shape[-1], self.projections
        padding, directions, lines = ops.zeros_like(candidates), 1 + bool(self.columns), []
        for first, second, third in GRID_LINES[:directions]:
            cells = [ops.take(context, list(i), axis=1) for i in zip(first, second, strict=True)]
            opening = [context[:, i : i + 1] + padding for i in third[:2]]
            lines += [ops.stack(cells, axis=-1), ops.stack([*opening, candidates], axis=-1)]
        triples = ops.reshape(ops.concatenate(lines, axis=1), (-1, 3))
        points = self.projection(triples)[:, 0]
        if self.line_units:
            points += self.line_network(triples)
        # (batch * directions, line, feature, projection)
        points = ops.reshape(points, (-1, count + 2, features, width))
        mean = (points[:, 0] + points[:, 1]) / 2
        given = ops.concatenate([ops.abs(points[:, 0] - points[:, 1]), mean], axis=-1)
        summary = self.summary(ops.reshape(self.brief(given), (-1, features * _EXCHANGED)))
        advice = ops.reshape(self.advice(summary), (-1, features, _EXCHANGED))
        shared = self.judge.partial_product(ops.concatenate([given, advice], axis=-1), width)
        own = self.judge.partial_product(ops.abs(points[:, 2:] - mean[:, None]), 0)
        judged = self.judge.from_product(own + shared[:, None])
        scores = ops.sum(ops.reshape(judged, (-1, directions, count, features)), axis=(1, 3))
        summaries = ops.reshape(summary, (-1, directions, self.summary_units))
        return [scores / directions, ops.max(summaries, axis=1)]

    def compute_output_shape(self, input_shape: Any) -> Any:
        batch, count, _ = input_shape[1]
        return [(batch, count), (batch, self.summary_units)]

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "projections": self.projections,
            "line_units": self.line_units,
            "judge_units": self.judge_units,
            "summary_units": self.summary_units,
            "columns": self.columns,
        }
