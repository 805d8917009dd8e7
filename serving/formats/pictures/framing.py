"""Recovers the exact framing of RAVEN's and PGM's panels from where their shapes stand.

Their solvers need a panel within about 2 pixels of where it was drawn, and nothing in a padded or
hand-cropped picture shows where that was. But both families draw only at a few places and sizes.
So we look for the zoom, and for each panel's shift, that puts every mark on such a place. Panels
of any other kind fit none, and are left as they were cut.

Places are `(x, y)` in the pixels of a 160 pixel panel, counted from its middle.
"""

from functools import cache
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from serving.formats.puzzle import PANEL_SIDE

_HALF = PANEL_SIDE / 2
#: A cut is left alone if its panels are this near their places, on average and at worst. Small
#: shapes do not tell their place any better.
_NEAR_ON_AVERAGE, _NEAR_AT_WORST = 0.9, 1.9


class Framing(NamedTuple):
    """Where the true panels lie within those that were cut.

    Attributes:
        zoom: How many times larger the marks should be.
        shifts: `(panels, 2)`, each true panel's middle.
        misfit: How far the marks then are from their places on average, in pixels.
        has_rival: Whether quite another zoom fits nearly as well.
    """

    zoom: float
    shifts: np.ndarray
    misfit: float
    has_rival: bool = False

    def changes_little(self) -> bool:
        distances = abs(self.shifts).max(axis=1)
        at_worst = max(distances.max(), 1.4 * _HALF * abs(self.zoom - 1))
        return distances.mean() < _NEAR_ON_AVERAGE and at_worst < _NEAR_AT_WORST


def known_framing(panels: np.ndarray, likely_zoom: float) -> Framing | None:
    """Returns the framing of uint8 `(panels, 160, 160)`, if they are of either family.

    `likely_zoom` decides, after no zoom at all, between framings that fit equally well.
    """
    framing = _raven_framing(panels, likely_zoom) or _pgm_framing(panels)
    # Plain black shapes of other puzzles fit some zoom by chance. Both families fill with greys.
    if framing and not framing.changes_little() and not _has_greys(panels):
        return None
    return framing


def _has_greys(panels: np.ndarray) -> bool:
    grey = cv2.inRange(np.concatenate(panels), 18, 238)
    return cv2.countNonZero(cv2.erode(grey, np.ones((3, 3), np.uint8))) > 200


# RAVEN: regular shapes of six sizes, in the slots of seven layouts.


class _Slots(NamedTuple):
    middles: np.ndarray
    radii: np.ndarray


def _slots(xs: list[float], ys: list[float], unit: float, smallest: float = 0.4) -> _Slots:
    """`xs` and `ys` are shares of the panel, and `unit` is the radius of a shape of size 1."""
    middles = np.floor(np.array(list(product(xs, ys))) * PANEL_SIDE) - _HALF
    return _Slots(middles, np.floor(unit * np.arange(smallest, 0.95, 0.1) + 1e-6))


_ONE, _TWO, _THREE, _INNER_TWO = [0.5], [0.25, 0.75], [0.16, 0.5, 0.83], [0.42, 0.58]
_OUTER = _slots(_ONE, _ONE, 80, smallest=0.7)
_FLAT_LAYOUTS = [
    [_slots(_ONE, _ONE, 80)],
    [_slots(_TWO, _TWO, 40)],
    [_slots(_THREE, _THREE, 26.4)],
    [_slots(_TWO, _ONE, 40)],
    [_slots(_ONE, _TWO, 40)],
]
_NESTED_LAYOUTS = [
    [_OUTER, _slots(_ONE, _ONE, 26.4)],
    [_OUTER, _slots(_INNER_TWO, _INNER_TWO, 12, smallest=0.6)],
]
#: How far a shape's outline reaches beyond its radius.
_OUTLINE = 1.0
_RAVEN_ZOOMS = np.exp(np.arange(-24, 130) * 0.005)
_RAVEN_MISFIT = 1.0


def _raven_framing(panels: np.ndarray, likely_zoom: float) -> Framing | None:
    shapes, strays = _regular_shapes(panels)
    owners, depths = shapes[:, 0].astype(int), shapes[:, 1].astype(int)
    if len(set(owners)) < len(panels) - 1 or strays > 0.15 * len(shapes):
        return None
    if len(shapes) <= len(panels) and np.ptp(shapes[:, 2:], axis=0).max() < 3:
        return None  # Shapes of one size in one place fit any zoom.
    nested = len(set(owners[depths == 1])) > len(panels) / 3
    if not nested:
        shapes, owners = shapes[depths == 0], owners[depths == 0]
    layouts = _NESTED_LAYOUTS if nested else _FLAT_LAYOUTS
    most = np.bincount(owners).max()
    layouts = [x for x in layouts if sum(len(slots.middles) for slots in x) >= most]
    # Most cuts are right already, and two zooms are much quicker to try than all.
    for zooms, bound in (
        (np.array([1.0, np.clip(likely_zoom, 1, 2)]), 0.75),
        (_RAVEN_ZOOMS, _RAVEN_MISFIT),
    ):
        fits = [_fit_layout(shapes, len(panels), layout, zooms, likely_zoom) for layout in layouts]
        _, best = min(fits, key=lambda fit: fit[0], default=(0, None))
        if best and best.misfit < bound and (zooms is _RAVEN_ZOOMS or best.changes_little()):
            return best
    return None


