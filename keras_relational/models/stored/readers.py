"""The readers of the earlier designs of `general`."""

import math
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
from keras_relational.models.perception import flat


class PanelReader(BaseLayer):
    """Describes each panel's ink, which is whatever differs from the paper, in several ways.

    Args:
        margin: The width in pixels of the band in which the paper's colour is measured.
        faint: A share of full ink that counts as next to none. It steadies a blank's measures.

    Call arguments:
        inputs: `[context, candidates]`, uint8 `(batch, c, side, side)` and
            `(batch, n, side, side)`, with or without a last axis of colours.

    Returns:
        For each result of `_describe`, a list of the context's and the candidates', as float32
        `(batch, panels, width)`. Places and pixels are in reading order.
    """

    margin: int = 8
    faint: float = 0.0001

    def call(self, inputs: Sequence[Tensor], training: bool | None = None) -> list[list[Tensor]]:
        ink = ink_of(ops.concatenate(inputs, axis=1), self.margin)
        amount = ops.mean(ops.abs(ink), axis=-1)  # (batch * panels, side, side)
        count, others = (ops.shape(panels)[1] for panels in inputs)
        by_puzzle = [
            ops.reshape(ops.cast(rows, "float32"), (-1, count + others, rows.shape[-1]))
            for rows in self._describe(ink, amount, training)
        ]
        return [[x[:, :count], x[:, count:]] for x in by_puzzle]

    def _with_measures(self, learned: Tensor, ink: Tensor, amount: Tensor) -> Tensor:
        """Appends the amount of ink, its root, its centre and spread along both axes, and its tint.

        Places run from -1 to 1 across the panel.
        """
        places = np.linspace(-1, 1, amount.shape[1], dtype="float32")
        total = ops.mean(amount, axis=(1, 2))[:, None] + self.faint
        measures = [total, ops.sqrt(total)]
        for other_axis in (1, 2):
            share = ops.mean(amount, axis=other_axis) / total  # (panels, side)
            centre = ops.mean(share * places, axis=1, keepdims=True)
            variance = ops.mean(share * ops.square(centre - places), axis=1, keepdims=True)
            measures += [centre, ops.sqrt(variance + self.faint)]
        if ink.shape[-1] > 1:
            measures.append(ops.mean(ops.mean(ink, axis=1), axis=1) / total)
        return ops.concatenate([ops.cast(learned, "float32"), *measures], axis=-1)

    def compute_output_spec(self, inputs: Sequence[Tensor], training: bool | None = None) -> Any:
        return [[keras.KerasTensor((*x.shape[:2], size)) for x in inputs] for size in self._widths]


def _measure_count(colours: int) -> int:
    return 6 + (colours if colours > 1 else 0)


@register
class InkReader(PanelReader):
    """Returns `[features, thumbnails]`. The features are learned ones, and then plain measures.

    Args:
        filters: The width of each 3 x 3 convolution. Each halves the panel's side.
        learned: The number of learned features.
        thumbnail_side: The pixels along each side of a thumbnail. It divides the panels' side.
    """

    filters: Sequence[int] = (8, 16, 32, 32)
    learned: int = 26
    thumbnail_side: int = 16

    def build(self, input_shape: Any) -> None:
        context, _ = checks.input_list(input_shape, "context", "candidates")
        shape: Any = (None, *context[2:4], colours_of(context))
        self._widths = (self.learned + _measure_count(colours_of(context)), self.thumbnail_side**2)
        self.convolutions, options = [], {"activation": "relu", "kernel_initializer": "he_uniform"}
        for index, filters in enumerate(self.filters):
            name = f"convolution_{index}"
            convolution, shape = self._add_conv(name, shape, filters, 3, 2, **options)
            self.convolutions.append(convolution)
        seen = math.prod(shape[1:]) + self.filters[-1]
        # Features are only ever compared with each other, so a bias would cancel.
        self.dense = self._add_layer(Dense, "dense", seen, self.learned, use_bias=False)

    def _describe(self, ink: Tensor, amount: Tensor, training: bool | None) -> list[Tensor]:
        maps = ink
        for convolution in self.convolutions:
            maps = convolution(maps)
        learned = self.dense(ops.concatenate([flat(maps), ops.max(maps, axis=(1, 2))], axis=-1))
        patch = amount.shape[1] // self.thumbnail_side
        thumbnails = ops.average_pool(amount[..., None], patch, patch, data_format="channels_last")
        return [self._with_measures(learned, ink, amount), flat(thumbnails)]


