"""One puzzle from one picture or several: a sheet, the context and the candidates, or panels."""

import os
from collections.abc import Sequence

import numpy as np

from serving.common.errors import UserError
from serving.formats.npz import read_bytes
from serving.formats.pictures import picture, sheet
from serving.formats.pictures.picture_order import CONTEXT_COUNTS
from serving.formats.pictures.sheet_geometry import Block, inside_frame
from serving.formats.pictures.stated_grid import Grid, clear_of_lines
from serving.formats.puzzle import CONTEXT_PANELS, MAX_CANDIDATES, PANEL_SIDE, Puzzle

#: A file's name and its content.
Named = tuple[str, bytes]

MOST_PICTURES = CONTEXT_PANELS + MAX_CANDIDATES


def read_pictures(*paths: str | os.PathLike[str], grid: Grid | str | None = None) -> Puzzle:
    """Reads one puzzle from PNG, JPEG or WebP files.

    Args:
        *paths: One sheet; the context's picture and the candidates'; or the 8 context panels
            in reading order, then the candidates.
        grid: Where the panels lie, if that is not to be found from the pictures.

    Raises:
        UserError: A file is missing or damaged, or the pictures make no puzzle.
    """
    source = " + ".join(map(str, paths)) if len(paths) < 3 else f"{paths[0]} and others"
    return parse_pictures([(str(path), read_bytes(path)) for path in paths], source, grid)


def parse_pictures(
    files: Sequence[Named], source: str, grid: Grid | str | None = None, context: int | None = None
) -> Puzzle:
    """Does what `read_pictures` does. `context` is how many files are that, if it is known."""
    grid = Grid.parse(grid) if isinstance(grid, str) else grid
    if len(files) == 1:
        return sheet.parse_sheet(files[0][1], source, grid)
    check_count(len(files), source)
    if context and (
        context not in ((1,) if len(files) == 2 else CONTEXT_COUNTS) or not files[context:]
    ):
        raise UserError(
            f"{source}: has {context} context and {len(files) - context} candidate pictures; give "
            f"one of each, or {CONTEXT_PANELS} context panels and a panel for each candidate"
        )
    greys, room = [], picture.MAX_PIXELS
    for name, data in files:
        greys.append(picture.decode(data, name, room))
        room -= greys[-1].size
    if len(files) == 2:
        return sheet.cut_pair(greys[0], greys[1], source, grid)
    panels = np.stack([_panel(grey, name) for grey, (name, _) in zip(greys, files, strict=True)])
    if context is None:
        # The empty cell may be a file too. Among 16, a blank ninth is one of PGM's candidates.
        ninth = panels[CONTEXT_PANELS]
        gap = sheet.is_gap(ninth) if len(panels) == 17 else len(panels) > 10 and np.ptp(ninth) < 8
        context = CONTEXT_PANELS + bool(gap and len(panels) != 16)
    elif context > CONTEXT_PANELS and not sheet.is_gap(panels[CONTEXT_PANELS]):
        raise UserError(f"{source}: the ninth context panel is not empty; leave it out")
    return Puzzle(panels[:CONTEXT_PANELS], panels[context:], source)


def check_count(count: int, source: str) -> None:
    """Refuses a number of pictures that makes no puzzle."""
    if count not in (1, 2) and not CONTEXT_PANELS < count <= MOST_PICTURES:
        raise UserError(
            f"{source}: {count} pictures make no puzzle; give one sheet, the context and the "
            f"candidates, or {CONTEXT_PANELS} context panels and 1 to {MAX_CANDIDATES} candidates"
        )


def _panel(grey: np.ndarray, name: str) -> np.ndarray:
    height, width = grey.shape
    if min(height, width) < 16 or max(height, width) > 1.1 * min(height, width):
        raise UserError(
            f"{name}: is {width} x {height} pixels, so neither a square panel nor a sheet whose "
            "grid was found; crop it, or move it away from the panels"
        )
    exact = grey.shape == (PANEL_SIDE, PANEL_SIDE)
    framed = None if exact else inside_frame(255 - grey, Block(0, height, 0, width))
    return sheet.cut(grey, framed or clear_of_lines(grey, 0, height, 0, width))
