"""Finds panels as squares whose four sides all step from darker outside to paper inside.

This needs no blank rows between things, and so it reads sheets whose frames are faint, thick or
nearly touch, or whose captions run into them.
"""

import math
from collections.abc import Iterator
from itertools import product

import numpy as np
from PIL import Image

from serving.formats.pictures.sheet_geometry import MIN_SIDE, Cell, Span, alike, crossing

#: The least step in grey that counts as an edge, from clear to faint.
_STEPS = (48, 18, 6)
#: Larger pictures are searched at a smaller scale.
_LONGEST = 2400
#: How much of a side must show the step. Shapes and lines may touch the rest.
_COVERED = 0.85
_MOST_LINES, _MOST_SQUARES = 120, 3000


class Edges:
    """The edges that could be a panel's top, bottom, left and right, at one contrast."""

    def __init__(self, grey: np.ndarray, small: np.ndarray, step: int) -> None:
        self._grey, self._scale = grey, grey.shape[0] / small.shape[0]
        paper = np.percentile(small, 99) - 30
        sides = [_steps(x, way, step, paper) for x in (small, small.T) for way in (1, -1)]
        self._lines = [lines for lines, _ in sides]
        self._sums = [sums for _, sums in sides]

    def squares(self) -> list[list[Cell]]:
        """Returns the squares in groups of one size that do not overlap, the largest first."""
        groups: list[list[Cell]] = []
        boxes = self._boxes()
        for box in sorted(boxes, key=lambda x: x[0] - x[1]) if len(boxes) < _MOST_SQUARES else ():
            top, bottom, left, right = (round(at * self._scale) for at in box)
            part = self._grey[:, left:right], self._grey[top:bottom].T
            cell = Cell(self._span(part[0], top, bottom), self._span(part[1], left, right))
            if not groups or not alike(groups[-1][0].y.size, cell.y.size):
                groups.append([])
            groups[-1].append(cell)
        return list(map(_without_overlaps, groups))

    def go_on(self, cells: list[Cell]) -> bool:
        """Whether the rows or columns of these cells go on beyond them, as in a cropped sheet."""
        ys, xs = zip(*cells, strict=True)
        reach = 0.08 * ys[0].size

        def beyond(side: int, lines: tuple[Span, ...], start: float, stop: float) -> bool:
            places = [round(line.start / self._scale) for line in lines]
            ends = [int(min(at / self._scale, _LONGEST)) for at in (start, stop)]
            sums = self._sums[side].take(places, 0, mode="clip").take(ends, 1, mode="clip")
            return bool((np.diff(sums) > reach / self._scale).all())

        bottom, right = (max(span.stop for span in spans) + reach for spans in (ys, xs))
        left = min(span.start for span in xs) - reach
        # The matrix may stand to the left of the candidates, but hardly this near.
        sideways = ((right, math.inf), (left - 0.3 * ys[0].size, left))
        return beyond(2, xs, bottom, math.inf) or any(beyond(0, ys, *x) for x in sideways)

    def _boxes(self) -> list[tuple[int, int, int, int]]:
        tops, bottoms, lefts, rights = self._lines
        left, right = (x.ravel() for x in np.meshgrid(lefts, rights))
        boxes = []
        for top, bottom in product(tops.tolist(), bottoms.tolist()):
            if (side := bottom - top) < MIN_SIDE:
                continue
            square = abs(right - left - side) <= 1.5 + 0.02 * side
            a, b = left[square], right[square]
            across = [x[at, b] - x[at, a] for x, at in zip(self._sums, (top, bottom), strict=False)]
            down = [
                x[at, bottom] - x[at, top] for x, at in zip(self._sums[2:], (a, b), strict=True)
            ]
            whole = np.min([*across, *down], axis=0) >= _COVERED * side
            boxes += [(top, bottom, i, j) for i, j in zip(a[whole], b[whole], strict=True)]
        return boxes

    def _span(self, rows: np.ndarray, start: int, stop: int) -> Span:
        """Places two edges to a fraction of a pixel, where the grey is halfway up its step."""
        reach, ends = math.ceil(3 * self._scale), []
        for at, inward in ((start, 1), (stop, -1)):
            first = max(at - reach, 0)
            profile = np.median(rows[first : at + reach], axis=1)[::inward]
            inside = int(profile.argmin() + profile[profile.argmin() :].argmax())
            edge = crossing(profile, inside, -1, (profile[inside] + profile.min()) / 2)
            ends.append(first + (edge if inward > 0 else len(profile) - edge))
        return Span(ends[0], ends[1], math.ceil(ends[0] + 0.6), math.floor(ends[1] - 0.6))


def edge_readings(grey: np.ndarray) -> Iterator[Edges]:
    """Yields the picture's edges at each contrast in turn."""
    small = np.asarray(Image.fromarray(grey).reduce(math.ceil(max(grey.shape) / _LONGEST)))
    if min(small.shape) > MIN_SIDE:
        yield from (Edges(grey, small, step) for step in _STEPS)


def _steps(grey: np.ndarray, way: int, step: int, paper: float) -> tuple[np.ndarray, np.ndarray]:
    """Finds where it gets lighter downwards, if `way` is 1, or upwards.

    Returns:
        The places between rows that have the most such steps, and the running count of steps
        along every such place.
    """
    rows = np.pad(grey[::way].astype(np.int16), ((2, 2), (1, 1)), mode="edge")
    rows = (rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:]) // 3
    inside, outside = np.maximum(rows[2:-1], rows[3:]), np.minimum(rows[:-3], rows[1:-2])
    found = ((inside - outside >= step) & (inside >= paper))[::way]
    rise = (rows[2:-1] - rows[1:-2])[::way]
    strength = np.pad((rise.clip(0) * found).sum(axis=1), 1)
    peak = np.lib.stride_tricks.sliding_window_view(strength, 3).argmax(axis=1) == 1
    lines = np.flatnonzero(peak & (found.sum(axis=1) > MIN_SIDE))
    lines = np.sort(lines[np.argsort(-found.sum(axis=1)[lines])[:_MOST_LINES]])
    return lines, np.pad(found.cumsum(axis=1, dtype=np.int16), ((0, 0), (1, 0)))


def _without_overlaps(cells: list[Cell]) -> list[Cell]:
    """Lines through two neighbours make a square between them, but the true one starts first."""
    kept: list[Cell] = []
    for cell in sorted(cells, key=lambda cell: cell.y.start + cell.x.start):
        if all(_apart(cell, other) > 0.95 for other in kept):
            kept.append(cell)
    return kept


def _apart(one: Cell, other: Cell) -> float:
    """The distance between two cells' middles along the farther axis, in sides."""
    return max(abs(a.middle - b.middle) for a, b in zip(one, other, strict=True)) / one.y.size