def _regular_shapes(panels: np.ndarray) -> tuple[np.ndarray, int]:
    """Returns `(shapes, 5)`, and how many other marks there are.

    A shape is its panel, 1 if it lies within another shape or else 0, its x, its y and its radius.
    """
    shapes, strays = [], 0
    for index, panel in enumerate(panels):
        ink = (panel < 182).view(np.uint8)  # Between two of the greys that fill shapes.
        contours, tree = cv2.findContours(ink, cv2.RETR_TREE, cv2.CHAIN_APPROX_SIMPLE)
        if len(contours) > 1000:
            return np.empty((0, 5)), 1
        for at, contour in enumerate(contours):
            if (area := cv2.contourArea(contour)) < 24:
                continue
            depth, parent = 0, tree[0, at, 3]
            while parent >= 0:
                depth, parent = depth + 1, tree[0, parent, 3]
            if depth not in (0, 2):  # The odd depths are holes.
                continue
            (x, y), radius = cv2.minEnclosingCircle(contour)
            if radius < 4 or area < 6 * radius:  # A speck, or the line between two halves.
                continue
            convex = area > 0.85 * cv2.contourArea(cv2.convexHull(contour))
            fullness = area / (np.pi * radius**2)
            if convex and fullness > 0.36:
                # RAVEN rounds a square's size down, and a circle's outline stands out further.
                radius += 1.1 if 0.59 < fullness < 0.69 else -0.8 if fullness > 0.9 else 0
                shapes.append((index, depth // 2, x - _HALF, y - _HALF, radius))
            elif depth == 0:
                strays += 1
    return np.array(shapes).reshape(-1, 5), strays


def _fit_layout(
    shapes: np.ndarray, count: int, layout: list[_Slots], zooms: np.ndarray, likely_zoom: float
) -> tuple[float, Framing]:
    """Returns the cost of the layout's best zoom, and that framing."""
    owners, depths = shapes[:, 0].astype(int), shapes[:, 1]
    places = zooms[:, None, None] * shapes[:, 2:4]  # (zoom, shape, 2)
    radii = zooms[:, None] * shapes[:, 4] - _OUTLINE
    offsets, wrong_size = np.empty_like(places), np.empty_like(radii)
    for depth, slots in enumerate(layout):
        own = depths == depth
        for axis in (0, 1):
            offsets[:, own, axis] = _from_nearest(places[:, own, axis], slots.middles[:, axis])
        wrong_size[:, own] = abs(_from_nearest(radii[:, own], slots.radii))
    # A panel's shift is the mean offset of its shapes, among which large ones count more.
    weights = (owners == np.arange(count)[:, None]) * shapes[:, 4]
    shifts = weights / weights.sum(axis=1, keepdims=True).clip(1) @ offsets  # (zoom, panel, 2)
    wrong_place = np.linalg.norm(offsets - shifts[:, owners], axis=2)
    misfits = np.minimum(np.hypot(wrong_place, wrong_size), 4).mean(axis=1)
    distances = np.linalg.norm(shifts, axis=2)
    misfits[(distances.mean(axis=1) > 18) | (distances.max(axis=1) > 26)] = np.inf
    surprise = np.minimum(abs(np.log(zooms)), 0.01 + abs(np.log(zooms / likely_zoom)))
    costs = misfits + 0.06 * distances.mean(axis=1) + np.minimum(5 * surprise, 0.25)
    costs[zooms < 0.96] += 0.15  # Margins are added more often than panels are cut into.
    best = costs.argmin()
    rivals = (abs(np.log(zooms / zooms[best])) > 0.06) & (costs < costs[best] + 0.12)
    return costs[best], Framing(
        zooms[best], shifts[best] / zooms[best], misfits[best], rivals.any()
    )


def _from_nearest(values: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    allowed = np.unique(allowed)
    return values - allowed[np.searchsorted((allowed[1:] + allowed[:-1]) / 2, values)]


# PGM: shapes on a 3 x 3 lattice, and six kinds of line.

#: Marks further than this from any place cost no more, so that a few strays do not matter.
_FAR = 4
_PGM_MISFIT = 1.1
_MAP_SIDE = 440


def _pgm_framing(panels: np.ndarray) -> Framing | None:
    spines = [_spine(panel) for panel in panels]
    if sum(len(spine) > 0 for spine in spines) < len(panels) / 3:
        return None
    best = _fit_spines(spines, np.ones(1), np.zeros(1))
    if best.misfit < 0.88:
        return best
    rough = _fit_spines(spines, np.exp(np.arange(-4, 28) * 0.02), np.arange(-8.0, 9, 2))
    if rough.misfit > 2 * _PGM_MISFIT:
        return None
    zooms = rough.zoom * np.exp(np.arange(-4, 5) * 0.005)
    fine = _fit_spines(spines, zooms, np.arange(-9.0, 10))
    if fine.misfit > best.misfit - 0.25:
        fine = best
    return fine if fine.misfit < _PGM_MISFIT else None


def _spine(panel: np.ndarray) -> np.ndarray:
    """Returns `(points, 3)` along the middles of the marks: x, y and half the mark's thickness."""
    ink = (cv2.medianBlur(panel, 3) < 240).view(np.uint8)  # The palest shape is 232.
    depth = cv2.distanceTransform(ink, cv2.DIST_L2, 3)
    deepest = (depth >= cv2.dilate(depth, np.ones((7, 7), np.uint8))) & (depth > 1.5)
    ys, xs = np.divmod(np.flatnonzero(deepest), PANEL_SIDE)
    depths = depth[ys, xs]

    def inked(across: float, down: float) -> np.ndarray:
        at = np.rint([ys + down * depths, xs + across * depths]).astype(int)
        return ink[tuple(at.clip(0, PANEL_SIDE - 1))] > 0

    # A triangle is placed by the middle of its height, which is above its deepest point.
    has_base = (depths > 2.8) & inked(-1.25, 0.7) & inked(1.25, 0.7)
    is_triangle = has_base & ~(inked(-1.2, -0.7) & inked(1.2, -0.7))
    middles = np.where(is_triangle, ys - 0.55 * depths, ys)
    points = np.stack([xs + 0.5 - _HALF, middles + 0.5 - _HALF, depths], axis=1)
    thick = points[:, 2] > 4
    parts = (points[thick], points[~thick])
    return np.concatenate([part[:: 1 + len(part) // 16] for part in parts])


@cache
def _pgm_distances() -> np.ndarray:
    """Returns how far each place round a panel is from a line or a slot, up to `_FAR`."""
    y, x = abs(np.mgrid[:_MAP_SIDE, :_MAP_SIDE] - _MAP_SIDE / 2) / 2  # Two steps to a pixel.
    slots = np.hypot(np.minimum(x, abs(x - 40)), np.minimum(y, abs(y - 40)))
    diagonals, diamond = abs(x - y) / np.sqrt(2), abs(x + y - _HALF) / np.sqrt(2)
    lines = np.min([x, y, diagonals, diamond, abs(np.hypot(x, y) - 32)], axis=0)
    lines[np.maximum(x, y) > _HALF + 1] = _FAR
    # A thick mark is a shape, or where lines cross: on a slot, on the circle or at the edge.
    crossings = (abs(np.hypot(x, y) - 32) < 3) | (np.maximum(x, y) > _HALF - 8)
    thick = np.minimum(slots, np.where(crossings, lines + 1, _FAR))
    return np.minimum([lines, thick], _FAR).astype(np.float32)


def _fit_spines(spines: list[np.ndarray], zooms: np.ndarray, steps: np.ndarray) -> Framing:
    """Tries every zoom and, for each panel, every shift made of two `steps`."""
    shifts = np.array(list(product(steps, steps)))
    points = np.concatenate(spines)
    inked = [index for index, spine in enumerate(spines) if len(spine)]
    counts = np.array([len(spines[index]) for index in inked])
    moves = np.rint(2 * shifts).astype(int) @ (1, _MAP_SIDE)
    fits = []
    for zoom in zooms:
        thick = (points[:, 2] * zoom > 4.5).astype(int)
        x, y = np.rint(2 * (zoom * points[:, :2].T).clip(-95, 95) + _MAP_SIDE / 2).astype(int)
        places = np.ravel_multi_index((thick, y, x), _pgm_distances().shape)
        distances = _pgm_distances().take(places[:, None] - moves)  # (point, shift)
        misfits = np.add.reduceat(distances, counts.cumsum() - counts) / counts[:, None]
        # A panel that fits several shifts takes the one nearest to those of the others.
        common = shifts[misfits.mean(axis=0).argmin()]
        costs = misfits + 0.06 * np.linalg.norm(shifts - common, axis=1)
        chosen = np.tile(common, (len(spines), 1))
        chosen[inked] = shifts[costs.argmin(axis=1)]
        misfit = np.take_along_axis(misfits, costs.argmin(axis=1)[:, None], 1).mean()
        too_thick = np.mean(points[:, 2] * zoom > 21) > 0.05
        framing = Framing(zoom, chosen / zoom, np.inf if too_thick else misfit)
        fits.append((costs.min(axis=1).mean() + 0.3 * abs(np.log(zoom)), framing))
    return min(fits, key=lambda fit: fit[0])[1]
