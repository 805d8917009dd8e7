"""Searches a picture for cells: as it is, then straightened, then by outlines and blank space."""

import math
from collections import ChainMap
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from serving.formats.pictures.cutout import Cutout, is_gap
from serving.formats.pictures.finding import arranging, unruled
from serving.formats.pictures.finding.arranging import USUAL_COUNT, Layout, Wanted
from serving.formats.pictures.finding.edges import SHORTEST, Edges, Steps
from serving.formats.pictures.finding.isolating import sheet_alone
from serving.formats.pictures.finding.marks import Page
from serving.formats.pictures.finding.squares import Square, find_squares, measured
from serving.formats.pictures.finding.straightening import straightened
from serving.formats.pictures.finding.tables import find_tables
from serving.formats.pictures.geometry import MIN_SIDE, Cell, Span, hull
from serving.formats.pictures.picture import Picture

#: The left, top, right and bottom of a part of the picture as it was given.
Box = tuple[int, ...]

#: A larger picture is searched at a half or a third of its size, and then measured in full.
_SEARCHED_PIXELS = 2_400_000
#: The least step in grey that counts as an edge. Noise needs the first, faint frames the second.
_CONTRASTS = (24, 6)
#: By what share a panel's height and width may differ. A photo's are known only roughly.
_STRETCH, _PHOTO_STRETCH = 0.06, 0.2
#: Lines steeper than this are off by a pixel over a few panels.
_LEVEL = 0.002
#: Where more edges than this are clear, the faint ones are not worth a search.
_PATTERN = 900
_STRAIGHTENED = "the picture had to be straightened"
_CUT_OUT = "the sheet had to be cut out of the picture"


class Found(NamedTuple):
    """Cells, the picture that they lie in, and why they may be misplaced, if they may."""

    picture: Picture
    layout: Layout
    unsure: str | None = None
    bare: bool = False


class _Reading(NamedTuple):
    """What the straight lines show.

    Attributes:
        slope: That of the longest lines.
        has_lines: Whether some of them frame or divide many cells.
        is_busy: Whether there are so many that a second search is not worth its time.
        matrix: One for which they show no candidates.
    """

    layout: Layout | None
    slope: float
    has_lines: bool
    is_busy: bool
    matrix: list[Cell] | None


def search(picture: Picture, wanted: Wanted, box: Box = ()) -> Found | None:
    """Looks for a whole puzzle or one half of it, in the whole picture or within a box."""
    if min(picture.grey.shape) < MIN_SIDE:
        return None
    found = _search(picture, wanted, box)
    if found or wanted != "puzzle" or (sheet := sheet_alone(picture)) is None:
        return found
    found = _search(sheet, wanted, box)
    return found._replace(unsure=found.unsure or _CUT_OUT) if found else None


def _search(picture: Picture, wanted: Wanted, box: Box) -> Found | None:
    upright = _read(picture, wanted, box, _STRETCH)
    if upright.layout and upright.slope < _LEVEL:
        return Found(picture, upright.layout, _if_cut_off(picture, upright.layout))
    if not upright.layout and (upright.has_lines or upright.is_busy) and upright.slope == 0:
        return _read_unruled(picture, wanted, box, upright)
    straight = straightened(picture)
    turned = _read(straight, wanted, box, _PHOTO_STRETCH) if straight else upright
    if straight and turned.layout and _count(turned.layout) >= _count(upright.layout):
        return Found(straight, turned.layout, _STRAIGHTENED)
    if upright.layout:
        return Found(picture, upright.layout, "the picture is not quite straight")
    # Lines within bare figures may have seemed to slant, so the picture as given is tried too.
    is_slanted = straight is not None and (upright.slope >= _LEVEL or turned.has_lines)
    if straight and is_slanted and (found := _read_unruled(straight, wanted, box, turned, False)):
        return found._replace(unsure=found.unsure or _STRAIGHTENED)
    return _read_unruled(picture, wanted, box, upright._replace(has_lines=turned.has_lines))


def _read(picture: Picture, wanted: Wanted, box: Box, stretch: float) -> _Reading:
    small, scale = _reduced(picture.grey)
    steps, is_empty = Steps(small), _gap_test(picture, wanted, box)
    best, slopes, has_lines, lone_matrix = None, [], False, None
    edge_count = 0
    for contrast in _CONTRASTS:
        edges, slope = steps.edges(contrast)
        slopes.append(slope)
        if sum(map(len, edges)) == edge_count:  # Nothing new shows.
            continue
        edge_count = sum(map(len, edges))
        squares = [
            {square.cell(scale): square for square in group}
            for group in find_squares(edges, small.shape, stretch)
        ]
        groups = _either(find_tables(edges, picture.grey, scale, stretch), squares)
        groups = [[x for x in group if lies_in(box, picture, x)] for group in groups]
        groups = [x for x in groups if len(x) > 1 and x[0].side > MIN_SIDE - 2]
        has_lines |= _covers_much(groups)
        layout = arranging.arranged(groups, wanted, is_empty)
        rough = ChainMap(*squares)
        if not layout and wanted == "puzzle" and (half := arranging.matrix_alone(groups, is_empty)):
            lone_matrix = _measured(half, rough, picture, scale).matrix
        if layout and _count(layout) > _count(best) and not _goes_on(layout, edges, scale, small):
            best = _measured(layout, rough, picture, scale)
        # At the wrong contrast only some of the panels show.
        if best and (len(best.candidates) >= USUAL_COUNT or wanted == "matrix"):
            break
        if edge_count > _PATTERN:
            break
    return _Reading(
        best, slopes[0] or slopes[-1] / 2, has_lines, edge_count > _PATTERN, lone_matrix
    )


