"""One puzzle from one picture or several: a sheet, the context and the candidates, or panels."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from serving.common.errors import UserError
from serving.formats.npz import read_bytes
from serving.formats.pictures import picture, sheet
from serving.formats.pictures.cleaning import cleaned_puzzle
from serving.formats.pictures.cutout import Cutout, Reading, rim_of
from serving.formats.pictures.empty_cell import find_gap, sign_of
from serving.formats.pictures.geometry import alike, rectangle
from serving.formats.pictures.loose_panels import loose_cutouts
from serving.formats.pictures.picture import Picture
from serving.formats.pictures.picture_order import CONTEXT_COUNTS, in_order
from serving.formats.pictures.stated_grid import Grid
from serving.formats.puzzle import MATRIX_SHAPES, MAX_CANDIDATES, Puzzle

#: A file's name and its content.
Named = tuple[str, bytes]

MOST_PICTURES = max(CONTEXT_COUNTS) + MAX_CANDIDATES
_ORDINALS = {4: "fourth", 6: "sixth", 9: "ninth"}


def read_pictures(*paths: str | os.PathLike[str], grid: Grid | str | None = None) -> Puzzle:
    """Reads one puzzle from picture files.

    Args:
        *paths: One sheet. Or the context and then the candidates, each as one picture or as a
            picture for every panel, in reading order.
        grid: Where the panels lie, if that is not to be found from the pictures.

    Raises:
        UserError: A file is missing or damaged, or the pictures make no puzzle.
    """
    names = list(map(str, paths))
    source = " + ".join(names) if len(names) < 3 else f"{names[0]} and others"
    files = [(str(path), read_bytes(path)) for path in paths]
    return parse_pictures(files, source, grid, _named_context(names))


def parse_pictures(
    files: Sequence[Named], source: str, grid: Grid | str | None = None, context: int | None = None
) -> Puzzle:
    """Does what `read_pictures` does. `context` is how many files are that, if it is known."""
    grid = Grid.parse(grid) if isinstance(grid, str) else grid
    if len(files) == 1:
        return sheet.parse_sheet(files[0][1], source, grid)
    check_count(len(files), source)
    if context and not (context in CONTEXT_COUNTS and 0 < len(files) - context <= MAX_CANDIDATES):
        raise UserError(
            f"{source}: has {context} context and {len(files) - context} candidate pictures; give "
            f"the matrix as one picture or 3, 5 or 8 panels, and 1 to {MAX_CANDIDATES} candidates"
        )
    pictures = picture.decode_all(files)
    if len(pictures) == 2:
        return sheet.cut_pair(pictures[0], pictures[1], source, grid)
    names = [name for name, _ in files]
    puzzle = cleaned_puzzle(_reading(pictures, names, source, grid, context), source)
    outlines = filter(None, (puzzle.outlines or ())[len(puzzle.context) + 1 :])
    own = tuple(re.split(r"[/\\:]", names[index])[-1] for index, _ in outlines)
    return replace(puzzle, candidate_files=own) if len(set(own)) == len(own) > 1 else puzzle


def check_count(count: int, source: str) -> None:
    """Refuses a number of pictures that makes no puzzle."""
    if not 1 <= count <= MOST_PICTURES:
        raise UserError(
            f"{source}: {count} pictures make no puzzle; give one sheet, the context and the "
            f"candidates, or 3, 5 or 8 context panels and up to {MAX_CANDIDATES} candidates"
        )


def _named_context(names: list[str]) -> int | None:
    """How many of the first paths their names call the context. Their order stays as given."""
    try:
        indices, context = in_order(names, "")
    except UserError:
        return None
    return context if context and max(indices[:context]) < context else None


def _reading(
    pictures: list[Picture], names: list[str], source: str, grid: Grid | None, context: int | None
) -> Reading:
    if context is None:
        largest = max(pictures, key=lambda x: x.grey.size)
        others = [x for x in pictures if x is not largest]
        pictures = [largest, *others] if _dwarfs(largest, others) else pictures
        context = _context_by_order(pictures, names, source)

    def loose(part: list[Picture], inset_frames: bool = True) -> tuple[list[Cutout], str | None]:
        return loose_cutouts(part, [names[x.index] for x in part], inset_frames)

    first, rest = pictures[:context], pictures[context:]
    if context == 1 and not grid and (tiled := _tiled(first[0], rest)):
        return tiled
    if context == 1:
        matrix = sheet.half_of(first[0], "matrix", names[first[0].index], grid)
    else:
        cutouts, unsure = loose(first)
        gap = context if context in MATRIX_SHAPES else find_gap(cutouts)
        if gap is None:
            raise UserError(
                f"{source}: the {_ORDINALS[context]} context panel is not empty, nor is just one "
                "other; leave it out, or add any that are missing: a matrix has 3, 5 or 8"
            )
        matrix = Reading(cutouts, gap=gap, unsure=unsure)
    if len(rest) == 1 and rest[0].grey.size > 1.9 * first[0].grey.size:
        return matrix.with_candidates(
            sheet.half_of(rest[0], "candidates", names[rest[0].index], grid)
        )
    offered, unsure = loose(rest)
    if len(offered) > MAX_CANDIDATES:
        raise UserError(f"{source}: has over {MAX_CANDIDATES} candidates; leave some out")
    if context > 1:
        of_one_size = len({x.grey.shape for x in pictures}) == 1
        if of_one_size and not alike(matrix.matrix[0].size[0], offered[0].size[0]):
            # A square that only one half has in every panel belongs to the puzzle.
            matrix = replace(matrix, matrix=loose(first, inset_frames=False)[0])
            offered, unsure = loose(rest, inset_frames=False)
        size = matrix.matrix[0].size
        if unsure and abs(offered[0].size / size - 1).max() < 0.06:
            # Uneven crops of nearly the context's size come from the same picture.
            offered = [replace(cutout, size=size) for cutout in offered]
    return matrix.with_candidates(Reading(candidates=offered, unsure=unsure))


def _tiled(matrix: Picture, candidates: list[Picture]) -> Reading | None:
    """Divides a matrix that is exactly so many candidates high and wide, with nothing between."""
    side, grey = len(candidates[0].grey), matrix.grey
    shape = len(grey) / side, grey.shape[1] / side
    if {x.grey.shape for x in candidates} != {(side, side)} or shape not in MATRIX_SHAPES.values():
        return None
    # The rims of the cells, and of the candidates, must be free of lines.
    rims = [grey[::side].ravel(), grey[:, ::side].ravel(), *(rim_of(x.grey) for x in candidates)]
    if np.mean(np.concatenate(rims) < np.median(grey[::4, ::4]) - 24) > 0.05:
        return None
    ys, xs = (np.arange(side / 2, length, side) for length in grey.shape)
    cutouts = [Cutout.of(matrix, rectangle(x, y, side)) for y in ys for x in xs]
    offered = [Cutout.of(x, rectangle(side / 2, side / 2, side)) for x in candidates]
    return None if (gap := find_gap(cutouts)) is None else Reading(cutouts, offered, gap)


def _dwarfs(one: Picture, others: list[Picture]) -> bool:
    return min(one.grey.shape) > 1.7 * max(min(other.grey.shape) for other in others)


def _context_by_order(pictures: list[Picture], names: list[str], source: str) -> int:
    """Returns how many of the pictures are the context, with the empty cell if that is one."""
    count = len(pictures)
    if _dwarfs(pictures[0], pictures[1:]) and count <= 13:
        return 1
    # The empty cell may be a file too. Among 16, a blank ninth is one of PGM's candidates.
    places = [8] if count > 13 else [x for x in (8, 5, 3) if x + 2 < count]
    gaps = [x for x in places if sign_of(loose_cutouts([pictures[x]], [names[x]])[0][0].panel())]
    if count == 17 and gaps:
        return 9
    if count > 13:
        return 9 if gaps and count != 16 and np.ptp(pictures[8].grey) < 8 else 8
    if len(gaps) != 1:
        raise UserError(
            f"{source}: {count} pictures make no puzzle by their order alone, which does not say "
            "how many are the matrix; name them context# and candidate#"
        )
    return gaps[0] + 1
