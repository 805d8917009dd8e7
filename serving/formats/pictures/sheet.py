"""Cuts a matrix and its candidates out of one picture, or out of one each."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from serving.common.errors import UserError
from serving.formats.pictures import picture
from serving.formats.pictures.cleaning import Parts, cleaned_puzzle
from serving.formats.pictures.cutout import Cutout
from serving.formats.pictures.empty_cell import find_gap, sign_of
from serving.formats.pictures.geometry import MIN_SIDE, Cell
from serving.formats.pictures.paper import DARKEST_PAPER, evenly_lit, paper_of
from serving.formats.pictures.picture import Picture
from serving.formats.pictures.stated_grid import EXAMPLE, Grid, checked_box
from serving.formats.puzzle import MATRIX_SHAPES, Puzzle, matrix_name

if TYPE_CHECKING:
    from serving.formats.pictures.finding.ranking import Reading
    from serving.formats.pictures.finding.search import Search
    from serving.formats.pictures.finding.view import Box, Wanted

_STATE_IT = f'or state the grid, like "{EXAMPLE}"; for panels, give their folder'
_AS_STATED = "no frames or dividers were found where the grid was stated"
_USUAL_COUNT = 8


class Half(NamedTuple):
    """The matrix with its gap, or the candidates. The other attributes are as in `Parts`."""

    cutouts: list[Cutout]
    unsure: str | None = None
    place: int | None = None
    warnings: tuple[str, ...] = ()
    rough: bool = False


def parse_sheet(data: bytes, source: str, grid: Grid | None = None) -> Puzzle:
    """Cuts the bytes of a picture into panels. `source` names it in the result and in errors.

    The puzzle may lie anywhere in a screenshot, a scan or a photo. A `grid` says where to look.

    Raises:
        UserError: The bytes are no picture, or the picture is not of exactly one whole puzzle.
    """
    sheet = picture.decode(data, source, trim=not grid)
    if not grid:
        search = search_in(sheet, "puzzle")
        if not search.best:
            raise UserError(f"{source}: {_what_was_found(search)}, {_STATE_IT}")
        return _puzzle(*halves_of(search.best), source, stated=False)
    if not (grid.context and grid.candidates):
        raise UserError(f'{source}: a sheet needs both boxes; write the grid like "{EXAMPLE}"')
    if found := _found_as_stated(sheet, source, grid):
        return _puzzle(*halves_of(found), source, stated=True)
    halves = matrix_of(sheet, source, grid), candidates_of(sheet, source, grid)
    return _puzzle(*halves, source, stated=True)


def _what_was_found(search: "Search") -> str:
    if search.has_several:
        return "found no grid of just one puzzle, but several; crop the picture to one"
    if search.matrices:
        name = matrix_name(len(max(search.matrices, key=lambda x: x.score).matrix) - 1)
        return (
            f"found no grid of candidates beside the {name} matrix; give a picture that shows "
            "them all, or give them as a second picture"
        )
    return (
        "found no grid of panels with one empty cell; give a picture of one whole puzzle, "
        f"with panels of {MIN_SIDE} pixels or more"
    )


def _found_as_stated(sheet: Picture, source: str, grid: Grid) -> "Reading | None":
    """Searches both boxes as one, since the lines of one half can place the other's bare panels."""
    from serving.formats.pictures.finding.view import those_in  # Late, as in `search_in`.

    if grid.side:
        return None
    context, options = _context_box(sheet, source, grid), _candidates_box(sheet, source, grid)
    both = (*map(min, context[:2], options[:2]), *map(max, context[2:], options[2:]))
    found = search_in(sheet, "puzzle", both).best
    if found is None or found.bare == 2:
        return None
    for box, cells in ((context, found.matrix), (options, found.candidates)):
        if not _fill(box, found.picture, cells) or those_in(box, found.picture, cells) != cells:
            return None
    return found if _matrix_fits(grid, found.matrix) and _count_fits(grid, found) else None


def _count_fits(grid: Grid, found: "Reading") -> bool:
    """The default of 2 x 4 gives way to what is found. Numbers that the user chose do not."""
    by_default = (grid.rows, grid.columns, grid.count) == (Grid.rows, Grid.columns, None)
    return by_default or len(found.candidates) == (grid.count or grid.rows * grid.columns)


def cut_pair(first: Picture, second: Picture, source: str, grid: Grid | None) -> Puzzle:
    """Cuts the pictures of the context and of the candidates, which may differ in scale."""
    try:
        matrix = matrix_of(first, source, grid)
    except UserError:
        if grid:
            raise
        matrix, second = matrix_of(second, source, grid), first
    return _puzzle(matrix, candidates_of(second, source, grid), source, stated=grid is not None)


def matrix_of(sheet: Picture, source: str, grid: Grid | None) -> Half:
    """Cuts a matrix that has a picture, or a stated box, to itself."""
    if grid is None:
        if not (found := search_in(sheet, "matrix").best):
            raise _not_found(source, "a matrix alone, with one empty cell")
        return halves_of(found)[0]
    box = _context_box(sheet, source, grid)
    found = None if grid.side else search_in(sheet, "matrix", box).best
    if found and _matrix_fits(grid, found.matrix) and _fill(box, found.picture, found.matrix):
        if not found.bare:
            return halves_of(found)[0]
        if found.sign and not found.doubt(of_edges=False):
            grid = replace(grid, matrix=MATRIX_SHAPES[len(found.matrix) - 1])
    half = _as_stated(sheet, grid.scaled_to(sheet).context_cells(sheet.grey, source), found, 0)
    return half._replace(place=find_gap([sign_of(x.panel()) for x in half.cutouts]))


