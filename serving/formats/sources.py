"""Reads the puzzles in a file, a folder or an archive, one at a time."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from serving.common.cli import note
from serving.common.errors import UserError, raise_error
from serving.formats.entries import NoteHandler, find_entries
from serving.formats.entry import Entry
from serving.formats.pictures.stated_grid import Grid
from serving.formats.puzzle import Puzzle

ErrorHandler = Callable[[UserError], None]


def read_puzzles(
    path: str | os.PathLike[str],
    *,
    select: Callable[[str], bool] | None = None,
    on_error: ErrorHandler = raise_error,
    grid: Grid | str | None = None,
    on_note: NoteHandler = note,
) -> Iterator[Puzzle]:
    """Yields the puzzles in an npz or Parquet file, a folder tree, or a tar or zip archive.

    Archives are streamed in their own order and never extracted. Folders are read in
    natural order, 2 before 10. A picture of a whole puzzle is read too, and so is a folder
    of them, or of one puzzle's panels, or of such folders.

    Args:
        path: The file, folder or archive, or a puzzle's `source` such as `ARCHIVE:MEMBER`.
        select: Given each puzzle's source, says whether to read it.
        on_error: Given the error for each bad file, after which reading goes on. By
            default the first error is raised.
        grid: Where the panels lie in pictures, if that is not to be found from them.
        on_note: Given one line about the files that were left out, if any were. By default it
            goes to standard error.
    """
    grid = Grid.parse(grid) if isinstance(grid, str) else grid
    entries = find_entries(Path(path), grid=grid, on_note=on_note)
    return read_entries((x for x in entries if select is None or select(x.source)), on_error)


def read_entries(entries: Iterable[Entry], on_error: ErrorHandler) -> Iterator[Puzzle]:
    """Reads entries as `read_puzzles` does those of a path."""
    try:
        for entry in entries:
            try:
                puzzle = entry.parse(entry.load(), entry.source)
            except UserError as error:
                on_error(error)
            else:
                yield replace(puzzle, split=entry.split.name)
    except UserError as error:
        on_error(error)
