"""Lays every shape of matrix on one 3 x 3 grid, so that one graph serves them all.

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


def panels_in_cells(counts: Tensor) -> Tensor:
    """Maps context lengths `(batch,)` to the panel in each context cell `(batch, 8)`, or -1."""
    table = np.full((9, 8), _EMPTY, "int32")
    for count, cells in CONTEXT_CELLS.items():
        table[count, list(cells)] = range(count)
    return ops.take(table, counts, axis=0)


def in_cells(context: Tensor, panel_in_cell: Tensor) -> Tensor:
    """Maps `(batch, c, width)` to `(batch, 8, width)`. Empty cells hold zeros."""
    numbers = ops.arange(ops.shape(context)[1], dtype="int32")
    placement = ops.cast(ops.equal(panel_in_cell[:, :, None], numbers), context.dtype)
    return ops.matmul(placement, context)


def completed(panels: Sequence[Tensor], panel_in_cell: Tensor) -> Tensor:
    """Completes the grid with each candidate in turn. Empty cells hold zeros.

    Args:
        panels: The context `(batch, c, width)` and the candidates `(batch, n, width)`.
        panel_in_cell: What `panels_in_cells` returns.

    Returns:
        `(batch * n, 9, width)`.
    """
    context, candidates = panels
    cells = in_cells(context, panel_in_cell)
    last_cell = ops.reshape(candidates, (-1, 1, candidates.shape[-1]))
    return ops.concatenate([_for_each_candidate(cells, candidates), last_cell], axis=1)


def filled_cells(panel_in_cell: Tensor, candidates: Tensor) -> Tensor:
    """Tells which cells of the completed grids hold a panel, as booleans `(batch * n, 9)`."""
    with_candidate = ops.pad(panel_in_cell, ((0, 0), (0, 1)))
    return _for_each_candidate(with_candidate[:, :, None], candidates)[:, :, 0] > _EMPTY


def both_ways(grids: Tensor, readings: np.ndarray = READINGS) -> Tensor:
    """Maps `(grids, cells, ...)` to `(grids * 2, cells, ...)`: by rows, then by columns."""
    return ops.reshape(ops.take(grids, readings.ravel(), axis=1), (-1, *grids.shape[1:]))


def mean_where(values: Tensor, wanted: Tensor) -> Tensor:
    """Averages `(grids, cells, width)` over the cells that `wanted` `(grids, cells, 1)` marks."""
    total = ops.sum(ops.where(wanted, values, 0.0), axis=1, keepdims=True)
    return total / ops.sum(ops.cast(wanted, values.dtype), axis=1, keepdims=True)


def _for_each_candidate(cells: Tensor, candidates: Tensor) -> Tensor:
    """Repeats `(batch, cells, width)` to `(batch * n, cells, width)`."""
    zero_for_each = ops.zeros_like(candidates[:, :, :1, None], dtype=cells.dtype)
    return ops.reshape(cells[:, None] + zero_for_each, (-1, *cells.shape[1:]))
