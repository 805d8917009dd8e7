"""Cuts a sheet of paper out of what lies round it: a table, or a darker page in a browser."""

from dataclasses import replace

import cv2
import numpy as np

from serving.formats.pictures.finding.straightening import KEPT, shrunk, shrunk_size, warped
from serving.formats.pictures.geometry import MIN_SIDE, Block
from serving.formats.pictures.paper import DIMMEST_LIGHT, without_shadows
from serving.formats.pictures.picture import Picture

#: The longest side at which the sheet is looked for.
_SEARCHED = 640
#: Light changes by fewer grey levels than this from pixel to pixel, and the paper's edge by more.
_STEP = 8
#: The least share of the picture that a sheet covers.
_SMALLEST = 0.05
#: The corners move this share of the way to the middle, or the sheet's edge would pass for a line.
_INSET = 0.025


def sheet_alone(picture: Picture) -> Picture | None:
    """Returns the one light, four-cornered sheet in a picture upright and evenly lit."""
    sheets = sheets_in(picture)
    if len(sheets) != 1:
        return None
    inner = sheets[0] + _INSET * (sheets[0].mean(axis=0) - sheets[0])
    corners = (inner + 0.5) * shrunk_size(picture.grey, KEPT) / shrunk_size(picture.grey, _SEARCHED)
    top, right, bottom, left = np.linalg.norm(corners - np.roll(corners, -1, axis=0), axis=1)
    width, height = round((top + bottom) / 2), round((left + right) / 2)
    if min(width, height) < MIN_SIDE:
        return None
    upright = np.array([[0, 0], [width, 0], [width, height], [0, height]], np.float32)
    to_kept = cv2.getPerspectiveTransform(upright, corners.astype(np.float32))
    sheet = warped(picture, to_kept, [width, height])
    # On dim paper a camera's noise would pass for ink. This filter smooths it and spares lines.
    sheet = replace(sheet, grey=cv2.bilateralFilter(sheet.grey, 5, 16, 3))
    return without_shadows(sheet, Block(0, height, 0, width), side=max(height, width) / 5)


def sheets_in(picture: Picture) -> list[np.ndarray]:
    """Returns the `(4, 2)` corners of each sheet, clockwise from its top left."""
    grey = cv2.medianBlur(shrunk(picture.grey, _SEARCHED), 3)
    steps = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    is_even = (steps < _STEP).view(np.uint8)
    contours, tree = cv2.findContours(is_even, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    sheets: list[np.ndarray] = []
    for index, contour in enumerate(contours):
        is_hole = tree[0, index, 3] >= 0
        if is_hole or cv2.contourArea(contour) < _SMALLEST * grey.size:
            continue
        hull = cv2.convexHull(contour)
        corners = cv2.approxPolyDP(hull, 0.02 * cv2.arcLength(hull, True), True)
        if len(corners) == 4 and _is_lighter_inside(grey, corners):
            first = corners.sum(axis=(1, 2)).argmin()
            sheets.append(np.roll(corners[:, 0], -first, axis=0))

    def holds(outer: np.ndarray, inner: np.ndarray) -> bool:
        return cv2.pointPolygonTest(outer, inner.mean(axis=0).tolist(), False) > 0

    # A light page with a lighter sheet on it is no sheet itself.
    sheets.sort(key=cv2.contourArea)
    return [x for i, x in enumerate(sheets) if not any(holds(x, y) for y in sheets[:i])]


def _is_lighter_inside(grey: np.ndarray, corners: np.ndarray) -> bool:
    inside = cv2.fillConvexPoly(np.zeros_like(grey), corners, 1).view(bool)
    near = cv2.polylines(np.zeros_like(grey), [corners], True, 1, 17).view(bool)
    paper, surround = np.median(grey[near & inside]), grey[near & ~inside]
    return paper > DIMMEST_LIGHT and len(surround) > 0 and paper - np.median(surround) >= _STEP
