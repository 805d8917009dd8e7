"""The PGM network of the comparators paper (section 2.4 and Appendix E)."""

import keras

from keras_relational.layers import MLP, PanelEncoder, RowColumnComparator
from keras_relational.models.perception import (
    Perception,
    perceive,
    perceive_compactly,
    spread_biases,
)

#: The widths after each level's comparison, where one dense network takes all its results.
DENSE_UNITS: dict[str, tuple[tuple[int, ...], tuple[int, ...]]] = {
    "paper": ((2048, 2048, 2048, 796), (1024, 512)),
    "compact": ((192, 192, 64), (128, 64)),
}


def embed(size: str, attribute_bits: int, latents: int | None) -> Perception:
    if size == "compact":
        return perceive_compactly(attribute_bits, latents)
    encoder = PanelEncoder(
        (32, 32, 64, 64), (256, latents or 128), padding="same", downsample=2, name="encoder"
    )
    return perceive(encoder, attribute_bits)


def build(
    size: str,
    rule_bits: int,
    attribute_bits: int,
    latents: int | None = None,
    projections: int | None = None,
    dense: bool = False,
) -> keras.Model:
    """See `keras_relational.models.build`."""
    embedded = embed(size, attribute_bits, latents)
    if size == "paper" or dense:
        panels = embedded.tagged(size)
        (pair_units, head_units), usual = DENSE_UNITS[size], 512 if size == "paper" else 64
        reasoner = RowColumnComparator(
            projections or usual, pair_units, usual, head_units, return_lines=True, name="reasoner"
        )
    else:
        panels = [embedded.context, embedded.candidates]
        reasoner = RowColumnComparator(
            pair_projections=projections or embedded.context.shape[-1],
            pair_units=(16, 8),
            line_projections=8,
            line_units=(128,),
            per_projection=True,
            projection_initializer="identity",
            bias_initializer=spread_biases(),
            return_lines=True,
            name="reasoner",
        )
        head_units = (64,)
    logits, lines = reasoner(panels)
    rules = MLP((*head_units, rule_bits), name="rule_head")(lines) if rule_bits else None
    return embedded.finish(f"comparator_{size}", logits, rules)
