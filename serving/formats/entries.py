"""Finds the puzzles in a file, a folder or an archive, without reading them yet."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath

from serving.common.cli import note
from serving.common.errors import UserError, raise_error
from serving.formats.archives import archive_listing, tar_files
from serving.formats.entry import Entry
from serving.formats.folders import folder_files, stored_file
from serving.formats.npz import split_key
from serving.formats.parquet import parquet_entries
from serving.formats.pictures import picture
from serving.formats.pictures.picture_folder import PictureFolders, is_picture
from serving.formats.pictures.sheet import parse_sheet
from serving.formats.pictures.stated_grid import Grid
from serving.formats.prepared import INDEX, MANIFEST, SHARD_PATTERN
from serving.formats.splits import Split, is_official, is_split_list, split_of, stated_split
from serving.formats.stored import Listing, StoredFile, explaining, is_temporary, plain_name

NoteHandler = Callable[[str], None]

#: Files that come with datasets, and that nobody takes for puzzles. RAVEN has an XML file for each.
_COMPANIONS = ("license", "licence", "readme")
_MOST_NAMED = 3
_NO_LISTS = "a list of a split is not read; sort the puzzles into folders train, val and test"


def find_entries(
    path: Path,
    *,
    ordered: bool = True,
    grid: Grid | None = None,
    on_note: NoteHandler = note,
    on_doubt: NoteHandler | None = None,
) -> Iterator[Entry]:
    """Yields at least one entry.

    Args:
        path: An npz or Parquet file, a sheet, a folder tree, a prepared folder, a tar or zip
            archive, or `ARCHIVE:MEMBER`.
        ordered: Whether to sort a folder's names, 2 before 10. Without, memory does not
            grow with the number of npz files.
        grid: Where the panels lie in pictures, if that is not to be found from them.
        on_note: Given one line about the files that were left out, if any were.
        on_doubt: Told after the last entry, if a list of a split was left out although some
            entries have no split. An archive may have that list at its end.

    Raises:
        UserError: The path holds no puzzles, or cannot be read to its end.
    """
    left_out, empty, root = _LeftOut(), True, root_name(path)
    unnamed = False
    with explaining(str(path)):
        if path.exists():
            entries = _entries(path, ordered, grid, left_out)
        else:
            entries = _member_entries(path, grid)
        try:
            for entry in entries:
                empty = False
                placed = _with_split(entry, root)
                unnamed |= placed.split == Split()
                yield placed
        except UserError:
            left_out.mention(path, on_note)
            raise
    if empty:
        others = f", only {left_out}" if left_out.count else ""
        raise UserError(
            f"{path}: holds no .npz files, Parquet files or pictures{others}; give a puzzle file, "
            "or a folder or an archive of them"
        )
    left_out.mention(path, on_note)
    if on_doubt and unnamed and left_out.split_list:
        on_doubt(f"{left_out.split_list}: {_NO_LISTS}")


def _with_split(entry: Entry, root: str) -> Entry:
    """An npz file may state its split, so it is loaded now unless it has an official name."""
    stated = entry.split
    if entry.name.lower().endswith(".npz") and not is_official(entry.name):
        try:
            data = entry.load()
        except UserError as error:
            entry = entry._replace(load=partial(raise_error, error))
        else:
            entry = entry._replace(load=lambda: data)
            stated = stated_split(split_key(data), entry.name)
    return entry._replace(split=stated if stated.doubt else split_of(entry.name, root, stated.name))


def root_name(path: Path) -> str:
    """Returns the name of the folder or archive in which a path's puzzles lie."""
    path = Path(os.path.abspath(path))  # noqa: PTH100  A link's own name counts.
    if path.is_file() and (path.suffix.lower() in (".npz", ".parquet") or is_picture(path)):
        return path.parent.name
    return "" if (path / MANIFEST).is_file() else path.name


def split_member(path: Path) -> tuple[Path, str]:
    """Splits `ARCHIVE:MEMBER`. Either part may have colons of its own."""
    parts = str(path).split(":")
    for count in range(1, len(parts)):
        if (archive := Path(":".join(parts[:count]))).is_file():
            return archive, plain_name(":".join(parts[count:]))
    raise UserError(f"{path}: no such file or folder; check the path")


