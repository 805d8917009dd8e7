"""Turns panels on any paper into features and thumbnails of their ink."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_relational.layers import checks
from keras_relational.layers.base import Tensor, register
from keras_relational.layers.dense import Dense

#: The amount of ink, its square root, and its centre and spread along both axes.
_MEASURES = 6


@register
class InkReader(keras.layers.Layer):
    """Describes each panel by learned features, by plain measures and by a thumbnail.

    Ink is whatever differs from the paper, whose colour is the median of the margins of the
    first three context panels. Every matrix has those, so neither padding nor a candidate
    changes how another panel is read.

    Args:
        filters: The width of each 3 x 3 convolution. Each halves the panel's side.
        learned: The number of learned features.
        thumbnail_side: The pixels along each side of a thumbnail. It divides the panels' side.
        margin: The width in pixels of the band in which the paper's colour is measured.
        faint: A share of full ink that counts as next to none. It steadies the measures of
            a blank panel.

    Call arguments:
        inputs: `[context, candidates]`, uint8 `(batch, c, side, side)` and
            `(batch, n, side, side)`, with or without a last axis of colours.

    Returns:
        `[features, thumbnails]`, each a list of the context's and the candidates', in float32.
        Features are `(batch, panels, features)`: the learned ones, 6 measures of the ink and,
        in colour, its mean tint. Thumbnails are `(batch, panels, thumbnail_side ** 2)`.
    """

    def __init__(
        self,
        filters: Sequence[int] = (8, 16, 32, 32),
        learned: int = 26,
        thumbnail_side: int = 16,
        margin: int = 8,
        faint: float = 1e-4,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.filters = checks.positive_ints("filters", filters, allow_empty=False)
        self.learned = checks.positive_int("learned", learned)
        self.thumbnail_side = checks.positive_int("thumbnail_side", thumbnail_side)
        self.margin = checks.positive_int("margin", margin)
        self.faint = faint

    def build(self, input_shape: Any) -> None:
        context, _ = checks.input_list(input_shape, "context", "candidates")
        self._side: Any = context[2]
        self._colours: Any = context[4] if len(context) == 5 else 1
        shape: Any = (None, self._side, self._side, self._colours)
        self.convolutions = []
        for index, filters in enumerate(self.filters):
            convolution = keras.layers.Conv2D(
                filters,
                3,
                strides=2,
                padding="same",
                data_format="channels_last",
                activation="relu",
                kernel_initializer="he_uniform",
                name=f"convolution_{index}",
                dtype=self.dtype_policy,
            )
            convolution.build(shape)
            shape = convolution.compute_output_shape(shape)
            self.convolutions.append(convolution)
        self._places = shape[1] * shape[2]
        # Features are only ever compared with each other, so a bias would cancel.
        self.dense = Dense(self.learned, use_bias=False, name="dense", dtype=self.dtype_policy)
        self.dense.build((None, (self._places + 1) * self.filters[-1]))

    def call(self, inputs: Sequence[Tensor]) -> list[list[Tensor]]:
        context, _ = inputs
        count = ops.shape(context)[1]
        panels = ops.cast(ops.concatenate(inputs, axis=1), "float32")
        total = ops.shape(panels)[1]
        pixels = ops.reshape(panels, (-1, total, self._side**2, self._colours))
        ink = ops.reshape(self._ink(pixels), (-1, self._side, self._side, self._colours))
        amount = ops.mean(ops.abs(ink), axis=-1)  # (batch * panels, side, side)

        features = ops.concatenate([self._learned(ink), self._measures(ink, amount)], axis=-1)
        shrinking = self._side // self.thumbnail_side
        thumbnails = ops.average_pool(
            amount[..., None], shrinking, strides=shrinking, data_format="channels_last"
        )

        def context_and_candidates(rows: Tensor, width: int) -> list[Tensor]:
            by_puzzle = ops.reshape(rows, (-1, total, width))
            return [by_puzzle[:, :count], by_puzzle[:, count:]]

        return [
            context_and_candidates(features, self._features),
            context_and_candidates(thumbnails, self.thumbnail_side**2),
        ]

    def _ink(self, pixels: Tensor) -> Tensor:
        """Maps `(batch, panels, pixels, colours)` to 0 for paper and 1 for the strongest ink."""
        in_margin = np.ones((self._side, self._side), bool)
        in_margin[self.margin : -self.margin, self.margin : -self.margin] = False
        # A sample of the margin gives the same median for less sorting.
        sampled = np.flatnonzero(in_margin)[::7].astype("int32")
        samples = ops.take(pixels[:, :3], sampled, axis=2)
        samples = ops.reshape(samples, (-1, 3 * len(sampled), self._colours))
        lighter_half, _ = ops.top_k(ops.transpose(samples, (0, 2, 1)), 3 * len(sampled) // 2 + 1)
        paper = lighter_half[:, :, -1]  # (batch, colours)
        # The strongest ink is black on light paper, and white on dark paper.
        brightness = ops.mean(paper, axis=-1, keepdims=True)
        strongest = ops.where(brightness > 127.5, -brightness, 255 - brightness)
        return (pixels - paper[:, None, None]) / strongest[:, None, None]

    def _learned(self, ink: Tensor) -> Tensor:
        maps = ink
        for convolution in self.convolutions:
            maps = convolution(maps)
        by_place = ops.reshape(maps, (-1, self._places * self.filters[-1]))
        anywhere = ops.max(maps, axis=(1, 2))
        return ops.cast(self.dense(ops.concatenate([by_place, anywhere], axis=-1)), "float32")

    def _measures(self, ink: Tensor, amount: Tensor) -> Tensor:
        """Returns what needs no learning. Places run from -1 to 1 across the panel."""
        places = np.linspace(-1, 1, self._side, dtype="float32")
        total = ops.mean(amount, axis=(1, 2))[:, None] + self.faint
        measures = [total, ops.sqrt(total)]
        for other_axis in (1, 2):
            share = ops.mean(amount, axis=other_axis) / total  # (batch * panels, side)
            centre = ops.mean(share * places, axis=1, keepdims=True)
            variance = ops.mean(share * ops.square(centre - places), axis=1, keepdims=True)
            measures += [centre, ops.sqrt(variance + self.faint)]
        if self._colours > 1:
            measures.append(ops.mean(ops.mean(ink, axis=1), axis=1) / total)
        return ops.concatenate(measures, axis=-1)

    @property
    def _features(self) -> int:
        tints = self._colours if self._colours > 1 else 0
        return int(self.learned + _MEASURES + tints)

    def compute_output_spec(self, inputs: Sequence[Tensor]) -> list[list[Tensor]]:
        return [
            [keras.KerasTensor((*panels.shape[:2], width), "float32") for panels in inputs]
            for width in (self._features, self.thumbnail_side**2)
        ]

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "filters": self.filters,
            "learned": self.learned,
            "thumbnail_side": self.thumbnail_side,
            "margin": self.margin,
            "faint": self.faint,
        }
