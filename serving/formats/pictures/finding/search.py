"""Searches a picture for cells: as it is, then straightened, then by blank space alone."""

import math
from collections import ChainMap
from collections.abc import Callable
from typing import Literal, NamedTuple

import cv2
import numpy as np

from serving.formats.pictures.cutout import Cutout, is_gap
from serving.formats.pictures.finding import arranging, bare
from serving.formats.pictures.finding.arranging import USUAL_COUNT, Layout
from serving.formats.pictures.finding.edges import SHORTEST, Edges, Steps
from serving.formats.pictures.finding.squares import Square, find_squares, measured
from serving.formats.pictures.finding.straightening import straightened
from serving.formats.pictures.finding.tables import find_tables
from serving.formats.pictures.geometry import MIN_SIDE, Cell, hull
from serving.formats.pictures.picture import Picture

Wanted = Literal["puzzle", "matrix", "candidates"]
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


class Found(NamedTuple):
    """Cells, the picture that they lie in, and why they may be misplaced, if they may."""

    picture: Picture
    layout: Layout
    unsure: str | None = None
    bare: bool = False


class _Reading(NamedTuple):
    layout: Layout | None
    slope: float
    has_lines: bool


def search(picture: Picture, wanted: Wanted, box: Box = ()) -> Found | None:
    """Looks for a whole puzzle or one half of it, in the whole picture or within a box."""
    if min(picture.grey.shape) < MIN_SIDE:
        return None
    upright = _read(picture, wanted, box, _STRETCH)
    if upright.layout and upright.slope < _LEVEL:
        return Found(picture, upright.layout, _if_cut_off(picture, upright.layout))
    if not upright.layout and upright.has_lines and upright.slope == 0:
        return None
    straight = straightened(picture)
    turned = _read(straight, wanted, box, _PHOTO_STRETCH) if straight else upright
    if straight and turned.layout and _count(turned.layout) >= _count(upright.layout):
        return Found(straight, turned.layout, "the picture had to be straightened")
    if upright.layout:
        return Found(picture, upright.layout, "the picture is not quite straight")
    if turned.has_lines or not (layout := _read_bare(picture, wanted, box)):
        return None
    return Found(picture, layout, "the panels have no frames or dividers", bare=True)


def _read(picture: Picture, wanted: Wanted, box: Box, stretch: float) -> _Reading:
    small, scale = _reduced(picture.grey)
    steps, is_empty = Steps(small), _gap_test(picture, wanted, box)
    best, slopes, has_lines = None, [], False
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
        groups = [[x for x in group if _lies_in(box, picture, x)] for group in groups]
        groups = [x for x in groups if len(x) > 1 and x[0].side > MIN_SIDE - 2]
        has_lines |= _covers_much(groups)
        layout = _arranged(groups, wanted, is_empty)
        if layout and _count(layout) > _count(best) and not _goes_on(layout, edges, scale, small):
            rough = ChainMap(*squares)
            matrix, candidates = (
                [measured(rough[x], picture.grey, scale) if x in rough else x for x in part]
                for part in layout
            )
            best = Layout(matrix, candidates)
        # At the wrong contrast only some of the panels show.
        if best and (len(best.candidates) >= USUAL_COUNT or wanted == "matrix"):
            break
        if edge_count > _PATTERN:
            has_lines = True
            break
    return _Reading(best, slopes[0] or slopes[-1] / 2, has_lines)


def _either(tables: list[list[Cell]], squares: list[dict[Cell, Square]]) -> list[list[Cell]]:
    """Takes a cell as a table's, unless most of that table's cells have three or four sides."""
    whole = [cell for group in squares for cell, square in group.items() if square.seen.sum() > 2]
    tables = [x for x in tables if sum(_is_among(cell, whole) for cell in x) < 0.75 * len(x)]
    in_tables = [cell for table in tables for cell in table]
    return tables + [
        [cell for cell in group if not _is_among(cell, in_tables)] for group in squares
    ]


def _arranged(
    groups: list[list[Cell]], wanted: Wanted, is_empty: Callable[[Cell], bool]
) -> Layout | None:
    if wanted == "puzzle":
        return arranging.whole_puzzle(groups, is_empty)
    if wanted == "matrix":
        return arranging.matrix_alone(groups, is_empty)
    return arranging.candidates_alone(groups)


def _read_bare(picture: Picture, wanted: Wanted, box: Box) -> Layout | None:
    marks = bare.find_marks(*_reduced(picture.grey))
    if box:
        y, x = (marks.mean(axis=2) * picture.to_given[0, 0]).T
        marks = marks[(box[0] < x) & (x < box[2]) & (box[1] < y) & (y < box[3])]
    if wanted == "puzzle":
        return bare.bare_puzzle(marks, _gap_test(picture, wanted, ()))
    if wanted == "matrix":
        return bare.bare_matrix(marks, _gap_test(picture, wanted, ()))
    return bare.bare_candidates(marks)


def _reduced(grey: np.ndarray) -> tuple[np.ndarray, int]:
    """Returns the picture at the size that is searched, and how many times smaller that is."""
    scale = min(math.ceil(math.sqrt(grey.size / _SEARCHED_PIXELS)), *grey.shape)
    height, width = (length // scale for length in grey.shape)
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


def _lies_in(box: Box, picture: Picture, cell: Cell) -> bool:
    if not box:
        return True
    x, y, depth = picture.to_given @ (cell.x.middle, cell.y.middle, 1)
    return bool(box[0] < x / depth < box[2] and box[1] < y / depth < box[3])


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