def candidates_of(sheet: Picture, source: str, grid: Grid | None) -> Half:
    """Cuts candidates that have a picture, or a stated box, to themselves."""
    if grid is None:
        if not (found := search_in(sheet, "candidates").best):
            raise _not_found(source, "candidates alone")
        return halves_of(found)[1]
    box = _candidates_box(sheet, source, grid)
    found = None if grid.side else search_in(sheet, "candidates", box).best
    fits = found and (_count_fits(grid, found) or len(found.candidates) == grid.rows * grid.columns)
    if found and fits and not found.bare and _fill(box, found.picture, found.candidates):
        return halves_of(replace(found, candidates=found.candidates[: grid.count]))[1]
    return _as_stated(sheet, grid.scaled_to(sheet).candidate_cells(sheet.grey, source), found, 1)


def search_in(sheet: Picture, wanted: "Wanted", box: "Box" = ()) -> "Search":
    # This loads OpenCV, which reading an npz file must not wait for.
    from serving.formats.pictures.finding.search import Search

    return Search(sheet, wanted, box)


def halves_of(found: "Reading") -> tuple[Half, Half]:
    """Cuts a reading's matrix and its candidates. Both halves carry its doubts."""
    cutouts, count = _cut(found.picture, found.cells), len(found.matrix)
    unsure = found.doubt(of_edges=True)
    if found.bare and not unsure and any(map(_has_ink_at_its_edge, cutouts)):
        unsure = "figures reach the edges of panels that have no frames"
    half = Half([], unsure, found.gap, rough=found.rough)
    half = half._replace(warnings=tuple(filter(None, [found.doubt(of_edges=False)])))
    return half._replace(cutouts=cutouts[:count]), half._replace(cutouts=cutouts[count:])


def _has_ink_at_its_edge(cutout: Cutout) -> bool:
    """Panels without lines are told apart by blank space, so a right cut runs through none."""
    panel = cutout.panel()
    rim = np.concatenate([panel[2:6], panel[-6:-2], panel.T[2:6], panel.T[-6:-2]])[:, 2:-2]
    return bool(np.sum(rim < 0.6 * np.median(rim)) > 15)


def joined(matrix: Half, options: Half, loose: bool = False) -> Parts:
    """Takes the gap out of the matrix, if that has it."""
    context = list(matrix.cutouts)
    place = len(context) - 1 if matrix.place is None else matrix.place
    gap = None if len(context) in MATRIX_SHAPES else context.pop(place)
    return Parts(
        context,
        gap,
        options.cutouts,
        warnings=tuple(dict.fromkeys(matrix.warnings + options.warnings)),
        unsure=matrix.unsure or options.unsure,
        loose=loose,
        place=place if gap else None,
        rough=matrix.rough or options.rough,
    )


def _context_box(sheet: Picture, source: str, grid: Grid) -> "Box":
    return checked_box(grid.context, *sheet.given_size, f"{source}: the context's box")


def _candidates_box(sheet: Picture, source: str, grid: Grid) -> "Box":
    return checked_box(grid.candidates, *sheet.given_size, f"{source}: the candidates' box")


def _matrix_fits(grid: Grid, cells: list[Cell]) -> bool:
    return not grid.matrix or len(cells) == math.prod(grid.matrix)


def _not_found(source: str, what: str) -> UserError:
    return UserError(
        f"{source}: found no grid of {what}; give upright pictures of one puzzle's matrix and of "
        'its candidates, or state the grid, like "rows=2 columns=4"'
    )


def _fill(box: "Box", sheet: Picture, cells: list[Cell]) -> bool:
    """Whether cells take up so much of a box that they are its panels, and no shapes in them."""
    left, top, right, bottom = box
    area = sum(cell.side**2 for cell in cells) * sheet.to_given[0, 0] ** 2
    return area > 0.3 * (right - left) * (bottom - top)


def _as_stated(sheet: Picture, stated: list[Cell], by_gaps: "Reading | None", half: int) -> Half:
    """A box drawn tightly round bare shapes misplaces the cells. Then the gaps guide better."""
    as_stated = _cut(sheet, stated)
    if by_gaps and by_gaps.bare and len(found := halves_of(by_gaps)[half].cutouts) == len(stated):
        # (way of cutting, panel, corner, 2)
        corners = np.array([[x.outline()[1] for x in part] for part in (as_stated, found)])
        apart = np.ptp(corners.mean(axis=2), axis=0).max()
        if apart > 0.08 * np.ptp(corners[0, 0, :, 0]):
            return Half(found, _AS_STATED)
    return Half(as_stated, _AS_STATED)


def _cut(sheet: Picture, cells: list[Cell]) -> list[Cutout]:
    lit = evenly_lit(sheet, cells)
    return [Cutout.of(lit, cell) for cell in cells]


def _puzzle(matrix: Half, options: Half, source: str, stated: bool) -> Puzzle:
    parts = joined(matrix, options)
    candidates = parts.candidates
    if max(paper_of(candidates), paper_of([parts.gap or candidates[0]])) < DARKEST_PAPER:
        raise UserError(f"{source}: the panels are dark; give a picture of dark shapes on white")
    nine = not stated and len(candidates) == _USUAL_COUNT + 1
    if nine and np.ptp(candidates[-1].panel()[8:-8, 8:-8]) < 32:
        parts = replace(parts, candidates=candidates[:-1])  # eight in a table of nine
    puzzle = cleaned_puzzle(replace(parts, warnings=()) if stated else parts, source)
    if min(np.ptp(puzzle.context), np.ptp(puzzle.candidates)) < 16:
        raise UserError(f"{source}: the grid's panels are blank; give a picture of a puzzle")
    return puzzle
