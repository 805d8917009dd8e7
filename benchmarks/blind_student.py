"""A student that ignores its pixels, so that a run's time is that of feeding it."""

import keras
from keras import ops

from keras_relational.models.perception import puzzle_inputs


def build(label_bits: dict[str, int]) -> keras.Model:
    """Learns one logit for each place among the candidates."""
    inputs, _ = puzzle_inputs(candidates=8)
    corners = [ops.cast(panels[:, :, 0, 0], "float32") for panels in inputs.values()]
    return keras.Model(inputs, keras.layers.Dense(8)(ops.zeros_like(corners[0] + corners[1])))
