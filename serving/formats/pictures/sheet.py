"""Cuts the 3 x 3 matrix and the candidates out of one picture, or out of one each."""

import numpy as np

from serving.common.errors import UserError
from serving.formats.pictures import picture
from serving.formats.pictures.cleaning import Parts, cleaned_puzzle
from serving.formats.pictures.cutout import Cutout, is_gap
from serving.formats.pictures.paper import DARKEST_PAPER, paper_of
from serving.formats.pictures.picture import Picture
from serving.formats.pictures.sheet_arranging import Layout
from serving.formats.pictures.sheet_geometry import MIN_SIDE
from serving.formats.pictures.sheet_grids import USUAL_COUNT, find_layout
from serving.formats.pictures.sheet_halves import find_candidates, find_matrix
from serving.formats.pictures.stated_grid import EXAMPLE, Grid
from serving.formats.puzzle import Puzzle

_STATE_IT = f'or state the grid, like "{EXAMPLE}"'


def parse_sheet(data: bytes, source: str, grid: Grid | None = None) -> Puzzle:
    """Cuts the bytes of a picture into panels. `source` names it in the result and in errors.

    Without a `grid`, the panels must be square and upright, and parted by dividers, by frames or
    by a page darker than they are. Scale, margins, titles and captions do not matter.

    Raises:
        UserError: The bytes are no picture, or the picture is not of exactly one whole puzzle.
    """
    sheet = picture.decode(data, source)
    grey = sheet.grey
    if grid is None:
        layout = find_layout(grey)
    elif grid.context and grid.candidates:
        layout = Layout(grid.context_cells(grey, source), grid.candidate_cells(grey, source))
    else:
        raise UserError(f'{source}: a sheet needs both boxes; write the grid like "{EXAMPLE}"')
    if layout is None:
        raise UserError(
            f"{source}: found no grid of 3 x 3 panels with candidates below or beside it; give "
            f"an upright picture of one whole puzzle, with dividers or frames round square "
            f"panels of {MIN_SIDE} pixels or more, {_STATE_IT}; for panels, give their folder"
        )
    matrix, candidates = ([Cutout.of(sheet, cell) for cell in cells] for cells in layout)
    return _puzzle(matrix, candidates, source, stated=grid is not None)


def cut_pair(first: Picture, second: Picture, source: str, grid: Grid | None) -> Puzzle:
    """Cuts the pictures of the context and of the candidates, which may differ in scale."""
    if not grid and not find_matrix(first.grey) and find_matrix(second.grey):
        first, second = second, first
    matrix, _ = matrix_cutouts(first, source, grid)
    candidates, _ = candidate_cutouts(second, source, grid)
    return _puzzle(matrix, candidates, source, stated=grid is not None)


def matrix_cutouts(half: Picture, source: str, grid: Grid | None) -> tuple[list[Cutout], None]:
    cells = grid.context_cells(half.grey, source) if grid else find_matrix(half.grey)
    if cells is None:
        raise UserError(f"{source}: found no grid of 3 x 3 panels alone; crop it, {_STATE_IT}")
    return [Cutout.of(half, cell) for cell in cells], None


def candidate_cutouts(half: Picture, source: str, grid: Grid | None) -> tuple[list[Cutout], None]:
    cells = grid.candidate_cells(half.grey, source) if grid else find_candidates(half.grey)
    if cells is None:
        raise UserError(f"{source}: found no grid of candidates alone; crop it, {_STATE_IT}")
    return [Cutout.of(half, cell) for cell in cells], None


def _puzzle(matrix: list[Cutout], candidates: list[Cutout], source: str, stated: bool) -> Puzzle:
    if paper_of(candidates) < DARKEST_PAPER:
        raise UserError(f"{source}: the panels are dark; give a picture of dark shapes on white")
    if not stated and not is_gap(matrix[-1].panel()):
        raise UserError(
            f"{source}: the last cell of the 3 x 3 grid is not empty; turn the picture upright, "
            f"clear that cell, {_STATE_IT}"
        )
    nine = not stated and len(candidates) == USUAL_COUNT + 1
    if nine and np.ptp(candidates[-1].panel()[8:-8, 8:-8]) < 16:
        candidates = candidates[:-1]  # eight in a table of nine
    few = not stated and len(candidates) < USUAL_COUNT
    warnings = (f"found {len(candidates)} candidates; if there are more, state the grid",) * few
    puzzle = cleaned_puzzle(Parts(matrix[:-1], matrix[-1], candidates, warnings), source)
    if min(np.ptp(puzzle.context), np.ptp(puzzle.candidates)) < 16:
        raise UserError(f"{source}: the grid's panels are blank; give a picture of a puzzle")
    return puzzle
