"""Cuts a matrix and its candidates out of one picture, or out of one each."""

from dataclasses import replace

import numpy as np

from serving.common.errors import UserError
from serving.formats.pictures.cleaning import cleaned_puzzle
from serving.formats.pictures.cutout import Reading, Wanted
from serving.formats.pictures.empty_cell import find_gap
from serving.formats.pictures.geometry import MIN_SIDE
from serving.formats.pictures.paper import DARKEST_PAPER, paper_of
from serving.formats.pictures.picture import Picture, decode
from serving.formats.pictures.stated_grid import EXAMPLE, Grid, StatedBox
from serving.formats.puzzle import Puzzle, matrix_name

_STATE_IT = f'or state the grid, like "{EXAMPLE}"; for panels, give their folder'
_AS_STATED = "no frames or dividers were found where the grid was stated"
_ALONE = {"matrix": "a matrix alone, with one empty cell", "candidates": "candidates alone"}


def parse_sheet(data: bytes, source: str, grid: Grid | None = None) -> Puzzle:
    """Cuts the bytes of a picture into panels. `source` names it in the result and in errors.

    The puzzle may lie anywhere in a screenshot, a scan or a photo. A `grid` says where to look.
    """
    sheet = decode(data, source, trim=not grid)
    if not grid:
        if not (found := search_in(sheet, "puzzle")).candidates:
            raise UserError(f"{source}: {_what_was_found(found)}, {_STATE_IT}")
        return _puzzle(found, source, grid)
    if not (grid.context and grid.candidates):
        raise UserError(f'{source}: a sheet needs both boxes; write the grid like "{EXAMPLE}"')
    matrix, offered = (StatedBox(grid, is_matrix, sheet, source) for is_matrix in (True, False))
    if not grid.side:  # The lines of one half can place the other's bare panels.
        found = search_in(sheet, "puzzle", np.vstack([matrix.corners, offered.corners]))
        if found.bare < 2 and matrix.holds(found.matrix) and offered.holds(found.candidates):
            return _puzzle(replace(found, candidates=found.candidates[: grid.count]), source, grid)
    return cut_pair(sheet, sheet, source, grid)


def cut_pair(first: Picture, second: Picture, source: str, grid: Grid | None) -> Puzzle:
    """Cuts the pictures of the context and of the candidates, which may differ in scale."""
    try:
        matrix = half_of(first, "matrix", source, grid)
    except UserError:
        if grid:
            raise
        matrix, second = half_of(second, "matrix", source, grid), first
    return _puzzle(
        matrix.with_candidates(half_of(second, "candidates", source, grid)), source, grid
    )


def half_of(sheet: Picture, wanted: Wanted, source: str, grid: Grid | None) -> Reading:
    """Cuts a matrix, or candidates, that have a picture or a stated box to themselves."""
    if grid is None:
        if not getattr(found := search_in(sheet, wanted), wanted):
            raise UserError(
                f"{source}: found no grid of {_ALONE[wanted]}; give upright pictures of one "
                "puzzle's matrix and of its candidates, or state the grid, like "
                '"rows=2 columns=4"'
            )
        return found
    box = StatedBox(grid, wanted == "matrix", sheet, source)
    found = Reading() if grid.side else search_in(sheet, wanted, box.corners)
    is_found = box.holds(getattr(found, wanted))
    if is_found and not found.bare:
        return replace(found, candidates=found.candidates[: grid.count])
    cutouts = box.divided(getattr(found, wanted) if is_found else [])
    if wanted == "matrix":
        return Reading(cutouts, gap=find_gap(cutouts), unsure=_AS_STATED)
    return Reading(candidates=cutouts, unsure=_AS_STATED)


def search_in(sheet: Picture, wanted: Wanted, corners: np.ndarray | None = None) -> Reading:
    """Searches the whole picture, or the box round some corners and a little more."""
    # This loads OpenCV, which reading an npz file must not wait for.
    from serving.formats.pictures.finding.search import find

    if corners is not None:
        corners = corners / sheet.to_given.diagonal()[:2]
        margin = 0.03 * np.ptp(corners, axis=0).max()
        ends = np.array([corners.min(axis=0) - margin, corners.max(axis=0) + margin])
        (left, top), (right, bottom) = ends.clip(0).astype(int)
        sheet = sheet.cropped(np.s_[top:bottom, left:right])
    return find(sheet, wanted, may_turn=corners is None)


def _what_was_found(found: Reading) -> str:
    if found.flaw == "several puzzles":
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


def _puzzle(found: Reading, source: str, grid: Grid | None) -> Puzzle:
    gap, offered = found.matrix[-1 if found.gap is None else found.gap], found.candidates
    if max(paper_of(offered), paper_of([gap])) < DARKEST_PAPER:
        raise UserError(f"{source}: the panels are dark; give a picture of dark shapes on white")
    if not grid and len(offered) == 9 and np.ptp(offered[-1].panel()[8:-8, 8:-8]) < 32:
        found = replace(found, candidates=offered[:-1])  # eight in a table of nine
    puzzle = cleaned_puzzle(replace(found, warnings=()) if grid else found, source)
    if min(np.ptp(puzzle.context), np.ptp(puzzle.candidates)) < 16:
        raise UserError(f"{source}: the grid's panels are blank; give a picture of a puzzle")
    return puzzle
