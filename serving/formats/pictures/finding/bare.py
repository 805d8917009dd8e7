"""Finds panels that have neither frames nor dividers, from the blank space between them."""

from collections.abc import Callable, Iterator
from itertools import combinations, product
from typing import NamedTuple

import cv2
import numpy as np

from serving.formats.pictures.finding.arranging import Layout
from serving.formats.pictures.geometry import MIN_SIDE, Cell, Span
from serving.formats.puzzle import MATRIX_SHAPES

_MOST_MARKS, _MOST_GAPS = 600, 8
_CANDIDATE_SHAPES = ((2, 4), (1, 8), (4, 2), (2, 3), (3, 2), (1, 6), (1, 5), (1, 4), (2, 2))
_STEP_SHARES = np.linspace(0.85, 1.15, 61)


class _Bands(NamedTuple):
    middles: np.ndarray
    step: float
    width: float


def find_marks(grey: np.ndarray, scale: int) -> np.ndarray:
    """Returns `(marks, 2, 2)`: each mark's start and stop, down and across, but no letter's."""
    paper = float(np.median(grey[::8, ::8]))
    ink = (grey < paper - 20).view(np.uint8)
    if paper < 160 or cv2.countNonZero(ink) > 0.4 * ink.size:
        return np.empty((0, 2, 2))
    contours, _ = cv2.findContours(ink, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if len(contours) > 5 * _MOST_MARKS:
        return np.empty((0, 2, 2))
    boxes = np.array([cv2.boundingRect(x) for x in contours], float).reshape(-1, 4)
    starts, sizes = boxes[:, 1::-1], boxes[:, :1:-1]
    usual = np.percentile(np.sort(sizes.max(axis=1))[-12:], 50) if len(boxes) else 0
    large = sizes.max(axis=1) > max(0.3 * min(usual, 0.06 * max(grey.shape)), 6)
    marks = scale * np.stack([starts, starts + sizes], axis=2)[large]
    return marks if len(marks) <= _MOST_MARKS else marks[:0]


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


def bare_matrix(marks: np.ndarray, is_empty: Callable[[Cell], bool]) -> Layout | None:
    for shape in sorted(MATRIX_SHAPES.values(), reverse=True):
        if (matrix := _lattice(marks, shape)) and is_empty(matrix[-1]):
            return Layout(matrix, [])
    return None


def bare_candidates(marks: np.ndarray) -> Layout | None:
    return next((Layout([], cells) for cells in _lattices(marks)), None)


def _lattices(marks: np.ndarray) -> Iterator[list[Cell]]:
    return filter(None, (_lattice(marks, shape) for shape in _CANDIDATE_SHAPES))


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


def _lattice(marks: np.ndarray, shape: tuple[int, int]) -> list[Cell] | None:
    """Returns even, square cells, if blank bands part the marks into so many."""
    if len(marks) < max(shape[0] * shape[1] - 1, 3):
        return None
    down, across = (_even_bands(marks[:, axis], count) for axis, count in enumerate(shape))
    if down is None or across is None:
        return None
    middles = [down.middles, across.middles]
    steps = [bands.step for bands in (down, across) if len(bands.middles) > 1]
    side = min(steps)
    if side < max(MIN_SIDE, down.width, across.width, 0.8 * max(steps)):
        return None
    cells = [_square(y, x, side) for y, x in product(*middles)]
    centres = marks.mean(axis=2)
    inked = [abs(centres - place).max(axis=1).min() < side / 2 for place in product(*middles)]
    return cells if np.mean(inked) >= 0.75 else None


def _sized(cells: list[Cell], side: float) -> list[Cell]:
    return [_square(cell.y.middle, cell.x.middle, side) for cell in cells]


def _square(y: float, x: float, side: float) -> Cell:
    return Cell(Span.of(y - side / 2, y + side / 2), Span.of(x - side / 2, x + side / 2))
