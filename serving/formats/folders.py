"""Lists the files of a folder tree."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from serving.common.errors import UserError
from serving.formats.npz import read_bytes
from serving.formats.pictures.picture_order import natural
from serving.formats.stored import StoredFile, is_litter


def stored_file(path: str, name: str) -> StoredFile:
    return StoredFile(path, name, partial(read_bytes, path), lambda: Path(path).open("rb"))


def folder_files(folder: Path, ordered: bool) -> Iterator[StoredFile]:
    """Yields a folder's files, then those of its subfolders. Links are followed once.

    Raises:
        UserError: Some subfolders cannot be read. All the others have been by then.
    """
    unreadable: list[OSError] = []
    for path in _walk(str(folder), ordered, set(), unreadable):
        if not is_litter(name := os.path.relpath(path, folder)):
            yield stored_file(path, name)
    if unreadable:
        folders = ", ".join(str(error.filename) for error in unreadable)
        raise UserError(f"{folders}: {unreadable[0].strerror}; make it readable or move it")


def _walk(folder: str, ordered: bool, visited: set[str], errors: list[OSError]) -> Iterator[str]:
    if (real := os.path.realpath(folder)) in visited:
        return
    visited.add(real)
    subfolders = []
    try:
        with os.scandir(folder) as items:
            for item in sorted(items, key=lambda x: natural(x.name)) if ordered else items:
                if not item.is_dir():
                    yield item.path.removeprefix(f".{os.sep}")
                elif item.name != "__MACOSX":
                    subfolders.append(item.path)
    except OSError as error:
        errors.append(error)
    for subfolder in subfolders:
        yield from _walk(subfolder, ordered, visited, errors)
