"""Finds the cells of a picture that holds only the matrix, or only the candidates."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from serving.formats.pictures.sheet_arranging import (
    equal_squares,
    in_rows,
    matrix_among,
)
from serving.formats.pictures.sheet_edges import edge_readings
from serving.formats.pictures.sheet_geometry import (
    MIN_SIDE,
    Block,
    Cell,
    inside_frame,
)
from serving.formats.pictures.sheet_grids import USUAL_COUNT, block_readings
from serving.formats.pictures.sheet_tables import dividers_cover, find_table, table_cells
from serving.formats.puzzle import MAX_CANDIDATES


def find_matrix(grey: np.ndarray) -> list[Cell] | None:
    """Returns the nine cells of a picture that holds the matrix alone."""
    return _lone_grid(
        grey, lambda cells: matrix_among(cells) if len(cells) in (8, 9) else None, [(3, 3)]
    )


def find_candidates(grey: np.ndarray) -> list[Cell] | None:
    """Returns the cells of a picture that holds the candidates alone."""
    # A table also fits coarser ones, and lines within its panels may fit a finer one.
    shapes = [(r, c) for r in range(1, 9) for c in range(1, 17) if 2 <= r * c <= MAX_CANDIDATES]
    shapes.sort(key=lambda shape: (math.prod(shape) != USUAL_COUNT, -math.prod(shape)))
    return _lone_grid(grey, in_rows, shapes)


def _lone_grid(
    grey: np.ndarray,
    arrange: Callable[[list[Cell]], list[Cell] | None],
    shapes: list[tuple[int, int]],
) -> list[Cell] | None:
    """Panels that stand apart come first, since a dark page between them looks like a table."""

    def arranged(groups: list[list[Cell]]) -> Iterator[list[Cell]]:
        return (cells for cells in map(arrange, groups) if cells and equal_squares(cells))

    dark, as_table, readings = 255 - grey, None, []
    for blocks in block_readings(grey, dark):
        large = _large(blocks)
        if len(large) == 1:
            as_table = as_table or _lone_table(dark, large[0], shapes)
        elif len(large) <= MAX_CANDIDATES:
            cells = [cell for block in large if (cell := inside_frame(dark, block))]
            # A question mark may be as large as a panel, but no candidate may lack its frame.
            readings += [cells] * (len(cells) == len(large) or shapes == [(3, 3)])
    # At the wrong contrast only some panels stand apart, so the fullest reading counts.
    if found := max(arranged(readings), key=len, default=as_table):
        return found
    for edges in edge_readings(grey):
        if found := max(arranged(edges.squares()), key=len, default=None):
            return None if edges.go_on(found) else found
    return None


def _large(blocks: list[Block]) -> list[Block]:
    sides = [min(block.height, block.width) for block in blocks]
    least = max(MIN_SIDE, 0.6 * max(sides, default=0))
    return [block for block, side in zip(blocks, sides, strict=True) if side >= least]


def _lone_table(dark: np.ndarray, block: Block, shapes: list[tuple[int, int]]) -> list[Cell] | None:
    """Returns a block's cells, for the first of these shapes that it fits."""
    for rows, columns in shapes:
        tall, wide = block.height / rows, block.width / columns
        square = MIN_SIDE <= tall < 1.15 * wide < 1.15**2 * tall
        if square and (table := find_table(dark, block, rows, columns)):
            cells = table_cells(*table, dividers_cover(max(table, key=len)))
            return cells if equal_squares(cells) else None
    return None
