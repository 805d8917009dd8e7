"""The eyes of the deep `general`: a residual network over each panel's ink."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_relational.layers import MLP, checks
from keras_relational.layers.base import Tensor, built, constant, register
from keras_relational.layers.mlp import normalization_layer
from keras_relational.models.general.ink import colours_of, ink_of
from keras_relational.models.stored.base import StoredLayer
from keras_relational.models.stored.measures import (
    context_and_candidates,
    measure_count,
    measures_of,
)


@register
class DeepReader(StoredLayer):
    """Describes each panel as a whole, place by place, and by a thumbnail.

    Args:
        filters: The width of each stage. A stage is two 3 x 3 convolutions, the second residual,
            and each stage after the first halves the side.
        patch: The side of the squares of pixels that the first stage takes as one, and that
            make one pixel of a thumbnail.
        features: How many numbers describe a panel as a whole, its plain measures included.
        hidden: The width of the network that makes those.
        place_features: How many describe each place of the last stage.
        margin: The width in pixels of the band in which the paper's colour is measured.
        faint: A share of full ink that counts as next to none.

    Call arguments:
        inputs: `[context, candidates]`, uint8 `(batch, c, side, side)` and
            `(batch, n, side, side)`, with or without a last axis of colours.

    Returns:
        `[features, places, thumbnails]`, each a list of the context's and the candidates', as
        float32 `(batch, panels, width)`. Places and pixels are in reading order.
    """

    filters: Sequence[int] = (64, 96, 96)
    patch: int = 4
    features: int = 96
    hidden: int = 128
    place_features: int = 16
    margin: int = 8
    faint: float = 0.0001

    def build(self, input_shape: Any) -> None:
        context, _ = checks.input_list(input_shape, "context", "candidates")
        side: Any = context[2]
        colours, self._patches = colours_of(context), side // self.patch
        shape: Any = (None, self._patches, self._patches, self.patch**2 * colours)
        self.convolutions, self.norms = [], []
        for index, filters in enumerate(np.repeat(self.filters, 2).tolist()):
            convolution = keras.layers.Conv2D(
                filters,
                3,
                strides=2 if index and index % 2 == 0 else 1,
                padding="same",
                data_format="channels_last",
                use_bias=False,
                name=f"convolution_{index}",
                dtype=self.dtype_policy,
            )
            convolution.build(shape)
            shape = convolution.compute_output_shape(shape)
            norm = normalization_layer("batch", name=f"norm_{index}", dtype=self.dtype_policy)
            self.convolutions.append(convolution)
            self.norms.append(built(norm, *shape[1:]))

        def network(name: str, inputs: int, *units: int) -> MLP:
            layer = MLP(units, normalization="batch", name=name, dtype=self.dtype_policy)
            return built(layer, inputs)

        self._places_width = shape[1] * shape[2] * self.place_features
        learned = self.features - measure_count(colours)
        self.place_network = network("place_network", self.filters[-1], self.place_features)
        seen = self._places_width + 2 * self.filters[-1]
        self.panel_network = network("panel_network", seen, self.hidden, learned)
        # Features are compared on one scale, in which their spread over all panels is 1.
        norm = normalization_layer(
            "batch",
            center=False,
            scale=False,
            name="scale",
            dtype=self.dtype_policy,
            autocast=False,
        )
        self.feature_scale = built(norm, self.features)

    def call(self, inputs: Sequence[Tensor], training: bool | None = None) -> list[list[Tensor]]:
        ink = ink_of(ops.concatenate(inputs, axis=1), self.margin)
        amount = ops.mean(ops.abs(ink), axis=-1)  # (batch * panels, side, side)
        maps = self._patched(ink)
        for index, (convolution, norm) in enumerate(
            zip(self.convolutions, self.norms, strict=True)
        ):
            found = ops.relu(norm(convolution(maps), training=training))
            maps = maps + found if index % 2 else found

        places = ops.reshape(self.place_network(maps), (-1, self._places_width))
        seen = [places, ops.mean(maps, axis=(1, 2)), ops.max(maps, axis=(1, 2))]
        learned = self.panel_network(ops.concatenate(seen, axis=-1), training=training)
        features = [ops.cast(learned, "float32"), measures_of(ink, amount, self.faint)]
        features = self.feature_scale(ops.concatenate(features, axis=-1), training=training)
        described = (features, places, self._thumbnails(amount))
        return [context_and_candidates(ops.cast(x, "float32"), inputs) for x in described]

    def _patched(self, ink: Tensor) -> Tensor:
        """Moves each patch's pixels to the last axis, where a GPU convolves them far faster."""
        count, row_of_patch = self._patches, self.patch * ink.shape[-1]
        rows = ops.reshape(ink, (-1, self.patch, count, row_of_patch))
        return ops.reshape(
            ops.transpose(rows, (0, 2, 1, 3)), (-1, count, count, self.patch * row_of_patch)
        )

    def _thumbnails(self, amount: Tensor) -> Tensor:
        """Neighbouring pixels share a line between them, so a small shift changes little."""
        side = amount.shape[1]
        apart = (np.arange(side)[:, None] + 0.5) / self.patch - (np.arange(self._patches) + 0.5)
        shares = constant(np.maximum(1 - np.abs(apart), 0) / self.patch, like=amount)
        for length in (side, self._patches):
            rows = ops.matmul(ops.reshape(amount, (-1, side)), shares)
            amount = ops.transpose(ops.reshape(rows, (-1, length, self._patches)), (0, 2, 1))
        return ops.reshape(amount, (-1, self._patches**2))

    def compute_output_spec(self, inputs: Sequence[Tensor], training: bool | None = None) -> Any:
        return [
            [keras.KerasTensor((*panels.shape[:2], width), "float32") for panels in inputs]
            for width in (self.features, self._places_width, self._patches**2)
        ]
