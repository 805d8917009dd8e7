"""Undoes the turn and the perspective of a scan or a photo.

A slant is `(2, 2)`: for the rows and then the columns, their slope at the puzzle's middle, and how
it grows from there. Lengths are in halves of the puzzle's longer side.
"""

import cv2
import numpy as np

from serving.formats.pictures.finding.detector import BARE, CANDIDATE, Seen
from serving.formats.pictures.geometry import moved, scaling
from serving.formats.pictures.picture import Picture

#: A slant under the first is too slight to matter. Under the second, bare figures may feign it.
#: Over the third, a turn is clear from the cells alone.
_NEGLIGIBLE, _SEEMS_LEVEL, _CLEAR_TURN = 0.005, 0.012, 0.03
#: A picture is straightened if its edges then line up this much better: with lines, and without.
_CLEAR_GAINS = (1.04, 1.25)
#: Edges are looked at where a cell has this side, at so many points.
_SIDE, _POINTS = 72, 2500
_TRIED = np.indices((5, 5)).reshape(2, -1).T - 2


def carried(seen: Seen, transform: np.ndarray) -> Seen:
    """Returns the cells as they lie after a transform."""
    middles = moved(seen.middles, transform)
    arms = (moved(seen.middles + axis, transform) - middles for axis in np.eye(2))
    return seen._replace(middles=middles, sizes=seen.sizes * np.hypot(*np.stack([*arms], 1).T).T)


def region(
    picture: Picture, seen: Seen, level: np.ndarray, side: float, margin: float
) -> tuple[Picture, np.ndarray]:
    """Cuts out the cells, made level and `side` wide. Also returns the transform back."""
    cells = carried(seen, np.linalg.inv(level))
    height, width = picture.grey.shape
    corners = moved(np.indices((2, 2)).reshape(2, 4).T * (width, height), np.linalg.inv(level))
    reach = (0.5 + margin) * cells.sizes.max()
    start = np.maximum(cells.middles.min(axis=0) - reach, corners.min(axis=0))
    stop = np.minimum(cells.middles.max(axis=0) + reach, corners.max(axis=0))
    scale = cells.side / side
    back, size = level @ scaling(scale, start), np.ceil((stop - start) / scale).clip(1, 3000)
    return warped(picture, back, size, scale, is_fine=side > _SIDE), back


