"""Residual convolution stages, from Keras's own layers."""

import keras

from keras_relational.layers.base import Tensor
from keras_relational.layers.mlp import normalization_layer


def convolve(x: Tensor, name: str, filters: int, size: int, stride: int, padding: str) -> Tensor:
    """A convolution and its batch norm."""
    x = keras.layers.Conv2D(
        filters, size, stride, padding, data_format="channels_last", use_bias=False, name=name
    )(x)
    return normalization_layer("batch", name=f"{name}_norm")(x)


def residual_stage(x: Tensor, name: str, filters: int, stride: int = 1) -> Tensor:
    """Two 3 x 3 convolutions beside a shortcut (He et al., 2016)."""
    y = keras.layers.ReLU()(convolve(x, f"{name}_first", filters, 3, stride, "same"))
    y = convolve(y, f"{name}_second", filters, 3, 1, "same")
    if stride > 1 or x.shape[-1] != filters:
        x = convolve(x, f"{name}_shortcut", filters, 1, stride, "same")
    return keras.layers.ReLU()(keras.layers.Add()([x, y]))