@register
class DeepReader(PanelReader):
    """Returns `[features, places, thumbnails]`, from a residual network over each panel's ink.

    Args:
        filters: The width of each stage. A stage is two 3 x 3 convolutions, the second residual,
            and each stage after the first halves the side.
        patch: The side of the squares of pixels that the first stage takes as one, and that
            make one pixel of a thumbnail.
        features: How many numbers describe a panel as a whole, its plain measures included.
        hidden: The width of the network that makes those.
        place_features: How many describe each place of the last stage.
    """

    filters: Sequence[int] = (64, 96, 96)
    patch: int = 4
    features: int = 96
    hidden: int = 128
    place_features: int = 16

    def build(self, input_shape: Any) -> None:
        context: Any = checks.input_list(input_shape, "context", "candidates")[0]
        colours, self._patches = colours_of(context), context[2] // self.patch
        shape = (None, self._patches, self._patches, self.patch**2 * colours)
        self.convolutions, self.norms = [], []
        for index, filters in enumerate(np.repeat(self.filters, 2).tolist()):
            name, strides = f"convolution_{index}", 2 if index and index % 2 == 0 else 1
            convolution, shape = self._add_conv(name, shape, filters, 3, strides, use_bias=False)
            self.convolutions.append(convolution)
            self.norms.append(self._add_norm(f"norm_{index}", shape))
        self._places_width = shape[1] * shape[2] * self.place_features
        self._widths = (self.features, self._places_width, self._patches**2)
        network = partial(self._add_layer, MLP, normalization="batch")
        self.place_network = network("place_network", self.filters[-1], (self.place_features,))
        seen, learned = self._places_width + 2 * shape[3], self.features - _measure_count(colours)
        self.panel_network = network("panel_network", seen, (self.hidden, learned))
        # Features are compared on one scale, in which their spread over all panels is 1.
        self.feature_scale = self._add_norm(
            "scale", self.features, center=False, scale=False, autocast=False
        )

    def _describe(self, ink: Tensor, amount: Tensor, training: bool | None) -> list[Tensor]:
        maps = patches_of(ink, self.patch)
        for index, convolution in enumerate(self.convolutions):
            found = ops.relu(self.norms[index](convolution(maps), training=training))
            maps = maps + found if index % 2 else found
        places = ops.reshape(self.place_network(maps), (-1, self._places_width))
        seen = [places, ops.mean(maps, axis=(1, 2)), ops.max(maps, axis=(1, 2))]
        learned = self.panel_network(ops.concatenate(seen, axis=-1), training=training)
        features = self.feature_scale(self._with_measures(learned, ink, amount), training=training)
        return [features, places, self._thumbnails(amount)]

    def _thumbnails(self, amount: Tensor) -> Tensor:
        """Neighbouring pixels share a line between them, so a small shift changes little."""
        side = amount.shape[1]
        apart = (np.arange(side)[:, None] + 0.5) / self.patch - (np.arange(self._patches) + 0.5)
        shares = constant(np.maximum(1 - np.abs(apart), 0) / self.patch, like=amount)
        for length in (side, self._patches):
            rows = ops.matmul(ops.reshape(amount, (-1, side)), shares)
            amount = ops.transpose(ops.reshape(rows, (-1, length, self._patches)), (0, 2, 1))
        return ops.reshape(amount, (-1, self._patches**2))
