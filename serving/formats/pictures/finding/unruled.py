"""Finds puzzles that square frames and dividers alone do not lay out.

Test booklets put figures in oblong or pointed frames, frame only one half of a puzzle, or draw no
lines at all. Such frames are painted out, and square panels are then placed round the figures.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from serving.formats.pictures.finding import arranging, bare
from serving.formats.pictures.finding.arranging import Layout, Wanted
from serving.formats.pictures.finding.marks import Outline, Page, within
from serving.formats.pictures.geometry import Cell, Span, hull
from serving.formats.pictures.picture import Picture

#: Makes, for a picture, the test of whether a cell of it is the matrix's gap.
GapTest = Callable[[Picture], Callable[[Cell], bool]]

_MOST_OBLONG = 1.8
#: By what share frames of one size may differ, in a photo or where a crop has cut into them.
_UNLIKE = 0.07
_MOST_GROUPS, _MOST_OUTLINES = 3, 300
_OPEN_MATRIX = "the matrix has no frames or dividers"
_OPEN_CANDIDATES = "the candidates have no frames"
_NO_LINES = "the panels have no frames or dividers"


class Unruled(NamedTuple):
    """Cells in a picture whose frames and text are painted out, and why they may be misplaced."""

    picture: Picture
    layout: Layout
    unsure: str | None = None


def by_outlines(page: Page, wanted: Wanted, gap_test: GapTest) -> Unruled | None:
    """Looks for frames of any one shape: round all the panels, or round the candidates alone."""
    for frames in _like_outlines(page)[:_MOST_GROUPS]:
        plain, cells = page.without_outlines(frames), [frame.cell for frame in frames]
        if _has_stray_frame(plain, cells):
            continue
        if layout := arranging.arranged([cells], wanted, gap_test(plain.picture)):
            side = _side_for(plain, layout.matrix + layout.candidates)
            matrix, candidates = ([_squared(x, side) for x in part] for part in layout)
            return Unruled(plain.picture, Layout(matrix, candidates))
        if wanted == "puzzle" and (found := _open_matrix(plain, cells, gap_test)):
            return found
    return None


def beside_matrix(page: Page, matrix: list[Cell]) -> Unruled | None:
    """Looks for candidates without frames, below a matrix that has lines or to its right."""
    page, area, side = page.without_text(), hull(matrix), matrix[0].side
    for axis in (0, 1):
        marks = page.figures[page.figures[:, axis, 0] > area[axis].stop + 0.05 * side]
        if row := _divided_row(page, marks, side):
            return row._replace(layout=Layout(matrix, row.layout.candidates))
        is_cut_off = (marks[:, :, 1] >= page.paper.shape).any()
        if not is_cut_off and (cells := bare.bare_candidates(marks, side)):
            return Unruled(page.picture, Layout(matrix, cells), _OPEN_CANDIDATES)
    return None


def by_blank_space(page: Page, wanted: Wanted, gap_test: GapTest) -> Unruled | None:
    """Looks for figures that stand in even rows and columns."""
    page = page.without_outlines(page.boxes()).without_text()
    if wanted == "matrix":
        return _matrix_alone(page, gap_test)
    if wanted == "puzzle":
        layout = bare.bare_puzzle(page.figures, gap_test(page.picture))
        return Unruled(page.picture, layout, _NO_LINES) if layout else None
    tallest = np.ptp(page.figures[:, 0], axis=1).max(initial=1)
    if row := _divided_row(page, page.figures, tallest):
        return row
    candidates = bare.bare_candidates(page.figures)
    return Unruled(page.picture, Layout([], candidates), _NO_LINES) if candidates else None


def _matrix_alone(page: Page, gap_test: GapTest) -> Unruled | None:
    """Finds a matrix of bare figures. If its gap is framed, that tells the panels' side."""
    side = None
    if gap := _framed_gap(page, gap_test):
        page, side = page.without_outlines([gap]), min(span.size for span in gap.cell)
    matrix = bare.bare_matrix(_whole_figures(page), gap_test(page.picture), side)
    return Unruled(page.picture, Layout(matrix, []), _NO_LINES) if matrix else None


def _whole_figures(page: Page) -> np.ndarray:
    """Leaves out what a crop has left of the matrix's box, which is longer than any figure."""
    shares = np.ptp(page.figures, axis=2) / page.paper.shape
    return page.figures[shares.max(axis=1) < 0.7]


def _framed_gap(page: Page, gap_test: GapTest) -> Outline | None:
    """Returns an empty outline that has no figure below it, and none to its right."""
    middles = _whole_figures(page).mean(axis=2)
    for outline in page.outlines:
        is_last = (middles < [span.stop for span in outline.cell]).all()
        inside = _squared(outline.cell, 0.8 * outline.cell.y.size)
        is_one_cell = outline.cell.side < 0.55 * max(page.paper.shape)
        if is_last and is_one_cell and gap_test(page.picture)(inside):
            return outline
    return None


def _like_outlines(page: Page) -> list[list[Outline]]:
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
        return sum(len(within(page.marks, x.cell)) > 0 for x in group) >= max(3, 0.6 * len(group))

    return list(filter(are_frames, groups))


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


