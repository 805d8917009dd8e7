"""A convolutional encoder from raw grey panels to embeddings."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_relational.layers import checks
from keras_relational.layers.base import Tensor, WeightedLayer, register
from keras_relational.layers.mlp import MLP, NORMALIZATIONS


@register
class PanelEncoder(WeightedLayer):
    """Embeds each panel with convolutions, then dense layers.

    It takes pixels as files store them and does its own scaling and shrinking, so that
    training and serving cannot prepare them differently. White becomes 0, the value of
    the padding, and black almost 1.

    Args:
        filters: The channels of each convolution.
        units: The widths of the dense layers.
        kernel_sizes: The kernel size of all convolutions, or of each.
        strides: The stride of all convolutions, or of each.
        padding: `"valid"` or `"same"`.
        downsample: The factor by which panels are first shrunk, by averaging.
        magnitudes: If given, each grey level becomes this many channels, by MLRN's magnitude
            encoding: Gaussian densities, spread evenly over the range.
        magnitude_deviation: The deviation of those densities, MLRN's by default. A few densities
            are widened just enough to leave no gap.
        spatial_channels: If given, only this many channels of the last map reach the dense
            layers position by position, and all channels do as their maximum and mean.
            What a panel holds is then learned once, not once for each place.
        stack_panels: Whether the panels are the channels of one picture with one embedding.
        activation: The activation of the hidden layers.
        activate_final: Whether the last dense layer is treated like a hidden one.
        normalization: `"none"`, `"batch"` or `"layer"`, before every activation.
        **kwargs: `Dense`'s initializers, regularizers and constraints.

    Call arguments:
        inputs: Tensor `(batch, panels, height, width)` from 0 to 255, white is 255.

    Returns:
        Float tensor `(batch, panels, units[-1])`, or `(batch, units[-1])` if `stack_panels`.

    Example:

    >>> panels = ops.full((2, 8, 160, 160), 255, dtype="uint8")
    >>> tuple(PanelEncoder((8, 8), (32,), downsample=2)(panels).shape)
    (2, 8, 32)
    """

    def __init__(
        self,
        filters: Sequence[int],
        units: Sequence[int],
        kernel_sizes: int | Sequence[int] = 3,
        strides: int | Sequence[int] = 2,
        *,
        padding: str = "valid",
        downsample: int = 1,
        magnitudes: int | None = None,
        magnitude_deviation: float = 0.28,
        spatial_channels: int | None = None,
        stack_panels: bool = False,
        activation: Any = "relu",
        activate_final: bool = False,
        normalization: str = "none",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.filters = checks.positive_ints("filters", filters, allow_empty=False)
        self.units = checks.positive_ints("units", units, allow_empty=False)
        self.kernel_sizes = self._for_each_convolution("kernel_sizes", kernel_sizes)
        self.strides = self._for_each_convolution("strides", strides)
        self.padding = checks.one_of("padding", padding, ("valid", "same"))
        self.downsample = checks.positive_int("downsample", downsample)
        if magnitudes is not None and (
            checks.positive_int("magnitudes", magnitudes) < 2 or stack_panels
        ):
            rule = "`magnitudes` must be 2 or more, and the panels not stacked."
            raise checks.invalid(rule, magnitudes=magnitudes, stack_panels=stack_panels)
        self.magnitudes = magnitudes
        self.magnitude_deviation = magnitude_deviation
        if spatial_channels is not None and not 1 <= spatial_channels <= self.filters[-1]:
            rule = f"`spatial_channels` must be from 1 to filters[-1]={self.filters[-1]}."
            raise checks.invalid(rule, spatial_channels=spatial_channels)
        self.spatial_channels = spatial_channels
        self.stack_panels = stack_panels
        self.activation = keras.activations.get(activation)
        self.activate_final = activate_final
        self.normalization = checks.one_of("normalization", normalization, NORMALIZATIONS)

    def _for_each_convolution(self, name: str, value: int | Sequence[int]) -> tuple[int, ...]:
        count = len(self.filters)
        values = checks.positive_ints(name, [value] * count if isinstance(value, int) else value)
        if len(values) != count:
            rule = f"`{name}` must be one integer, or one for each of the {count} convolutions."
            raise checks.invalid(rule, **{name: value})
        return values

    def build(self, input_shape: checks.Shape) -> None:
        self.input_spec = checks.pictures(input_shape, "batch", "panels")
        if self.stack_panels and input_shape[1] is None:
            raise checks.bad_shape("Stacked panels must have a known number.", inputs=input_shape)
        height, width = (int(side or 0) // self.downsample for side in input_shape[2:])
        shape = (None, height, width, input_shape[1] if self.stack_panels else self.magnitudes or 1)
        self.convolutions = []
        self.norm_layers = []
        convolve = partial(self._add_conv, padding=self.padding)
        sizes = zip(self.filters, self.kernel_sizes, self.strides, strict=True)
        for index, own_sizes in enumerate(sizes):
            convolution, shape = convolve(f"convolution_{index}", shape, *own_sizes)
            self.convolutions.append(convolution)
            if self.normalization != "none":
                self.norm_layers.append(self._add_norm(f"norm_{index}", shape, self.normalization))
        self._flat_width = shape[1] * shape[2] * (self.spatial_channels or self.filters[-1])
        pooled_width = 2 * self.filters[-1] if self.spatial_channels else 0  # maxima and means
        options = {"activate_final": self.activate_final, "normalization": self.normalization}
        self.head = self._add_layer(
            MLP, "head", self._flat_width + pooled_width, self.units, self.activation, **options
        )

    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        x = ops.cast(inputs, self.compute_dtype)
        if self.stack_panels:
            x = ops.transpose(x, (0, 2, 3, 1))
        else:
            x = ops.reshape(x, (-1, *inputs.shape[2:], 1))
        # Dividing by 256, not 255, keeps every grey level exact in bfloat16.
        x = (255 - x) * (1 / 256)
        if self.downsample > 1:
            x = ops.average_pool(x, self.downsample, self.downsample, data_format="channels_last")
        if self.magnitudes:
            x = _magnitudes(x, self.magnitudes, self.magnitude_deviation)
        for index, convolution in enumerate(self.convolutions):
            x = convolution(x)
            if self.norm_layers:
                x = self.norm_layers[index](x, training=training)
            x = self.activation(x)
        x = self.head(self._flatten(x), training=training)
        if self.stack_panels:
            return x
        return ops.reshape(x, (-1, ops.shape(inputs)[1], self.units[-1]))

    def _flatten(self, maps: Tensor) -> Tensor:
        if self.spatial_channels is None:
            return ops.reshape(maps, (-1, self._flat_width))
        window = tuple(maps.shape[1:3])
        peaks = ops.max_pool(maps, window, window, data_format="channels_last")
        parts = [
            ops.reshape(maps[..., : self.spatial_channels], (-1, self._flat_width)),
            ops.reshape(peaks, (-1, self.filters[-1])),
            ops.mean(maps, axis=(1, 2)),
        ]
        return ops.concatenate(parts, axis=-1)

    def compute_output_shape(self, input_shape: checks.Shape) -> checks.Shape:
        return (*input_shape[: 1 if self.stack_panels else 2], self.units[-1])


def _magnitudes(ink: Tensor, count: int, least_deviation: float) -> Tensor:
    """Turns one channel of ink into `count` Gaussian densities."""
    deviation = max(least_deviation, 1 / (count - 1))
    distances = ops.tanh(1 - 2 * ink) - ops.cast(np.linspace(-1, 1, count), ink.dtype)
    scale = 1 / (deviation * math.sqrt(2 * math.pi))
    return ops.exp(ops.square(distances) * (-0.5 / deviation**2)) * scale
