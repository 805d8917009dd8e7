"""How the earlier designs of `general` lay any matrix on one 3 x 3 grid.

Cells count from 0 in reading order. A smaller matrix lies in the bottom right corner, so the
candidate is always cell 8, with its row and its column next to it:

    2 x 2      2 x 3      3 x 3
    . . .      . . .      0 1 2
    . 0 1      0 1 2      3 4 5
    . 2 ?      3 4 ?      6 7 ?
"""

from collections.abc import Sequence

import numpy as np
from keras import ops

from keras_relational.layers.base import Tensor

#: The cells that the context fills, by its number of panels.
CONTEXT_CELLS = {3: (4, 5, 7), 5: (3, 4, 5, 6, 7), 8: (0, 1, 2, 3, 4, 5, 6, 7)}
#: The cells as the grid is read by rows, and as it is read by columns.
READINGS = np.array([[0, 1, 2, 3, 4, 5, 6, 7, 8], [0, 3, 6, 1, 4, 7, 2, 5, 8]], "int32")
_EMPTY = -1
#: The context's tensor and the candidates'.
Pair = Sequence[Tensor]


class Grids:
    """One grid for each puzzle and candidate, which the candidate completes.

    Attributes:
        filled: Booleans `(batch * n, 9, 1)`, which cells hold a panel. The others hold zeros.
    """

    def __init__(self, context_count: Tensor, candidates: Tensor) -> None:
        table = np.full((9, 9), _EMPTY, "int32")
        for count, cells in CONTEXT_CELLS.items():
            table[count, list(cells)] = range(count)
        table[:, 8] = 0  # the candidate's cell is always filled
        self._panel_in_cell = ops.take(table, context_count, axis=0)[:, :, None]
        self.filled = _for_each_candidate(self._panel_in_cell, candidates) > _EMPTY

    def in_cells(self, context: Tensor) -> Tensor:
        """Maps `(batch, c, width)` to `(batch, 8, width)`."""
        numbers = ops.arange(ops.shape(context)[1], dtype="int32")
        placement = ops.cast(ops.equal(self._panel_in_cell[:, :8], numbers), context.dtype)
        return ops.matmul(placement, context)

    def completed(self, context: Tensor, candidates: Tensor) -> Tensor:
        """Maps `(batch, c, width)` and `(batch, n, width)` to `(batch * n, 9, width)`."""
        cells = _for_each_candidate(self.in_cells(context), candidates)
        return ops.concatenate([cells, ops.reshape(candidates, (-1, 1, cells.shape[-1]))], axis=1)


def both_ways(grids: Tensor, readings: np.ndarray = READINGS) -> Tensor:
    """Maps `(grids, cells, ...)` to `(grids * 2, cells, ...)`: by rows, then by columns."""
    return ops.reshape(ops.take(grids, readings.ravel(), axis=1), (-1, *grids.shape[1:]))


def mean_where(values: Tensor, wanted: Tensor) -> Tensor:
    """Averages `(grids, cells, width)` over the cells that `wanted` `(grids, cells, 1)` marks."""
    total = ops.sum(ops.where(wanted, values, 0.0), axis=1, keepdims=True)
    return total / ops.sum(ops.cast(wanted, values.dtype), axis=1, keepdims=True)


def standardise(values: Tensor, filled: Tensor, floor: float, limit: float) -> list[Tensor]:
    """Measures `(grids, 9, features)` by the context's mean and spread, and returns those too."""
    mean = mean_where(values[:, :8], filled[:, :8])
    spread = ops.sqrt(mean_where(ops.square(values[:, :8] - mean), filled[:, :8]) + floor**2)
    return [ops.where(filled, ops.clip((values - mean) / spread, -limit, limit), 0.0), mean, spread]


def _for_each_candidate(cells: Tensor, candidates: Tensor) -> Tensor:
    """Repeats `(batch, cells, width)` to `(batch * n, cells, width)`."""
    zero_for_each = ops.zeros_like(candidates[:, :, :1, None], dtype=cells.dtype)
    return ops.reshape(cells[:, None] + zero_for_each, (-1, *cells.shape[1:]))
