"""The convolutional network that describes each place of a panel."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_relational.layers import MLP, checks
from keras_relational.layers.base import BaseLayer, Tensor, built, constant, register
from keras_relational.layers.mlp import normalization_layer
from keras_relational.models.general.attention import ContextAttention
from keras_relational.models.general.ink import colours_of, ink_of


@register
class PlaceReader(BaseLayer):
    """Reads a panel's ink into a square of places. It is not told where shapes stand.

    Args:
        filters: The widths of the two stages. The second halves the side.
        blocks: How many residual convolutions follow them.
        units: How many features describe a place.
        stride: The pixels between the first convolution's windows. They are twice as wide, so they
            overlap, and a small shift changes little.
        margin: The width in pixels of the band in which the paper's colour is measured.
        solid_gain: Ink times this, up to 1, is the silhouette, which hardly depends on the grey.
        attention: How many of the last blocks start with a `ContextAttention`.

    Call arguments:
        inputs: Panels `(batch, panels, side, side)` from 0 to 255, perhaps with a last axis of RGB.
        alone: Whether each panel is its own context. Otherwise the first eight are.

    Returns:
        `[places, ink]`: `(batch, panels, places, units)` with the places in reading order, and
        `(batch, panels, side, side, colours)`, where paper is 0.
    """

    def __init__(
        self,
        filters: Sequence[int] = (32, 48),
        blocks: int = 1,
        units: int = 96,
        stride: int = 5,
        margin: int = 8,
        solid_gain: float = 8.0,
        attention: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.filters = checks.positive_ints("filters", filters)
        self.blocks = checks.positive_int("blocks", blocks)
        self.units = checks.positive_int("units", units)
        self.stride = checks.positive_int("stride", stride)
        self.margin, self.solid_gain, self.attention = margin, solid_gain, attention

    def build(self, input_shape: Any) -> None:
        policy, (narrow, wide) = self.dtype_policy, self.filters
        self._patches = input_shape[2] // self.stride
        channels = self.stride**2 * (colours_of(input_shape) + 1)
        shape: Any = (None, self._patches, self._patches, channels)

        def convolution(name: str, filters: int, size: int, strides: int, **settings: Any) -> Any:
            nonlocal shape
            layer = keras.layers.Conv2D(
                filters, size, strides, "same", "channels_last", name=name, dtype=policy, **settings
            )
            layer.build(shape)
            shape = layer.compute_output_shape(shape)
            return layer

        # The first stage has the most pixels, so normalising them would cost the most time.
        plain = {"activation": "relu", "kernel_initializer": "he_normal"}
        self.stem = [convolution(f"stem_{size}", narrow, size, 1, **plain) for size in (2, 3)]
        self.convolutions, self.norms = [], []
        for index, strides in enumerate([2, *[1] * self.blocks]):
            name = f"convolution_{index}"
            self.convolutions.append(convolution(name, wide, 3, strides, use_bias=False))
            norm = normalization_layer("batch", name=f"norm_{index}", dtype=policy)
            self.norms.append(built(norm, *shape[1:]))
        self.attentions = [
            built(ContextAttention(name=f"attention_{index}", dtype=policy), None, *shape[1:])
            for index in range(self.attention)
        ]
        self._side, self._places = shape[1], shape[1] ** 2
        self.position = self.add_weight((self._places * wide,), "zeros", name="position")
        network = MLP(
            (self.units,), activate_final=True, normalization="batch", name="network", dtype=policy
        )
        self.network = built(network, 2 * wide)

    def call(
        self, inputs: Tensor, training: bool | None = None, alone: bool = False
    ) -> list[Tensor]:
        pixels = ink_of(inputs, self.margin)
        ink = ops.cast(pixels, self.compute_dtype)
        maps = self.stem[1](self._by_patches(ink) if training else self._by_windows(ink))
        position = ops.reshape(self.position, (self._side, self._side, -1))
        together = 1 if alone else ops.shape(inputs)[1]
        for index, convolution in enumerate(self.convolutions):
            if (from_end := self.blocks - index) < self.attention:
                by_puzzle = ops.reshape(maps, (-1, together, *maps.shape[1:]))
                maps = ops.reshape(self.attentions[from_end](by_puzzle), (-1, *maps.shape[1:]))
            found = ops.relu(self.norms[index](convolution(maps), training=training))
            maps = found + (maps if index else position)
        places = ops.reshape(maps, (-1, self._places, maps.shape[-1]))
        # Each place also learns of the whole panel, such as how it is divided.
        product = self.network.partial_product(places, 0)
        whole = ops.mean(places, axis=1, keepdims=True)
        product += self.network.partial_product(whole, maps.shape[-1])
        features = self.network.from_product(product, training=training)
        return [
            ops.reshape(x, (-1, ops.shape(inputs)[1], *x.shape[1:])) for x in (features, pixels)
        ]

    def _by_patches(self, ink: Tensor) -> Tensor:
        """The first convolution. With a patch's pixels on the last axis, it trains far faster."""
        count, row_of_patch = self._patches, self.stride * ink.shape[-1]
        rows = ops.transpose(ops.reshape(ink, (-1, self.stride, count, row_of_patch)), (0, 2, 1, 3))
        patches = ops.reshape(rows, (-1, count, count, self.stride * row_of_patch))
        amount = ops.abs(patches)
        if ink.shape[-1] > 1:
            averaging = np.kron(np.eye(self.stride**2), np.full((3, 1), 1 / 3))
            amount = ops.matmul(amount, constant(averaging, like=amount))
        return self.stem[0](ops.concatenate([patches, self._solid(amount)], axis=-1))

    def _by_windows(self, ink: Tensor) -> Tensor:
        """The same convolution on the pixels as they lie, which ONNX Runtime runs faster."""
        stride, first, parts = self.stride, self.stem[0], []
        for part in ops.split(first.kernel, [stride**2 * ink.shape[-1]], axis=2):
            part = ops.reshape(part, (2, 2, stride, stride, -1))
            part = ops.transpose(part, (0, 2, 1, 3, 4))
            parts.append(ops.reshape(part, (2 * stride, 2 * stride, -1, first.filters)))
        planes = ops.transpose(ink, (0, 3, 1, 2))
        solid = self._solid(ops.mean(ops.abs(planes), axis=1))
        planes = ops.concatenate([planes, solid[:, None]], axis=1)
        maps = ops.transpose(ops.pad(planes, [(0, 0)] * 2 + [(0, stride)] * 2), (0, 2, 3, 1))
        found = ops.conv(maps, ops.concatenate(parts, axis=2), stride, data_format="channels_last")
        return ops.relu(found + first.bias)

    def _solid(self, amount: Tensor) -> Tensor:
        return ops.minimum(self.solid_gain * amount, 1.0)

    def compute_output_shape(self, input_shape: Any) -> list[checks.Shape]:
        ink = (*input_shape[:4], colours_of(input_shape))
        return [(*input_shape[:2], self._places, self.units), ink]
