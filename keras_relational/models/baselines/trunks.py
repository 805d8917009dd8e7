"""ResNets (He et al., 2016) and their stages, from Keras's own layers."""

import warnings
from collections.abc import Sequence

import keras
from keras import ops

from keras_relational.layers.base import Tensor, normalization_layer


def ink(panels: Tensor) -> Tensor:
    """Returns each panel as a picture with one channel, in which white is 0."""
    x = ops.reshape(panels, (-1, *panels.shape[2:], 1))
    return keras.layers.Rescaling(-1 / 256, 255 / 256, name="ink")(x)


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


def resnet18(x: Tensor, size: str) -> Tensor:
    """Returns 512 features, or for `compact` 128."""
    if size == "compact":
        return small_resnet(x, 64, (64, 128))
    x = activated(x, "stem", 64, 7, 2, "same")
    x = keras.layers.MaxPooling2D(3, 2, "same", data_format="channels_last")(x)
    for index, filters in enumerate((64, 128, 256, 512)):
        x = residual_stage(x, f"stage_{index}_0", filters, stride=2 if index else 1)
        x = residual_stage(x, f"stage_{index}_1", filters)
    return ops.mean(x, axis=(1, 2))


def resnet50(x: Tensor, size: str) -> Tensor:
    """Returns 2,048 features, or for `compact` 256."""
    if size == "compact":
        x = activated(x, "stem", 64, 1, 1, "same")
        for index, filters in enumerate((128, 256)):
            x = bottleneck_stage(x, f"stage_{index}_0", filters, stride=2)
            x = bottleneck_stage(x, f"stage_{index}_1", filters)
        return ops.mean(x, axis=(1, 2))
    if keras.config.image_data_format() == "channels_first":
        x = ops.transpose(x, (0, 3, 1, 2))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "This model usually expects 1 or 3 input channels")
        trunk = keras.applications.ResNet50(
            include_top=False, weights=None, input_shape=x.shape[1:], pooling="avg", name="trunk"
        )
    return trunk(x)


def small_resnet(x: Tensor, stem: int, stages: Sequence[int]) -> Tensor:
    """Mixes the channels down to `stem`, then halves the picture in each stage."""
    x = activated(x, "stem", stem, 1, 1, "same")
    for index, filters in enumerate(stages):
        x = residual_stage(x, f"stage_{index}", filters, stride=2)
    return ops.mean(x, axis=(1, 2))