def warped(
    picture: Picture, back: np.ndarray, size: np.ndarray, scale: float, is_fine: bool
) -> Picture:
    """Returns a view of this size. `back` takes each of its pixels to `scale` of the picture's."""
    # A transform skips pixels where it shrinks, so halves are taken first.
    halvings = int(np.log2(scale * 1.4).clip(0, np.log2(min(picture.grey.shape))))
    # OpenCV counts from the middle of the first pixel, and we from its corner.
    matrix = scaling(0.5**halvings, (-0.5, -0.5)) @ back @ scaling(1, (0.5, 0.5))
    how = (cv2.INTER_CUBIC if is_fine else cv2.INTER_LINEAR) | cv2.WARP_INVERSE_MAP

    def warp(pixels: np.ndarray) -> np.ndarray:
        for _ in range(halvings):
            even = pixels[: len(pixels) // 2 * 2, : pixels.shape[1] // 2 * 2]
            pixels = cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        paper = np.atleast_1d(np.percentile(pixels[::16, ::16], 90, axis=(0, 1))).tolist()
        shape = size.astype(int).tolist()
        return cv2.warpPerspective(pixels, matrix, shape, flags=how, borderValue=paper)

    return picture.mapped(warp, back)


def levelling(seen: Seen, picture: Picture | None = None) -> np.ndarray:
    """Returns the transform from a level view to the cells' picture.

    Without the picture, whose edges make it exact, only a clear turn is undone.
    """
    low, high = seen.middles.min(axis=0), seen.middles.max(axis=0)
    centred = scaling((np.max(high - low) + seen.side) / 2, (low + high) / 2)
    slant = _slant_of(carried(seen, np.linalg.inv(centred)))
    if abs(slant).max() < _NEGLIGIBLE:
        return np.eye(3)
    is_bare = seen.kinds[:, BARE].mean() > 0.8
    # The edges of figures that grow along a row line up at a slant too.
    if picture is None or (is_bare and abs(slant[:, 0]).max() < _SEEMS_LEVEL):
        turn = (slant[0, 0] - slant[1, 0]) / 2
        slant = np.array([[turn, 0], [-turn, 0]]) * (abs(turn) > _CLEAR_TURN)
    else:
        small, back = region(picture, seen, np.eye(3), min(_SIDE, seen.side), margin=0.1)
        to_centred = np.linalg.inv(centred) @ back
        cells = carried(seen, np.linalg.inv(back))
        fits = [_sharpest(small.grey, cells, to_centred, slant[x], x) for x in (0, 1)]
        slants, gains = zip(*fits, strict=True)
        slant = np.array(slants) * (np.prod(gains) > _CLEAR_GAINS[int(is_bare)])
    if not slant.any():
        return np.eye(3)
    (slope, spread), (lean, flare) = slant
    # The first two columns are the points at which the rows and the columns meet.
    slanting = np.array([[1, lean, 0], [slope, 1, 0], [-spread, -flare, 1]])
    slanting[:, :2] /= np.hypot(1, [slope, lean])
    return centred @ slanting @ np.linalg.inv(centred)


def _slant_of(seen: Seen) -> np.ndarray:
    """Fits the directions from each cell to its neighbours in the same half."""
    is_offered, weights = seen.roles[:, CANDIDATE] > 0.5, 0.015 / seen.errors
    # A slant is mostly a turn. These three equations say so, softly.
    terms = [np.array([[1, 0, 1, 0], [0, 0.5, 0, 0], [0, 0, 0, 0.5], [0.01, 0, 0, 0]]) * 0.4]
    slopes = [np.zeros(4)]
    for axis in (0, 1):
        along, across = (x - x[:, None] for x in np.roll(seen.middles.T, axis, axis=0))
        are_next = (along > 0) & (along < 2 * seen.sizes[:, axis]) & (abs(across) < 0.3 * along)
        one, other = np.nonzero(are_next & (is_offered == is_offered[:, None]))
        rows = np.zeros((len(one), 2, 2))
        rows[:, axis, 0], rows[:, axis, 1] = 1, seen.middles[one, 1 - axis]
        trust = np.minimum(weights[one], weights[other])
        terms.append(rows.reshape(-1, 4) * trust[:, None])
        slopes.append(across[one, other] / along[one, other] * trust)
    slant = np.linalg.lstsq(np.vstack(terms), np.concatenate(slopes))[0]
    return slant.reshape(2, 2).clip(-0.4, 0.4)


def _sharpest(
    grey: np.ndarray, cells: Seen, to_centred: np.ndarray, slant: np.ndarray, axis: int
) -> tuple[np.ndarray, float]:
    """Looks near a slant for the one along which edges line up best, and by what ratio to none."""
    steps = [cv2.Sobel(grey, cv2.CV_16S, x, 1 - x) for x in (axis, 1 - axis)]
    found = np.flatnonzero(abs(steps[0]) > 24 + 2 * abs(steps[1]))
    if not len(found):
        return slant, 1
    found = np.random.default_rng(0).permutation(found)[:_POINTS]
    points = np.stack(np.divmod(found, grey.shape[1])[::-1], axis=1) + 0.5
    along, across = np.roll(moved(points, to_centred).T, axis, axis=0).astype(np.float32)
    # Lines of the matrix and of the candidates need not continue each other, so they count apart.
    right, down = (points[:, i, None] - cells.middles[:, i] for i in (0, 1))
    owners = (right**2 + down**2).argmin(axis=1)
    places = np.where(cells.roles[owners, CANDIDATE] > 0.5, 4.8, 1.6).astype(np.float32)
    weights = np.tile(np.cbrt(steps[0].ravel()[found], dtype=float), len(_TRIED) + 1)
    for step in (0.012, 0.006, 0.0025, 0.001):
        tried = np.vstack([(0, 0), slant + step * _TRIED * (1, 1.5)]).astype(np.float32)
        lines = (across - tried[:, :1] * along) / (1 + tried[:, 1:] * along)
        bins = ((lines.clip(-1.6, 1.6) + places) * np.float32(4 / to_centred[0, 0])).astype(int)
        length = bins.max() + 1
        bins += length * np.arange(len(tried))[:, None]
        sums = np.bincount(bins.ravel(), weights, length * len(tried)).reshape(-1, length)
        smooth = cv2.GaussianBlur(sums.astype(np.float32), (21, 1), 3)
        sharpness = np.square(smooth).sum(axis=1) + 1
        slant = tried[sharpness.argmax()]
        if not slant.any() and step < 0.01:
            break
    return slant, sharpness.max() / sharpness[0]
