"""ResNets (He et al., 2016) from a picture with any number of channels to one vector."""

import warnings
from collections.abc import Sequence

import keras
from keras import ops

from keras_relational.layers.base import Tensor
from keras_relational.models.baselines.residual import activated, bottleneck_stage, residual_stage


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
