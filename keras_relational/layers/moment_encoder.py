"""An encoder whose features are straight lines in an object's place, size and intensity."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_relational.layers import checks
from keras_relational.layers.base import Tensor, WeightedLayer, register
from keras_relational.layers.mlp import MLP, normalization_layer
from keras_relational.layers.whitening import Whitening

_MOMENTS, _HIGHER_MOMENTS = 6, 3
#: Keeps an empty map finite.
_TINY = 1e-4


@register
class MomentEncoder(WeightedLayer):
    """Embeds a picture of one object by the moments of its convolutional maps.

    The picture and each map give their peak, their centre in x and y, their deviation along and
    across their long axis, and the root of their area, which is the sum over the peak. The picture
    also gives its skew in x and y and the fourth root of its fourth moment, which tell shapes
    apart. All but the peaks are lengths. In training, the picture's moments are whitened by
    running statistics, and the maps' pass batch norm.

    The convolutions have no biases, so more ink scales the peaks and nothing else, and a shift
    by two pixels moves the centres and nothing else. A dense layer over the flattened maps, by
    contrast, has weights of its own for every place, and those outside the training range are
    never trained.

    Args:
        filters: The channels of each convolution. The first is 4 x 4 with stride 2, and the
            others are 3 x 3. The moments of all of them are used.
        units: The widths of the dense layers. With one, the embedding is linear in the moments.
        **kwargs: `Dense`'s initializers, regularizers and constraints.

    Call arguments:
        inputs: Tensor `(batch, pictures, height, width)` from 0 to 255, white is 255.

    Returns:
        Float tensor `(batch, pictures, units[-1])`.

    Example:

    >>> pictures = ops.full((3, 2, 64, 64), 255, dtype="uint8")
    >>> tuple(MomentEncoder((8, 8), (10,))(pictures).shape)
    (3, 2, 10)
    """

    def __init__(self, filters: Sequence[int], units: Sequence[int], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.filters = checks.positive_ints("filters", filters, allow_empty=False)
        self.units = checks.positive_ints("units", units, allow_empty=False)

    def build(self, input_shape: checks.Shape) -> None:
        if len(input_shape) != 4 or None in input_shape[2:]:
            raise ValueError(
                "`inputs` must be (batch, pictures, height, width) with a known height and width. "
                f"Received: inputs.shape={tuple(input_shape)}"
            )
        shape = (None, *input_shape[2:], 1)
        self.convolutions = []
        for index, channels in enumerate(self.filters):
            convolution = keras.layers.Conv2D(
                channels,
                *((3, 1) if index else (4, 2)),
                padding="same",
                data_format="channels_last",
                activation="relu",
                use_bias=False,
                **self._sublayer_settings(f"convolution_{index}"),
            )
            convolution.build(shape)
            shape = convolution.compute_output_shape(shape)
            self.convolutions.append(convolution)
        own, mapped = _MOMENTS + _HIGHER_MOMENTS, _MOMENTS * sum(self.filters)
        self.whiten = Whitening(name="whiten", dtype=self.dtype_policy)
        self.whiten.build((None, own))
        self.standardise = normalization_layer(
            "batch", center=False, scale=False, name="standardise", dtype=self.dtype_policy
        )
        self.standardise.build((None, mapped))
        self.head = MLP(self.units, **self._sublayer_settings("head"))
        self.head.build((None, own + mapped))
        self.input_spec = keras.InputSpec(ndim=4, axes={2: input_shape[2], 3: input_shape[3]})

    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        x = ops.reshape(ops.cast(inputs, self.compute_dtype), (-1, *inputs.shape[2:], 1))
        x = ops.relu(255 - x) * (1 / 256)
        own, mapped = _moments(ops.cast(x, "float32"), higher=True), []
        for convolution in self.convolutions:
            x = convolution(x)
            mapped += _moments(ops.cast(x, "float32"))
        features = [
            self.whiten(ops.concatenate(own, axis=-1), training=training),
            self.standardise(ops.concatenate(mapped, axis=-1), training=training),
        ]
        x = self.head(ops.concatenate(features, axis=-1))
        return ops.reshape(x, (-1, ops.shape(inputs)[1], self.units[-1]))

    def compute_output_shape(self, input_shape: checks.Shape) -> checks.Shape:
        return (*input_shape[:2], self.units[-1])

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "filters": self.filters, "units": self.units}


def _moments(maps: Tensor, higher: bool = False) -> list[Tensor]:
    """Measures `(batch, height, width, channels)`, in units of an eighth of the height.

    The `higher` moments are for a single channel.
    """
    height, width, channels = maps.shape[1:]
    unit = height / 8
    y, x = ((np.arange(size) - (size - 1) / 2) / unit for size in (height, width))
    y, x = np.meshgrid(y, x, indexing="ij")
    powers = np.stack([np.ones_like(x), x, y, x * x, y * y, x * y]).reshape(6, -1).astype("float32")
    sums = ops.matmul(powers, ops.reshape(maps, (-1, height * width, channels)))
    mass = sums[:, 0] + _TINY
    across, down, xx, yy, xy = (sums[:, index] / mass for index in range(1, 6))
    xx, yy, xy = xx - across * across, yy - down * down, xy - across * down
    # The roots of the covariance's eigenvalues, which turning the object does not change.
    gap = ops.sqrt(ops.square((xx - yy) / 2) + ops.square(xy) + _TINY**2)
    length, breadth = (ops.sqrt(ops.relu((xx + yy) / 2 + d) + _TINY) for d in (gap, -gap))
    window = (height, width)
    peak = ops.max_pool(maps, window, window, data_format="channels_last")
    peak = ops.reshape(peak, (-1, channels))
    moments = [peak, across, down, length, breadth, ops.sqrt(mass / (peak + _TINY)) / unit]
    if not higher:
        return moments
    dx, dy = ops.subtract(powers[1], across), ops.subtract(powers[2], down)
    squared = dx * dx + dy * dy
    weighted = ops.reshape(maps, (-1, height * width)) * squared / mass
    third_x, third_y, fourth = (
        ops.sum(weighted * d, axis=1, keepdims=True) for d in (dx, dy, squared)
    )
    skews = [third / (xx + yy + _TINY) for third in (third_x, third_y)]
    return [*moments, *skews, ops.sqrt(ops.sqrt(fourth + _TINY**2))]
