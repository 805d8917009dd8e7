"""A puzzle's pose: how all its panels differ from those that the family's generator draws.

It is five numbers: how many pixels the drawing has moved down, and right; the logarithm of its
scale about the panel's middle; the logarithm of its contrast, which is `1 - black / paper`; and
the grey of the paper. Stored models depend on this module's constants, so they never change.
"""

from collections.abc import Sequence

import numpy as np
from keras import ops

from keras_relational.layers.base import Tensor, constant
from keras_relational.layers.window_sampler import by_bands, sample_edges

#: The least and the most of the first four numbers.
LIMITS = np.array([(-10, -10, -0.3, -0.5), (10, 10, 0.15, 0.0)])
#: Samples at least this many pixels wide are taken from panels of half the side.
_COARSE = 3


def coverage(edges: np.ndarray, cells: np.ndarray, shift: Tensor, scale: Tensor) -> Tensor:
    """Returns `(batch, cells, samples)`: how far each cell and each moved sample overlap.

    All places are in pixels from the panel's middle.

    Args:
        edges: `(windows, side + 1)`, where the windows' samples begin and end.
        cells: `(cells + 1,)`, where the picture's rows or columns do.
        shift: `(batch, 1, 1)`.
        scale: `(batch, 1, 1)`.
    """
    starts = shift + scale * constant(edges[:, :-1].ravel(), like=scale)
    ends = shift + scale * constant(edges[:, 1:].ravel(), like=scale)
    firsts, lasts = constant(cells[:-1, None], like=scale), constant(cells[1:, None], like=scale)
    return ops.relu(ops.minimum(lasts, ends) - ops.maximum(firsts, starts))


class PosedPanels:
    """Panels whose ink is sampled as `WindowSampler` would sample it if they had no pose.

    The windows move, and not the pixels, so this costs little more than fixed windows do.

    Args:
        panels: `(batch, panels, side, side)`, from 0 to 255.
        pose: Float32 `(batch, 5)`.
        black: The ink of black in the results. That of paper is 0.
        dtype: That of the products and the results. Places are always float32.
    """

    def __init__(self, panels: Tensor, pose: Tensor, black: float, dtype: str) -> None:
        numbers = ops.split(ops.reshape(pose, (-1, 5, 1)), 5, axis=1)  # each (batch, 1, 1)
        self._down, self._right, log_scale, log_contrast, paper = numbers
        self._scale, self._dtype = ops.exp(log_scale), dtype
        # An overlap becomes a share of a sample's area, which grows with the square of the scale.
        self._gain = black / (paper * ops.exp(log_contrast + 2 * log_scale))
        self._count, self._length = ops.shape(panels)[1], panels.shape[-1]
        ink = ops.cast(ops.expand_dims(paper, -1) - ops.cast(panels, "float32"), dtype)
        half = ops.average_pool(
            ops.reshape(ink, (-1, self._length, self._length, 1)), 2, 2, "valid", "channels_last"
        )
        half = ops.reshape(half, (-1, self._count, self._length // 2, self._length // 2))
        #: By the side of a cell, in pixels.
        self._ink = {1: ink, 2: half}
        self._column_weights: dict[tuple[object, ...], Tensor] = {}

    def sample(self, windows: Sequence[Sequence[float]], side: int) -> Tensor:
        """Returns `(batch * panels, len(windows), side * side)`."""
        return by_bands(windows, side, self._band)

    def _band(self, row: float, columns: tuple[float, ...], extent: float, side: int) -> Tensor:
        middle, pitch = self._length / 2, extent / side
        cell = 2 if pitch >= _COARSE else 1
        cells = np.arange(0, self._length + 1, cell) - middle

        edges = sample_edges(row - middle, extent, side)
        first, last = _reachable(edges, cells)
        down = coverage(edges[None], cells[first : last + 1], self._down, self._scale)
        down = ops.cast(ops.expand_dims(ops.swapaxes(down, 1, 2), 1), self._dtype)
        band = ops.matmul(down, self._ink[cell][:, :, first:last])  # (batch, panels, side, cells)

        key = (columns, extent, side)
        if key not in self._column_weights:
            edges = np.stack([sample_edges(column - middle, extent, side) for column in columns])
            across = coverage(edges, cells, self._right, self._scale) * (self._gain / pitch**2)
            self._column_weights[key] = ops.cast(across, self._dtype)
        band = ops.reshape(band, (-1, self._count * side, len(cells) - 1))
        return ops.matmul(band, self._column_weights[key])


def _reachable(edges: np.ndarray, cells: np.ndarray) -> tuple[int, int]:
    """Returns the first row that a window covers under any pose, and the one after the last."""
    places = np.outer(np.exp(LIMITS[:, 2]), edges)
    top, bottom = places.min() + LIMITS[0, 0], places.max() + LIMITS[1, 0]
    return int(np.sum(cells[1:] <= top)), int(np.sum(cells[:-1] < bottom))
