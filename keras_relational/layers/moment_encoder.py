"""An encoder whose features are straight lines in an object's place, size and intensity."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_relational.layers import checks
from keras_relational.layers.base import BaseLayer, Tensor, WeightedLayer, constant, register
from keras_relational.layers.mlp import MLP

#: How many numbers `_moments` gives for each map, and how many more with `higher`.
_MOMENTS, _HIGHER_MOMENTS = 6, 3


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
        epsilon: Keeps an empty map finite.
        whitening_memory: Over about how many batches the running statistics are taken.
        whitening_floor: Is added to each variance before whitening.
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

    def __init__(
        self,
        filters: Sequence[int],
        units: Sequence[int],
        *,
        epsilon: float = 1e-4,
        whitening_memory: float = 500.0,
        whitening_floor: float = 1e-5,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.filters = checks.positive_ints("filters", filters, allow_empty=False)
        self.units = checks.positive_ints("units", units, allow_empty=False)
        self.epsilon = epsilon
        self.whitening_memory = whitening_memory
        self.whitening_floor = whitening_floor

    def build(self, input_shape: checks.Shape) -> None:
        self.input_spec = checks.pictures(input_shape, "batch", "pictures")
        shape = (None, *input_shape[2:], 1)
        self.convolutions = []
        for index, channels in enumerate(self.filters):
            window = (4, 2) if index == 0 else (3, 1)  # the kernel's size and the stride
            convolution, shape = self._add_conv(
                f"convolution_{index}", shape, channels, *window, activation="relu", use_bias=False
            )
            self.convolutions.append(convolution)
        of_picture, of_maps = _MOMENTS + _HIGHER_MOMENTS, _MOMENTS * sum(self.filters)
        self.whiten = Whitening(
            self.whitening_memory, self.whitening_floor, name="whiten", dtype=self.dtype_policy
        )
        self.whiten.build((None, of_picture))
        self.standardise = self._add_norm("standardise", of_maps, center=False, scale=False)
        self.head = self._add_layer(MLP, "head", of_picture + of_maps, self.units)

    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        x = ops.reshape(ops.cast(inputs, self.compute_dtype), (-1, *inputs.shape[2:], 1))
        x = ops.relu(255 - x) * (1 / 256)
        of_picture, of_maps = _moments(ops.cast(x, "float32"), self.epsilon, higher=True), []
        for convolution in self.convolutions:
            x = convolution(x)
            of_maps += _moments(ops.cast(x, "float32"), self.epsilon)
        features = [
            self.whiten(ops.concatenate(of_picture, axis=-1), training=training),
            self.standardise(ops.concatenate(of_maps, axis=-1), training=training),
        ]
        x = self.head(ops.concatenate(features, axis=-1))
        return ops.reshape(x, (-1, ops.shape(inputs)[1], self.units[-1]))

    def compute_output_shape(self, input_shape: checks.Shape) -> checks.Shape:
        return (*input_shape[:2], self.units[-1])


def _moments(maps: Tensor, epsilon: float, higher: bool = False) -> list[Tensor]:
    """Measures `(batch, height, width, channels)`, in units of an eighth of the height.

    The `higher` moments are for a single channel.
    """
    height, width, channels = maps.shape[1:]
    unit = height / 8
    y, x = ((np.arange(size) - (size - 1) / 2) / unit for size in (height, width))
    y, x = np.meshgrid(y, x, indexing="ij")
    powers = np.stack([np.ones_like(x), x, y, x * x, y * y, x * y]).reshape(6, -1)
    powers = constant(powers, like=maps)
    sums = ops.matmul(powers, ops.reshape(maps, (-1, height * width, channels)))
    mass = sums[:, 0] + epsilon
    across, down, xx, yy, xy = (sums[:, index] / mass for index in range(1, 6))
    xx, yy, xy = xx - across * across, yy - down * down, xy - across * down
    # The roots of the covariance's eigenvalues, which turning the object does not change.
    gap = ops.sqrt(ops.square((xx - yy) / 2) + ops.square(xy) + epsilon**2)
    length, breadth = (ops.sqrt(ops.relu((xx + yy) / 2 + d) + epsilon) for d in (gap, -gap))
    window = (height, width)
    peak = ops.max_pool(maps, window, window, data_format="channels_last")
    peak = ops.reshape(peak, (-1, channels))
    moments = [peak, across, down, length, breadth, ops.sqrt(mass / (peak + epsilon)) / unit]
    if not higher:
        return moments
    dx, dy = ops.subtract(powers[1], across), ops.subtract(powers[2], down)
    squared = dx * dx + dy * dy
    weighted = ops.reshape(maps, (-1, height * width)) * squared / mass
    third_x, third_y, fourth = (
        ops.sum(weighted * d, axis=1, keepdims=True) for d in (dx, dy, squared)
    )
    skews = [third / (xx + yy + epsilon) for third in (third_x, third_y)]
    return [*moments, *skews, ops.sqrt(ops.sqrt(fourth + epsilon**2))]


@register
class Whitening(BaseLayer):
    """Gives `(batch, features)` zero mean and unit covariance, by running statistics.

    Gradient descent hardly finds a small difference of features that nearly move together, and
    batch norm does not help with that. No gradient passes through the statistics.

    Args:
        memory: The statistics are the mean over this many of the latest batches, roughly.
        floor: Is added to each variance, so that a constant feature is not blown up.
    """

    memory: float = 500.0
    floor: float = 1e-5
    casts_inputs = False

    def build(self, input_shape: checks.Shape) -> None:
        width = checks.feature_count("inputs", input_shape, rank=2)

        def state(name: str, shape: tuple[int, ...], start: str) -> keras.Variable:
            # Replicas average their updates, and so keep the statistics of the whole batch.
            return self.add_weight(
                shape, start, trainable=False, autocast=False, aggregation="mean", name=name
            )

        self.batches, self.mean = state("batches", (), "zeros"), state("mean", (width,), "zeros")
        self.covariance = state("covariance", (width, width), "identity")
        self.matrix = state("matrix", (width, width), "identity")

    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        x = ops.cast(inputs, "float32")
        if training and self.trainable:
            self._observe(ops.stop_gradient(x))
        return ops.cast(ops.matmul(x - self.mean, self.matrix), self.compute_dtype)

    def _observe(self, x: Tensor) -> None:
        self.batches.assign(ops.clip(self.batches + 1, 1, self.memory))
        share, identity = 1 / self.batches, ops.eye(x.shape[-1])
        self.mean.assign(self.mean + share * (ops.mean(x, axis=0) - self.mean))
        x = x - self.mean
        products = ops.mean(ops.expand_dims(x, 1) * ops.expand_dims(x, 2), axis=0)
        self.covariance.assign(self.covariance + share * (products - self.covariance))
        lower = ops.cholesky(self.covariance * (1 + self.floor * identity) + self.floor * identity)
        self.matrix.assign(ops.transpose(ops.solve_triangular(lower, identity, lower=True)))
