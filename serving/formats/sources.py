"""Finds puzzles in a file, a folder or an archive, and reads them one at a time."""

import lzma
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, NoReturn

from serving.errors import UserError
from serving.formats.npz import check_size, parse_npz, read_npz
from serving.formats.puzzle import Puzzle

#: A puzzle's source, and the function that reads it.
Entry = tuple[str, Callable[[], Puzzle]]
ErrorHandler = Callable[[UserError], None]

_DAMAGE = (
    *(OSError, EOFError, ValueError, RuntimeError),
    *(tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError),
)


def _raise(error: UserError) -> NoReturn:
    raise error


def read_puzzles(
    path: str | os.PathLike[str],
    *,
    select: Callable[[str], bool] | None = None,
    on_error: ErrorHandler = _raise,
) -> Iterator[Puzzle]:
    """Yields the puzzles in an npz file, a folder tree, or a tar or zip archive.

    Archives are streamed in their own order and never extracted. Folders are read in
    natural order, 2 before 10.

    Args:
        path: The file, folder or archive.
        select: Given each puzzle's source, says whether to read it.
        on_error: Given the error for each bad file, after which reading goes on. By
            default the first error is raised.
    """
    path, found = Path(path), False
    try:
        for source, read in _entries(path):
            found = True
            if select is None or select(source):
                try:
                    puzzle = read()
                except UserError as error:
                    on_error(error)
                else:
                    yield puzzle
        if not found:
            raise UserError(f"{path}: holds no .npz files; give a puzzle file, folder or archive")
    except UserError as error:
        on_error(error)


def _entries(path: Path) -> Iterator[Entry]:
    if not path.exists():
        raise UserError(f"{path}: no such file or folder; check the path")
    try:
        if path.is_dir():
            yield from _folder_entries(path)
        elif path.suffix.lower() == ".npz":
            yield str(path), partial(read_npz, path)
        # Tar first: a plain tar of npz files ends in a zip directory, so it passes for a zip.
        elif tarfile.is_tarfile(path):
            yield from _tar_entries(path)
        elif zipfile.is_zipfile(path):
            yield from _zip_entries(path)
        else:
            raise UserError(
                f"{path}: not an .npz file or a whole tar or zip archive; "
                "give one of those, or a folder"
            )
    except UserError:
        raise
    except PermissionError as error:
        raise UserError(f"{error.filename}: {error.strerror}; make it readable") from error
    except _DAMAGE as error:
        raise _damaged(str(path), error) from error


def _damaged(source: str, cause: object) -> UserError:
    return UserError(f"{source}: the archive is damaged or truncated ({cause}); fetch it again")


def _is_puzzle(name: str) -> bool:
    """Accepts npz files, except the attribute files that macOS leaves beside them."""
    path = PurePosixPath(name)
    hidden = path.name.startswith("._") or "__MACOSX" in path.parts
    return path.suffix.lower() == ".npz" and not hidden


def _natural(name: str) -> list[int | str]:
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]+)", name))]


def _folder_entries(root: Path) -> Iterator[Entry]:
    visited = set()
    unreadable: list[OSError] = []
    for folder, subfolders, names in os.walk(root, onerror=unreadable.append, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:
            subfolders.clear()
            continue
        visited.add(real)
        subfolders[:] = sorted(set(subfolders) - {"__MACOSX"}, key=_natural)
        for name in sorted(filter(_is_puzzle, names), key=_natural):
            file = Path(folder, name)
            yield str(file), partial(read_npz, file)
    if unreadable:
        folders = ", ".join(str(error.filename) for error in unreadable)
        raise UserError(f"{folders}: {unreadable[0].strerror}; make it readable or move it")


def _read_member(open_member: Callable[[], IO[bytes] | None], size: int, source: str) -> Puzzle:
    check_size(size, source)
    try:
        file = open_member()
        data = file.read(size) if file else b""
    except _DAMAGE as error:
        raise _damaged(source, error) from error
    return parse_npz(data, source)


def _zip_entries(path: Path) -> Iterator[Entry]:
    with zipfile.ZipFile(path) as archive:
        for info in archive.infolist():
            if _is_puzzle(info.filename) and not info.is_dir():
                source = f"{path}:{info.filename}"
                opener = partial(archive.open, info)
                yield source, partial(_read_member, opener, info.file_size, source)


def _tar_entries(path: Path) -> Iterator[Entry]:
    with tarfile.open(path) as archive:
        while (member := archive.next()) is not None:
            # TarFile remembers every header, and PGM's archives hold 1.4 million.
            archive.members.clear()  # type: ignore[attr-defined]
            if _is_puzzle(member.name) and not member.isdir():
                source = f"{path}:{member.name}"
                if member.isfile():
                    opener = partial(archive.extractfile, member)
                    yield source, partial(_read_member, opener, member.size, source)
                else:
                    advice = (
                        "is a link, not a file; pack the archive with tar -h --hard-dereference"
                    )
                    yield source, partial(_raise, UserError(f"{source}: {advice}"))
        # tarfile takes a cut or broken header for the end. A true end is followed by zeros,
        # and reading them all verifies a compressed archive's checksum.
        assert archive.fileobj is not None
        blocks = iter(partial(archive.fileobj.read, 2**20), b"")
        if {any(block) for block in blocks} != {False}:
            raise _damaged(str(path), "it has no end marker")
