"""Finds the puzzles in a file, a folder or an archive, without reading them yet."""

import errno
import lzma
import os
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any, NoReturn

from serving.common.errors import UserError
from serving.formats.answer_key import ANSWER_KEY
from serving.formats.archives import zip_stream
from serving.formats.entry import Entry
from serving.formats.npz import check_size, read_bytes
from serving.formats.pictures.picture_folder import is_picture, picture_entries
from serving.formats.pictures.picture_order import natural
from serving.formats.pictures.sheet import parse_sheet
from serving.formats.pictures.stated_grid import Grid

#: The file that marks a folder of shards, and the shards' names.
MANIFEST, SHARD = "prepared.json", "shard-{:05d}.tar"

_LASTING = (None, errno.ENOENT, errno.ELOOP, errno.EISDIR, errno.EINVAL)
_DAMAGE = (
    *(OSError, EOFError, ValueError, RuntimeError),
    *(tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError),
)


def find_entries(path: Path, *, ordered: bool = True, grid: Grid | None = None) -> Iterator[Entry]:
    """Yields at least one entry.

    Args:
        path: An npz file, a sheet, a folder tree, a prepared folder, or a tar or zip archive.
        ordered: Whether to sort a folder's names, 2 before 10. Without, memory does not
            grow with their number.
        grid: Where the panels lie in pictures, if that is not to be found from them.

    Raises:
        UserError: The path holds no puzzles, or cannot be read to its end.
    """
    if not path.exists():
        raise UserError(f"{path}: no such file or folder; check the path")
    found = False
    try:
        for entry in _entries(path, ordered, grid):
            found = True
            yield entry
    except UserError:
        raise
    except PermissionError as error:
        raise UserError(f"{error.filename}: {error.strerror}; make it readable") from error
    except _DAMAGE as error:
        raise _damaged(str(path), error) from error
    if not found:
        raise UserError(
            f"{path}: holds no .npz files; give a puzzle file or archive, or the folder that "
            "the pictures themselves are in"
        )


def _entries(path: Path, ordered: bool, grid: Grid | None) -> Iterator[Entry]:
    if (path / MANIFEST).is_file():
        for shard in sorted(path.glob("shard-*.tar")):
            yield from _tar_entries(shard)
    elif (path / ANSWER_KEY).is_file():
        yield from picture_entries(path, grid)
    elif path.is_dir():
        unreadable: list[OSError] = []
        file = None
        for file in _walk(str(path), ordered, set(), unreadable):
            yield Entry(file, os.path.relpath(file, path), partial(read_bytes, file))
        if unreadable:
            folders = ", ".join(str(error.filename) for error in unreadable)
            raise UserError(f"{folders}: {unreadable[0].strerror}; make it readable or move it")
        if file is None:
            yield from picture_entries(path, grid)
    elif path.suffix.lower() == ".npz":
        yield Entry(str(path), path.name, partial(read_bytes, path))
    elif is_picture(path):
        yield Entry(
            str(path), path.name, partial(read_bytes, path), partial(parse_sheet, grid=grid)
        )
    # Tar first: a plain tar of npz files ends in a zip directory, so it passes for a zip.
    elif tarfile.is_tarfile(path):
        yield from _tar_entries(path)
    elif zipfile.is_zipfile(path):
        yield from _zip_entries(path)
    else:
        raise UserError(
            f"{path}: not an .npz file, a picture or a whole tar or zip archive; "
            "give one of those, or a folder"
        )


def may_pass(error: BaseException | None) -> bool:
    """Tells a failure to read, or a missing permission, from a fault in the data."""
    return isinstance(error, OSError) and error.errno not in _LASTING


def _damaged(source: str, cause: BaseException | str) -> UserError:
    if isinstance(cause, OSError) and may_pass(cause):
        return UserError(f"{source}: cannot be read ({cause.strerror}); mend that and run again")
    return UserError(f"{source}: the archive is damaged or truncated ({cause}); fetch it again")


def _is_puzzle(name: str) -> bool:
    """Accepts npz files, except the attribute files that macOS leaves beside them."""
    *folders, file = name.replace("\\", "/").split("/")
    return file.lower().endswith(".npz") and not file.startswith("._") and "__MACOSX" not in folders


def _walk(folder: str, ordered: bool, visited: set[str], errors: list[OSError]) -> Iterator[str]:
    """Yields a folder's puzzle files, then those of its subfolders. Links are followed once."""
    if (real := os.path.realpath(folder)) in visited:
        return
    visited.add(real)
    subfolders = []
    try:
        with os.scandir(folder) as items:
            for item in sorted(items, key=lambda x: natural(x.name)) if ordered else items:
                if item.is_dir():
                    subfolders += [item.path] * (item.name != "__MACOSX")
                elif _is_puzzle(item.name):
                    yield item.path.removeprefix(f".{os.sep}")
    except OSError as error:
        errors.append(error)
    for subfolder in subfolders:
        yield from _walk(subfolder, ordered, visited, errors)


def _member(archive: Path, name: str, size: int, opener: Callable[[], IO[bytes] | Any]) -> Entry:
    source = f"{archive}:{name}"

    def load() -> bytes:
        check_size(size, source)
        try:
            return opener().read(size)
        except UserError:
            raise
        except _DAMAGE as error:
            raise _damaged(source, error) from error

    return Entry(source, name, load)


def _zip_entries(path: Path) -> Iterator[Entry]:
    with path.open("rb") as file:
        for info in zip_stream.members(file):
            if _is_puzzle(info.filename):
                opener = partial(zip_stream.open_member, file, info)
                yield _member(path, info.filename, info.file_size, opener)


def _refuse_link(source: str) -> NoReturn:
    raise UserError(
        f"{source}: is a link, not a file; pack the archive with tar -h --hard-dereference"
    )


def _tar_entries(path: Path) -> Iterator[Entry]:
    with tarfile.open(path) as archive:
        while (member := archive.next()) is not None:
            # TarFile remembers every header, and PGM's archives hold 1.4 million.
            archive.members.clear()  # type: ignore[attr-defined]
            if _is_puzzle(member.name) and not member.isdir():
                opener = partial(archive.extractfile, member)
                link = partial(_refuse_link, f"{path}:{member.name}")
                yield _member(path, member.name, member.size, opener if member.isfile() else link)
        # tarfile takes a cut or broken header for the end. A true end is followed by zeros,
        # and reading them all verifies a compressed archive's checksum.
        assert archive.fileobj is not None
        blocks = iter(partial(archive.fileobj.read, 2**20), b"")
        if {any(block) for block in blocks} != {False}:
            raise _damaged(str(path), "it has no end marker")
