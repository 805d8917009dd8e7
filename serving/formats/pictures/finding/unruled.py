"""Proposes readings in which one half of the puzzle has no straight lines, or neither has.

Each finder yields its readings in batches, the likeliest first, so that the search can stop early.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from serving.formats.pictures.empty_cell import Sign
from serving.formats.pictures.finding import aligning, arranging, bare, framed, outlined
from serving.formats.pictures.finding.marks import Outline, Page, within
from serving.formats.pictures.finding.ranking import DOUBTFUL, HOPELESS, Fault, Reading, left_out
from serving.formats.pictures.finding.view import View
from serving.formats.pictures.geometry import Cell, Span, hull, middles_of, spans_of

Batches = Iterator[list[Reading]]

#: Cells without lines are surely placed if no other place gets within this share of their votes.
_CLEAR_LEAD = 0.2
_UNPLACED = "without frames, the panels' places are a guess"


def by_outlines(view: View, groups: list[list[Cell]]) -> Batches:
    """Takes frames of any shape for one half or both. `groups` are the cells of straight lines."""
    page = view.page
    dividers, row = outlined.divided_rows(page)
    straight = [[_scaled(cell, view.scale) for cell in group] for group in groups]
    if row:
        page = page.without_marks(dividers)
        yield list(framed.readings(view, page.picture, [row, *straight]))
    for frames in outlined.like_outlines(page):
        plain, cells = page.without_outlines(frames), [frame.cell for frame in frames]
        side = outlined.side_for(plain, cells)
        found = framed.readings(view, plain.picture, [cells])
        yield [_squared(x.with_faults(strays(x, plain)), side) for x in found]
        straight = [x for x in straight if not _are_the_same(x, cells)]
        yield from _half_framed(view, plain, cells, side)
    for cells in sorted(straight, key=lambda x: -len(x) * x[0].side ** 2)[:2]:
        yield from _half_framed(view, page, cells, cells[0].side)


def by_blank_space(view: View) -> Batches:
    """Looks for figures that stand in even rows and columns."""
    page = view.page.without_outlines(view.page.boxes() + _framed_gaps(view)).without_text()
    for marks in bare.peeled(page.figures):
        if view.wanted == "candidates":
            yield [_reading(view, page, None, (), x) for x in bare.candidates(marks)]
            continue
        batch = []
        for part, rest in bare.partings(marks) if view.wanted == "puzzle" else [(marks, marks)]:
            for matrix, block in _bare_matrices(view, page, part, None):
                side = matrix.matrix[0].side
                offers = bare.candidates(rest, side) if view.wanted == "puzzle" else [()]
                batch += [_reading(view, page, matrix, block, x) for x in offers]
        # The shapes within a lone matrix's cells may happen to stand like a small puzzle.
        if batch and view.wanted == "puzzle":
            whole = [x for x, _ in _bare_matrices(view, page, marks, None) if len(x.matrix) == 9]
            view.matrices += whole
            batch = [
                x
                for x in batch
                if not whole or x.sign > whole[0].sign or x.side > 0.7 * whole[0].side
            ]
        yield batch


def strays(reading: Reading, page: Page, scale: int = 1) -> Fault:
    """Counts the figures that a reading leaves out. Beside frames, only large ones count."""
    figures = page.figures * scale
    sizes = np.ptp(figures, axis=2) / reading.cells[0].side
    least = 0.2 if reading.bare else 0.5
    is_like = (least < sizes.max(axis=1)) & (sizes.max(axis=1) < 1.5) & (sizes.min(axis=1) > 0.1)
    is_like &= sizes.max(axis=1) < 3.5 * sizes.min(axis=1)
    return left_out(reading, figures[is_like], most=HOPELESS - 0.5)


def _half_framed(view: View, page: Page, cells: list[Cell], side: float) -> Batches:
    """Takes the cells for a matrix or for candidates, and looks for the other half round them."""
    if view.wanted != "puzzle":
        return
    page = page.without_outlines([x for x in page.boxes() if x.cell.side > 1.7 * cells[0].side])
    page = page.without_text(0.2 * side)
    for matrix in framed.matrices(view, page.picture, [cells]):
        matrix = _squared(matrix, side)
        for regions in _regions(page, matrix.matrix, side):
            offers = (block for marks in regions for block in bare.candidates(marks, side))
            batch = (_reading(view, page, matrix, (), block) for block in offers)
            yield [x.with_faults(_has_frames(x.candidates, cells)) for x in batch]
    # The gap of a bare matrix may have a frame like the candidates'.
    signs = {x: view.sign(page.picture, outlined.squared(x, side)) for x in cells}
    gaps = sorted((x for x in cells if signs[x] >= Sign.BLANK), key=lambda x: -signs[x])
    for gap in [*gaps[:2], None]:
        offered = _in_order([cell for cell in cells if cell is not gap])
        for regions in _regions(page, offered, side, gap) if len(offered) > 2 else ():
            # The answer would stand in the gap as the candidates do in their frames.
            answer = outlined.from_frames(page.figures, offered * bool(gap))
            answer += middles_of([gap or offered[0]]).T
            filled = (np.concatenate([marks, answer]) for marks in regions)
            found = (x for marks in filled for x in _bare_matrices(view, page, marks, side))
            squares = [outlined.squared(cell, side) for cell in offered]
            yield [
                _reading(view, page, matrix, block, (), squares, gap)
                for matrix, block in found
                if not gap or gap.holds(matrix.matrix[matrix.gap])
            ]


def _has_frames(candidates: list[Cell], frames: list[Cell]) -> Fault:
    """Frames that make no rows are broken or cut off, and their figures are not bare."""
    share = np.mean([any(map(cell.holds, frames)) for cell in candidates])
    return Fault(8 * float(share), "only some of the candidates have whole frames")


def _in_order(cells: list[Cell]) -> list[Cell]:
    """Returns candidates in rows, or in two groups that leave room for a matrix between them."""
    if rows := arranging.in_rows(cells):
        return rows
    middle = hull(cells).x.middle if cells else 0
    halves = [[x for x in cells if (x.x.middle < middle) == left] for left in (True, False)]
    first, second = map(arranging.in_rows, halves)
    return first + second if first and second and abs(len(first) - len(second)) < 2 else []


def _regions(
    page: Page, cells: list[Cell], side: float, gap: Cell | None = None
) -> Iterator[list[np.ndarray]]:
    """Yields sets of the figures that lie outside these cells and near them."""
    marks = page.figures[np.ptp(page.figures, axis=2).max(axis=1) < 1.2 * side]
    taken = [*cells, gap] if gap else cells
    offsets = abs(marks.mean(axis=2)[:, None] - middles_of(taken))
    outside = (offsets / np.ptp(spans_of(taken), axis=2)).max(axis=2).min(axis=1) > 0.62
    marks = marks[outside & (offsets.max(axis=2).min(axis=1) < 7 * side)]
    distances = abs(marks.mean(axis=2)[:, None] - middles_of(cells)).max(axis=2).min(axis=1)
    yield [marks, marks[distances < 2.3 * side]]
    area = hull(cells)
    for axis in (1, 0):
        middles = marks[:, axis].mean(axis=1)
        for part in (middles < area[axis].start, middles > area[axis].stop):
            yield list(bare.peeled(marks[part]))
    yield list(bare.peeled(marks))


def _bare_matrices(
    view: View, page: Page, marks: np.ndarray, side: float | None
) -> Iterator[tuple[Reading, bare.Block]]:
    for block in bare.matrices(marks, side):
        own = side or min(step for lattice in block for step in lattice.steps)
        cells = [cell for lattice in block for cell in lattice.cells(own)]
        if matrix := view.matrix(page.picture, cells):
            yield matrix, block


def _reading(
    view: View,
    page: Page,
    matrix: Reading | None,
    in_matrix: bare.Block,
    offered: bare.Block,
    frames: list[Cell] | None = None,
    gap: Cell | None = None,
) -> Reading:
    """Joins two halves. A bare one comes as its block, and framed candidates as `frames`."""
    steps = [step for lattice in (*in_matrix, *offered) for step in lattice.steps]
    framed_half = frames or (matrix.matrix if matrix and not in_matrix else [])
    side = framed_half[0].side if framed_half else min(steps)
    side = max(side, *(max(lattice.widths) + 4 for lattice in (*in_matrix, *offered)))
    if matrix:
        cells = [cell for lattice in in_matrix for cell in lattice.cells(side)]
        matrix = replace(matrix, matrix=cells or matrix.matrix, bare=bool(in_matrix))
    bare_halves = bool(in_matrix) + bool(offered)
    base = replace(matrix or Reading(page.picture, [], []), bare=bare_halves, rough=True)
    candidates = frames or _candidates(offered, side, base.matrix)
    reading = view.joined(base, page.picture, candidates)
    large = [x.cell for x in page.outlines if 0.75 < x.cell.side / side < 1]
    are_framed = bool(offered) and all(any(map(x.holds, large)) for x in candidates)
    marks = view.page.figures
    at_edge = marks[((marks[:, :, 0] <= 0) | (marks[:, :, 1] >= page.paper.shape)).any(axis=1)]
    at_edge = at_edge[np.ptp(at_edge, axis=2).min(axis=1) > 0.1 * side].mean(axis=2)
    bare_cells = reading.matrix * bool(in_matrix) + candidates * bool(offered)
    is_cut_off = (abs(at_edge[:, None] - middles_of(bare_cells)).max(axis=2) < side / 2).any()
    is_blank = reading.sign < Sign.QUESTION_MARK
    empty = sum(x.places.max() + 1 - len(np.unique(x.places)) for x in offered)
    empty += max(sum(x.size - len(np.unique(x.places)) for x in in_matrix) - is_blank, 0)
    reading = reading.with_faults(
        strays(reading, page),
        Fault(2.5 * is_cut_off, "the picture's edge cuts through figures"),
        Fault(DOUBTFUL * are_framed, "frames may have been taken for figures"),
        Fault(1.2 * empty, "some panels are blank, or the figures do not stand in rows"),
        Fault(2.5 * max(np.log(max(steps) / min(steps)) - 0.2, 0), _UNPLACED, of_edges=True),
    )
    # Two groups always fit a little more tightly than one.
    halves = [x for x in (in_matrix, offered) if x]
    slack = sum(
        3 * max(sum(x.widths) for x in half) / side + 0.3 * len(half) - 2 for half in halves
    )
    slack += 1.5 * (len(candidates) > 8)
    return replace(
        reading, slack=slack, refine=partial(_placed, view, page, in_matrix, offered, side, gap)
    )


def _candidates(block: bare.Block, side: float, matrix: list[Cell]) -> list[Cell]:
    """Counts along the rows, unless the matrix stands between two groups."""
    groups = [x.cells(side)[: x.places.max() + 1] for x in block]
    cells = [cell for group in groups for cell in group]
    if len(groups) < 2 or (matrix and hull(cells).holds(hull(matrix))):
        return cells
    return [cell for row in arranging.rows_of(cells) for cell in row]


def _placed(
    view: View,
    page: Page,
    in_matrix: bare.Block,
    offered: bare.Block,
    side: float,
    gap: Cell | None,
    reading: Reading,
) -> Reading:
    """Aligns the bare cells with each other and with any frames, and erases their labels."""
    lattices, first = [], 0
    for lattice in in_matrix:
        kept = lattice.places + first != reading.gap
        lattices.append(lattice._replace(marks=lattice.marks[kept], places=lattice.places[kept]))
        first += lattice.size
    context = [cell for index, cell in enumerate(reading.matrix) if index != reading.gap]
    frames = context * (not in_matrix) + reading.candidates * (not offered)
    marks = aligning.with_hulls([outlined.from_frames(page.figures, [x]) for x in frames])
    steps = abs(np.diff(middles_of(frames)[:, 1]))
    pin = (reading.gap, middles_of([gap])[0]) if gap and len(in_matrix) == 1 else None
    known = aligning.Known(marks, steps[steps > side / 2][:1].tolist(), pin)
    lattices, lead = aligning.aligned([*lattices, *offered], known, side)
    if view.wanted != "puzzle" and not view.box and len(lattices) == 1:
        lattices = [aligning.tiled(lattices[0], page.paper.shape)]
    needed = max(2 * aligning.reach(x) + 2 for x in lattices)
    is_unsure, side = lead < _CLEAR_LEAD or needed > 1.04 * side, max(side, needed)
    matrix = [cell for lattice in lattices[: len(in_matrix)] for cell in lattice.cells(side)]
    matrix = matrix or [outlined.squared(cell, side) for cell in reading.matrix]
    candidates = _candidates(tuple(lattices[len(in_matrix) :]), side, matrix)
    labels = [view.page.labels(cells) for cells in (candidates, matrix * bool(in_matrix))]
    page = page.without_marks(np.concatenate(labels))
    candidates = candidates or [outlined.squared(cell, side) for cell in reading.candidates]
    reading = replace(reading, picture=page.picture, matrix=matrix, candidates=candidates)
    return reading.with_faults(Fault(DOUBTFUL * is_unsure, _UNPLACED, of_edges=True))


def _framed_gaps(view: View) -> list[Outline]:
    """Returns the outline round a question mark, or a blank one that is larger than any figure."""
    page, found = view.page, []
    for outline in page.outlines[:40] if view.wanted != "candidates" else ():
        inside = outlined.squared(outline.cell, 0.8 * outline.cell.y.size)
        count = len(within(page.marks, inside))
        is_large = np.sum(np.ptp(page.figures, axis=2).max(axis=1) > 0.95 * outline.cell.side) < 3
        if outline.cell.side < 0.55 * max(page.paper.shape) and (count == 2 or is_large):
            least = Sign.NARROW_MARK if is_large else Sign.QUESTION_MARK
            found += [outline] * (view.sign(page.picture, inside) >= least)
    return found


def _squared(reading: Reading, side: float) -> Reading:
    matrix, candidates = (
        [outlined.squared(cell, side) for cell in half]
        for half in (reading.matrix, reading.candidates)
    )
    return replace(reading, matrix=matrix, candidates=candidates)


def _are_the_same(cells: list[Cell], others: list[Cell]) -> bool:
    is_alike = abs(cells[0].side / others[0].side - 1) < 0.1
    return is_alike and all(any(other.holds(cell) for other in others) for cell in cells)


def _scaled(cell: Cell, scale: int) -> Cell:
    """Returns a cell's place in a picture that is so many times smaller."""
    y, x = (
        Span(span.start / scale, span.stop / scale, -(-span.first // scale), span.last // scale)
        for span in cell
    )
    return Cell(y, x)
