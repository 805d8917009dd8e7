"""Turns the cells as the detector saw them into exact ones, by whatever the picture shows."""

import numpy as np

from serving.formats.pictures.finding.aligning import aligned
from serving.formats.pictures.finding.detector import BARE, GAP, Seen, joined
from serving.formats.pictures.finding.lines import by_lines
from serving.formats.pictures.finding.marks import Marks
from serving.formats.pictures.geometry import Cell, middles_of, nearest, rectangle
from serving.formats.pictures.paper import evenly_lit
from serving.formats.pictures.picture import Picture

UNCLEAR = "the lines round the panels are unclear"
#: The picture, evenly lit and cleared, its cells, how many halves are bare, and any doubt.
Placed = tuple[Picture, list[Cell], int, str | None]


def placed(picture: Picture, halves: list[Seen], is_slanted: bool) -> Placed:
    """Takes the matrix, the candidates or both, in a picture that is level."""
    around = [rectangle(x, y, 1.2 * half.side) for half in halves for x, y in half.middles]
    picture = evenly_lit(picture, around)
    lined = [None if x.kind == BARE else by_lines(picture.grey, x, is_slanted) for x in halves]
    if is_slanted:  # Its lines are not quite straight.
        lined = [x and [_within(cell, cell, rim=1) for cell in x] for x in lined]
    sizes = np.array([(cells[0].x.size, cells[0].y.size) for cells in lined if cells])
    # A photo's proportions are known only roughly.
    if all(lined) and abs(np.log(sizes[:, 0] / sizes[:, 1])).max() < 0.06 + 0.12 * is_slanted:
        return picture, [cell for cells in lined for cell in cells or ()], 0, None
    side = sizes.min() if len(sizes) else np.mean([x.side for x in halves])
    return _by_figures(picture, halves, lined, float(side))


def _by_figures(
    picture: Picture, halves: list[Seen], lined: list[list[Cell] | None], side: float
) -> Placed:
    """Puts squares of one size round the figures, where not all cells have square frames."""
    marks = Marks(picture, joined(halves).middles, side)
    is_outline, are_bare, unsure = np.zeros(len(marks.boxes), bool), [], None
    for half, frames in zip(halves, lined, strict=True):
        outlines = marks.outlines(half.middles, np.median(half.sizes, axis=0))
        outlines &= half.kind != BARE and not frames
        is_outline |= outlines.any(axis=0)
        are_bare.append(not frames and bool(outlines.any(axis=1).mean() < 0.7))
        if frames:
            half.middles[:] = middles_of(frames)
        elif not are_bare[-1]:
            half.middles[outlines.nonzero()[0]] = marks.boxes[outlines.nonzero()[1]].mean(axis=1)
        elif half.kind != BARE:
            unsure = UNCLEAR
    middles, is_gap = joined(halves).middles, joined(halves).roles[:, GAP] > 0.5
    if any(are_bare):
        owners, is_figure, _ = marks.figures(middles, side)
        owners[~is_figure | is_outline | is_gap[owners]] = -1
        middles, is_unsure = aligned(marks, owners, halves, are_bare, side)
        if len(halves) == 1 and (tiles := tiles_of(middles, picture.grey)) is not None:
            middles = tiles
        elif is_unsure or len(halves) == 1:  # A half alone could have any margin.
            unsure = unsure or "without frames, the panels' places are a guess"
    own: list[Cell | None] = []
    for half, frames in zip(halves, lined, strict=True):
        own += frames or [None for _ in half.middles]
    owners, is_figure, reaches = marks.figures(middles, side)
    is_open = np.array([frame is None for frame in own])[owners]
    is_kept = is_open & is_figure & ~is_outline
    needed = 2 * reaches[is_kept & ~is_gap[owners]].max(initial=0)
    if needed > side and any(lined) and any(are_bare):
        unsure = unsure or "the frames are smaller than some figures, and may be figures too"
    side = max(side, needed + 4)
    if all(are_bare):  # Nothing tells their size, so they reach to their neighbours.
        side = np.clip(nearest(middles).min(), side, 1.3 * side)
    cells = [
        _within(rectangle(x, y, side), edge) for (x, y), edge in zip(middles, own, strict=True)
    ]
    cleared = marks.erased(is_open & ~is_kept, is_open & is_outline)
    return cleared, cells, sum(are_bare), unsure


def tiles_of(middles: np.ndarray, grey: np.ndarray) -> np.ndarray | None:
    """Returns the middles of squares that just fill the picture, if the cells are about there."""
    step, shape = np.median(nearest(middles)), grey.shape
    steps = shape[::-1] / np.rint(shape[::-1] / step).clip(1)
    tiles = (middles // steps + 0.5) * steps
    fits = np.ptp(steps) < 0.005 * step and abs(steps[0] - step) < 0.07 * step
    if not fits or abs(tiles - middles).max() > 0.25 * step:
        return None
    # A box round the matrix takes room of its own.
    depth = round(0.08 * step)
    rims = (np.median(x, axis=1) for rows in (grey, grey.T) for x in (rows[:depth], rows[-depth:]))
    return None if any(np.ptp(x) > 40 for x in rims) else tiles


def _within(cell: Cell, frame: Cell | None, rim: int = 0) -> Cell:
    """Returns the cell, of which only what lies within the frame counts as clean."""
    y, x = (
        span._replace(first=max(span.first, own.first + rim), last=min(span.last, own.last - rim))
        for span, own in zip(cell, frame or cell, strict=True)
    )
    return Cell(y, x)
