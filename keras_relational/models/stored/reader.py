"""Turns panels on any paper into features and thumbnails of their ink."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_relational.layers import checks
from keras_relational.layers.base import Tensor, register
from keras_relational.layers.dense import Dense
from keras_relational.models.general.ink import colours_of, ink_of
from keras_relational.models.stored.base import StoredLayer
from keras_relational.models.stored.measures import (
    context_and_candidates,
    measure_count,
    measures_of,
)


@register
class InkReader(StoredLayer):
    """Describes each panel by learned features, by plain measures and by a thumbnail.

    Ink is whatever differs from the paper, as `ink.ink_of` says.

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

    filters: Sequence[int] = (8, 16, 32, 32)
    learned: int = 26
    thumbnail_side: int = 16
    margin: int = 8
    faint: float = 0.0001

    def build(self, input_shape: Any) -> None:
        context, _ = checks.input_list(input_shape, "context", "candidates")
        self._side: Any = context[2]
        self._colours: Any = colours_of(context)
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
        ink = ink_of(ops.concatenate(inputs, axis=1), self.margin)
        amount = ops.mean(ops.abs(ink), axis=-1)  # (batch * panels, side, side)
        measures = measures_of(ink, amount, self.faint)
        features = ops.concatenate([self._learned(ink), measures], axis=-1)
        shrinking = self._side // self.thumbnail_side
        thumbnails = ops.average_pool(
            amount[..., None], shrinking, strides=shrinking, data_format="channels_last"
        )
        thumbnails = ops.reshape(thumbnails, (-1, self.thumbnail_side**2))
        return [context_and_candidates(rows, inputs) for rows in (features, thumbnails)]

    def _learned(self, ink: Tensor) -> Tensor:
        maps = ink
        for convolution in self.convolutions:
            maps = convolution(maps)
        by_place = ops.reshape(maps, (-1, self._places * self.filters[-1]))
        anywhere = ops.max(maps, axis=(1, 2))
        return ops.cast(self.dense(ops.concatenate([by_place, anywhere], axis=-1)), "float32")

    def compute_output_spec(self, inputs: Sequence[Tensor]) -> list[list[Tensor]]:
        return [
            [keras.KerasTensor((*panels.shape[:2], width), "float32") for panels in inputs]
            for width in (self.learned + measure_count(self._colours), self.thumbnail_side**2)
        ]
