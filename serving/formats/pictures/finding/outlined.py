"""Finds cells by closed outlines of any one shape, and by dividers in a single row."""

import numpy as np

from serving.formats.pictures.finding.marks import Outline, Page, within
from serving.formats.pictures.geometry import Cell, square

_MOST_OBLONG = 1.8
#: By what share frames of one size may differ, in a photo or where a crop has cut into them.
_UNLIKE = 0.07
_MOST_GROUPS, _MOST_OUTLINES = 3, 300


def like_outlines(page: Page) -> list[list[Outline]]:
    """Returns groups of outlines that have one size and hold figures, the largest first."""
    groups: list[list[Outline]] = []
    for outline in sorted(page.outlines, key=lambda x: -x.cell.side)[:_MOST_OUTLINES]:
        sizes = [span.size for span in outline.cell]
        if max(sizes) > _MOST_OBLONG * min(sizes):
            continue
        for group in groups:
            if cell := _as_large_as(group[0].cell, outline.cell, page.paper.shape):
                group.append(Outline(outline.hull, cell))
                break
        else:
            groups.append([outline])

    def are_frames(group: list[Outline]) -> bool:
        inner = (square(y.middle, x.middle, 0.85 * min(y.size, x.size)) for _, (y, x) in group)
        pixels = (x.clean.within(page.paper).of(page.picture.grey) for x in inner)
        return sum(np.ptp(x) > 40 for x in pixels) >= max(3, 0.6 * len(group))

    return list(filter(are_frames, groups))[:_MOST_GROUPS]


def _as_large_as(model: Cell, cell: Cell, shape: tuple[int, ...]) -> Cell | None:
    """Returns a cell that has the model's size, with what the picture's edge cut off restored."""
    spans = []
    for whole, span, length in zip(model, cell, shape, strict=True):
        missing = whole.size - span.size
        if abs(missing) > 1.5 + _UNLIKE * whole.size:
            return None
        is_cut = np.array([span.start <= 1, span.stop >= length - 1])
        before, after = is_cut * max(missing, 0) / max(is_cut.sum(), 1)
        spans.append(span._replace(start=span.start - before, stop=span.stop + after))
    return Cell(*spans)


def divided_rows(page: Page) -> tuple[np.ndarray, list[Cell]]:
    """Returns the upright dividers of a row that has no other line, and its cells."""
    heights, widths = np.ptp(page.marks, axis=2).T
    upright = page.marks[(widths < 0.05 * heights) & (heights > 40)]
    for line in upright[:_MOST_OUTLINES]:
        side = np.ptp(line[0])
        dividers = upright[abs(upright[:, 0] - line[0]).max(axis=1) < 0.06 * side]
        places = np.sort(dividers[:, 1].mean(axis=1))
        step = np.ptp(places) / max(len(places) - 1, 1)
        if len(places) > 2 and abs(step / side - 1) < 0.1 and np.ptp(np.diff(places)) < 0.08 * step:
            middles = [places[0] - step / 2, *(places + step / 2)]
            return dividers, [square(dividers[:, 0].mean(), x, step) for x in middles]
    return upright[:0], []


def from_frames(marks: np.ndarray, cells: list[Cell]) -> np.ndarray:
    """Returns the marks in these cells, each counted from the middle of its own."""
    parts = [within(marks, x) - np.array([[x.y.middle], [x.x.middle]]) for x in cells]
    return np.concatenate([marks[:0], *parts])


def side_for(page: Page, cells: list[Cell]) -> float:
    """Returns the frames' shorter side, or more if the figures need it."""
    needed = 2 * abs(from_frames(page.figures, cells)).max(initial=0) + 4
    return max(float(np.median([min(x.y.size, x.x.size) for x in cells])), needed)


def squared(frame: Cell, side: float) -> Cell:
    """Returns a square round a frame's middle. Only what lies within the frame counts as clean."""
    y, x = (
        span._replace(first=max(span.first, own.first), last=min(span.last, own.last))
        for span, own in zip(square(frame.y.middle, frame.x.middle, side), frame, strict=True)
    )
    return Cell(y, x)
