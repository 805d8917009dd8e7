"""MLRN-P, the comparators paper's own baseline (Appendix E): its model without comparators."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_relational.layers import MLP, ResidualMLP, checks
from keras_relational.layers.base import Tensor, WeightedLayer, register
from keras_relational.layers.grid_lines import embed_lines
from keras_relational.models import comparator
from keras_relational.models.perception import perceive, perceive_compactly


@register
class RowColumnRelation(WeightedLayer):
    """`RowColumnComparator` with a network on `a || b` in the place of each comparator.

    It maps `[context, candidates]` to the scores `(batch, n)` and the sum of the four complete
    lines' embeddings.
    """

    def __init__(self, pair_units: Sequence[int], line_units: Sequence[int], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.pair_units = checks.positive_ints("pair_units", pair_units, allow_empty=False)
        self.line_units = checks.positive_ints("line_units", line_units, allow_empty=False)

    def build(self, input_shape: Any) -> None:
        features = checks.puzzle_features(*checks.input_list(input_shape, "context", "candidates"))
        self.pair_relation = ResidualMLP(self.pair_units, **self._sublayer_settings("pairs"))
        self.pair_relation.build((None, 2 * features))
        self.line_relation = MLP((*self.line_units, 1), **self._sublayer_settings("lines"))
        self.line_relation.build((None, 6 * self.pair_units[-1]))

    def call(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        def relate(a: Tensor, b: Tensor) -> Tensor:
            pairs = self.pair_relation
            return pairs.from_product(
                pairs.partial_product(a, 0) + pairs.partial_product(b, a.shape[-1])
            )

        complete, completed = embed_lines(relate, inputs[0], inputs[1], self.pair_units[-1:])
        lines, count, width = self.line_relation, ops.shape(inputs[1])[1], self.line_units[0]
        # (batch, candidate, direction, other line, width)
        of_candidate = ops.reshape(lines.partial_product(completed, 0), (-1, count, 2, 1, width))
        of_context = lines.partial_product(complete, complete.shape[-1])
        scores = lines.from_product(of_candidate + ops.reshape(of_context, (-1, 1, 2, 2, width)))
        return [ops.sum(scores, axis=(2, 3, 4)), ops.sum(complete, axis=1)]

    def compute_output_shape(self, input_shape: Any) -> list[checks.Shape]:
        batch, count, _ = input_shape[1]
        return [(batch, count), (batch, 3 * self.pair_units[-1])]


def build(
    size: str, rule_bits: int, attribute_bits: int, latents: int | None = None
) -> keras.Model:
    """See `keras_relational.models.build`."""
    if size == "paper":
        embedded = perceive(comparator.paper_encoder(latents), attribute_bits)
    else:
        embedded = perceive_compactly(attribute_bits, latents)
    pair_units, line_units = comparator.DENSE_UNITS[size]
    panels = embedded.tagged(size)
    logits, lines = RowColumnRelation(pair_units, line_units, name="reasoner")(panels)
    rules = MLP((*line_units, rule_bits), name="rule_head")(lines) if rule_bits else None
    return embedded.finish(f"mlrn_p_{size}", logits, rules)
