"""Rectangles, stretches and cells of a picture, and the measuring of straight lines.

Pixel `i` covers the positions from `i` to `i + 1`. Darkness is 255 less the grey.
"""

import math
from typing import NamedTuple

import numpy as np

#: The smallest panel that is read, in the picture's pixels.
MIN_SIDE = 40

_FAINTEST_LINE = 12


class Block(NamedTuple):
    """A rectangle of whole pixels. `bottom` and `right` lie just outside it."""

    top: int
    bottom: int
    left: int
    right: int

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def width(self) -> int:
        return self.right - self.left

    def of(self, array: np.ndarray) -> np.ndarray:
        """Returns the view of an array that the block covers."""
        return array[self.top : self.bottom, self.left : self.right]

    def within(self, array: np.ndarray) -> "Block":
        """Returns the part of the block that lies on an array, and at least one pixel."""
        height, width = array.shape[:2]
        top, left = min(max(self.top, 0), height - 1), min(max(self.left, 0), width - 1)
        bottom, right = min(self.bottom, height), min(self.right, width)
        return Block(top, max(bottom, top + 1), left, max(right, left + 1))


class Span(NamedTuple):
    """A stretch of one axis, from `start` to `stop`, and the pixels that go with it.

    For a line, `first:last` are all the pixels that it stains. For a panel, they are those
    that no line stains.
    """

    start: float
    stop: float
    first: int
    last: int

    @classmethod
    def of(cls, start: float, stop: float, rim: float = 0) -> "Span":
        """A panel's stretch whose pixels are clean, but for `rim` at each end."""
        return cls(start, stop, round(start + rim), round(stop - rim))

    @property
    def size(self) -> float:
        return self.stop - self.start

    @property
    def middle(self) -> float:
        return (self.start + self.stop) / 2


class Cell(NamedTuple):
    """Where one panel lies."""

    y: Span
    x: Span

    @property
    def side(self) -> float:
        return (self.y.size + self.x.size) / 2

    @property
    def clean(self) -> Block:
        """The pixels that no frame or divider stains."""
        return Block(self.y.first, self.y.last, self.x.first, self.x.last)


def hull(cells: list[Cell]) -> Cell:
    """Returns the smallest cell that covers all of these."""
    y, x = (
        Span.of(min(span.start for span in spans), max(span.stop for span in spans))
        for spans in zip(*cells, strict=True)
    )
    return Cell(y, x)


def square(y: float, x: float, side: float) -> Cell:
    """Returns the cell that has this middle."""
    return Cell(Span.of(y - side / 2, y + side / 2), Span.of(x - side / 2, x + side / 2))


def middles_of(cells: list[Cell]) -> np.ndarray:
    """Returns `(cells, 2)`, as x and y."""
    return np.array([(x.middle, y.middle) for y, x in cells])


def nearest(middles: np.ndarray) -> np.ndarray:
    """Returns how far each of two or more places is from the next, along the further axis."""
    return np.sort(abs(middles[:, None] - middles).max(axis=2), axis=1)[:, 1]


def quantile(values: np.ndarray, share: float) -> np.ndarray:
    """Returns what this share of the values along the first axis lie below.

    On arrays as small as ours, it is ten times as quick as NumPy's.
    """
    return np.sort(values, axis=0, kind="stable")[int(share * (len(values) - 1))]


def runs(flags: np.ndarray) -> list[list[int]]:
    """Returns the start and stop of each run of true values."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2).tolist()


def crossing(profile: np.ndarray, index: int, step: int, level: float) -> float:
    """Walks from `index` by `step`, and returns the position where `profile` falls to `level`."""
    while 0 <= index + step < len(profile) and profile[index + step] > level:
        index += step
    if not 0 <= index + step < len(profile):
        return index + 0.5 + step / 2
    here, beyond = float(profile[index]), float(profile[index + step])
    return index + 0.5 + step * (here - level) / (here - beyond)


def find_line(profile: np.ndarray, start: float, stop: float) -> Span | None:
    """Returns the darkest line whose peak lies between two positions, if there is one."""
    low, high = max(math.floor(start), 0), math.ceil(stop)
    peak = low + int(profile[low:high].argmax())
    # Grey paper, as in a scan, is no line.
    floor = float(profile[max(low - 2 * (high - low), 0) : high + 2 * (high - low)].min())
    contrast = float(profile[peak]) - floor
    if contrast < _FAINTEST_LINE:
        return None
    start, stop = (crossing(profile, peak, step, floor + contrast / 2) for step in (-1, 1))
    first, last = (crossing(profile, peak, step, floor + 3 + contrast / 50) for step in (-1, 1))
    stained = np.arange(math.ceil(first - 0.5), math.floor(last + 0.5))
    if stop - start < 2.5:
        # Scaling down leaves a thin line paler and wider than it was, but with as much ink.
        ink = profile[stained] - floor
        middle = float(np.average(stained + 0.5, weights=ink))
        width = min(float(ink.sum()) / ((contrast + 255) / 2), stop - start)
        start, stop = middle - width / 2, middle + width / 2
    return Span(start, stop, int(stained[0]), int(stained[-1]) + 1)


def alike(one: float, other: float) -> bool:
    """Whether two lengths agree to 3%, or to a pixel or two."""
    return abs(one - other) <= 1.5 + 0.03 * max(one, other)
