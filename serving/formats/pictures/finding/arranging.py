"""Lists the ways in which cells of one size could be a matrix, or candidates."""

import math
from collections.abc import Iterator
from itertools import pairwise, product

import numpy as np

from serving.formats.pictures.geometry import Cell, hull, middles_of
from serving.formats.puzzle import MATRIX_SHAPES, MAX_CANDIDATES

#: How far apart the middles of neighbours may be, in sides: in a matrix, and among candidates.
_WIDEST_STEP, _FURTHEST = 1.9, 2.6
_MOST_SEEDS = 24

_Lattice = dict[tuple[int, int], Cell]


def matrices(group: list[Cell]) -> Iterator[list[Cell]]:
    """Yields blocks that have a matrix's shape. One cell of a block may be missing from `group`."""
    middles, done = middles_of(group) / group[0].side, set[Cell]()
    for seed in np.argsort(middles.sum(axis=1))[:_MOST_SEEDS]:
        if group[seed] in done or not (lattice := _lattice(group, middles - middles[seed])):
            continue
        done.update(lattice.values())
        first, last = np.min(list(lattice), axis=0), np.max(list(lattice), axis=0)
        if (shape := tuple(last - first + 1)) in MATRIX_SHAPES.values():
            yield from _block(lattice, first, shape)
        else:  # Only 3 x 3 cells are a matrix where candidates join them without a break.
            for corner in {min(lattice), tuple(np.subtract(max(lattice), 2))}:
                yield from _block(lattice, corner, (3, 3))
    for row in rows_of(group):
        if is_analogy(row):
            yield row


def is_analogy(row: list[Cell]) -> bool:
    """Whether cells stand as in "A is to B as C is to ?": two like pairs in one row."""
    steps = np.diff([cell.x.middle for cell in row]) / row[0].side
    if len(row) != 4 or abs(steps[0] - steps[2]) > 0.1 or steps[0] > _WIDEST_STEP:
        return False
    return bool(steps[0] - 0.1 < steps[1] < 2 * _WIDEST_STEP)


def candidates(group: list[Cell], matrix: list[Cell]) -> Iterator[list[Cell]]:
    """Yields each cluster of cells near the matrix, and two that stand on both sides of it."""
    area = hull(matrix)
    clusters = _clusters([cell for cell in group if not area.holds(cell)])
    reach = 1.2 * max(area.y.size, 2 * matrix[0].side)
    near = [x for x in clusters if -x[0].side / 10 < _distance(area, hull(x)) < reach]
    # Cells on both sides of a small matrix may be near enough to make one cluster.
    cells = [cell for cluster in near for cell in cluster]
    for axis in (0, 1):
        before = [x for x in cells if x[axis].middle < area[axis].start]
        after = [x for x in cells if x[axis].middle > area[axis].stop]
        if before and after and abs(len(before) - len(after)) < 2:
            yield [cell for half in (before, after) for row in rows_of(half) for cell in row]
    yield from filter(None, map(in_rows, near))


def candidates_alone(groups: list[list[Cell]]) -> list[Cell] | None:
    """A table also fits coarser ones, and lines within its panels may fit a finer one."""
    options = list(filter(None, map(in_rows, groups)))
    if not options:
        return None
    widest = max(hull(cells).x.size for cells in options)
    full = [cells for cells in options if hull(cells).x.size > 0.9 * widest]
    best = max(full, key=lambda x: (len(x) == 8, len(x), x[0].side))
    # Where a crop has opened a row's frames, cells that take in a gutter fit too.
    same = [x for x in full if len(x) == len(best) and x[0].side > 0.85 * best[0].side]
    return min(same, key=lambda x: x[0].side)


def in_rows(cells: list[Cell]) -> list[Cell] | None:
    """Returns candidates in reading order, if they fill rows that have no holes."""
    if not 2 <= len(cells) <= MAX_CANDIDATES:
        return None
    rows = rows_of(cells)
    if any(len(row) != len(rows[0]) for row in rows[:-1]) or len(rows[-1]) > len(rows[0]):
        return None
    steps = [[b.x.middle - a.x.middle for a, b in pairwise(row)] for row in rows]
    slack = 0.12 * cells[0].side
    are_alike = all(
        abs(a - b) < slack for row in steps for a, b in zip(row, steps[0], strict=False)
    )
    is_close = max(steps[0], default=0) < _FURTHEST * cells[0].side
    return [cell for row in rows for cell in row] if are_alike and is_close else None


def rows_of(cells: list[Cell]) -> list[list[Cell]]:
    rows: list[list[Cell]] = []
    for cell in sorted(cells, key=lambda cell: cell.y.start):
        if not rows or cell.y.start > rows[-1][0].y.middle:
            rows.append([])
        rows[-1].append(cell)
    return [sorted(row, key=lambda cell: cell.x.start) for row in rows]


def _lattice(group: list[Cell], offsets: np.ndarray) -> _Lattice:
    """Returns, by row and column, the evenly spaced cells that hang together with one.

    `offsets` is `(cells, 2)`: how far down and across each cell lies from that one, in sides.
    """
    in_line = abs(offsets[:, ::-1]) < 0.1
    steps = np.where(in_line & (abs(offsets) > 0.5), abs(offsets), math.inf).min(axis=0)
    if steps.max() > _WIDEST_STEP:
        return {}
    places = np.rint(offsets / steps).astype(int)
    on_lattice = abs(offsets - places * steps).max(axis=1) < 0.1
    cells = zip(places.tolist(), group, on_lattice, strict=True)
    others = {(row, column): cell for (row, column), cell, is_on in cells if is_on}
    lattice, pending = {}, [(0, 0)]
    for y, x in pending:
        if (y, x) in others:
            lattice[y, x] = others.pop((y, x))
            pending += [(y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)]
    return lattice


def _block(lattice: _Lattice, first: np.ndarray | tuple, shape: tuple) -> Iterator[list[Cell]]:
    places = list(product(*(range(a, a + n) for a, n in zip(first, shape, strict=True))))
    if sum(place not in lattice for place in places) < 2:
        rows = {y: lattice[y, x].y for y, x in places if (y, x) in lattice}
        columns = {x: lattice[y, x].x for y, x in places if (y, x) in lattice}
        yield [lattice.get((y, x), Cell(rows[y], columns[x])) for y, x in places]


def _clusters(cells: list[Cell]) -> list[list[Cell]]:
    if not cells:
        return []
    middles = middles_of(cells)
    linked = abs(middles[:, None] - middles).max(axis=2) < _FURTHEST * cells[0].side
    labels = np.arange(len(cells))
    for _ in cells:
        labels = np.where(linked, labels, len(cells)).min(axis=1)
    return [[cells[i] for i in np.flatnonzero(labels == x)] for x in np.unique(labels)]


def _distance(one: Cell, other: Cell) -> float:
    """Returns the blank space between two areas, or less than 0 if they overlap."""
    return max(max(a.start - b.stop, b.start - a.stop) for a, b in zip(one, other, strict=True))
