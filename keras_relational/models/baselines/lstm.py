"""The LSTM baseline (Barrett et al., 2018)."""

import math

import keras
from keras import ops

from keras_relational.layers.base import Tensor
from keras_relational.models.baselines import stacking
from keras_relational.models.baselines.residual import activated
from keras_relational.models.perception import perceive, perceive_compactly


def build(size: str, rule_bits: int, attribute_bits: int) -> keras.Model:
    """See `keras_relational.models.build`. It reads the context, then exactly 8 candidates."""
    if size == "paper":
        embedded = perceive(_paper_encoder, attribute_bits, candidates=8)
    else:
        embedded = perceive_compactly(attribute_bits, candidates=8)
    tagged = embedded.tagged(size)
    # Unrolled, its 16 steps are plain operations in every runtime.
    x = keras.layers.LSTM(96, unroll=True, name="reasoner")(keras.layers.Concatenate(1)(tagged))
    if size == "paper":
        x = keras.layers.Dropout(0.5)(x)
    return stacking.choose_among_eight(
        f"lstm_{size}", embedded.inputs, x, rule_bits, embedded.attributes
    )


def _paper_encoder(panels: Tensor) -> Tensor:
    x = stacking.fold(stacking.panel_maps(panels, "paper"))
    for index in range(4):
        x = activated(x, f"convolution_{index}", 8, 3, 2, "valid")
    return ops.reshape(x, (-1, 16, math.prod(x.shape[1:])))
