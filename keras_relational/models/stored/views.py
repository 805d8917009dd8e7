"""Compares thumbnails with each other's turned and mirrored views. Nothing here is learned."""

from math import isqrt

import numpy as np
from keras import ops

from keras_relational.layers.base import Tensor, constant

#: Four quarter turns of a thumbnail, of its mirror image, and of it turned by an eighth.
VIEWS = 12


def view_distances(cells: Tensor, candidates: Tensor, floor: float) -> Tensor:
    """Compares every cell of each completed grid with every view of every cell.

    Args:
        cells: The thumbnails in the context's cells, `(batch, 8, pixels)`.
        candidates: The candidates', `(batch, n, pixels)`.
        floor: The least ink that is divided by.

    Returns:
        `(batch * n, 9, 9, VIEWS, 2)`. The first number is how far apart a cell and a view are,
        from -1 to 1. The second is how much of the cell's ink the view covers, less 1.
    """
    panels = ops.concatenate([cells, candidates], axis=1)
    count, pixels = ops.shape(panels)[1], panels.shape[-1]
    # All panels are compared at once, so that the context is not compared again for each candidate.
    views = ops.reshape(_views(panels), (-1, count * VIEWS, pixels))
    shared = ops.matmul(panels, ops.transpose(views, (0, 2, 1))) + floor
    shared = ops.reshape(shared, (-1, count, count, VIEWS))
    # Turning keeps a thumbnail's ink, but for what an eighth turn cuts off the corners.
    own = ops.sum(ops.square(panels), axis=-1) + floor
    first, second = own[:, :, None, None], own[:, None, :, None]
    apart = ops.sqrt(ops.relu(1 - 2 * shared / (first + second)) + floor)
    pairs = ops.stack([2 * apart - 1, ops.minimum(shared / first, 3.0) - 1], axis=-1)

    last_cells = ops.arange(8, count, dtype="int32")[:, None]
    in_grid = ops.concatenate([0 * last_cells + np.arange(8, dtype="int32"), last_cells], axis=1)
    wanted = ops.reshape(in_grid[:, :, None] * count + in_grid[:, None], (-1,))  # (n * 81,)
    chosen = ops.take(ops.reshape(pairs, (-1, count * count, 2 * VIEWS)), wanted, axis=1)
    return ops.reshape(chosen, (-1, 9, 9, VIEWS, 2))


def _views(thumbnails: Tensor) -> Tensor:
    """Maps `(batch, panels, pixels)` to `(batch, panels, VIEWS * pixels)`."""
    pixels = thumbnails.shape[-1]
    places = np.arange(pixels, dtype="int32").reshape(isqrt(pixels), -1)
    both = ops.concatenate([thumbnails, _turned_an_eighth(thumbnails)], axis=-1)
    orders = [np.rot90(x, turns) for x in (places, places.T, places + pixels) for turns in range(4)]
    return ops.take(both, np.ravel(orders), axis=2)


def _turned_an_eighth(thumbnails: Tensor) -> Tensor:
    """Blends the four pixels around the point that each pixel comes from."""
    side = isqrt(thumbnails.shape[-1])
    middle = (side - 1) / 2
    y, x = np.indices((side, side)).reshape(2, -1) - middle
    source = np.stack([y + x, x - y]) / 2**0.5 + middle  # (2, pixels)
    corners = np.floor(source) + np.array([[0, 0], [0, 1], [1, 0], [1, 1]])[:, :, None]
    inside = ((corners >= 0) & (corners < side)).all(axis=1)
    weights = np.where(inside, (1 - np.abs(corners - source)).prod(axis=1), 0)  # (4, pixels)
    places = np.where(inside, corners[:, 0] * side + corners[:, 1], 0).astype("int32")
    return ops.sum(ops.take(thumbnails, places, axis=2) * constant(weights, thumbnails), axis=2)
