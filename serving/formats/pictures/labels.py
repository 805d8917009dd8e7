"""Keeps printed letters and numbers out of the panels, where they stand inside the cells."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from serving.formats.pictures.cutout import Cutout
from serving.formats.pictures.geometry import Block, crossing, quantile

#: A label lies wholly within this share of a cell's height from its top or its bottom. The highest
#: shape of a RAVEN panel reaches down to 0.2, and that of a PGM panel to 0.3.
_ZONE = 0.18
#: The space between a label and the panel under it, as a share of the cell.
_LEADING = 0.009
#: Greys below this are ink.
_INK = 200


def without_labels(cutouts: list[Cutout]) -> tuple[list[Cutout], float | None]:
    """Paints out the labels of the context, or of the candidates.

    Returns:
        The cutouts. Also, if there were labels, how deep a margin they take, as a share of a cell.
    """
    for upside_down in (False, True):
        views = [x.grey[::-1] if upside_down else x.grey for x in cutouts]
        tops = [x.middle[1] - x.size[1] / 2 for x in cutouts]
        if upside_down:
            tops = [len(x.grey) - x.middle[1] - x.size[1] / 2 for x in cutouts]
        found = {}
        for index, (view, top, cutout) in enumerate(zip(views, tops, cutouts, strict=True)):
            if label := _label(view, top, cutout.size[1]):
                found[index] = label
        if len(found) <= len(cutouts) / 2:
            continue
        depths = np.array(
            [(_baseline(views[i], x) - tops[i]) / cutouts[i].size[1] for i, x in found.items()]
        )
        aligned = depths[abs(depths - np.median(depths)) < 0.03]
        marks = [label.of(views[index]) for index, label in found.items()]
        if len(aligned) > len(cutouts) / 2 and are_unlike(marks):
            cleared = list(cutouts)
            for index, label in found.items():
                cleared[index] = _painted_out(cutouts[index], label, upside_down)
            # Tails and shapes that touch a label only ever lower its baseline.
            return cleared, float(np.percentile(aligned, 35)) + _LEADING
    return cutouts, None


def has_blank_margin(cutout: Cutout, depth: float, labelled: bool) -> bool:
    """Whether all the ink lies at least this share of the cell away from its edges."""
    reach = cutout.size * (0.5 - depth + 2 * _LEADING)
    (left, top), (right, bottom) = np.rint([cutout.middle - reach, cutout.middle + reach])
    inner = Block(int(top), int(bottom), int(left), int(right)).within(cutout.grey)
    ink = cutout.grey < 140
    if labelled:  # A label that touches a shape was left where it is.
        ink[: inner.top] = False
    return np.count_nonzero(ink) == np.count_nonzero(inner.of(ink))


def _label(grey: np.ndarray, top: float, height: float) -> Block | None:
    """Returns the small marks in a cell's top zone, such as `A` or `(12)`, with a rim."""
    import cv2

    zone = grey[: max(round(top + _ZONE * height), 1)]
    if zone.min() >= _INK:
        return None
    ink = cv2.dilate((zone < _INK).view(np.uint8), np.ones((1, 3), np.uint8))
    contours, _ = cv2.findContours(ink, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    marks = [Block(y, y + h, x, x + w) for x, y, w, h in map(cv2.boundingRect, contours)]
    # Noise breaks a pale line into marks, but leaves them pale.
    marks = [x for x in marks if x.bottom < len(zone) and x.of(zone).min() < _INK - 25]
    letters = [x for x in marks if x.height > 0.03 * height and x.width < 0.3 * height]
    if not letters:
        return None
    first = min(letters, key=lambda mark: mark.top)
    word = [x for x in marks if max(x.left - first.right, first.left - x.right) < first.height]
    word = [x for x in word if x.top < first.bottom]
    tops, bottoms, lefts, rights = zip(*word, strict=True)
    return Block(max(min(tops) - 1, 0), max(bottoms) + 1, max(min(lefts) - 1, 0), max(rights) + 1)


def _baseline(grey: np.ndarray, label: Block) -> float:
    profile = 255 - label.of(grey).min(axis=1)
    level = float(quantile(profile, 0.5)) / 2
    return label.top + crossing(profile, int(np.flatnonzero(profile > level)[-1]), 1, level)


def are_unlike(marks: list[np.ndarray]) -> bool:
    """Whether the marks are unlike each other, as labels are and a puzzle's own dots are not."""
    import cv2

    small = [cv2.resize(mark, (8, 8), interpolation=cv2.INTER_AREA).ravel() for mark in marks[:8]]
    centred = [x - x.mean() for x in small]
    shapes = [x / (np.linalg.norm(x) + 1e-6) for x in centred]
    twins = [one @ other > 0.97 for one, other in combinations(shapes, 2)]
    return bool(twins) and sum(twins) < 0.2 * len(twins)


def _painted_out(cutout: Cutout, label: Block, upside_down: bool) -> Cutout:
    def cleared(pixels: np.ndarray) -> np.ndarray:
        pixels = pixels.copy()
        label.of(pixels[::-1] if upside_down else pixels)[:] = 255
        return pixels

    colour = None if cutout.colour is None else cleared(cutout.colour)
    return replace(cutout, grey=cleared(cutout.grey), colour=colour)
