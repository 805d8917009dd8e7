"""Finds the panel within each of several pictures that show one panel apiece."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from serving.common.errors import UserError
from serving.formats.pictures.cutout import Cutout
from serving.formats.pictures.geometry import Cell, Span, alike, find_line, runs
from serving.formats.pictures.picture import Picture

#: How far from a picture's edge its frame may lie, as a share of its side.
_RIM = 0.16
#: How much the sizes of crops made by hand may differ from the usual one, as a share of it.
_SLACK = 0.12
_LEAST_SIDE = 8

#: The line before a panel and the line after it, along one axis, where there are such.
_Ends = tuple[Span | None, Span | None]


def loose_cutouts(
    pictures: list[Picture], names: list[str], inset_frames: bool = True
) -> tuple[list[Cutout], str | None]:
    """Cuts the context's pictures, or the candidates', all to one scale.

    Without `inset_frames`, a square that has a margin round it is a figure and no frame.

    Returns:
        The cutouts, and why their edges may be misplaced, if they may.

    Raises:
        UserError: The sizes differ by more than cropping by hand explains.
    """
    for picture, name in zip(pictures, names, strict=True):
        if min(picture.grey.shape) < _LEAST_SIDE:
            raise UserError(f"{name}: {_is_sized(picture)}, too small for a panel; enlarge it")
    shapes = np.array([picture.grey.shape for picture in pictures])
    ends = [(_ends(picture.grey), _ends(picture.grey.T)) for picture in pictures]
    if all(_fills_its_frame(x, shape) for x, shape in zip(ends, shapes, strict=True)):
        # Each frame gives its own panel's scale, so the sizes are free to differ.
        sizes = [[_between(pair) or 0 for pair in both] for both in ends]
        return list(map(_cutout, pictures, ends, sizes)), None
    usual = np.median(shapes, axis=0)
    odd = int(abs(shapes / usual - 1).max(axis=1).argmax())
    if (abs(shapes[odd] - usual) > 2 + _SLACK * usual).any():
        raise UserError(
            f"{names[odd]}: {_is_sized(pictures[odd])}, but the panels beside it are about "
            f"{usual[1]:.0f} x {usual[0]:.0f}; crop or scale it to match, or move it away"
        )
    spread = int(np.ptp(shapes, axis=0).max())
    size = _framed_size(ends, usual, ragged=spread > 0) if inset_frames else None
    if size is None:
        cutouts = [unframed(picture, usual) for picture in pictures]
    else:
        cutouts = [_cutout(*pair, size) for pair in zip(pictures, ends, strict=True)]
    placed = size is not None and all(any(pair) for both in ends for pair in both)
    if placed or spread <= 1 + usual.max() / 100:
        return cutouts, None
    return cutouts, f"the pictures' sizes differ by up to {spread} pixels"


def unframed(picture: Picture, size: Iterable[float]) -> Cutout:
    """Takes the middle of a picture, without the lines that a crop caught along its edges."""
    ends = _ends(picture.grey, stray=True), _ends(picture.grey.T, stray=True)
    return _cutout(picture, ends, size, anchored=False)


def _is_sized(picture: Picture) -> str:
    width, height = picture.given_size
    return f"is {width} x {height} pixels"


def _ends(grey: np.ndarray, stray: bool = False) -> _Ends:
    """Finds the innermost thin line along the top of a picture, and along its bottom.

    A `stray` line is what a crop caught of a divider: it runs the whole way, at the very edge.
    """
    height, width = grey.shape
    skip, reach = (0, math.ceil(0.04 * height)) if stray else (width // 6, round(_RIM * height))
    along = np.sort(grey[:, skip : width - skip : 1 + width // 100], axis=1)
    # The darkness that nearly all of each row reaches.
    profile = 255.0 - along[:, -1 - along.shape[1] // 16]
    lines = []
    for start, stop in runs(profile > np.percentile(profile, 20) + 24):
        inward = min(stop, height - start) <= reach
        line = find_line(profile, start, stop) if inward else None
        # What reaches the picture's edge may be a page, and so as wide as it likes.
        is_page = not stray and (start == 0 or stop == height)
        if line and (is_page or line.size < 1.5 + height / 25):
            lines.append(line)
    before = [line for line in lines if line.middle < height / 2]
    after = [line for line in lines if line.middle > height / 2]
    return before[-1] if before else None, after[0] if after else None


def _between(ends: _Ends) -> float | None:
    before, after = ends
    return after.start - before.stop if before and after else None


def _fills_its_frame(ends: tuple[_Ends, _Ends], shape: np.ndarray) -> bool:
    pairs = zip(ends, shape, strict=True)
    return all((_between(pair) or 0) > 0.92 * length - 2 for pair, length in pairs)


def _framed_size(
    ends: list[tuple[_Ends, _Ends]], usual: np.ndarray, ragged: bool
) -> np.ndarray | None:
    """Returns the height and width within the frames, if the lines are frames and not shapes."""
    counts = np.array([sum(line is not None for pair in both for line in pair) for both in ends])
    # A crop made by hand loses some sides of a frame. Equal crops show every panel's alike.
    if not (np.mean(counts > 0) > 0.6 if ragged else counts.min() == 4):
        return None
    spans = [[x for both in ends if (x := _between(both[axis]))] for axis in (0, 1)]
    if not any(spans) or not all(alike(min(x), max(x)) for x in spans if x):
        return None
    return np.array([np.median(x or spans[0] + spans[1]) for x in spans])


def _cutout(
    picture: Picture, ends: tuple[_Ends, _Ends], size: Iterable[float], anchored: bool = True
) -> Cutout:
    """Places a panel of this height and width against its lines, or else in the middle."""
    spans = []
    for (before, after), length, side in zip(ends, picture.grey.shape, size, strict=True):
        starts = [before.stop] if before else []
        starts += [after.start - side] if after else []
        start = float(np.mean(starts)) if starts and anchored else (length - side) / 2
        first, last = before.last if before else 0, after.first if after else length
        spans.append(Span(start, start + side, first, max(last, first + 1)))
    cutout = Cutout.of(picture, Cell(*spans))
    # An oblong panel keeps its proportions, on a square of its paper.
    return replace(cutout, size=np.full(2, cutout.size.max()))
