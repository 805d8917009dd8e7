"""One puzzle from one picture or several: a sheet, the context and the candidates, or panels."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from serving.errors import UserError
from serving.formats import picture, sheet
from serving.formats.npz import read_bytes
from serving.formats.puzzle import CONTEXT_PANELS, MAX_CANDIDATES, PANEL_SIDE, Puzzle
from serving.formats.sheet_geometry import Block, inside_frame
from serving.formats.stated_grid import Grid, clear_of_lines

#: A file's name and its content.
Named = tuple[str, bytes]

MOST_PICTURES = CONTEXT_PANELS + MAX_CANDIDATES
_CONTEXT = re.compile("context|matrix|question|problem", re.IGNORECASE)
_CANDIDATE = re.compile("candidate|choice|answer|option", re.IGNORECASE)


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


def parse_pictures(files: Sequence[Named], source: str, grid: Grid | str | None = None) -> Puzzle:
    """Does what `read_pictures` does, with files that are already read."""
    grid = Grid.parse(grid) if isinstance(grid, str) else grid
    if len(files) == 1:
        return sheet.parse_sheet(files[0][1], source, grid)
    check_count(len(files), source)
    greys, room = [], picture.MAX_PIXELS
    for name, data in files:
        greys.append(picture.decode(data, name, room))
        room -= greys[-1].size
    if len(files) == 2:
        return sheet.cut_pair(greys[0], greys[1], source, grid)
    panels = np.stack([_panel(grey, name) for grey, (name, _) in zip(greys, files, strict=True)])
    # Some sets hold the empty ninth cell as a file of its own.
    first = CONTEXT_PANELS + (len(panels) == 17 and sheet.is_gap(panels[CONTEXT_PANELS]))
    return Puzzle(panels[:CONTEXT_PANELS], panels[first:], source)


def check_count(count: int, source: str) -> None:
    """Refuses a number of pictures that makes no puzzle."""
    if count not in (1, 2) and not CONTEXT_PANELS < count <= MOST_PICTURES:
        raise UserError(
            f"{source}: {count} pictures make no puzzle; give one sheet, the context and the "
            f"candidates, or {CONTEXT_PANELS} context panels and 1 to {MAX_CANDIDATES} candidates"
        )


def natural(name: str) -> list[tuple[int, str]]:
    """A sorting key that puts 2 before 10."""
    parts = re.split("([0-9]+)", name)
    return [(len(x.lstrip("0")), x.lstrip("0")) if i % 2 else (0, x) for i, x in enumerate(parts)]


def in_order(names: Sequence[str], source: str) -> list[int]:
    """Sorts naturally, except that names may say which are the context or the candidates."""
    stems = [Path(name).stem.lower() for name in names]
    roles = [(bool(_CANDIDATE.search(stem)), not _CONTEXT.search(stem)) for stem in stems]
    series = Counter(re.sub("[0-9]+", "#", stem) for stem in stems if re.search("[0-9]", stem))
    if len(set(roles)) == 1 and len(series) == 2 and min(series.values()) > 1:
        raise UserError(
            f"{source}: the names {' and '.join(series)} do not say which are the context; "
            "number the panels in one series, or name them context# and candidate#"
        )
    return sorted(range(len(names)), key=lambda index: (roles[index], natural(stems[index])))


def _panel(grey: np.ndarray, name: str) -> np.ndarray:
    height, width = grey.shape
    if min(height, width) < 16 or max(height, width) > 1.1 * min(height, width):
        raise UserError(
            f"{name}: is {width} x {height} pixels, so neither a square panel nor a sheet whose "
            "grid was found; crop it, or move it away from the panels"
        )
    if grey.shape == (PANEL_SIDE, PANEL_SIDE):
        return sheet.cut(grey, clear_of_lines(grey, 0, height, 0, width))
    framed = inside_frame(255 - grey, Block(0, height, 0, width))
    return sheet.cut(grey, framed or clear_of_lines(grey, 0, height, 0, width))
