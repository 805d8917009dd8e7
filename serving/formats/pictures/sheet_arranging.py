"""Sorts loose cells into the matrix and the rows of candidates."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from serving.formats.pictures.sheet_geometry import (
    MIN_SIDE,
    Cell,
    alike,
)
from serving.formats.puzzle import MAX_CANDIDATES


class Layout(NamedTuple):
    """The nine cells of the matrix and those of the candidates, in reading order."""

    matrix: list[Cell]
    candidates: list[Cell]


def matrix_among(cells: list[Cell]) -> list[Cell] | None:
    """Returns the 3 x 3 cells at the top left. The last need not be drawn."""
    corner = min(cells, key=lambda cell: cell.y.start + cell.x.start)
    y, x = corner.y.middle, corner.x.middle
    top = sorted((c for c in cells if holds(c, y, c.x.middle)), key=lambda c: c.x.start)[:3]
    left = sorted((c for c in cells if holds(c, c.y.middle, x)), key=lambda c: c.y.start)[:3]
    for centres in ([c.x.middle for c in top], [c.y.middle for c in left]):
        if len(centres) < 3 or not alike(*np.diff(centres)):
            return None
    matrix: list[Cell] = []
    for place in (Cell(row.y, column.x) for row in left for column in top):
        there = [c for c in cells if max(abs(np.subtract(c, place)[:, 0])) < place.x.size / 10]
        if not there and len(matrix) < 8:
            return None
        matrix.append(there[0] if there else place)
    return matrix


def with_candidates(matrix: list[Cell], rest: list[Cell]) -> Layout | None:
    """Makes the rest the candidates, if they fill even rows below or beside the matrix."""
    below = all(cell.y.start > matrix[8].y.stop for cell in rest)
    beside = all(cell.x.start > matrix[8].x.stop for cell in rest)
    candidates = in_rows(rest) if below or beside else None
    fit = candidates and equal_squares(matrix) and equal_squares(candidates)
    return Layout(matrix, candidates) if candidates and fit else None


def in_rows(cells: list[Cell]) -> list[Cell] | None:
    """Returns candidates in reading order, if they fill even rows."""
    if not 2 <= len(cells) <= MAX_CANDIDATES:
        return None
    rows = rows_of(cells)
    steps = [b.x.middle - a.x.middle for row in rows for a, b in pairwise(row)] or [0]
    full = all(len(row) == len(rows[0]) for row in rows[:-1]) and len(rows[-1]) <= len(rows[0])
    even = alike(min(steps), max(steps))
    return [cell for row in rows for cell in row] if full and even else None


def rows_of(cells: list[Cell]) -> list[list[Cell]]:
    rows: list[list[Cell]] = []
    for cell in sorted(cells, key=lambda cell: cell.y.start):
        if not rows or cell.y.start > rows[-1][0].y.middle:
            rows.append([])
        rows[-1].append(cell)
    return [sorted(row, key=lambda cell: cell.x.start) for row in rows]


def equal_squares(cells: list[Cell]) -> bool:
    sizes = [span.size for cell in cells for span in cell]
    clean = min(span.last - span.first for cell in cells for span in cell)
    return min(sizes) >= MIN_SIDE and alike(min(sizes), max(sizes)) and clean > 0.8 * max(sizes)


def holds(cell: Cell, y: float, x: float) -> bool:
    return cell.y.start < y < cell.y.stop and cell.x.start < x < cell.x.stop
