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


def activated(x: Tensor, name: str, filters: int, size: int, stride: int, padding: str) -> Tensor:
    """A convolution, its batch norm and a ReLU."""
    return keras.layers.ReLU()(convolve(x, name, filters, size, stride, padding))


def residual_stage(x: Tensor, name: str, filters: int, stride: int = 1) -> Tensor:
    """Two 3 x 3 convolutions beside a shortcut (He et al., 2016)."""
    y = activated(x, f"{name}_first", filters, 3, stride, "same")
    return _add_shortcut(x, convolve(y, f"{name}_second", filters, 3, 1, "same"), name, stride)


def bottleneck_stage(x: Tensor, name: str, filters: int, stride: int = 1) -> Tensor:
    """A 3 x 3 convolution on a quarter of the channels, between two 1 x 1, beside a shortcut."""
    y = activated(x, f"{name}_first", filters // 4, 1, 1, "same")
    y = activated(y, f"{name}_second", filters // 4, 3, stride, "same")
    return _add_shortcut(x, convolve(y, f"{name}_third", filters, 1, 1, "same"), name, stride)


def _add_shortcut(x: Tensor, y: Tensor, name: str, stride: int) -> Tensor:
    if stride > 1 or x.shape[-1] != y.shape[-1]:
        x = convolve(x, f"{name}_shortcut", y.shape[-1], 1, stride, "same")
    return keras.layers.ReLU()(keras.layers.Add()([x, y]))
