"""Sorts groups of like cells into a matrix and its rows of candidates."""

import math
from collections.abc import Callable, Iterator
from itertools import pairwise, product
from typing import Literal, NamedTuple

import numpy as np

from serving.formats.pictures.geometry import Cell, hull
from serving.formats.puzzle import MATRIX_SHAPES, MAX_CANDIDATES

Wanted = Literal["puzzle", "matrix", "candidates"]

USUAL_COUNT = 8
#: How large a candidate may be, as a share of a context panel.
_CANDIDATE_SIZES = (0.35, 1.7)
#: How far apart the middles of neighbours may be, in sides: in a matrix, and among candidates.
_WIDEST_STEP, _FURTHEST = 1.9, 2.6
_MOST_CORNERS = 12


class Layout(NamedTuple):
    """The cells of the matrix, its gap included, and those of the candidates, in reading order.

    Either list is empty if only the other was looked for.
    """

    matrix: list[Cell]
    candidates: list[Cell]


def arranged(
    groups: list[list[Cell]], wanted: Wanted, is_empty: Callable[[Cell], bool]
) -> Layout | None:
    """Returns a whole puzzle or one half of it, from groups of cells that are alike."""
    if wanted == "puzzle":
        return whole_puzzle(groups, is_empty)
    if wanted == "matrix":
        return matrix_alone(groups, is_empty)
    return candidates_alone(groups)


def matrices(groups: list[list[Cell]], is_empty: Callable[[Cell], bool]) -> list[list[Cell]]:
    """Returns every matrix whose last cell is empty, those of the largest panels first."""
    found = list(_matrices(groups, is_empty))
    drawn = {cell for group in groups for cell in group}

    def surrounds(outer: list[Cell], inner: list[Cell]) -> bool:
        """Whether the outer cells are only cards or borders round the inner ones' frames."""
        nested = len(outer) == len(inner) and all(map(Cell.holds, outer, inner))
        return nested and inner[-1] in drawn and 0.7 < inner[0].side / outer[0].side < 0.98

    def is_drawing(matrix: list[Cell]) -> bool:
        """Whether it lies within one of many larger cells, as a cross in a panel does."""
        larger = (x for x in groups if len(x) >= 6 and x[0].side > 1.8 * matrix[0].side)
        return any(x.holds(matrix[0]) and x.holds(matrix[-1]) for group in larger for x in group)

    return [x for x in found if not is_drawing(x) and not any(surrounds(x, y) for y in found)]


def _matrices(groups: list[list[Cell]], is_empty: Callable[[Cell], bool]) -> Iterator[list[Cell]]:
    for group in sorted(groups, key=lambda group: -group[0].side):
        middles = np.array([(cell.y.middle, cell.x.middle) for cell in group]) / group[0].side
        for corner in np.argsort(middles.sum(axis=1))[: min(len(group) - 2, _MOST_CORNERS)]:
            lattice = _lattice_from(group, middles - middles[corner])
            for shape in sorted(MATRIX_SHAPES.values(), reverse=True) if lattice else ():
                matrix = _matrix_of(lattice, shape)
                if matrix and is_empty(matrix[-1]):
                    yield matrix
                    break


def whole_puzzle(groups: list[list[Cell]], is_empty: Callable[[Cell], bool]) -> Layout | None:
    """Returns the matrix and its candidates, unless there is no puzzle or more than one."""
    found = matrices(groups, is_empty)
    for matrix in found:
        side, area = matrix[0].side, hull(matrix)
        fitting = [
            x for x in groups if _CANDIDATE_SIZES[0] < x[0].side / side < _CANDIDATE_SIZES[1]
        ]
        options = list(filter(None, (_candidates_of(area, group) for group in fitting)))
        if not options:
            continue
        candidates = max(
            options, key=lambda x: (len(x) == USUAL_COUNT, -abs(math.log(x[0].side / side)))
        )
        # Squares that are much smaller and few are more likely shapes within the candidates.
        if len(candidates) < 4 and candidates[0].side < 0.9 * side:
            continue
        others = [x[0] for x in found if len(x) == len(matrix) and x[0].side > 0.9 * side]
        if all(area.holds(cell) or hull(candidates).holds(cell) for cell in others):
            return Layout(matrix, candidates)
        return None
    return None


