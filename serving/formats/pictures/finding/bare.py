"""Finds panels that have neither frames nor dividers, from the blank space between them.

Marks are `(marks, 2, 2)`: each figure's start and stop, down and then across.
"""

from collections.abc import Callable, Iterator
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from serving.formats.pictures.finding.arranging import Layout
from serving.formats.pictures.geometry import MIN_SIDE, Cell, Span
from serving.formats.puzzle import MATRIX_SHAPES

_MOST_MARKS, _MOST_GAPS = 600, 8
_CANDIDATE_SHAPES = ((2, 4), (4, 2), (2, 3), (3, 2), *((1, x) for x in range(8, 3, -1)), (2, 2))
#: The shorter step as a share of the longer. It may be less where frames give the panels' side.
_SQUARENESS, _FRAMED_SQUARENESS = 0.78, 0.55
_STEP_SHARES = np.linspace(0.85, 1.15, 61)


class _Bands(NamedTuple):
    middles: np.ndarray
    step: float
    width: float


def bare_puzzle(marks: np.ndarray, is_empty: Callable[[Cell], bool]) -> Layout | None:
    """Tries each wide blank band as the one between the matrix and the candidates."""
    for shape, axis in product(sorted(MATRIX_SHAPES.values(), reverse=True), (0, 1)):
        for cut in _gaps(marks[:, axis])[:6].mean(axis=1):
            before = marks[:, axis, 0] < cut
            matrix = _lattice(marks[before], shape)
            if not matrix or not is_empty(matrix[-1]):
                continue
            for candidates in _lattices(marks[~before]):
                side = min(matrix[0].side, candidates[0].side)
                if side > 0.85 * max(matrix[0].side, candidates[0].side):
                    return Layout(_sized(matrix, side), _sized(candidates, side))
    return None


def bare_matrix(
    marks: np.ndarray, is_empty: Callable[[Cell], bool], side: float | None = None
) -> list[Cell] | None:
    """Returns a matrix's cells. `side` is theirs, if the other half of the puzzle tells it."""
    for shape in sorted(MATRIX_SHAPES.values(), reverse=True):
        if (matrix := _lattice(marks, shape, side)) and is_empty(matrix[-1]):
            return matrix
    return None


def bare_candidates(marks: np.ndarray, side: float | None = None) -> list[Cell] | None:
    return next(_lattices(marks, side), None)


def placed_like(
    matrix: list[Cell], marks: np.ndarray, known: np.ndarray, gap: Cell | None
) -> list[Cell]:
    """Moves a matrix's rows and columns until its marks stand in their cells as others do.

    Args:
        matrix: The cells, roughly placed.
        marks: Those in the matrix.
        known: The marks of framed panels, each counted from the middle of its frame.
        gap: The frame of the last cell, if it has one.
    """
    side, middles = matrix[0].side, []
    moves = side * np.linspace(-0.35, 0.35, 71)
    for axis in (0, 1):
        rough = np.unique([cell[axis].middle for cell in matrix])
        last_moves = [gap[axis].middle - rough[-1]] if gap else moves
        first, last = np.array(list(product(moves, last_moves))).T
        trials = rough + np.linspace(first, last, len(rough), axis=1)  # (trial, band)
        spans = marks[:, axis]
        bands = abs(spans.mean(axis=1)[:, None] - rough).argmin(axis=1)
        places = spans.mean(axis=1) - trials[:, bands]  # (trial, mark)
        usual = np.unique(known[:, axis].mean(axis=1).round())
        distances = abs(places[..., None] - usual).min(axis=2).clip(max=0.05 * side)
        cut_off = (abs(places) + np.ptp(spans, axis=1) / 2 - side / 2).clip(0).max(axis=1)
        costs = distances.mean(axis=1) + cut_off + 0.02 * (abs(first) + abs(last))
        middles.append(trials[costs.argmin()])
    return [square(y, x, side) for y, x in product(*middles)]


