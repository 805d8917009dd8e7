"""Proposes readings in which lines show every cell: frames, dividers, or a darker page."""

import math
from collections import ChainMap
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from serving.formats.pictures.empty_cell import Sign
from serving.formats.pictures.finding import arranging
from serving.formats.pictures.finding.edges import SHORTEST, Edges, Steps
from serving.formats.pictures.finding.ranking import DOUBTFUL, HOPELESS, Fault, Reading, left_out
from serving.formats.pictures.finding.squares import Square, find_squares, measured
from serving.formats.pictures.finding.tables import find_tables
from serving.formats.pictures.finding.view import View, those_in
from serving.formats.pictures.geometry import MIN_SIDE, Cell, hull, spans_of
from serving.formats.pictures.picture import Picture

#: The least step in grey that counts as an edge. Noise needs the first, faint frames the second.
_CONTRASTS = (24, 6)
#: By what share a panel's height and width may differ. A photo's are known only roughly.
_STRETCH, _PHOTO_STRETCH = 0.06, 0.2
#: Lines steeper than this are off by a pixel over a few panels.
LEVEL = 0.002
#: Where more edges than this are clear, the faint ones are not worth a search.
_PATTERN = 900
#: How large a candidate may be, as a share of a context panel.
_CANDIDATE_SIZES = (0.35, 1.7)


class Lines:
    """What the straight lines of a view show.

    Attributes:
        groups: Cells of one size each.
        readings: Those that they allow.
        slope: That of the longest lines.
        is_busy: Whether there are so many that another search is not worth its time.
    """

    def __init__(self, view: View) -> None:
        self.groups: list[list[Cell]] = []
        self.readings: list[Reading] = []
        steps, slopes, count = Steps(view.grey), [], 0
        for contrast in _CONTRASTS:
            edges, slope = steps.edges(contrast)
            slopes.append(slope)
            if count != (count := sum(map(len, edges))):
                self._read(view, edges)
            # At the wrong contrast only some of the panels show.
            usable = (x for x in self.readings if x.cost < DOUBTFUL)
            if count > _PATTERN or any(not 0 < len(x.candidates) < 8 for x in usable):
                break
        self.slope, self.is_busy = slopes[0] or slopes[-1] / 2, count > _PATTERN

    @property
    def are_frames(self) -> bool:
        """Whether many cells stand close together, as frames do and square shapes do not."""
        return any(
            len(x) >= 8 and len(x) * x[0].side ** 2 > 0.45 * math.prod(y.size for y in hull(x))
            for x in self.groups
        )

    def _read(self, view: View, edges: Edges) -> None:
        picture, scale, stretch = view.picture, view.scale, (_STRETCH, _PHOTO_STRETCH)[view.rough]
        squares = [
            {square.cell(scale): square for square in group}
            for group in find_squares(edges, view.grey.shape, stretch)
        ]
        groups = _either(find_tables(edges, picture.grey, scale, stretch), squares)
        groups = [those_in(view.box, picture, group) for group in groups]
        groups = [x for x in groups if len(x) > 1 and x[0].side > MIN_SIDE - 2]
        self.groups += groups
        refine = partial(_measured, ChainMap(*squares), view)
        for reading in readings(view, picture, groups):
            goes_on = Fault(HOPELESS * _goes_on(reading, edges, view), "panels are cut off")
            self.readings.append(replace(reading, refine=refine).with_faults(goes_on))


def readings(view: View, picture: Picture, groups: list[list[Cell]]) -> Iterator[Reading]:
    """Proposes what is wanted, from groups of cells that have one size each."""
    if view.wanted == "candidates":
        if cells := arranging.candidates_alone(groups):
            yield view.joined(None, picture, cells)
        return
    for matrix in matrices(view, picture, groups):
        side = matrix.matrix[0].side
        like = [cell for group in groups for cell in group if abs(cell.side / side - 1) < 0.1]
        if view.wanted == "matrix":
            if all(map(hull(matrix.matrix).holds, like)):
                yield view.joined(matrix, picture, [])
            continue
        for group in groups:
            if not _CANDIDATE_SIZES[0] < group[0].side / side < _CANDIDATE_SIZES[1]:
                continue
            for cells in arranging.candidates(group, matrix.matrix):
                # Squares that are much smaller and few are more likely shapes in the candidates.
                if len(cells) >= 4 or cells[0].side > 0.9 * side:
                    reading = view.joined(matrix, picture, cells)
                    yield reading.with_faults(left_out(reading, spans_of(like + group)))


