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
    from serving.formats.pictures.finding.arranging import Wanted
    from serving.formats.pictures.finding.reading import Reading

#: The left, top, right and bottom of a part of the picture as it was given.
_Box = tuple[int, ...]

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
        found = search_in(sheet, "puzzle")
        if not found.candidates:
            raise UserError(f"{source}: {_what_was_found(found)}, {_STATE_IT}")
        return _puzzle(*_halves(found), source, stated=False)
    if not (grid.context and grid.candidates):
        raise UserError(f'{source}: a sheet needs both boxes; write the grid like "{EXAMPLE}"')
    context, options = _box(sheet, source, grid, "context"), _box(sheet, source, grid, "candidates")
    if not grid.side:  # The lines of one half can place the other's bare panels.
        both = (*map(min, context[:2], options[:2]), *map(max, context[2:], options[2:]))
        found = search_in(sheet, "puzzle", both)
        fits = _matrix_fits(grid, found, context) and _candidates_fit(grid, found, options)
        if fits and found.bare < 2:
            return _puzzle(*_halves(found, grid.count), source, stated=True)
    halves = matrix_of(sheet, source, grid), candidates_of(sheet, source, grid)
    return _puzzle(*halves, source, stated=True)


def _what_was_found(found: "Reading") -> str:
    if found.has_several:
        return "found no grid of just one puzzle, but several; crop the picture to one"
    if found.matrix:
        return (
            f"found no grid of candidates beside the {matrix_name(len(found.matrix) - 1)} matrix; "
            "give a picture that shows them all, or give them as a second picture"
        )
    return (
        "found no grid of panels with one empty cell; give a picture of one whole puzzle, "
        f"with panels of {MIN_SIDE} pixels or more"
    )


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
        if not (found := search_in(sheet, "matrix")).matrix:
            raise _not_found(source, "a matrix alone, with one empty cell")
        return _halves(found)[0]
    box, by_gaps = _box(sheet, source, grid, "context"), []
    if not grid.side and _matrix_fits(grid, found := search_in(sheet, "matrix", box), box):
        if not found.bare:
            return _halves(found)[0]
        by_gaps, grid = found.matrix, replace(grid, matrix=MATRIX_SHAPES[len(found.matrix) - 1])
    half = _as_stated(sheet, grid.scaled_to(sheet).context_cells(sheet.grey, source), by_gaps)
    return half._replace(place=find_gap([sign_of(x.panel()) for x in half.cutouts]))


def candidates_of(sheet: Picture, source: str, grid: Grid | None) -> Half:
    """Cuts candidates that have a picture, or a stated box, to themselves."""
    if grid is None:
        if not (found := search_in(sheet, "candidates")).candidates:
            raise _not_found(source, "candidates alone")
        return _halves(found)[1]
    box, by_gaps = _box(sheet, source, grid, "candidates"), []
    if not grid.side and _candidates_fit(grid, found := search_in(sheet, "candidates", box), box):
        if not found.bare:
            return _halves(found, grid.count)[1]
        by_gaps = found.candidates
    return _as_stated(sheet, grid.scaled_to(sheet).candidate_cells(sheet.grey, source), by_gaps)


def search_in(sheet: Picture, wanted: "Wanted", box: _Box = ()) -> "Reading":
    """Searches the whole picture, or a box and a little round it."""
    # This loads OpenCV, which reading an npz file must not wait for.
    from serving.formats.pictures.finding.search import find

    if box:
        corners = np.reshape(box, (2, 2)) / sheet.to_given.diagonal()[:2]
        corners += np.array([[-0.03], [0.03]]) * np.ptp(corners, axis=0).max()
        (left, top), (right, bottom) = corners.clip(0).astype(int)
        part = np.s_[top:bottom, left:right]
        colour = None if sheet.colour is None else sheet.colour[part]
        to_given = sheet.to_given @ [[1, 0, left], [0, 1, top], [0, 0, 1]]
        sheet = replace(sheet, grey=sheet.grey[part], colour=colour, to_given=to_given)
    return find(sheet, wanted, may_turn=not box)


def _halves(found: "Reading", count: int | None = None) -> tuple[Half, Half]:
    """Both halves carry the reading's doubts."""
    matrix = Half(found.matrix, found.unsure, found.gap, found.warnings, found.rough)
    return matrix, matrix._replace(cutouts=found.candidates[:count])


def joined(matrix: Half, options: Half) -> Parts:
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
        place=place if gap else None,
        rough=matrix.rough or options.rough,
    )


def _box(sheet: Picture, source: str, grid: Grid, half: str) -> _Box:
    whose = {"context": "context's", "candidates": "candidates'"}[half]
    return checked_box(getattr(grid, half), *sheet.given_size, f"{source}: the {whose} box")


def _matrix_fits(grid: Grid, found: "Reading", box: _Box) -> bool:
    is_stated = not grid.matrix or len(found.matrix) == math.prod(grid.matrix)
    return is_stated and _fill(box, found.matrix)


def _candidates_fit(grid: Grid, found: "Reading", box: _Box) -> bool:
    """The default of 2 x 4 gives way to what is found. Numbers that the user chose do not."""
    by_default = (grid.rows, grid.columns, grid.count) == (Grid.rows, Grid.columns, None)
    is_stated = by_default or len(found.candidates) in (grid.count, grid.rows * grid.columns)
    return is_stated and _fill(box, found.candidates)


def _fill(box: _Box, cutouts: list[Cutout]) -> bool:
    """Whether cells lie in a box, and take up so much of it that they are its panels."""
    corners, (start, stop) = _corners(cutouts), np.reshape(box, (2, 2))
    middles, area = corners.mean(axis=1), np.ptp(corners, axis=1).prod(axis=1).sum()
    return bool(((start < middles) & (middles < stop)).all() and area > 0.3 * np.prod(stop - start))


def _corners(cutouts: list[Cutout]) -> np.ndarray:
    return np.array([x.outline()[1] for x in cutouts]).reshape(-1, 4, 2)


def _not_found(source: str, what: str) -> UserError:
    return UserError(
        f"{source}: found no grid of {what}; give upright pictures of one puzzle's matrix and of "
        'its candidates, or state the grid, like "rows=2 columns=4"'
    )


def _as_stated(sheet: Picture, stated: list[Cell], by_gaps: list[Cutout]) -> Half:
    """A box drawn tightly round bare shapes misplaces the cells. Then the gaps guide better."""
    lit = evenly_lit(sheet, stated)
    cutouts = [Cutout.of(lit, cell) for cell in stated]
    if len(by_gaps) == len(stated):
        apart = abs((_corners(cutouts) - _corners(by_gaps)).mean(axis=1)).max()
        cutouts = by_gaps if apart > 0.08 * np.ptp(_corners(cutouts)[0, :, 0]) else cutouts
    return Half(cutouts, _AS_STATED)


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
