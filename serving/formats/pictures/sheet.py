"""Cuts a matrix and its candidates out of one picture, or out of one each."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from serving.common.errors import UserError
from serving.formats.pictures import picture
from serving.formats.pictures.cleaning import Parts, cleaned_puzzle
from serving.formats.pictures.cutout import Cutout
from serving.formats.pictures.geometry import MIN_SIDE, Cell
from serving.formats.pictures.paper import DARKEST_PAPER, evenly_lit, paper_of
from serving.formats.pictures.picture import Picture
from serving.formats.pictures.stated_grid import EXAMPLE, Grid, checked_box
from serving.formats.puzzle import CONTEXT_PANELS, MATRIX_SHAPES, Puzzle

if TYPE_CHECKING:
    from serving.formats.pictures.finding.arranging import Wanted
    from serving.formats.pictures.finding.search import Box, Found

_STATE_IT = f'or state the grid, like "{EXAMPLE}"'
_AS_STATED = "no frames or dividers were found where the grid was stated"
_USUAL_COUNT = 8


class Half(NamedTuple):
    """The matrix with its gap, or the candidates, and why their edges may be misplaced."""

    cutouts: list[Cutout]
    unsure: str | None = None


def parse_sheet(data: bytes, source: str, grid: Grid | None = None) -> Puzzle:
    """Cuts the bytes of a picture into panels. `source` names it in the result and in errors.

    The puzzle may lie anywhere in a screenshot, a scan or a photo. A `grid` says where to look.

    Raises:
        UserError: The bytes are no picture, or the picture is not of exactly one whole puzzle.
    """
    sheet = picture.decode(data, source)
    if grid and not (grid.context and grid.candidates):
        raise UserError(f'{source}: a sheet needs both boxes; write the grid like "{EXAMPLE}"')
    found = _found_as_stated(sheet, source, grid) if grid else _search(sheet, "puzzle")
    if grid and found is None:
        halves = matrix_of(sheet, source, grid), candidates_of(sheet, source, grid)
        return _puzzle(*halves, source, stated=True)
    if found is None:
        raise UserError(
            f"{source}: found no grid of panels with an empty last cell and candidates below or "
            f"beside it; give an upright picture of one whole puzzle, with panels of "
            f"{MIN_SIDE} pixels or more, {_STATE_IT}; for panels, give their folder"
        )
    matrix, candidates = found.layout
    cutouts = _cut(found.picture, matrix + candidates)
    halves = Half(cutouts[: len(matrix)], found.unsure), Half(cutouts[len(matrix) :])
    return _puzzle(*halves, source, stated=grid is not None)


def _found_as_stated(sheet: Picture, source: str, grid: Grid) -> "Found | None":
    """Searches both boxes as one, since the lines of one half can place the other's bare panels."""
    from serving.formats.pictures.finding.search import lies_in  # Late, as in `_search`.

    if grid.side:
        return None
    context, options = _context_box(sheet, source, grid), _candidates_box(sheet, source, grid)
    both = (*map(min, context[:2], options[:2]), *map(max, context[2:], options[2:]))
    found = _search(sheet, "puzzle", both)
    if found is None or found.bare:
        return None
    matrix, candidates = found.layout
    for box, cells in ((context, matrix), (options, candidates)):
        if not _fill(box, found.picture, cells):
            return None
        if not all(lies_in(box, found.picture, cell) for cell in cells):
            return None
    candidates_fit = len(candidates) == (grid.count or grid.rows * grid.columns)
    return found if _matrix_fits(grid, matrix) and candidates_fit else None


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
        found = _search(sheet, "matrix")
        if found is None:
            raise _not_found(source, "a matrix alone, with an empty last cell")
        return Half(_cut(found.picture, found.layout.matrix), found.unsure)
    box = _context_box(sheet, source, grid)
    found = None if grid.side else _search(sheet, "matrix", box)
    cells = found.layout.matrix if found else []
    fits = _matrix_fits(grid, cells)
    if found and fits and not found.bare and _fill(box, found.picture, cells):
        return Half(_cut(found.picture, cells), found.unsure)
    if found and fits and found.bare:
        grid = replace(grid, matrix=MATRIX_SHAPES[len(cells) - 1])
    stated = grid.scaled_to(sheet).context_cells(sheet.grey, source)
    return _as_stated(sheet, stated, found if found and found.bare else None)


def candidates_of(sheet: Picture, source: str, grid: Grid | None) -> Half:
    """Cuts candidates that have a picture, or a stated box, to themselves."""
    if grid is None:
        found = _search(sheet, "candidates")
        if found is None:
            raise _not_found(source, "candidates alone")
        return Half(_cut(found.picture, found.layout.candidates), found.unsure)
    box = _candidates_box(sheet, source, grid)
    found = None if grid.side else _search(sheet, "candidates", box)
    cells = found.layout.candidates if found else []
    # The default of 2 x 4 gives way to what is found. Numbers that the user chose do not.
    by_default = (grid.rows, grid.columns, grid.count) == (Grid.rows, Grid.columns, None)
    fits = by_default or len(cells) in (grid.rows * grid.columns, grid.count)
    if found and fits and not found.bare and _fill(box, found.picture, cells):
        return Half(_cut(found.picture, cells[: grid.count]), found.unsure)
    stated = grid.scaled_to(sheet).candidate_cells(sheet.grey, source)
    return _as_stated(sheet, stated, found if found and found.bare else None)


def _context_box(sheet: Picture, source: str, grid: Grid) -> "Box":
    return checked_box(grid.context, *sheet.given_size, f"{source}: the context's box")


def _candidates_box(sheet: Picture, source: str, grid: Grid) -> "Box":
    return checked_box(grid.candidates, *sheet.given_size, f"{source}: the candidates' box")


def _matrix_fits(grid: Grid, cells: list[Cell]) -> bool:
    return not grid.matrix or len(cells) == math.prod(grid.matrix)


def _search(sheet: Picture, wanted: "Wanted", box: "Box" = ()) -> "Found | None":
    # This loads OpenCV, which reading an npz file must not wait for.
    from serving.formats.pictures.finding.search import search

    return search(sheet, wanted, box)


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


def _as_stated(sheet: Picture, stated: list[Cell], by_gaps: "Found | None") -> Half:
    """A box drawn tightly round bare shapes misplaces the cells. Then the gaps guide better."""
    as_stated = _cut(sheet, stated)
    if by_gaps:
        found = _cut(by_gaps.picture, by_gaps.layout.matrix + by_gaps.layout.candidates)
        if len(found) == len(stated):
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
    (*context, gap), candidates = matrix.cutouts, options.cutouts
    if max(paper_of(candidates), paper_of([gap])) < DARKEST_PAPER:
        raise UserError(f"{source}: the panels are dark; give a picture of dark shapes on white")
    nine = not stated and len(candidates) == _USUAL_COUNT + 1
    if nine and np.ptp(candidates[-1].panel()[8:-8, 8:-8]) < 32:
        candidates = candidates[:-1]  # eight in a table of nine
    warnings = []
    # A whole row may have been cropped off, or be too faint to see.
    if not stated and len(candidates) < (_USUAL_COUNT if len(context) == CONTEXT_PANELS else 4):
        warnings.append(f"found {len(candidates)} candidates; if there are more, state the grid")
    unsure = matrix.unsure or options.unsure
    puzzle = cleaned_puzzle(Parts(context, gap, candidates, tuple(warnings), unsure), source)
    if min(np.ptp(puzzle.context), np.ptp(puzzle.candidates)) < 16:
        raise UserError(f"{source}: the grid's panels are blank; give a picture of a puzzle")
    return puzzle
