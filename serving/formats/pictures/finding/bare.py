"""Finds figures that stand in even rows and columns, from the blank space between them.

Marks are `(marks, 2, 2)`: each figure's start and stop, down and then across.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from serving.formats.pictures.geometry import MIN_SIDE, Cell, square
from serving.formats.puzzle import MATRIX_SHAPES

_GROUP_SHAPES = tuple(x for x in product(range(1, 5), range(1, 9)) if 2 <= x[0] * x[1] <= 12)
_MOST_CUTS, _MOST_PEELINGS = 6, 8
#: How long a step may be, in panels' sides. Oblong panels and captions make it longer.
_STEPS = (0.8, 1.9)
_END_SHARES = np.linspace(0.6, 1.3, 8)
_STEP_SHARES = np.linspace(0.85, 1.15, 31)


class Lattice(NamedTuple):
    """Even rows and columns, and the marks that stand in them.

    Attributes:
        middles: Those of the rows, and those of the columns.
        widths: Those of the ink in the highest row and in the widest column.
        places: Each mark's cell, in reading order.
    """

    middles: tuple[np.ndarray, ...]
    widths: tuple[float, float]
    marks: np.ndarray
    places: np.ndarray

    @property
    def steps(self) -> list[float]:
        return [float(x[1] - x[0]) for x in self.middles if len(x) > 1]

    @property
    def size(self) -> int:
        return len(self.middles[0]) * len(self.middles[1])

    def cells(self, side: float) -> list[Cell]:
        return [square(y, x, side) for y, x in product(*(x.tolist() for x in self.middles))]


#: A matrix or the candidates: one lattice, or two groups.
Block = tuple[Lattice, ...]


def peeled(marks: np.ndarray) -> Iterator[np.ndarray]:
    """Yields all the marks, and then fewer and fewer, without those that stand furthest apart."""
    for _ in range(_MOST_PEELINGS):
        if len(marks) < 3:
            return
        yield marks
        gaps = [(gap[1] - gap[0], axis, gap[0]) for axis in (0, 1) for gap in _gaps(marks[:, axis])]
        if not gaps:
            return
        _, axis, cut = max(gaps)
        before = marks[:, axis, 0] < cut
        marks = max(marks[before], marks[~before], key=lambda x: np.ptp(x, axis=2).min(1).sum())


def partings(marks: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yields each part that wide blank bands set apart, with the rest of the marks."""
    for axis in (0, 1):
        befores = [marks[:, axis, 0] < cut for cut in _gaps(marks[:, axis])[:_MOST_CUTS, 0]]
        betweens = [one ^ other for one, other in combinations(befores[:4], 2) if axis]
        for part in (*befores, *(~x for x in befores), *betweens):
            yield marks[part], marks[~part]


def matrices(marks: np.ndarray, side: float | None = None) -> Iterator[Block]:
    """Yields each way to take all the marks for a matrix, or for an analogy's two pairs."""
    for lattice in _lattices(marks, list(MATRIX_SHAPES.values()), side):
        if len(np.unique(lattice.places)) >= max(0.7 * lattice.size, 3):
            yield (lattice,)
    height, width = np.ptp(marks, axis=(0, 2)) if len(marks) else (1, 0)
    if width > 3.5 * height:
        yield from _two_groups(marks, ((1, 2),), side, 0.8)


def candidates(marks: np.ndarray, side: float | None = None) -> Iterator[Block]:
    """Yields each way to take all the marks for candidates. The last row may be short."""
    for block in (
        *((x,) for x in _lattices(marks, _GROUP_SHAPES, side)),
        *(_two_groups(marks, _GROUP_SHAPES, side, 1.1) if side else ()),
    ):
        count = sum(x.places.max() + 1 for x in block)
        if count > 2 and sum(len(np.unique(x.places)) for x in block) >= 0.75 * count:
            yield block


def _two_groups(
    marks: np.ndarray, shapes: Sequence, side: float | None, least: float
) -> Iterator[Block]:
    """The groups stand at least so many steps apart."""
    for cut in _gaps(marks[:, 1])[:3, 0] if len(marks) else ():
        before = marks[:, 1, 0] < cut
        for pair in product(*(_lattices(marks[x], shapes, side) for x in (before, ~before))):
            (rows, columns), (other_rows, other_columns) = (map(len, x.middles) for x in pair)
            apart = pair[1].middles[1][0] - pair[0].middles[1][-1]
            is_parted = apart > least * min(pair[0].steps + pair[1].steps)
            if is_parted and abs(rows - other_rows) + abs(columns - other_columns) < 2:
                yield pair


