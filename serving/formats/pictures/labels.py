"""Keeps printed letters and numbers out of the panels, where they stand inside the cells."""

from itertools import combinations

import numpy as np

from serving.formats.pictures.cutout import Cutout
from serving.formats.pictures.geometry import Area, crossing, quantile

#: A label lies wholly within this share of a cell's height from its top or its bottom. The highest
#: shape of a RAVEN panel reaches down to 0.2, and that of a PGM panel to 0.3.
_ZONE = 0.18
#: The space between a label and the panel under it, as a share of the cell.
_LEADING = 0.009
#: Greys below this are ink.
_INK = 200


def without_labels(cutouts: list[Cutout]) -> tuple[list[Cutout], float | None]:
    """Paints out the labels of one half. Also returns the share of a cell that they took."""
    for at_bottom in (False, True):
        labels = {x: label for x in cutouts if (label := _label(x, at_bottom))}
        if len(labels) <= len(cutouts) / 2:
            continue
        depths = np.array([depth for _, depth in labels.values()])
        aligned = depths[abs(depths - np.median(depths)) < 0.03]
        marks = [x.grey[area] for x, (area, _) in labels.items()]
        if len(aligned) > len(cutouts) / 2 and _are_unlike(marks):
            cleared = {x: x.retouched(area, lambda _: 255) for x, (area, _) in labels.items()}
            # Tails and shapes that touch a label only ever lower its baseline.
            return [cleared.get(x, x) for x in cutouts], np.percentile(aligned, 35) + _LEADING
    return cutouts, None


def has_blank_margin(cutout: Cutout, depth: float, labelled: bool) -> bool:
    """Whether all the ink lies at least this share of the cell away from its edges."""
    reach = cutout.size * (0.5 - depth + 2 * _LEADING)
    ends = np.rint([cutout.middle - reach, cutout.middle + reach])
    (left, top), (right, bottom) = ends.clip(0).astype(int)
    ink = cutout.grey < 140
    ink[top:bottom, left:right] = False
    # A label that touches a shape was left where it is.
    return not (ink[top:] if labelled else ink).any()


def _label(cutout: Cutout, at_bottom: bool) -> tuple[Area, float] | None:
    """Finds small marks at a cell's end, such as `A` or `(12)`, and their baseline's depth."""
    import cv2

    grey, (_, middle), (_, height) = cutout.grey, cutout.middle, cutout.size
    if at_bottom:
        grey, middle = grey[::-1], len(grey) - middle
    zone = grey[: max(round(middle + (_ZONE - 0.5) * height), 1)]
    if zone.min() >= _INK:
        return None
    ink = cv2.dilate((zone < _INK).view(np.uint8), np.ones((1, 3), np.uint8))
    contours, _ = cv2.findContours(ink, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    boxes = [cv2.boundingRect(x) for x in contours]
    x, y, wide, tall = np.transpose(boxes)
    # Noise breaks a pale line into marks, but leaves them pale.
    darkest = np.array([zone[j : j + h, i : i + w].min() for i, j, w, h in boxes])
    is_mark = (y + tall < len(zone)) & (darkest < _INK - 25)
    if not len(letters := np.flatnonzero(is_mark & (tall > 0.03 * height) & (wide < 0.3 * height))):
        return None
    first = letters[y[letters].argmin()]
    apart = np.maximum(x - x[first] - wide[first], x[first] - x - wide)
    is_word = is_mark & (apart < tall[first]) & (y < y[first] + tall[first])
    top, bottom = max(y[is_word].min() - 1, 0), (y + tall)[is_word].max() + 1
    columns = slice(max(x[is_word].min() - 1, 0), (x + wide)[is_word].max() + 1)
    profile = 255 - grey[top:bottom, columns].min(axis=1)
    level = float(quantile(profile, 0.5)) / 2
    baseline = top + crossing(profile, int(np.flatnonzero(profile > level)[-1]), 1, level)
    rows = slice(len(grey) - bottom, len(grey) - top) if at_bottom else slice(top, bottom)
    return (rows, columns), (baseline - middle) / height + 0.5


def _are_unlike(marks: list[np.ndarray]) -> bool:
    """Whether the marks are unlike each other, as labels are and a puzzle's own dots are not."""
    import cv2

    small = [cv2.resize(mark, (8, 8), interpolation=cv2.INTER_AREA) for mark in marks[:8]]
    matches = [cv2.matchTemplate(*x, cv2.TM_CCOEFF_NORMED) for x in combinations(small, 2)]
    return bool(matches and np.mean(np.array(matches) > 0.97) < 0.2)
