"""Compares each panel with its neighbours' turned and mirrored views. Nothing here is learned."""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_relational.layers.base import Tensor, register, settings_of

#: Four quarter turns of a thumbnail, and of its mirror image.
VIEWS = 8
#: The cell to the left of each context cell, and the cell above it; at an edge, the cell itself.
_NEIGHBOURS = ((0, 0, 1, 3, 3, 4, 6, 6), (0, 1, 2, 0, 1, 2, 3, 4))
#: Those of the last cell.
_LAST_NEIGHBOURS = (7, 5)


@register
class TurnedViews(keras.layers.Layer):
    """Tells how much a panel looks like each view of the panel before it, and of that above it.

    Args:
        patch: The side of the square of pixels that makes one pixel of a thumbnail.
        sharpness: How fast likeness falls with the distance between two thumbnails.
        floor: The least ink that is divided by.

    Call arguments:
        inputs: Ink `(batch, 8 + n, side, side, colours)`.

    Returns:
        float32 `(batch, 8 + n, 1, 2 * VIEWS)`, from 0 for unlike to nearly 1 for the same.
    """

    def __init__(
        self, patch: int = 4, sharpness: float = 3.0, floor: float = 1e-3, **kwargs: Any
    ) -> None:
        super().__init__(**{**kwargs, "autocast": False})
        self.patch, self.sharpness, self.floor = patch, sharpness, floor

    def call(self, inputs: Tensor) -> Tensor:
        panels, side = ops.shape(inputs)[1], inputs.shape[2] // self.patch
        ink = ops.cast(ops.reshape(inputs, (-1, *inputs.shape[2:])), "float32")
        small = ops.average_pool(ink, self.patch, self.patch, data_format="channels_last")
        thumbnails = ops.reshape(ops.mean(ops.abs(small), axis=-1), (-1, panels, side**2))
        places = np.arange(side**2, dtype="int32").reshape(side, side)
        orders = np.ravel([np.rot90(x, turns) for x in (places, places.T) for turns in range(4)])
        views = ops.reshape(ops.take(thumbnails[:, :8], orders, axis=2), (-1, 8 * VIEWS, side**2))
        own = ops.sum(ops.square(thumbnails), axis=-1, keepdims=True) + self.floor
        theirs = ops.sum(ops.square(views), axis=-1)[:, None] + self.floor
        shared = ops.matmul(thumbnails, ops.transpose(views, (0, 2, 1))) + self.floor
        apart = ops.sqrt(ops.relu(1 - 2 * shared / (own + theirs)) + self.floor)
        alike = ops.exp(-self.sharpness * apart)  # (batch, panels, 8 * VIEWS)

        of_cells = _views_of(np.transpose(_NEIGHBOURS) + 8 * np.arange(8)[:, None])
        cells = ops.take(ops.reshape(alike[:, :8], (-1, 64 * VIEWS)), of_cells, axis=1)
        last = ops.take(alike[:, 8:], _views_of(np.array(_LAST_NEIGHBOURS)), axis=2)
        return ops.concatenate([ops.reshape(cells, (-1, 8, 2 * VIEWS)), last], axis=1)[:, :, None]

    def compute_output_spec(self, inputs: Tensor) -> Any:
        return keras.KerasTensor((*inputs.shape[:2], 1, 2 * VIEWS))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **settings_of(self, "patch", "sharpness", "floor")}


def _views_of(cells: np.ndarray) -> np.ndarray:
    return (cells[..., None] * VIEWS + np.arange(VIEWS)).ravel().astype("int32")