def _gaps(spans: np.ndarray) -> np.ndarray:
    """Returns `(gaps, 2)`: the start and stop of each stretch between the spans, widest first."""
    spans = spans[np.argsort(spans[:, 0])]
    gaps = np.stack([np.maximum.accumulate(spans[:-1, 1]), spans[1:, 0]], axis=1)
    gaps = gaps[gaps[:, 1] > gaps[:, 0]]
    return gaps[np.argsort(gaps[:, 0] - gaps[:, 1])]


def _lattices(marks: np.ndarray, shapes: Sequence, side: float | None) -> Iterator[Lattice]:
    """`side` is the panels', if the other half of the puzzle tells it."""
    if len(marks) < 2:
        return
    extents = np.ptp(marks, axis=(0, 2)).tolist()
    for shape in shapes:
        # The ink spans all but one step at least, and all the steps at most.
        pairs = list(zip(extents, shape, strict=True))
        least = max(extent / count for extent, count in pairs)
        most = min(extent / (count - 1) for extent, count in pairs if count > 1)
        if least > _STEPS[1] * min(most, side or most) or most < _STEPS[0] * (side or MIN_SIDE):
            continue
        down, across = (_bands(marks[:, axis].tobytes(), shape[axis]) for axis in (0, 1))
        if down is None or across is None:
            continue
        middles = down[0], across[0]
        row, column = (
            abs(marks[:, axis].mean(axis=1)[:, None] - middles[axis]).argmin(axis=1)
            for axis in (0, 1)
        )
        lattice = Lattice(middles, (down[1], across[1]), marks, row * shape[1] + column)
        unit = side or min(lattice.steps)
        is_even = all(_STEPS[0] < step / unit < _STEPS[1] for step in lattice.steps)
        if is_even and max(*lattice.widths, MIN_SIDE) < min(*lattice.steps, 1.2 * unit):
            yield lattice


@lru_cache(256)
def _bands(data: bytes, count: int) -> tuple[np.ndarray, float] | None:
    """Returns the middles and the width of the narrowest even bands that hold all the spans."""
    spans, places = np.frombuffer(data).reshape(-1, 2), np.arange(count)
    start, stop = spans.min(), spans.max()
    if count == 1:
        return np.array([(start + stop) / 2]), stop - start
    gaps = np.sort(_gaps(spans), axis=0)
    if len(gaps) < count - 1:
        return None
    # Each even division of the ink picks the gaps that are nearest to its borders.
    first, last = (stop - start) / count * np.array(list(product(_END_SHARES, repeat=2))).T
    borders = np.linspace(start + first, stop - last, count - 1, axis=1)[..., None]
    nearest = np.maximum(gaps[:, 0] - borders, borders - gaps[:, 1]).argmin(axis=2)
    choices = {tuple(x) for x in nearest.tolist() if len(set(x)) == count - 1}
    if not choices:
        return None
    chosen = gaps[np.array(sorted(choices))]
    ends = np.sort(chosen.reshape(len(chosen), -1))
    inked = np.pad(ends, ((0, 0), (1, 1)), constant_values=(start, stop)).reshape(-1, count, 2)
    # Shapes are mostly centred, so the middles give the step, unless that widens the bands.
    middles = inked.mean(axis=2)
    by_middles = (middles[:, -1] - middles[:, 0]) / (count - 1)
    steps = by_middles[:, None] * _STEP_SHARES  # (choice, step)
    folded = inked[:, None] - (steps[..., None] * places)[..., None]  # (choice, step, band, 2)
    widths = np.ptp(folded, axis=(2, 3))
    costs = widths / by_middles[:, None] + 0.6 * abs(_STEP_SHARES - 1)
    best = np.unravel_index(costs.argmin(), costs.shape)
    if widths[best] > 0.97 * steps[best]:
        return None
    first = (folded[best].min() + folded[best].max()) / 2
    return first + steps[best] * places, widths[best]
