"""RAVEN draws regular shapes of six sizes, in the slots of seven layouts."""

from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from serving.formats.pictures.framing.framing import HALF, Framing
from serving.formats.puzzle import PANEL_SIDE

#: The greys that fill its shapes are this far apart, from black on.
GREY_STEP = 28
#: What is darker counts as ink. It lies between two of those greys.
_INK = 182


class _Slots(NamedTuple):
    middles: np.ndarray
    radii: np.ndarray


def _slots(xs: list[float], ys: list[float], unit: float, smallest: float = 0.4) -> _Slots:
    """`xs` and `ys` are shares of the panel, and `unit` is the radius of a shape of size 1."""
    middles = np.floor(np.array(list(product(xs, ys))) * PANEL_SIDE) - HALF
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
#: From this radius on, a shape shows clearly whether it is regular and what it is filled with.
_LARGE = 25
_ZOOMS = np.exp(np.arange(-24, 130) * 0.005)
_MOST_MISFIT = 1.0


def raven_framing(panels: np.ndarray, likely_zoom: float) -> Framing | None:
    """Returns the framing of uint8 `(panels, 160, 160)`, if their shapes fit one of the layouts.

    `likely_zoom` decides, after no zoom at all, between framings that fit equally well.
    """
    shapes, strays = _regular_shapes(panels)
    owners, depths = shapes[:, 0].astype(int), shapes[:, 1].astype(int)
    if len(set(owners)) < len(panels) - 1 or strays > 0.15 * len(shapes):
        return None
    if len(shapes) <= len(panels) and np.ptp(shapes[:, 2:], axis=0).max() < 3:
        return None  # Shapes of one size in one place fit any zoom.
    if _are_centred_by_their_boxes(panels, shapes[depths == 0]):
        return None
    nested = len(set(owners[depths == 1])) > len(panels) / 3
    if not nested:
        shapes, owners = shapes[depths == 0], owners[depths == 0]
    layouts = _NESTED_LAYOUTS if nested else _FLAT_LAYOUTS
    most = np.bincount(owners).max()
    layouts = [x for x in layouts if sum(len(slots.middles) for slots in x) >= most]
    # Most cuts are right already, and two zooms are much quicker to try than all.
    for zooms, bound in (
        (np.array([1.0, np.clip(likely_zoom, 1, 2)]), 0.75),
        (_ZOOMS, _MOST_MISFIT),
    ):
        fits = [_fit_layout(shapes, len(panels), layout, zooms, likely_zoom) for layout in layouts]
        _, best = min(fits, key=lambda fit: fit[0], default=(0, None))
        if best and best.misfit < bound and (zooms is _ZOOMS or best.changes_little()):
            return best
    return None


def _regular_shapes(panels: np.ndarray) -> tuple[np.ndarray, int]:
    """Returns `(shapes, 5)`, and how many other marks there are.

    A shape is its panel, 1 if it lies within another shape or else 0, its x, its y and its radius.
    """
    shapes, strays = [], 0
    for index, panel in enumerate(panels):
        ink = (panel < _INK).view(np.uint8)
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
            is_ravens = radius < _LARGE or _is_plain_and_regular(panel, contour)
            if convex and fullness > 0.36 and is_ravens:
                # RAVEN rounds a square's size down, and a circle's outline stands out further.
                radius += 1.1 if 0.59 < fullness < 0.69 else -0.8 if fullness > 0.9 else 0
                shapes.append((index, depth // 2, x - HALF, y - HALF, radius))
            elif depth == 0:
                strays += 1
    return np.array(shapes).reshape(-1, 5), strays


def _is_plain_and_regular(panel: np.ndarray, contour: np.ndarray) -> bool:
    """Whether a shape is a circle or a regular polygon, and has one grey away from its middle."""
    (x, y), radius = cv2.minEnclosingCircle(contour)
    moments = cv2.moments(contour)
    off_centre = np.hypot(moments["m10"] / moments["m00"] - x, moments["m01"] / moments["m00"] - y)
    stretch = np.hypot(moments["mu20"] - moments["mu02"], 2 * moments["mu11"])
    if off_centre > 1 + 0.04 * radius or stretch > 0.1 * (moments["mu20"] + moments["mu02"]):
        return False
    # Smaller shapes may stand in its middle, so only the ring between them and its outline counts.
    ring = cv2.drawContours(np.zeros(panel.shape, np.uint8), [contour], 0, 1, cv2.FILLED)
    cv2.drawContours(ring, [contour], 0, 0, 11)
    cv2.circle(ring, (round(x), round(y)), round(0.58 * radius), 0, cv2.FILLED)
    greys = panel[ring > 0].astype(int)
    return len(greys) < 30 or bool(np.mean(abs(greys - np.median(greys)) > 40) < 0.06)


def _are_centred_by_their_boxes(panels: np.ndarray, shapes: np.ndarray) -> bool:
    """Other authors put the middle of a lone triangle's height where RAVEN puts its centre."""
    if len(shapes) != len(panels):
        return False
    boxes = np.array([cv2.boundingRect((panel < _INK).view(np.uint8)) for panel in panels])
    by_boxes = np.ptp(boxes[:, :2] + boxes[:, 2:] / 2, axis=0).max()
    return bool(np.ptp(shapes[:, 2:4], axis=0).max() > by_boxes + 3 and by_boxes < 6)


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
    misfits[(distances.mean(axis=1) > 23) | (distances.max(axis=1) > 28)] = np.inf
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