def square(y: float, x: float, side: float) -> Cell:
    """Returns the cell that has this middle."""
    return Cell(Span.of(y - side / 2, y + side / 2), Span.of(x - side / 2, x + side / 2))


def _lattices(marks: np.ndarray, side: float | None = None) -> Iterator[list[Cell]]:
    """Yields each way to take the marks for rows of candidates. The last row may be short."""
    for shape in _CANDIDATE_SHAPES:
        if cells := _lattice(marks, shape, side):
            yield cells if _is_inked(cells[-1], marks) else cells[:-1]


def _gaps(spans: np.ndarray) -> np.ndarray:
    """Returns `(gaps, 2)`: the start and stop of each stretch between the spans, widest first."""
    spans = spans[np.argsort(spans[:, 0])]
    gaps = np.stack([np.maximum.accumulate(spans[:-1, 1]), spans[1:, 0]], axis=1)
    gaps = gaps[gaps[:, 1] > gaps[:, 0]]
    return gaps[np.argsort(gaps[:, 0] - gaps[:, 1])]


def _even_bands(spans: np.ndarray, count: int) -> _Bands | None:
    """Finds the narrowest evenly spaced bands that hold all the spans, with blank between."""
    gaps, places = _gaps(spans)[: max(count + 1, _MOST_GAPS)], np.arange(count)
    if count == 1:
        return _Bands(np.array([(spans.min() + spans.max()) / 2]), 0, float(np.ptp(spans)))
    choices = [np.sort(np.ravel(chosen)) for chosen in combinations(gaps, count - 1)]
    if not choices:
        return None
    inked = np.array([[spans.min(), *x, spans.max()] for x in choices]).reshape(-1, count, 2)
    # Shapes are mostly centred, so the middles give the step, unless that widens the bands.
    middles = inked.mean(axis=2)
    by_middles = (middles[:, -1] - middles[:, 0]) / (count - 1)
    steps = by_middles[:, None] * _STEP_SHARES  # (choice, step)
    folded = inked[:, None] - (steps[..., None] * places)[..., None]  # (choice, step, band, 2)
    widths = np.ptp(folded, axis=(2, 3))
    costs = widths / by_middles[:, None] + 0.6 * abs(_STEP_SHARES - 1)
    best = np.unravel_index(costs.argmin(), costs.shape)
    if widths[best] > 0.95 * steps[best]:
        return None
    first = (folded[best].min() + folded[best].max()) / 2
    return _Bands(first + steps[best] * places, steps[best], widths[best])


def _lattice(
    marks: np.ndarray, shape: tuple[int, int], side: float | None = None
) -> list[Cell] | None:
    """Returns even, square cells, if blank bands part the marks into so many."""
    if not max(shape[0] * shape[1] - 1, 3) <= len(marks) <= _MOST_MARKS:
        return None
    down, across = (_even_bands(marks[:, axis], count) for axis, count in enumerate(shape))
    if down is None or across is None:
        return None
    steps = [bands.step for bands in (down, across) if len(bands.middles) > 1]
    squareness = _SQUARENESS if side is None else _FRAMED_SQUARENESS
    if min(steps) < squareness * max(steps) or (side and not 0.9 < min(steps) / side < 1.8):
        return None
    side = side or min(steps)
    if side < max(MIN_SIDE, down.width, across.width):
        return None
    cells = [square(y, x, side) for y, x in product(down.middles, across.middles)]
    return cells if np.mean([_is_inked(cell, marks) for cell in cells]) >= 0.75 else None


def _is_inked(cell: Cell, marks: np.ndarray) -> bool:
    offsets = abs(marks.mean(axis=2) - (cell.y.middle, cell.x.middle))
    return bool(offsets.max(axis=1).min() < cell.side / 2)


def _sized(cells: list[Cell], side: float) -> list[Cell]:
    return [square(cell.y.middle, cell.x.middle, side) for cell in cells]