def _measured(layout: Layout, rough: Mapping[Cell, Square], picture: Picture, scale: int) -> Layout:
    matrix, candidates = (
        [measured(rough[x], picture.grey, scale) if x in rough else x for x in part]
        for part in layout
    )
    return Layout(matrix, candidates)


def _either(tables: list[list[Cell]], squares: list[dict[Cell, Square]]) -> list[list[Cell]]:
    """Takes a cell as a table's, unless most of that table's cells have three or four sides."""
    whole = [cell for group in squares for cell, square in group.items() if square.seen.sum() > 2]
    tables = [x for x in tables if sum(_is_among(cell, whole) for cell in x) < 0.75 * len(x)]
    in_tables = [cell for table in tables for cell in table]
    return tables + [
        [cell for cell in group if not _is_among(cell, in_tables)] for group in squares
    ]


def _read_unruled(
    picture: Picture, wanted: Wanted, box: Box, lines: _Reading, by_space: bool = True
) -> Found | None:
    """Goes on where straight lines showed no puzzle, or only its matrix."""

    def gap_test(painted: Picture) -> Callable[[Cell], bool]:
        return _gap_test(painted, wanted, ())

    grey, scale = _reduced(picture.grey)
    colour = None if picture.colour is None else _reduced(picture.colour)[0]
    to_given = picture.to_given @ np.diag([scale, scale, 1])
    small = replace(picture, grey=grey, colour=colour, to_given=to_given)
    page = Page.of(small, counts=partial(_are_in, box, small))
    found = unruled.by_outlines(page, wanted, gap_test)
    if not found and lines.matrix:
        found = unruled.beside_matrix(page, [_scaled(cell, scale) for cell in lines.matrix])
    if found:
        return Found(*found._replace(unsure=found.unsure or _if_cut_off(small, found.layout)))
    if by_space and not lines.has_lines:
        found = unruled.by_blank_space(page, wanted, gap_test)
    return Found(*found, bare=True) if found else None


def _scaled(cell: Cell, scale: int) -> Cell:
    """Returns a cell's place in a picture that is so many times smaller."""
    y, x = (
        Span(span.start / scale, span.stop / scale, -(-span.first // scale), span.last // scale)
        for span in cell
    )
    return Cell(y, x)


def _reduced(grey: np.ndarray) -> tuple[np.ndarray, int]:
    """Returns the picture at the size that is searched, and how many times smaller that is."""
    shape = grey.shape[:2]
    scale = min(math.ceil(math.sqrt(math.prod(shape) / _SEARCHED_PIXELS)), *shape)
    height, width = (length // scale for length in shape)
    whole = grey[: height * scale, : width * scale]
    if scale == 1:
        return grey, 1
    return cv2.resize(whole, (width, height), interpolation=cv2.INTER_AREA), scale


def _gap_test(picture: Picture, wanted: Wanted, box: Box) -> Callable[[Cell], bool]:
    if box and wanted == "matrix":  # The user says that it is a matrix, whatever marks its gap.
        return lambda _: True
    return lambda cell: is_gap(Cutout.of(picture, cell).reframed(0.95).panel())


def _count(layout: Layout | None) -> int:
    return sum(map(len, layout or ()))


def _is_among(cell: Cell, others: list[Cell]) -> bool:
    y = cell.y.middle
    return any(
        x.y.start < y < x.y.stop and x.holds(cell) and abs(x.side / cell.side - 1) < 0.15
        for x in others
    )


def _are_in(box: Box, picture: Picture, middles: np.ndarray) -> np.ndarray:
    """Tells which of a picture's `(y, x)` places lie in the box, if there is one."""
    if not box:
        return np.ones(len(middles), bool)
    x, y, depth = picture.to_given @ np.vstack([middles.T[::-1], np.ones(len(middles))])
    x, y = x / depth, y / depth
    return (box[0] < x) & (x < box[2]) & (box[1] < y) & (y < box[3])


def lies_in(box: Box, picture: Picture, cell: Cell) -> bool:
    return not box or bool(_are_in(box, picture, np.array([(cell.y.middle, cell.x.middle)]))[0])


def _covers_much(groups: list[list[Cell]]) -> bool:
    """Whether many cells stand close together, as frames do and square shapes in panels do not."""
    return any(
        len(cells) >= 8
        and len(cells) * cells[0].side ** 2 > 0.45 * math.prod(x.size for x in hull(cells))
        for cells in groups
    )


def _goes_on(layout: Layout, edges: Edges, scale: int, small: np.ndarray) -> bool:
    """Whether the picture's edge cuts through more candidates, or more of a small matrix."""
    for axis, sides in enumerate((edges.lefts, edges.tops)):
        place, start, stop = (sides * scale).T
        stubs = []
        if cells := layout.candidates:
            end = hull(cells)[axis].stop
            near = (stop > end + SHORTEST * scale) & (start < end + cells[0].side)
            stubs.append((cells, near & (stop + cells[0].side / 2 > small.shape[axis] * scale)))
        if 0 < len(cells := layout.matrix) < 9:
            end = hull(cells)[axis].start
            near = (end - cells[0].side / 2 < stop) & (stop < end + 2)
            stubs.append((cells, near & (start < 3 * scale)))
        for cells, is_stub in stubs:
            lines = np.array([cell[1 - axis].start for cell in cells])
            if (abs(place[is_stub] - lines[:, None]) < 3 * scale).any(axis=1).mean() > 0.7:
                return True
    return False


def _if_cut_off(picture: Picture, layout: Layout) -> str | None:
    cells = layout.matrix[:-1] + layout.candidates
    spans = zip(hull(cells), picture.grey.shape, strict=True)
    lost = max(max(-span.start, span.stop - length) for span, length in spans)
    return "the picture's edge cuts through panels" if lost > 0.05 * cells[0].side else None
