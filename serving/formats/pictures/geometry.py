"""Stretches and cells of a picture, and the measuring of straight lines.

Pixel `i` covers the positions from `i` to `i + 1`. Darkness is 255 less the grey.
"""

import math
from typing import NamedTuple

import numpy as np

#: The smallest panel that is read, in the picture's pixels.
MIN_SIDE = 40

#: Rows and columns of whole pixels.
Area = tuple[slice, slice]
_FAINTEST_LINE = 12


class Span(NamedTuple):
    """A stretch of one axis, from `start` to `stop`, and the pixels that go with it.

    For a line, `first:last` are all the pixels that it stains. For a panel, they are those
    that no line stains.
    """

    start: float
    stop: float
    first: int
    last: int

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

    def clean(self, pixels: np.ndarray) -> Area:
        """Returns those of the pixels that no frame or divider stains, and at least one."""
        top, left = (min(max(x.first, 0), n - 1) for x, n in zip(self, pixels.shape, strict=True))
        return np.s_[top : max(self.y.last, top + 1), left : max(self.x.last, left + 1)]


def rectangle(x: float, y: float, width: float, height: float | None = None) -> Cell:
    """Returns the cell that has this middle. By default it is a square."""
    ends = ((at - size / 2, at + size / 2) for at, size in ((y, height or width), (x, width)))
    return Cell(*(Span(start, stop, round(start), round(stop)) for start, stop in ends))


def scaling(scale: float, corner: tuple[float, float] | np.ndarray) -> np.ndarray:
    """Returns the 3 x 3 transform that scales `(x, y, 1)`, and takes the origin to a corner."""
    return np.array([[scale, 0, corner[0]], [0, scale, corner[1]], [0, 0, 1]])


def moved(points: np.ndarray, transform: np.ndarray) -> np.ndarray:
    points = points @ transform[:, :2].T + transform[:, 2]
    return points[:, :2] / points[:, 2:]


def middles_of(cells: list[Cell]) -> np.ndarray:
    """Returns `(cells, 2)`, as x and y."""
    return np.array([(x.middle, y.middle) for y, x in cells])


def nearest(middles: np.ndarray) -> np.ndarray:
    """Returns how far each of two or more places is from the next, along the further axis."""
    return np.sort(abs(middles[:, None] - middles).max(axis=2), axis=1)[:, 1]


def bands(places: np.ndarray, apart: float) -> np.ndarray:
    """Numbers the rows or columns of these places. A new one starts after a step of `apart`."""
    order = np.argsort(places)
    return np.cumsum(np.diff(places[order], prepend=places.min()) > apart)[np.argsort(order)]


def quantile(values: np.ndarray, share: float) -> np.ndarray:
    """Along the first axis. On arrays as small as ours, it is ten times as quick as NumPy's."""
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
        middle = float(stained @ ink / ink.sum()) + 0.5
        width = min(float(ink.sum()) / ((contrast + 255) / 2), stop - start)
        start, stop = middle - width / 2, middle + width / 2
    return Span(start, stop, int(stained[0]), int(stained[-1]) + 1)


def alike(one: float, other: float) -> bool:
    """Whether two lengths agree to 3%, or to a pixel or two."""
    return abs(one - other) <= 1.5 + 0.03 * max(one, other)
