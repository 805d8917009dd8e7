"""The Wild Relation Network (Barrett et al., 2018), and VAE-WReN (Steenbrugge et al., 2018)."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_relational.layers import MLP, PanelEncoder, checks
from keras_relational.layers.base import Tensor, WeightedLayer, register
from keras_relational.models.perception import perceive, perceive_compactly, score_each


@register
class WildRelation(WeightedLayer):
    """Sums `g(x_i || x_j)` over the 81 ordered pairs of each completed grid.

    It maps `[context, candidates]` to `(batch, n, units[-1])`. The context's 64 pairs serve all
    candidates, and `g`'s first layer is applied to each panel once.
    """

    def __init__(self, units: Sequence[int], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = checks.positive_ints("units", units, allow_empty=False)

    def build(self, input_shape: Any) -> None:
        features = checks.puzzle_features(*checks.input_list(input_shape, "context", "candidates"))
        self.relation = MLP(self.units, activate_final=True, **self._sublayer_settings("relation"))
        self.relation.build((None, 2 * features))

    def call(self, inputs: Sequence[Tensor]) -> Tensor:
        (first, second), (candidate_first, candidate_second) = (
            [self.relation.partial_product(x, offset) for offset in (0, x.shape[-1])]
            for x in inputs
        )
        shared = self.relation.from_product(_crossed(first, second))
        with_candidate = [
            _crossed(candidate_first, second),
            _crossed(candidate_second, first),
            ops.expand_dims(candidate_first + candidate_second, 2),
        ]
        with_candidate = self.relation.from_product(ops.concatenate(with_candidate, axis=2))
        return ops.sum(with_candidate, axis=2) + ops.expand_dims(ops.sum(shared, axis=(1, 2)), 1)

    def compute_output_shape(self, input_shape: Any) -> checks.Shape:
        return (*input_shape[1][:2], self.units[-1])


def _crossed(a: Tensor, b: Tensor) -> Tensor:
    return ops.expand_dims(a, 2) + ops.expand_dims(b, 1)


def build(
    size: str, rule_bits: int, attribute_bits: int, latents: int | None = None, vae: bool = False
) -> keras.Model:
    """See `keras_relational.models.build`. VAE-WReN differs in its encoder alone."""
    name = f"{'vae_wren' if vae else 'wren'}_{size}"
    if size == "compact":
        embedded = perceive_compactly(attribute_bits, latents)
        panels = embedded.tagged(size)
        relations = WildRelation((128, 64), name="reasoner")(panels)
        # The candidates differ in 17 of the 81 pairs. Without this, the others drown them.
        relations = keras.layers.BatchNormalization(momentum=0.9, name="pooled")(relations)
        return embedded.finish(name, *score_each(relations, (128,), rule_bits))
    encoder = PanelEncoder(
        (32, 32, 32, 32),
        (256, latents or 64) if vae else (latents or 256,),
        downsample=2,
        normalization="none" if vae else "batch",
        name="encoder",
    )
    embedded = perceive(encoder, attribute_bits)
    panels = embedded.tagged(size)
    relations = WildRelation((512, 512, 512, 512), name="reasoner")(panels)
    return embedded.finish(name, *score_each(relations, (256, 256), rule_bits, dropout=0.5))