def matrix_alone(groups: list[list[Cell]], is_empty: Callable[[Cell], bool]) -> Layout | None:
    """Returns a matrix, if no other cells of its size stand outside it."""
    for matrix in matrices(groups, is_empty):
        area, side = hull(matrix), matrix[0].side
        like = [cell for group in groups for cell in group if abs(cell.side / side - 1) < 0.1]
        return Layout(matrix, []) if all(map(area.holds, like)) else None
    return None


def candidates_alone(groups: list[list[Cell]]) -> Layout | None:
    """A table also fits coarser ones, and lines within its panels may fit a finer one."""
    options = list(filter(None, map(in_rows, groups)))
    if not options:
        return None
    widest = max(hull(cells).x.size for cells in options)
    full = [cells for cells in options if hull(cells).x.size > 0.9 * widest]
    best = max(full, key=lambda x: (len(x) == USUAL_COUNT, len(x), x[0].side))
    # Where a crop has opened a row's frames, cells that take in a gutter fit too.
    same = [x for x in full if len(x) == len(best) and x[0].side > 0.85 * best[0].side]
    return Layout([], min(same, key=lambda x: x[0].side))


def in_rows(cells: list[Cell]) -> list[Cell] | None:
    """Returns candidates in reading order, if they fill even rows."""
    if not 2 <= len(cells) <= MAX_CANDIDATES:
        return None
    rows = rows_of(cells)
    steps = [b.x.middle - a.x.middle for row in rows for a, b in pairwise(row)] or [0]
    full = all(len(row) == len(rows[0]) for row in rows[:-1]) and len(rows[-1]) <= len(rows[0])
    even = np.ptp(steps) < 0.12 * cells[0].side and max(steps) < _FURTHEST * cells[0].side
    return [cell for row in rows for cell in row] if full and even else None


def rows_of(cells: list[Cell]) -> list[list[Cell]]:
    rows: list[list[Cell]] = []
    for cell in sorted(cells, key=lambda cell: cell.y.start):
        if not rows or cell.y.start > rows[-1][0].y.middle:
            rows.append([])
        rows[-1].append(cell)
    return [sorted(row, key=lambda cell: cell.x.start) for row in rows]


def _lattice_from(group: list[Cell], offsets: np.ndarray) -> dict[tuple[int, int], Cell]:
    """Returns the evenly spaced cells by row and column, if the one with no offset is their first.

    `offsets` is `(cells, 2)`: how far down and across each cell lies, in sides.
    """
    in_line = abs(offsets[:, ::-1]) < 0.1
    steps = np.where(in_line & (offsets > 0.5), offsets, math.inf).min(axis=0)
    if steps.max() > _WIDEST_STEP:
        return {}
    places = np.rint(offsets / steps).astype(int)
    on_lattice = abs(offsets - places * steps).max(axis=1) < 0.1
    cells = zip(places.tolist(), group, on_lattice, strict=True)
    lattice = {(row, column): cell for (row, column), cell, is_on in cells if is_on}
    return {} if (-1, 0) in lattice or (0, -1) in lattice else lattice


def _matrix_of(lattice: dict[tuple[int, int], Cell], shape: tuple[int, int]) -> list[Cell] | None:
    """Returns a lattice's first rows and columns. The last cell need not be drawn."""
    rows, columns = shape
    *context, gap = product(range(rows), range(columns))
    # Part of a larger block is no matrix. Only after 3 x 3 may candidates follow without a break.
    goes_on = shape != (3, 3) and ((rows, 0) in lattice or (0, columns) in lattice)
    if goes_on or not all(place in lattice for place in context):
        return None
    cells = [lattice[place] for place in context]
    return [*cells, lattice.get(gap, Cell(cells[-1].y, cells[-columns].x))]


def _candidates_of(matrix: Cell, group: list[Cell]) -> list[Cell] | None:
    """Returns the cluster of cells nearest the matrix, if it makes rows below or beside it."""
    outside = [cell for cell in group if not matrix.holds(cell)]
    if len(outside) < 2:
        return None
    side = outside[0].side
    middles = np.array([(cell.y.middle, cell.x.middle) for cell in outside])
    linked = abs(middles[:, None] - middles).max(axis=2) < _FURTHEST * side
    cluster = linked[np.hypot(*(middles - (matrix.y.stop, matrix.x.stop)).T).argmin()]
    for _ in outside:
        cluster = linked[cluster].any(axis=0)
    cells = [cell for cell, within in zip(outside, cluster, strict=True) if within]
    area, slack = hull(cells), side / 10
    distance = max(area.y.start - matrix.y.stop, area.x.start - matrix.x.stop)
    return in_rows(cells) if -slack < distance < 1.2 * matrix.y.size else None
