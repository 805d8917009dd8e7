"""The PGM network of the comparators paper (section 2.4 and Appendix E)."""

import keras

from keras_relational.layers import MLP, PanelEncoder, PositionTags, RowColumnComparator
from keras_relational.models.perception import perceive, perceive_compactly, spread_biases


def build(size: str, rule_bits: int, attribute_bits: int) -> keras.Model:
    """See `keras_relational.models.build`."""
    if size == "paper":
        encoder = PanelEncoder(
            (32, 32, 64, 64), (256, 128), padding="same", downsample=2, name="encoder"
        )
        seen = perceive(encoder, attribute_bits)
        panels = PositionTags(name="tags")([seen.context, seen.candidates])
        reasoner = RowColumnComparator(
            512, (2048, 2048, 2048, 796), 512, (1024, 512), return_lines=True, name="reasoner"
        )
        head_units: tuple[int, ...] = (1024, 512)
    else:
        seen = perceive_compactly(attribute_bits)
        panels = [seen.context, seen.candidates]
        reasoner = RowColumnComparator(
            pair_projections=seen.context.shape[-1],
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
    return seen.finish(f"comparator_{size}", logits, rules)
