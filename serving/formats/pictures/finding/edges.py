"""Finds the long, level and upright edges of a picture, of which frames and dividers are made."""

from typing import NamedTuple

import cv2
import numpy as np

#: The shortest edge that counts, in the pixels that are searched.
SHORTEST = 25
_THICKEST = 9
_MOST_EDGES = 300
#: Steps that cover more of a picture than this share are noise or a pattern.
_MOST_COVERED = 0.12


class Edges(NamedTuple):
    """Each is `(edges, 3)`: an edge's place across its direction, its start and its stop along it.

    They are named for the side of a white panel that they could be. So it gets lighter below
    each of `tops`, and a thin dark line is one of `bottoms` with one of `tops` just under it.
    """

    tops: np.ndarray
    bottoms: np.ndarray
    lefts: np.ndarray
    rights: np.ndarray


class Steps:
    """How much lighter or darker a picture gets from row to row, and from column to column."""

    def __init__(self, grey: np.ndarray) -> None:
        # Wiping out ink that is narrow along an edge removes text, and mends crossed lines.
        wipe = np.ones((1, 15 + 2 * (max(grey.shape) // 500)), np.uint8)
        self._steps = []
        for rows in (grey, cv2.transpose(grey)):
            wiped = cv2.morphologyEx(rows, cv2.MORPH_CLOSE, wipe)
            self._steps += lighter_and_darker(wiped)

    def edges(self, contrast: int) -> tuple[Edges, float]:
        """Returns the edges with at least this step in grey, and the slope of the longest."""
        found, slopes = [], []
        for step in self._steps:
            bands = long_bands(step, contrast, SHORTEST)
            boxes = np.array([cv2.boundingRect(band) for band in bands], float).reshape(-1, 4)
            longest = np.argsort(-boxes[:, 2])[:_MOST_EDGES]
            slopes += [(boxes[i, 2], _slope(bands[i])) for i in longest[:3]]
            x, y, length, thickness = boxes[longest].T
            found.append(np.stack([y + thickness / 2, x, x + length], 1)[thickness <= _THICKEST])
        steepness = [slope for _, slope in sorted(slopes, reverse=True)[:6]]
        return Edges(*found), float(np.median(steepness)) if steepness else 0


def lighter_and_darker(grey: np.ndarray) -> list[np.ndarray]:
    """Returns how much lighter the row below each pixel is than the row above, and darker."""
    padded = cv2.copyMakeBorder(grey, 1, 1, 0, 0, cv2.BORDER_REPLICATE)
    below, above = padded[2:], padded[:-2]
    return [cv2.subtract(below, above), cv2.subtract(above, below)]


def long_bands(step: np.ndarray, contrast: int, run: int) -> list[np.ndarray]:
    """Returns the outlines of where a step goes on for `run` pixels or more along the rows."""
    _, steep = cv2.threshold(step, contrast - 1, 1, cv2.THRESH_BINARY)
    bands = cv2.morphologyEx(steep, cv2.MORPH_OPEN, np.ones((1, run), np.uint8))
    if cv2.countNonZero(bands) > _MOST_COVERED * bands.size:
        return []
    return list(cv2.findContours(bands, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0])


def meet(level: np.ndarray, upright: np.ndarray, slack: np.ndarray | float) -> np.ndarray:
    """Tells, as `(level, upright)`, which edges cross or come within `slack` of doing so."""
    y, left, right = level.T[:, :, None]
    x, top, bottom = upright.T[:, None, :]
    return (left - slack < x) & (x < right + slack) & (top - slack < y) & (y < bottom + slack)


def _slope(band: np.ndarray) -> float:
    """Compares the band's height at its two ends."""
    points = sorted(band[:, 0].tolist())
    left, right = points[0][0], points[-1][0]
    first, last = [y for x, y in points if x < left + 3], [y for x, y in points if x > right - 3]
    return abs(min(first) + max(first) - min(last) - max(last)) / 2 / (right - left + 1)
