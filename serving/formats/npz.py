"""One puzzle as an npz file: of any kind, or in the layout of PGM or of the RAVEN family."""

import io
import math
import os
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import IO

import numpy as np
from numpy.lib import format as npy

from serving.common.errors import UserError
from serving.formats import labels
from serving.formats.fitting import is_coloured, to_grey
from serving.formats.gap import with_gap
from serving.formats.panels import as_any_panels, as_panels
from serving.formats.puzzle import CONTEXT_PANELS, Puzzle

#: The largest puzzle file, both as stored and once decompressed.
MAX_BYTES = 64 * 2**20

_PANEL_KEYS = ("context", "candidates")
#: NumPy reads a header with Python's `ast`, which can raise `SystemError` when two threads are
#: in it (CPython bug 106905). A good file would then count as damaged.
_HEADER_LOCK = Lock()


def read_npz(path: str | os.PathLike[str]) -> Puzzle:
    """Reads one puzzle file.

    Raises:
        UserError: The file is missing, damaged, too large or no puzzle.
    """
    return parse_npz(read_bytes(path), str(path))


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    """Returns a file's content, if it is within the limit."""
    try:
        with Path(path).open("rb") as file:
            check_size(os.fstat(file.fileno()).st_size, str(path))
            return file.read(MAX_BYTES)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}; check the path") from error


def check_size(size: int, source: str) -> None:
    """Refuses a size over the limit, before anything is allocated for it."""
    if size > MAX_BYTES:
        raise UserError(
            f"{source}: holds {size / 2**20:,.0f} MB, over the limit of "
            f"{MAX_BYTES // 2**20} MB; save one puzzle a file"
        )


def parse_npz(data: bytes, source: str) -> Puzzle:
    """Decodes the bytes of a puzzle file. `source` names it in the result and in errors."""
    arrays, pickled = {}, []
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = {info.filename.removesuffix(".npy"): info for info in archive.infolist()}
            needed = (*_panel_keys(members, source), "target", "gap")
            check_size(sum(info.file_size for info in members.values()), source)
            for key in filter(members.get, [*needed, *labels.optional_keys(members)]):
                if (array := _array(archive, members[key], source)) is not None:
                    arrays[key] = array
                elif key in needed:
                    ragged = ", all of one size, since NumPy pickles ragged panels"
                    raise UserError(
                        f"{source}: '{key}' is a pickled array, which is never loaded; "
                        f"save it as plain numbers{ragged if key in _PANEL_KEYS else ''}"
                    )
                else:
                    pickled.append(key)
    except UserError:
        raise
    except Exception as error:
        # Damaged bytes surface as a dozen exception types from zipfile, zlib and NumPy.
        raise UserError(
            f"{source}: damaged, truncated or not an npz file ({error}); copy or save it again"
        ) from error
    return from_arrays(arrays, source, pickled)


def from_arrays(
    arrays: dict[str, np.ndarray], source: str, unreadable: Sequence[str] = ()
) -> Puzzle:
    """Makes a puzzle from `image`, or from `context` and `candidates`, and any labels.

    `unreadable` names the optional keys that the file has but that could not be loaded.
    """
    if all(key in arrays for key in _PANEL_KEYS):
        panels = as_any_panels(arrays["context"], arrays["candidates"], source)
        context_count = len(arrays["context"])
    else:
        panels, context_count = as_panels(arrays["image"], source), CONTEXT_PANELS
    greys = to_grey(panels)
    puzzle = Puzzle(
        context=greys[:context_count],
        candidates=greys[context_count:],
        source=source,
        colours=panels if is_coloured(panels) else None,
        ignored=tuple(unreadable),
    )
    gap = labels.index_in(arrays, "gap", context_count + 1, "cells", source)
    return with_gap(labels.labelled(puzzle, arrays), gap)


def split_key(data: bytes) -> object:
    """Returns the value of a file's key `split`, or None if it has none, and loads no panel."""
    # `parse_npz` reports a file that is damaged.
    with suppress(Exception), zipfile.ZipFile(io.BytesIO(data)) as archive:
        values = _array(archive, archive.getinfo("split.npy"), "")
        if values is None:
            return "a pickled array"
        return values.item() if values.size == 1 else values
    return None


def _panel_keys(keys: dict[str, zipfile.ZipInfo], source: str) -> tuple[str, ...]:
    if all(key in keys for key in _PANEL_KEYS):
        return _PANEL_KEYS
    if "image" in keys:
        return ("image",)
    if keys and not any(member.filename.endswith(".npy") for member in keys.values()):
        raise UserError(
            f"{source}: is a document or a zip archive, not a picture or an npz file; "
            "give a screenshot of the puzzle, or a file from within the archive"
        )
    raise UserError(
        f"{source}: has no 'image' key, only {sorted(keys)[:8]}; expected a PGM or RAVEN "
        "puzzle file, or the keys 'context' and 'candidates'"
    )


def read_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    """Returns an npy stream's shape, whether it is in Fortran order, and its type."""
    old = npy.read_magic(file) == (1, 0)
    with _HEADER_LOCK:
        return (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(file)


def _array(archive: zipfile.ZipFile, member: zipfile.ZipInfo, source: str) -> np.ndarray | None:
    """Returns None for a pickled array, since loading one can run any code."""
    with archive.open(member) as file:
        shape, fortran, dtype = read_header(file)
        if dtype.hasobject:
            return None
        size = math.prod(shape) * dtype.itemsize
        check_size(size, source)
        # Asking for one byte more reaches the member's end, where its checksum is verified.
        values = np.frombuffer(file.read(max(size, 0) + 1), dtype)
        return values.reshape(shape, order="F" if fortran else "C")
