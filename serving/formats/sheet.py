"""One picture of a whole puzzle: the 3 x 3 matrix, and the candidates below or beside it."""

import math

import numpy as np
from PIL import Image

from serving.errors import UserError
from serving.formats import picture
from serving.formats.puzzle import CONTEXT_PANELS, PANEL_SIDE, Puzzle
from serving.formats.sheet_geometry import MIN_SIDE, Cell, Span
from serving.formats.sheet_grids import find_layout
from serving.formats.sheet_labels import without_labels


def parse_sheet(data: bytes, source: str) -> Puzzle:
    """Cuts the bytes of a picture into panels. `source` names it in the result and in errors.

    The panels must be square and upright, and parted by dividers, by frames or by a page darker
    than they are. Scale, margins, titles and captions do not matter.

    Raises:
        UserError: The bytes are no picture, or the picture is not of exactly one whole puzzle.
    """
    grey = picture.decode(data, source)
    layout = find_layout(grey)
    if layout is None:
        raise UserError(
            f"{source}: found no grid of 3 x 3 panels with candidates below or beside it; give "
            f"an upright picture of one whole puzzle, with dividers or frames round square "
            f"panels of {MIN_SIDE} pixels or more"
        )
    paper = int(np.median([np.percentile(c.clean.of(grey), 75) for c in layout.candidates]))
    if paper < 160:
        raise UserError(f"{source}: the panels are dark; give a picture of dark shapes on white")
    if paper < 250:
        grey = np.minimum(np.arange(256) * 255 / paper, 255).round().astype(np.uint8)[grey]
    grey, layout = without_labels(grey, layout)
    matrix, candidates = (np.stack([_cut(grey, cell) for cell in cells]) for cells in layout)
    if not _is_gap(matrix[CONTEXT_PANELS]):
        raise UserError(
            f"{source}: the last cell of the 3 x 3 grid is not empty; turn the picture upright, "
            "or clear that cell"
        )
    if min(np.ptp(matrix[:CONTEXT_PANELS]), np.ptp(candidates)) < 16:
        raise UserError(f"{source}: the grid's panels are blank; give a picture of a puzzle")
    return Puzzle(context=matrix[:CONTEXT_PANELS], candidates=candidates, source=source)


def _cut(grey: np.ndarray, cell: Cell) -> np.ndarray:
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


def _is_gap(panel: np.ndarray) -> bool:
    """Whether a panel is of one grey, but for a mark as tall and narrow as a question mark."""
    inner = panel[8:-8, 8:-8]
    ys, xs = np.nonzero(abs(inner - np.median(inner)) > 64)
    return not ys.size or bool(np.ptp(xs) < 0.8 * np.ptp(ys) < 0.75 * len(inner))
