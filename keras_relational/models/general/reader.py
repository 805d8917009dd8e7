"""The convolutional network that describes each place of a panel."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_relational.layers import MLP, checks
from keras_relational.layers.base import BaseLayer, Tensor, constant, register
from keras_relational.layers.mlp import Dense
from keras_relational.models.general.ink import colours_of, ink_of, patches_of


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

    filters: Sequence[int] = (32, 48)
    blocks: int = 1
    units: int = 96
    stride: int = 5
    margin: int = 8
    solid_gain: float = 8.0
    attention: int = 0

    def build(self, input_shape: Any) -> None:
        (narrow, wide), patches = self.filters, input_shape[2] // self.stride
        shape = (None, patches, patches, self.stride**2 * (colours_of(input_shape) + 1))
        # The first stage has the most pixels, so normalising them would cost the most time.
        plain = {"activation": "relu", "kernel_initializer": "he_normal"}
        self.stem, self.convolutions, self.norms = [], [], []
        for size in (2, 3):
            convolution, shape = self._add_conv(f"stem_{size}", shape, narrow, size, **plain)
            self.stem.append(convolution)
        for index, strides in enumerate([2, *[1] * self.blocks]):
            name = f"convolution_{index}"
            convolution, shape = self._add_conv(name, shape, wide, 3, strides, use_bias=False)
            self.convolutions.append(convolution)
            self.norms.append(self._add_norm(f"norm_{index}", shape))
        self.attentions = [
            self._add_layer(ContextAttention, f"attention_{index}", (None, *shape))
            for index in range(self.attention)
        ]
        self._side, self._places = shape[1], shape[1] ** 2
        self.position = self.add_weight((self._places * wide,), "zeros", name="position")
        self.network = self._add_layer(
            MLP, "network", 2 * wide, (self.units,), activate_final=True, normalization="batch"
        )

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
        features = self.network.on_parts(places, ops.mean(places, axis=1, keepdims=True), training)
        return [
            ops.reshape(x, (-1, ops.shape(inputs)[1], *x.shape[1:])) for x in (features, pixels)
        ]

    def _by_patches(self, ink: Tensor) -> Tensor:
        """The first convolution. With a patch's pixels on the last axis, it trains far faster."""
        patches = patches_of(ink, self.stride)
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


@register
class ContextAttention(BaseLayer):
    """Adds to each place what the context shows there on average, and what it has that is alike.

    So a shape that no training puzzle had can still be told by the cells in which it comes.
    Every panel is read by the same function, and no candidate sees another.

    Args:
        heads: The heads of the attention.
        sharpness: The logit of a query and a key that are equal.

    Call arguments:
        inputs: `(batch, 8 + n, side, side, features)`, the context's cells and the candidates.
            A single panel counts as all eight cells.

    Returns:
        The same shape. A new layer changes nothing.
    """

    heads: int = 4
    sharpness: float = 10.0

    def build(self, input_shape: Any) -> None:
        *_, side, features = input_shape
        dense = partial(self._add_layer, Dense, inputs=features, units=features, use_bias=False)
        self.query, self.key, self.value = map(dense, ("query", "key", "value"))
        self.of_alike = dense("of_alike", kernel_initializer="zeros")
        self.of_mean = dense("of_mean", kernel_initializer="zeros")
        # The keys are regions of 2 x 2 places. Their values also tell the cell and the region.
        self._regions, spread = (side // 2) ** 2, keras.initializers.RandomNormal(stddev=0.5)
        self.cell = self.add_weight((8 * features,), spread, name="cell")
        self.region = self.add_weight((self._regions * features,), "zeros", name="region")

    def call(self, inputs: Tensor) -> Tensor:
        panels, (side, _, features) = ops.shape(inputs)[1], inputs.shape[2:]
        places = ops.reshape(_unit(inputs) * features**0.5, (-1, panels, side**2, features))
        maps = ops.reshape(places[:, :8], (-1, side, side, features))
        regions = ops.average_pool(maps, 2, 2, data_format="channels_last")
        where = ops.reshape(self.cell, (8, 1, -1)) + ops.reshape(self.region, (self._regions, -1))
        cells = 1 if inputs.shape[1] == 1 else 8
        regions = ops.reshape(regions, (-1, cells, *where.shape[1:])) + ops.zeros_like(where)

        def by_head(dense: Dense, values: Tensor, count: Any) -> Tensor:
            rows = dense(ops.reshape(values, (-1, features)))
            rows = ops.reshape(rows, (-1, count, self.heads, features // self.heads))
            return ops.transpose(rows, (0, 2, 1, 3))

        queries = _unit(by_head(self.query, places, panels * side**2))
        keys = self.sharpness * _unit(by_head(self.key, regions, 8 * self._regions))
        weights = ops.softmax(ops.matmul(queries, ops.swapaxes(keys, 2, 3)))
        alike = ops.matmul(weights, by_head(self.value, regions + where, 8 * self._regions))
        alike = self.of_alike(ops.reshape(ops.transpose(alike, (0, 2, 1, 3)), (-1, features)))
        mean = self.of_mean(ops.reshape(ops.mean(places[:, :8], axis=1), (-1, features)))
        mean = ops.reshape(mean, (-1, 1, side, side, features))
        return inputs + mean + ops.reshape(alike, (-1, panels, side, side, features))


def _unit(vectors: Tensor) -> Tensor:
    squares = ops.sum(ops.square(ops.cast(vectors, "float32")), axis=-1, keepdims=True)
    return vectors * ops.cast(ops.rsqrt(squares + 1e-4), vectors.dtype)
