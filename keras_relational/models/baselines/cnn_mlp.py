"""The CNN+MLP baseline (Barrett et al., 2018)."""

import keras

from keras_relational.layers import MLP
from keras_relational.models.baselines import stacking
from keras_relational.models.baselines.residual import activated
from keras_relational.models.perception import puzzle_inputs

#: The convolutions' filters, the dense layer's width, and the dropout.
_WIDTHS = {"paper": ((64, 64, 64, 64), 1500, 0.5), "compact": ((64,), 256, 0.0)}


def build(size: str, rule_bits: int, attribute_bits: int) -> keras.Model:
    """See `keras_relational.models.build`. It takes exactly 8 candidates and sees all at once."""
    convolutions, units, dropout = _WIDTHS[size]
    inputs, panels = puzzle_inputs(candidates=8)
    maps = stacking.panel_maps(panels, size)
    x = stacking.as_channels(maps)
    for index, filters in enumerate(convolutions):
        x = activated(x, f"convolution_{index}", filters, 3, 2, "valid")
    x = keras.layers.Flatten(data_format="channels_last")(x)
    x = MLP((units,), activate_final=True, dropout=dropout, name="judge")(x)
    attributes = stacking.read_attributes(size, maps, x, attribute_bits)
    return stacking.choose_among_eight(f"cnn_mlp_{size}", inputs, x, rule_bits, attributes)
