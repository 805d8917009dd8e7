"""Compares each panel with its neighbours' turned and mirrored views. Nothing here is learned."""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_relational.layers.base import BaseLayer, Tensor, constant, register
from keras_relational.models.general.grid import LAST_NEIGHBOURS, NEIGHBOURS

#: Four quarter turns of a thumbnail, and of its mirror image.
VIEWS = 8


@register
class TurnedViews(BaseLayer):
    """Tells how much a panel looks like each view of the panel before it, and of that above it.

    Args:
        patch: The side of the square of pixels that makes one pixel of a thumbnail.
        sharpness: How fast likeness falls with the distance between two thumbnails.
        floor: The least ink that is divided by.
        silhouette: If not 0, the side of a picture of where there is ink, which is returned too.

    Call arguments:
        inputs: Ink `(batch, 8 + n, side, side, colours)`.

    Returns:
        A list of float32 `(batch, 8 + n, 1, things)`. The first has `2 * VIEWS` likenesses, from 0
        for unlike to nearly 1 for the same. The second has the silhouette's pixels.
    """

    def __init__(
        self,
        patch: int = 4,
        sharpness: float = 3.0,
        floor: float = 1e-3,
        silhouette: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**{**kwargs, "autocast": False})
        self.patch, self.sharpness, self.floor = patch, sharpness, floor
        self.silhouette = silhouette

    def call(self, inputs: Tensor) -> list[Tensor]:
        panels, side = ops.shape(inputs)[1], inputs.shape[2] // self.patch
        ink = ops.cast(ops.reshape(inputs, (-1, *inputs.shape[2:])), "float32")
        small = ops.average_pool(ink, self.patch, self.patch, data_format="channels_last")
        thumbnails = ops.reshape(ops.mean(ops.abs(small), axis=-1), (-1, panels, side**2))
        places = np.arange(side**2, dtype="int32").reshape(side, side)
        orders = np.ravel([np.rot90(x, turns) for x in (places, places.T) for turns in range(4)])
        # Whole rows are gathered far faster than single numbers.
        views = ops.take(ops.transpose(thumbnails[:, :8], (0, 2, 1)), orders, axis=1)
        views = ops.transpose(ops.reshape(views, (-1, VIEWS, side**2, 8)), (0, 3, 1, 2))
        views = ops.reshape(views, (-1, 8 * VIEWS, side**2))
        own = ops.sum(ops.square(thumbnails), axis=-1, keepdims=True) + self.floor
        theirs = ops.sum(ops.square(views), axis=-1)[:, None] + self.floor
        shared = ops.matmul(thumbnails, ops.transpose(views, (0, 2, 1))) + self.floor
        apart = ops.sqrt(ops.relu(1 - 2 * shared / (own + theirs)) + self.floor)
        alike = ops.exp(-self.sharpness * apart)  # (batch, panels, 8 * VIEWS)

        of_cells = _views_of(np.transpose(NEIGHBOURS) + 8 * np.arange(8)[:, None])
        cells = ops.take(ops.reshape(alike[:, :8], (-1, 64 * VIEWS)), of_cells, axis=1)
        last = ops.take(alike[:, 8:], _views_of(np.array(LAST_NEIGHBOURS)), axis=2)
        found = [ops.concatenate([ops.reshape(cells, (-1, 8, 2 * VIEWS)), last], axis=1)]
        if self.silhouette:
            # Overlapping windows, so that a small shift changes little.
            position = (np.arange(side)[:, None] + 0.5) * self.silhouette / side - 0.5
            shares = np.maximum(1 - np.abs(position - np.arange(self.silhouette)), 0)
            pooling = constant(np.kron(shares, shares), like=thumbnails)
            found.append(ops.tanh(2 * ops.matmul(thumbnails, pooling)))
        return [x[:, :, None] for x in found]

    def compute_output_spec(self, inputs: Tensor) -> Any:
        widths = (2 * VIEWS, self.silhouette**2)
        return [keras.KerasTensor((*inputs.shape[:2], 1, x)) for x in widths if x]


def _views_of(cells: np.ndarray) -> np.ndarray:
    return (cells[..., None] * VIEWS + np.arange(VIEWS)).ravel().astype("int32")