def matrices(view: View, picture: Picture, groups: list[list[Cell]]) -> list[Reading]:
    """Returns the matrices whose cells are all drawn, but perhaps for the gap."""
    drawn, found = {cell for group in groups for cell in group}, []
    for group in groups:
        # Cells within one of many larger cells are a drawing, as a cross in a panel is.
        larger = [y for x in groups if len(x) >= 6 and x[0].side > 1.8 * group[0].side for y in x]
        for cells in arranging.matrices(group):
            if any(x.holds(cells[0]) and x.holds(cells[-1]) for x in larger):
                continue
            matrix = view.matrix(picture, cells)
            if matrix and set(cells) - drawn <= {cells[matrix.gap]}:
                # Candidates with a short last row look like a small matrix with a bare gap.
                is_short = len(cells) < 9 and cells[matrix.gap] not in drawn
                found.append(
                    replace(
                        matrix,
                        oddness=matrix.oddness
                        + 1.5 * (is_short and matrix.sign < Sign.QUESTION_MARK),
                    )
                )

    def surrounds(outer: list[Cell], inner: list[Cell]) -> bool:
        """Whether the outer cells are only cards or borders round the inner ones' frames."""
        nested = len(outer) == len(inner) and all(map(Cell.holds, outer, inner))
        return nested and drawn >= set(inner) and 0.7 < inner[0].side / outer[0].side < 0.98

    found = [x for x in found if not any(surrounds(x.matrix, y.matrix) for y in found)]
    view.matrices += found
    return found


def _measured(rough: Mapping[Cell, Square], view: View, reading: Reading) -> Reading:
    matrix, candidates = (
        [measured(rough[x], view.picture.grey, view.scale) if x in rough else x for x in half]
        for half in (reading.matrix, reading.candidates)
    )
    return replace(reading, matrix=matrix, candidates=candidates)


def _either(tables: list[list[Cell]], squares: list[dict[Cell, Square]]) -> list[list[Cell]]:
    """Takes a cell as a table's, unless most of that table's cells have three or four sides."""
    whole = [cell for group in squares for cell, square in group.items() if square.seen.sum() > 2]
    tables = [x for x in tables if sum(_is_among(cell, whole) for cell in x) < 0.75 * len(x)]
    in_tables = [cell for table in tables for cell in table]
    return tables + [
        [cell for cell in group if not _is_among(cell, in_tables)] for group in squares
    ]


def _is_among(cell: Cell, others: list[Cell]) -> bool:
    y = cell.y.middle
    return any(
        x.y.start < y < x.y.stop and x.holds(cell) and abs(x.side / cell.side - 1) < 0.15
        for x in others
    )


def _goes_on(reading: Reading, edges: Edges, view: View) -> bool:
    """Whether the picture's edge cuts through more candidates, or more of a small matrix."""
    scale = view.scale
    for axis, sides in enumerate((edges.lefts, edges.tops)):
        place, start, stop = (sides * scale).T
        length = view.grey.shape[axis] * scale
        for cells in (reading.candidates, reading.matrix * (len(reading.matrix) < 9)):
            if not cells:
                continue
            span, side = hull(cells)[axis], cells[0].side
            after = (stop > span.stop + SHORTEST * scale) & (start < span.stop + side)
            after &= stop + side / 2 > length
            before = (span.start - side / 2 < stop) & (stop < span.start + 2) & (start < 3 * scale)
            stubs = place[before | after & (cells is reading.candidates)]
            lines = np.array([cell[1 - axis].start for cell in cells])
            if (abs(stubs - lines[:, None]) < 3 * scale).any(axis=1).mean() > 0.7:
                return True
    return False
