"""Places cells that have no lines: in even rows and columns, and so that like figures coincide."""

from collections.abc import Iterator

import cv2
import numpy as np

from serving.formats.pictures.finding.detector import GAP, Seen, joined
from serving.formats.pictures.finding.marks import Marks
from serving.formats.pictures.geometry import bands

#: Figures are compared where a cell has this side, in a patch of that side, so far to either side.
_SIDE, _PATCH, _REACH = 56, 80, 28
#: Rows are moved together, and stretched apart, by these shares of a side.
_SHIFTS, _STRETCHES = np.linspace(-0.36, 0.36, 97), np.linspace(-0.24, 0.24, 49)
#: The weights, as log odds, of edges that match, of ink with one middle, of a step that the sheet
#: uses elsewhere, and of ink that stands a whole side out of its cell.
_LIKENESS, _CENTRED, _SAME_STEP, _OVERFLOW = 40, 4, 5, 30
#: The cells' evidence is not independent, so its power is lowered before a doubt is weighed.
_CAUTION, _DOUBTFUL = 0.4, 0.15
#: A cell that is off by this share of its side is misplaced.
_MISPLACED = 0.04
#: The moves of one cell, in quarters of a patch's pixels.
_MOVES = np.arange(-4 * _REACH, 4 * _REACH + 1) / (4 * _SIDE)


def aligned(
    marks: Marks, owners: np.ndarray, halves: list[Seen], are_bare: list[bool], side: float
) -> tuple[np.ndarray, bool]:
    """Takes each mark's cell, or -1. Returns all the middles, and whether some may be misplaced."""
    seen = joined(halves)
    given, hulls = seen.middles.T / side, marks.hulls(owners, seen.middles) / side
    ink = list(marks.patches(owners, seen.middles, round(side * _PATCH / _SIDE / 2)))
    likeness = _LIKENESS / len(ink) * _likeness(ink)
    # Figures that are not alike often share their middle.
    centres = hulls.mean(axis=1).T[..., None]
    misfits = (centres[:, :, None] - centres[:, None] - _MOVES) / 0.012
    likeness += _CENTRED / len(ink) * np.nan_to_num(np.exp(-(misfits**2) / 2))
    firsts = np.cumsum([0, *(len(x.middles) for x in halves)])
    groups = [
        (is_bare, axis, first + cells, ranks)
        for half, first, is_bare in zip(halves, firsts, are_bare, strict=False)
        for axis in (0, 1)
        for cells, ranks in _groups(half, axis)
    ]
    doubts, steps = np.zeros(len(groups)), np.full(len(groups), np.nan)
    moves = np.tile(np.where(np.repeat(are_bare, np.diff(firsts)), np.nan, 0), (2, 1))
    for index in [*np.argsort([x[0] for x in groups], kind="stable")] * 2:
        is_bare, axis, cells, ranks = groups[index]
        own, errors = given[axis, cells], seen.errors[cells, None]
        terms = np.stack([np.ones(len(cells)), ranks / max(ranks.max(), 1) - 0.5 * ranks.any()], 1)
        middle, length = np.linalg.lstsq(terms / errors, own / errors[:, 0])[0]
        if is_bare:
            moves[axis, cells], steps[index] = np.nan, np.nan
            # What speaks for each move of each cell: the detector, room for its ink, placed cells.
            merits = -np.log1p((_MOVES / errors) ** 2 / 2)
            reaches = abs(hulls[cells, :, axis, None] - _MOVES).max(axis=1)
            merits -= _OVERFLOW * np.nan_to_num(reaches - 0.5).clip(0)
            for other in np.flatnonzero(np.isfinite(moves[axis])):
                merits += likeness[axis, cells, other][:, _index(_MOVES - moves[axis, other])]
            lengths = length + _STRETCHES * 2 * ranks.any()
            stretched = middle + lengths[:, None] * terms[:, 1] - own  # (stretch, cell)
            tried = stretched + _SHIFTS[:, None, None]
            scores = merits[range(len(cells)), _index(tried)].sum(axis=2)
            apart = _index(stretched[:, :, None] - stretched[:, None])
            scores += likeness[axis][cells[:, None], cells, apart].sum(axis=(1, 2)) / 2
            misfits = lengths[:, None] / max(ranks.max(), 1) - steps[np.isfinite(steps)]
            scores += _SAME_STEP * np.exp(-((misfits / 0.012) ** 2)).max(axis=1, initial=0)
            chances, tried = np.exp(scores - scores.max()).ravel(), tried.reshape(-1, len(cells))
            offsets = abs(tried - tried[chances.argmax()]) * (seen.roles[cells, GAP] < 0.5)
            is_near = offsets.max(axis=1) < _MISPLACED
            doubts[index] = np.average(~is_near, weights=chances**_CAUTION)
            moves[axis, cells] = np.average(tried[is_near], axis=0, weights=chances[is_near])
            length = np.ptp(own + moves[axis, cells])
        steps[index] = length / ranks.max() if ranks.any() else np.nan
    # Where it had to be corrected by much, the detector was misled, and this may be too.
    is_unsure = doubts.max() > _DOUBTFUL or abs(moves).max() > 3 * _MISPLACED
    return (given + moves).T * side, bool(is_unsure)


