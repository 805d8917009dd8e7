"""Keeps the candidates' letters out of the panels, where they are written inside the cells."""

import math

import numpy as np

from serving.formats.pictures.sheet_arranging import Layout
from serving.formats.pictures.sheet_geometry import Block, Cell, Span, crossing

# A mark wholly within this share of a cell's height from its top is a label. The highest shape
# of a RAVEN panel reaches down to 0.2, and that of a PGM panel to 0.3.
_LABEL_ZONE = 0.18
# The space between a label and the panel under it, as a share of the cell.
_LEADING = 0.009
_INK = 56
_MAX_MARKS = 6


def without_labels(grey: np.ndarray, layout: Layout) -> tuple[np.ndarray, Layout]:
    """Returns the picture and its cells, changed so that no cell shows a label.

    If every cell has a blank margin as deep as the labels, the panels are inset: each is the
    centred square that starts just under the labels. Otherwise the labels are painted out.
    """
    dark = 255 - grey
    found = [(cell, _label(dark, cell)) for cell in layout.candidates]
    labels = [(cell, label) for cell, label in found if label]
    depths = np.array([(_baseline(dark, label) - c.y.start) / c.y.size for c, label in labels])
    aligned = depths[abs(depths - np.median(depths)) < 0.015] if labels else depths
    if len(aligned) <= len(found) / 2:
        return grey, layout
    depth = float(aligned.mean())
    if all(_margin_is_blank(dark, cell, depth, top=True) for cell in layout.matrix[:8]) and all(
        _margin_is_blank(dark, cell, depth, top=False) for cell in layout.candidates
    ):
        matrix, candidates = ([_inset(c, depth + _LEADING) for c in cells] for cells in layout)
        return grey, Layout(matrix, candidates)
    grey = grey.copy()
    for _, label in labels:
        label.of(grey)[:] = 255
    return grey, layout


def _label(dark: np.ndarray, cell: Cell) -> Block | None:
    """Returns the highest mark that could be the cell's label, with a blank rim round it."""
    zone = cell.clean._replace(bottom=round(cell.y.start + _LABEL_ZONE * cell.y.size))
    ink = zone.of(dark) > _INK
    for _ in range(_MAX_MARKS):
        if not ink.any():
            break
        mark, rim = _highest_mark(ink)
        # Noise breaks a pale line into marks, but leaves them pale.
        bold = mark.of(zone.of(dark)).max() > 1.5 * _INK
        if bold and mark.bottom < len(ink) and mark.height > 0.03 * cell.y.size:
            top, left = zone.top, zone.left
            return Block(top + rim.top, top + rim.bottom, left + rim.left, left + rim.right)
        mark.of(ink)[:] = False
    return None


def _highest_mark(ink: np.ndarray) -> tuple[Block, Block]:
    """Grows a block from the first inked pixel until its rim is blank, and returns both."""
    y, x = divmod(int(ink.argmax()), ink.shape[1])
    mark = Block(y, y + 1, x, x + 1)
    while True:
        rim = Block(max(mark.top - 1, 0), mark.bottom + 1, max(mark.left - 2, 0), mark.right + 2)
        ys = (rim.top + np.flatnonzero(rim.of(ink).any(axis=1))).tolist()
        xs = (rim.left + np.flatnonzero(rim.of(ink).any(axis=0))).tolist()
        grown = Block(ys[0], ys[-1] + 1, xs[0], xs[-1] + 1)
        if grown == mark:
            return mark, rim
        mark = grown


def _baseline(dark: np.ndarray, label: Block) -> float:
    profile = label.of(dark).max(axis=1)
    level = float(np.median(profile)) / 2
    return label.top + crossing(profile, int(np.flatnonzero(profile > level)[-1]), 1, level)


def _margin_is_blank(dark: np.ndarray, cell: Cell, depth: float, top: bool) -> bool:
    ink = cell.clean.of(dark) > 2 * _INK
    inner, clean = _inset(cell, depth - _LEADING).clean, cell.clean
    rows = slice(inner.top - clean.top if top else 0, inner.bottom - clean.top)
    ink[rows, inner.left - clean.left : inner.right - clean.left] = False
    if not top:  # The labels are there.
        ink[: round((depth + _LEADING) * cell.y.size)] = False
    return not ink.any()


def _inset(cell: Cell, share: float) -> Cell:
    def narrowed(span: Span) -> Span:
        start, stop = span.start + share * span.size, span.stop - share * span.size
        first, last = max(math.floor(start), span.first), min(math.ceil(stop), span.last)
        return Span(start, stop, first, last)

    return Cell(narrowed(cell.y), narrowed(cell.x))
