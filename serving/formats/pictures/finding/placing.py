"""Turns the cells as the detector saw them into exact ones, by whatever the picture shows."""

from typing import NamedTuple

import numpy as np

from serving.formats.pictures.finding import ruled
from serving.formats.pictures.finding.aligning import aligned
from serving.formats.pictures.finding.bare import Marks
from serving.formats.pictures.finding.detector import BARE, DIVIDER, FRAME, GAP, OUTLINE, Seen
from serving.formats.pictures.geometry import Cell, alike, middles_of, nearest, square
from serving.formats.pictures.paper import evenly_lit
from serving.formats.pictures.picture import Picture

UNCLEAR = "the lines round the panels are unclear"


class Placed(NamedTuple):
    """The picture, evenly lit and cleared, its cells, how many halves are bare, and any doubt."""

    picture: Picture
    cells: list[Cell]
    bare: int = 0
    unsure: str | None = None


def placed(picture: Picture, halves: list[Seen], is_slanted: bool) -> Placed:
    picture = evenly_lit(picture, [square(y, x, 1.2 * h.side) for h in halves for x, y in h.middles])
    lined = [ruled.by_lines(picture.grey, x, is_slanted) if x.kind != BARE else None for x in halves]
    if len(halves) == 2 and [x.kind == BARE for x in halves].count(True) == 1 and any(lined):
        # The detector may miss faint frames. They are there if they are as large as the others.
        index = lined.index(None)
        cells, others = ruled.by_lines(picture.grey, halves[index], is_slanted), lined[1 - index]
        lined[index] = cells if cells and others and alike(cells[0].side, others[0].side) else None
    if is_slanted:  # Its lines are not quite straight.
        lined = [x and [_within(cell, cell, 1) for cell in x] for x in lined]
    sizes = np.array([(cells[0].x.size, cells[0].y.size) for cells in lined if cells])
    # A photo's proportions are known only roughly.
    if all(lined) and abs(np.log(sizes[:, 0] / sizes[:, 1])).max() < 0.06 + 0.12 * is_slanted:
        return Placed(picture, [cell for cells in lined for cell in cells or ()])
    side = float(sizes.min() if len(sizes) else np.mean([x.side for x in halves]))
    marks = Marks(picture, np.vstack([x.middles for x in halves]), side)
    is_outline, are_bare, unsure = np.zeros(len(marks.boxes), bool), [], None
    for half, cells in zip(halves, lined, strict=True):
        outlines = marks.outlines(half.middles, np.median(half.sizes, axis=0))
        outlines &= half.kind != BARE and not cells
        are_bare.append(not cells and outlines.any(axis=1).mean() < 0.7)
        if cells:
            half.middles[:] = middles_of(cells)
        elif not are_bare[-1]:
            half.middles[outlines.nonzero()[0]] = marks.boxes[outlines.nonzero()[1]].mean(axis=1)
        elif half.kind != BARE:
            unsure = UNCLEAR
        is_outline |= outlines.any(axis=0)
    middles, counts = np.vstack([x.middles for x in halves]), [len(x.middles) for x in halves]
    is_gap = np.concatenate([x.roles[:, GAP] > 0.5 for x in halves])
    if any(are_bare):
        owners, (offsets, reaches) = marks.owners(middles, side)
        is_figure = (offsets < 0.5) & (reaches < 0.7) & ~is_outline & ~is_gap[owners]
        owners = np.where(is_figure, owners, -1)
        hulls = np.full((len(middles), 2, 2), np.nan)
        for cell in np.unique(owners[is_figure]):
            own = (marks.boxes[owners == cell] - middles[cell]) / side
            hulls[cell] = own[:, 0].min(axis=0), own[:, 1].max(axis=0)
        middles, is_unsure = aligned(marks.patches(owners, middles, side), hulls, halves, are_bare, side)
        if len(halves) == 1 and (tiles := tiles_of(middles, picture.grey.shape)) is not None:
            middles = tiles
        elif is_unsure or len(halves) == 1:  # A half alone could have any margin.
            unsure = unsure or "without frames, the panels' places are a guess"
    owners, (offsets, reaches) = marks.owners(middles, side)
    is_figure = (offsets < 0.48) & (reaches < 0.7) & ~is_outline
    is_open = np.repeat([not x for x in lined], counts)[owners]
    side = max(side, 2 * side * reaches[is_figure & is_open & ~is_gap[owners]].max(initial=0) + 4)
    if all(are_bare):  # Nothing tells their size, so they reach to their neighbours.
        side = np.clip(nearest(middles).min(), side, 1.3 * side)
    frames = [y for x, count in zip(lined, counts, strict=True) for y in x or [None] * count]
    cells = [_within(square(y, x, side), frame) for (x, y), frame in zip(middles, frames, strict=True)]
    return Placed(marks.erased(is_open & ~is_figure, is_open & is_outline), cells, int(sum(are_bare)), unsure)


def tiles_of(middles: np.ndarray, shape: tuple[int, ...]) -> np.ndarray | None:
    """Returns the middles of squares that fill the picture exactly, if the cells are about there."""
    step = np.median(nearest(middles))
    steps = shape[::-1] / np.rint(shape[::-1] / step).clip(1)
    tiles = (middles // steps + 0.5) * steps
    fits = np.ptp(steps) < 0.005 * step and abs(steps[0] - step) < 0.07 * step
    fits = fits and abs(tiles - middles).max() < 0.25 * step
    return tiles if fits else None


def _within(cell: Cell, frame: Cell | None, rim: int = 0) -> Cell:
    """Returns the cell, of which only what lies within the frame counts as clean."""
    y, x = (
        span._replace(first=max(span.first, own.first + rim), last=min(span.last, own.last - rim))
        for span, own in zip(cell, frame or cell, strict=True)
    )
    return Cell(y, x)