def _index(moves: np.ndarray) -> np.ndarray:
    return (moves * 4 * _SIDE + 4 * _REACH + 0.5).astype(int).clip(0, len(_MOVES) - 1)


def _groups(half: Seen, axis: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yields the cells of each run of evenly spaced rows or columns, and their numbers in it."""
    places = half.middles[:, axis] / half.side
    numbers = bands(places, 0.35)
    steps = np.diff(np.bincount(numbers, places) / np.bincount(numbers))
    usual = np.sort(steps)[(len(steps) - 1) // 2] if len(steps) else 0
    is_even = axis == 1 or (len(steps) < 3 and half.roles[:, GAP].sum() > 0.5)
    groups = np.append(0, np.cumsum(abs(steps - usual) > (0.6 if is_even else 0.2)))[numbers]
    for group in range(groups.max() + 1):
        (cells,) = np.nonzero(groups == group)
        yield cells, numbers[cells] - numbers[cells].min()


def _likeness(ink: list[np.ndarray]) -> np.ndarray:
    """Returns how well two cells' edges match, as `(axis, cell, other, quarter pixels apart)`."""
    edges = []
    for patch in ink:
        small = cv2.resize(patch, (_PATCH, _PATCH), interpolation=cv2.INTER_AREA)
        smooth = cv2.GaussianBlur(small.astype(np.float32), (0, 0), 0.7)
        slope = cv2.Sobel(smooth, -1, 1, 0) + 1j * cv2.Sobel(smooth, -1, 0, 1)
        # Squared, a step up is the same as a step down, so an outline matches a filled shape.
        edge = slope**2 / (abs(slope) ** 1.5 + 30)
        edges.append(cv2.dft((edge / (np.linalg.norm(edge) + 1e-6))[..., None].view(np.float32)))
    found, near = np.zeros((2, len(ink), len(ink), 2 * _REACH + 1)), np.arange(-_REACH, _REACH + 1)
    for one, other in zip(*np.triu_indices(len(ink), 1), strict=True):
        product = cv2.mulSpectrums(edges[one], edges[other], 0, conjB=True)
        match = cv2.idft(product, flags=cv2.DFT_SCALE)[near][:, near, 0].clip(0) ** 2
        found[:, one, other] = match[12:-12].max(axis=0), match[:, 12:-12].max(axis=1)
        found[:, other, one] = found[:, one, other, ::-1]
    size = (4 * (2 * _REACH + 1), 2 * len(ink) ** 2)
    fine = cv2.resize(found.reshape(size[1], -1), size, interpolation=cv2.INTER_CUBIC)
    return ((fine[:, 1:-2] + fine[:, 2:-1]) / 2).reshape(*found.shape[:3], -1)