def _has_stray_frame(page: Page, cells: list[Cell]) -> bool:
    """Whether one more frame stands next to these, but is broken or mostly cut off."""
    size = np.array([span.size for span in cells[0]])
    shares = np.ptp(page.figures, axis=2) / size
    is_like = (abs(shares - 1.03) < 0.07).any(axis=1) & (shares.max(axis=1) < 1.1)
    middles = page.figures[is_like & (shares.min(axis=1) > 0.08)].mean(axis=2)
    # (mark, cell, 2), in frames
    offsets = abs(middles[:, None] - np.array([_middle(cell) for cell in cells])) / size
    is_next = ((offsets.min(axis=2) < 0.06) & (offsets.max(axis=2) < 1.5)).any(axis=1)
    return bool((is_next & (offsets.max(axis=2) > 0.5).all(axis=1)).any())


def _open_matrix(page: Page, framed: list[Cell], gap_test: GapTest) -> Unruled | None:
    """Finds a matrix of bare figures above or left of framed candidates. Its gap may be framed."""
    boxes = [box for box in page.boxes() if box.cell.side > 1.7 * framed[0].side]
    page = page.without_outlines(boxes)
    for gap, candidates in _gap_and_candidates(framed, gap_test(page.picture)):
        known = _from_middles(page.figures, candidates)
        if not len(known):
            continue
        side = _side_for(page, candidates)
        for area in _areas_before(candidates, [box.cell for box in boxes]):
            plain = replace(page, marks=within(page.marks, area)).without_text(0.18 * side)
            figures = within(plain.figures, area)
            figures = figures[np.ptp(figures, axis=2).max(axis=1) < 1.5 * side]
            figures = figures[~_are_in(figures, gap)] if gap else figures
            # The answer would stand in the gap as the candidates do in their frames.
            answer = known + _middle(gap)[:, None] if gap else known[:0]
            is_gap = gap.holds if gap else gap_test(plain.picture)
            if rough := bare.bare_matrix(np.concatenate([figures, answer]), is_gap, side):
                matrix = bare.placed_like(rough, figures, known, gap)
                layout = Layout(matrix, [_squared(cell, side) for cell in candidates])
                return Unruled(plain.picture, layout, _OPEN_MATRIX)
    return None


def _gap_and_candidates(
    framed: list[Cell], is_empty: Callable[[Cell], bool]
) -> Iterator[tuple[Cell | None, list[Cell]]]:
    firsts = {min(framed, key=lambda cell: cell[axis].start): None for axis in (0, 1)}
    for gap in [*filter(is_empty, firsts), None]:
        if candidates := arranging.in_rows([cell for cell in framed if cell is not gap]):
            yield gap, candidates


def _areas_before(candidates: list[Cell], boxes: list[Cell]) -> Iterator[Cell]:
    """Yields where the matrix may lie: in a box, above the candidates, or to their left."""
    yield from (box for box in boxes if not box.holds(candidates[0]))
    (y, x), (height, width) = hull(candidates), (span.size for span in candidates[0])
    # The candidates' labels may stand just before their frames.
    above = Span.of(y.start - 6 * height, y.start - 0.12 * height)
    to_the_left = Span.of(x.start - 6 * width, x.start - 0.12 * width)
    yield Cell(above, Span.of(x.start - width, x.stop + width))
    yield Cell(Span.of(y.start - height, y.stop + height), to_the_left)


def _divided_row(page: Page, marks: np.ndarray, side: float) -> Unruled | None:
    """Finds one row of candidates that has upright dividers and no other line."""
    heights, widths = np.ptp(marks, axis=2).T
    dividers = marks[(widths < 0.05 * side) & (abs(heights / side - 1) < 0.1)]
    if len(dividers) < 3 or np.ptp(dividers[:, 0], axis=0).max() > 0.06 * side:
        return None
    places = np.sort(dividers[:, 1].mean(axis=1))
    step = (places[-1] - places[0]) / (len(places) - 1)
    if abs(np.diff(places) / step - 1).max() > 0.05 or abs(step / side - 1) > 0.1:
        return None
    middles = [places[0] - step / 2, *(places + step / 2)]
    cells = [bare.square(dividers[:, 0].mean(), x, step) for x in middles]
    return Unruled(page.without_marks(dividers).picture, Layout([], cells))


def _from_middles(marks: np.ndarray, cells: list[Cell]) -> np.ndarray:
    """Returns the marks in these cells, each counted from the middle of its own."""
    return np.concatenate([within(marks, cell) - _middle(cell)[:, None] for cell in cells])


def _side_for(page: Page, cells: list[Cell]) -> float:
    """Returns the frames' shorter side, or more if the figures need it."""
    needed = 2 * abs(_from_middles(page.figures, cells)).max(initial=0) + 4
    return max(float(np.median([min(x.y.size, x.x.size) for x in cells])), needed)


def _squared(frame: Cell, side: float) -> Cell:
    """Returns a square round a frame's middle. Only what lies within the frame counts as clean."""
    square = bare.square(frame.y.middle, frame.x.middle, side)
    y, x = (
        span._replace(first=max(span.first, own.first), last=min(span.last, own.last))
        for span, own in zip(square, frame, strict=True)
    )
    return Cell(y, x)


def _are_in(marks: np.ndarray, cell: Cell) -> np.ndarray:
    return (abs(marks.mean(axis=2) - _middle(cell)) < [span.size / 2 for span in cell]).all(axis=1)


def _middle(cell: Cell) -> np.ndarray:
    return np.array([cell.y.middle, cell.x.middle])
