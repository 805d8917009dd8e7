"""Undoes the turn and the perspective of a scan or a photo."""

from dataclasses import replace

import cv2
import numpy as np

from serving.formats.pictures.cutout import rim_of
from serving.formats.pictures.finding.edges import lighter_and_darker, long_bands
from serving.formats.pictures.geometry import quantile
from serving.formats.pictures.picture import Picture

#: The longest side at which lines are looked for, and at which a picture is straightened.
_SEARCHED, KEPT = 1000, 2200
_STEEPEST = 0.36
#: Lines that differ by less than this in slope point at the same place.
_SAME_SLOPE = 0.008
_MOST_LINES = 40


def straightened(picture: Picture) -> Picture | None:
    """Returns the picture with its long lines level and upright, unless they are so already."""
    small = shrunk(picture.grey, _SEARCHED)
    fans = [_fan(_slanted_lines(rows)) for rows in (small, cv2.transpose(small))]
    if fans[0] is None or fans[1] is None or abs(np.array(fans)).max() < 0.001:
        return None
    (slope, spread), (lean, flare) = fans[0], fans[1]
    width, height = shrunk_size(picture.grey, KEPT)
    unit = max(height, width) / 2
    from_centred = np.array([[unit, 0, width / 2], [0, unit, height / 2], [0, 0, 1]])
    # The first two columns are the points at which the level and the upright lines meet.
    slanting = np.array([[1, lean, 0], [slope, 1, 0], [-spread, -flare, 1]])
    slanting[:, :2] /= np.hypot(1, [slope, lean])
    to_slanted = from_centred @ slanting @ np.linalg.inv(from_centred)
    corners = np.array([[[0.0, 0], [width, 0], [width, height], [0, height]]])
    reach = cv2.perspectiveTransform(corners, np.linalg.inv(to_slanted))[0]
    reach = reach.clip(-unit / 2, (width + unit / 2, height + unit / 2))
    to_slanted = to_slanted @ _moving(*np.floor(reach.min(axis=0)))
    size = np.ceil(np.ptp(reach, axis=0)).astype(int).clip(1).tolist()
    return warped(picture, to_slanted, size)


def levelled(picture: Picture, marks: np.ndarray) -> Picture | None:
    """Turns a picture that has no lines, if its `(marks, 2, 2)` then stand in rows and columns."""
    sizes = np.ptp(marks, axis=2).sum(axis=1)
    middles = marks[np.argsort(-sizes)[:_MOST_LINES]].mean(axis=2) @ (1j, 1)
    pairs = (middles[:, None] - middles).ravel()
    pairs = pairs[abs(pairs) > sizes.max(initial=0) / 2]
    angles = np.radians(np.linspace(-12, 12, 121))
    turned = pairs * np.exp(-1j * angles[:, None])
    votes = np.exp(-((np.minimum(abs(turned.real), abs(turned.imag)) / 2.5) ** 2)) @ abs(pairs)
    if votes.max() <= 1.6 * votes[len(votes) // 2]:
        return None
    width, height = shrunk_size(picture.grey, KEPT)
    turning = cv2.getRotationMatrix2D(
        (width / 2, height / 2), -np.degrees(angles[votes.argmax()]), 1
    )
    margin = max(width, height) // 12
    to_kept = np.vstack([turning, (0, 0, 1)]) @ _moving(-margin, -margin)
    return warped(picture, to_kept, [width + 2 * margin, height + 2 * margin])


def warped(picture: Picture, to_kept: np.ndarray, size: list[int]) -> Picture:
    """Returns a picture of this width and height. `to_kept` leads from it to the old, at `KEPT`."""

    def warp(pixels: np.ndarray) -> np.ndarray:
        # OpenCV counts from the middle of the first pixel, and we from its corner.
        matrix = _moving(-0.5, -0.5) @ to_kept @ _moving(0.5, 0.5)
        surround = np.atleast_1d(np.median(rim_of(pixels), axis=0)).tolist()
        flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
        return cv2.warpPerspective(pixels, matrix, size, flags=flags, borderValue=surround)

    height, width = picture.grey.shape
    kept_width, kept_height = shrunk_size(picture.grey, KEPT)
    enlarging = np.diag([width / kept_width, height / kept_height, 1])
    grey = warp(shrunk(picture.grey, KEPT))
    colour = None if picture.colour is None else warp(shrunk(picture.colour, KEPT))
    to_given = picture.to_given @ enlarging @ to_kept
    return replace(picture, grey=grey, colour=colour, to_given=to_given)


def _moving(x: float, y: float) -> np.ndarray:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]])