class _LeftOut:
    """Counts the files that are not used, and keeps the first names."""

    def __init__(self) -> None:
        self.count = 0
        self._names: list[str] = []
        #: A file such as `test.txt`, which probably names the puzzles of a split.
        self.split_list: str | None = None

    def add(self, name: str) -> None:
        path = PurePosixPath(name.lower())
        if is_split_list(name):
            self.split_list = name
        if path.suffix != ".xml" and path.stem not in _COMPANIONS:
            self.count += 1
            self._names = [*self._names, name][:_MOST_NAMED]

    def mention(self, path: Path, on_note: NoteHandler) -> None:
        if self.count:
            on_note(f"warning: {path}: left out {self}, as neither puzzles nor labelled pictures")

    def __str__(self) -> str:
        unnamed = self.count - len(self._names)
        return ", ".join(self._names) + (f" and {unnamed} more files" if unnamed else "")


def _entries(path: Path, ordered: bool, grid: Grid | None, left_out: _LeftOut) -> Iterator[Entry]:
    file = stored_file(str(path), path.name)
    if (path / MANIFEST).is_file():
        for shard in sorted(path.glob(SHARD_PATTERN)):
            yield from (Entry(x.source, x.name, x.read) for x in tar_files(shard))
    elif (path / INDEX).is_file():
        raise UserError(f"{path}: is only partly prepared; run the same prepare command again")
    elif path.is_dir():
        yield from _listed_entries(path, partial(folder_files, path, ordered), grid, left_out)
    elif path.suffix.lower() == ".npz":
        yield Entry(file.source, file.name, file.read)
    elif path.suffix.lower() == ".parquet":
        yield from parquet_entries(file)
    elif not is_picture(path) and (listing := archive_listing(path)):
        yield from _listed_entries(path, listing, grid, left_out)
    elif is_picture(path) or picture.has_picture_header(path):
        yield Entry(file.source, file.name, file.read, partial(parse_sheet, grid=grid))
    else:
        raise UserError(
            f"{path}: not an .npz file, a .parquet file, a picture or a whole tar or zip archive; "
            "give one of those, or a folder"
        )


def _listed_entries(
    root: Path, listing: Listing, grid: Grid | None, left_out: _LeftOut
) -> Iterator[Entry]:
    """Yields npz files and Parquet rows as they come, and then the puzzles made of pictures."""
    pictures, has_arrays = PictureFolders(str(root), root.resolve().name, grid), False
    for file in listing():
        if file.name.lower().endswith(".npz"):
            has_arrays = True
            yield Entry(file.source, file.name, file.read)
        elif file.name.lower().endswith(".parquet"):
            has_arrays = True
            yield from _rows_or_refusal(file)
        elif not pictures.add(file):
            left_out.add(plain_name(file.name))
    # Among npz files, a picture that no key names is more likely a plot than a puzzle.
    yield from pictures.entries(listing, has_arrays, left_out.add)


def _rows_or_refusal(file: StoredFile) -> Iterator[Entry]:
    """Makes a bad Parquet file one bad entry, so that it does not hide the files after it."""
    try:
        yield from parquet_entries(file)
    except UserError as error:
        if isinstance(error.__cause__, ImportError) or is_temporary(error.__cause__):
            raise
        yield Entry(file.source, file.name, partial(raise_error, error))


def _member_entries(path: Path, grid: Grid | None) -> Iterator[Entry]:
    """Yields the one puzzle that `ARCHIVE:MEMBER` names, or all in that folder of the archive."""
    archive, member = split_member(path)
    empty = True
    for entry in _entries(archive, True, grid, _LeftOut()):
        name = plain_name(entry.source.removeprefix(f"{archive}:"))
        if name == member:
            yield entry
            return
        if name.startswith((f"{member}/", f"{member}:")):
            empty = False
            yield entry
    if empty:
        raise UserError(f"{archive}: holds no puzzle named {member}; check the name")
