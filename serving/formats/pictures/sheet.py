"""Cuts the 3 x 3 matrix and the candidates out of one picture, or out of one each."""

import math

import numpy as np
from PIL import Image

from serving.common.errors import UserError
from serving.formats.pictures import picture
from serving.formats.pictures.sheet_arranging import Layout
from serving.formats.pictures.sheet_geometry import MIN_SIDE, Cell, Span
from serving.formats.pictures.sheet_grids import USUAL_COUNT, find_layout
from serving.formats.pictures.sheet_halves import find_candidates, find_matrix
from serving.formats.pictures.sheet_labels import without_labels
from serving.formats.pictures.stated_grid import EXAMPLE, Grid
from serving.formats.puzzle import CONTEXT_PANELS, PANEL_SIDE, Puzzle

_STATE_IT = f'or state the grid, like "{EXAMPLE}"'


def parse_sheet(data: bytes, source: str, grid: Grid | None = None) -> Puzzle:
    """Cuts the bytes of a picture into panels. `source` names it in the result and in errors.

    Without a `grid`, the panels must be square and upright, and parted by dividers, by frames or
    by a page darker than they are. Scale, margins, titles and captions do not matter.

    Raises:
        UserError: The bytes are no picture, or the picture is not of exactly one whole puzzle.
    """
    grey = picture.decode(data, source)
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
    return _puzzle(grey, layout, source, stated=grid is not None)


def cut_pair(first: np.ndarray, second: np.ndarray, source: str, grid: Grid | None) -> Puzzle:
    """Cuts the greys of the context and of the candidates, which may differ in scale."""
    matrix = grid.context_cells(first, source) if grid else find_matrix(first)
    if matrix is None and (matrix := find_matrix(second)):
        first, second = second, first
    options = grid.candidate_cells(second, source) if grid else find_candidates(second)
    if matrix is None or options is None:
        what = "3 x 3 panels" if matrix is None else "candidates"
        raise UserError(
            f"{source}: found no grid of {what} alone; give one puzzle's two upright halves, with "
            f'dividers or frames round square panels, or state the grid, like "rows=2 columns=4"'
        )
    height, width = len(first), max(first.shape[1], second.shape[1])
    if (height + len(second)) * width > 2 * picture.MAX_PIXELS:
        raise UserError(f"{source}: the pictures differ too much in shape; crop them")
    page = np.vstack([np.pad(x, ((0, 0), (0, width - x.shape[1]))) for x in (first, second)])
    lowered = [Cell(y.moved(height), x) for y, x in options]
    return _puzzle(page, Layout(matrix, lowered), source, stated=grid is not None)


def _puzzle(grey: np.ndarray, layout: Layout, source: str, stated: bool) -> Puzzle:
    paper = int(np.median([np.percentile(c.clean.of(grey), 75) for c in layout.candidates]))
    if paper < 160:
        raise UserError(f"{source}: the panels are dark; give a picture of dark shapes on white")
    if paper < 250:
        grey = np.minimum(np.arange(256) * 255 / paper, 255).round().astype(np.uint8)[grey]
    if not stated:
        grey, layout = without_labels(grey, layout)
    matrix, candidates = (np.stack([cut(grey, cell) for cell in cells]) for cells in layout)
    if not stated and not is_gap(matrix[CONTEXT_PANELS]):
        raise UserError(
            f"{source}: the last cell of the 3 x 3 grid is not empty; turn the picture upright, "
            f"clear that cell, {_STATE_IT}"
        )
    if min(np.ptp(matrix[:CONTEXT_PANELS]), np.ptp(candidates)) < 16:
        raise UserError(f"{source}: the grid's panels are blank; give a picture of a puzzle")
    if (
        not stated
        and len(candidates) == USUAL_COUNT + 1
        and np.ptp(candidates[-1, 8:-8, 8:-8]) < 16
    ):
        candidates = candidates[:-1]  # eight in a table of nine
    few = not stated and len(candidates) < USUAL_COUNT
    warnings = (f"found {len(candidates)} candidates; if there are more, state the grid",) * few
    return Puzzle(matrix[:CONTEXT_PANELS], candidates, source, warnings=warnings)


def cut(grey: np.ndarray, cell: Cell) -> np.ndarray:
    """Resamples a cell. The nearest clean pixels stand in for those under a line."""
    (rows, top, bottom), (columns, left, right) = _samples(cell.y), _samples(cell.x)
    image = Image.fromarray(grey[np.ix_(rows, columns)])
    size, box = (PANEL_SIDE, PANEL_SIDE), (left, top, right, bottom)
    return np.asarray(image.resize(size, Image.Resampling.LANCZOS, box))


def _samples(span: Span) -> tuple[np.ndarray, float, float]:
    """Returns the pixels to read along one axis, and the panel's ends among them."""
    start, stop = span.start, span.stop
    if abs(span.size - PANEL_SIDE) < 1:  # The panel was never scaled, so copy it exactly.
        start = round(span.middle - PANEL_SIDE / 2)
        stop = start + PANEL_SIDE
    origin = math.floor(start)
    pixels = np.arange(origin, math.ceil(stop)).clip(span.first, span.last - 1)
    return pixels, start - origin, stop - origin


def is_gap(panel: np.ndarray) -> bool:
    """Whether a panel is of one grey, but for a mark as tall and narrow as a question mark."""
    inner = panel[8:-8, 8:-8]
    ys, xs = np.nonzero(abs(inner - np.median(inner)) > 64)
    return not ys.size or bool(np.ptp(xs) < 0.8 * np.ptp(ys) < 0.75 * len(inner))