def shrunk(pixels: np.ndarray, longest: int) -> np.ndarray:
    return cv2.resize(pixels, shrunk_size(pixels, longest), interpolation=cv2.INTER_AREA)


def shrunk_size(pixels: np.ndarray, longest: int) -> tuple[int, int]:
    """Returns a width and a height of at most `longest`. What is only a little larger stays so."""
    height, width = pixels.shape[:2]
    share = longest / max(height, width)
    if share > 0.8:
        return width, height
    return max(round(width * share), 1), max(round(height * share), 1)


def _slanted_lines(grey: np.ndarray) -> np.ndarray:
    """Returns `(lines, 3)` for the longest nearly level edges: height, slope and length.

    The height is taken at the picture's middle, from its centre, in half its longer side.
    """
    height, width = grey.shape
    smooth = cv2.blur(grey, (5, 1))
    # Only lines on the paper count, and not the grain of a table round it.
    lightest = cv2.dilate(smooth, np.ones((9, 1), np.uint8))
    on_paper = (lightest > 0.6 * float(quantile(smooth[::8, ::8].ravel(), 0.9))).view(np.uint8)
    steps = (cv2.bitwise_and(x, x, mask=on_paper) for x in lighter_and_darker(smooth))
    bands = [band for step in steps for band in long_bands(step, 14, 7)]
    lengths = np.array([cv2.boundingRect(band)[2] for band in bands])
    lines = []
    for index in np.argsort(-lengths)[: 3 * _MOST_LINES]:
        band, length = bands[index], lengths[index]
        left, top, *box = cv2.boundingRect(band)
        if length < 28 or min(cv2.minAreaRect(band)[1]) > 3.5 + length / 80:
            continue
        filled = cv2.drawContours(np.zeros(box[::-1], np.uint8), [band - (left, top)], 0, 1, -1)
        moments = cv2.moments(filled)
        x = moments["m10"] / moments["m00"] + left + 0.5 - width / 2
        y = moments["m01"] / moments["m00"] + top + 0.5 - height / 2
        slope = moments["mu11"] / moments["mu20"]
        start = y - slope * x
        if abs(slope) < _STEEPEST:
            lines.append((2 * start / max(height, width), slope, length))
    return np.array(lines[:_MOST_LINES]).reshape(-1, 3)


def _fan(lines: np.ndarray) -> tuple[float, float] | None:
    """Lines that meet in one point have `slope = a + b * height`. Returns the best `a` and `b`."""
    if len(lines) < 4:
        return None
    heights, slopes, lengths = lines.T
    first, second = np.nonzero(heights[:, None] - heights > 0.1)
    spreads = (slopes[first] - slopes[second]) / (heights[first] - heights[second])
    # Every pair of lines proposes a fan, and every line a set of parallels.
    through = np.concatenate([first, np.arange(len(lines))])
    spreads = np.concatenate([spreads.clip(-0.4, 0.4), np.zeros(len(lines))])
    expected = slopes[through, None] + spreads[:, None] * (heights - heights[through, None])
    agree = abs(expected - slopes) < _SAME_SLOPE / 2 + 0.4 / lengths
    best = agree[(agree @ lengths).argmax()]
    if best.sum() < 4:
        return None
    weights = lengths[best] / lengths[best].max()
    if np.ptp(heights[best]) < 0.1:
        return float(np.average(slopes[best], weights=weights**2)), 0
    spread, slope = np.polyfit(heights[best], slopes[best], 1, w=weights)
    return slope, spread
