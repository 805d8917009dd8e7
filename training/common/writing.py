"""Safe ways to write: whole files or none, and one process at a time."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from filelock import FileLock, Timeout

from serving.common.errors import UserError


class InUseError(UserError):
    """Another process holds a folder's lock."""


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Names the file when writing fails, which the error of a full disk does not."""
    try:
        yield
    except OSError as error:
        cause = error.strerror or error
        raise UserError(f"{path}: cannot be written ({cause}); mend that and rerun") from error


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Opens a file that takes the place of `path` only once it is whole and on disk."""
    partial = path.with_name(f".{path.name}.partial")
    with writing_to(path):
        try:
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode(errors="backslashreplace"))


def write_json(path: Path, value: dict[str, Any]) -> None:
    write_text(path, json.dumps(value, indent=2) + "\n")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keeps other processes out. The lock ends with the process, however that ends."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock", timeout=0).acquire()
    except Timeout as error:
        raise InUseError(
            f"{folder}: is in use by another process; wait for it or use another folder"
        ) from error
    with lock:
        yield
