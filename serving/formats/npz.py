"""One puzzle in the npz layout of PGM or of the RAVEN family."""

import io
import math
import os
import zipfile
from pathlib import Path
from threading import Lock
from typing import IO

import numpy as np
from numpy.lib import format as npy

from serving.common.errors import UserError
from serving.formats import rules
from serving.formats.panels import as_panels
from serving.formats.puzzle import CONTEXT_PANELS, Puzzle, name_fields

#: The largest puzzle file, both as stored and once decompressed.
MAX_BYTES = 64 * 2**20

_KEYS = ("image", "target", "meta_target", "relation_structure_encoded", "meta_matrix", "structure")
_META_TARGET_BITS = {"pgm": len(rules.PGM_BITS), "raven": len(rules.RAVEN_BITS)}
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
    return from_arrays(_arrays(data, source), source)


def from_arrays(arrays: dict[str, np.ndarray], source: str) -> Puzzle:
    """Makes a puzzle from arrays under the official keys, of which only `image` is needed."""
    panels = as_panels(arrays["image"], source)
    family = _family(arrays, source)
    matrix = meta_target = None
    names: tuple[str, ...] = ()
    if family is not None:
        width = _META_TARGET_BITS[family]
        meta_target = _bits(arrays, "meta_target", 1, width, source)
        if family == "pgm" and (matrix := _pgm_matrix(arrays, source)) is not None:
            names = rules.decode_pgm_rules(matrix)
        if family == "raven" and (matrix := _bits(arrays, "meta_matrix", 8, 9, source)) is not None:
            names = rules.decode_raven_rules(matrix)
    known = matrix if meta_target is None else meta_target
    return Puzzle(
        context=panels[:CONTEXT_PANELS],
        candidates=panels[CONTEXT_PANELS:],
        source=source,
        answer=_answer(arrays.get("target"), source),
        family=family,
        rules=names,
        meta_target=None if known is None else known.max(axis=0),
        layout=_layout(arrays.get("structure"), source),
        labels={key: values for key, values in arrays.items() if key != "image"},
    )


def _bits(
    arrays: dict[str, np.ndarray], key: str, rows: int, width: int, source: str
) -> np.ndarray | None:
    """Returns up to `rows` rows of bits, if the key is there."""
    if (found := arrays.get(key)) is None:
        return None
    fits = found.shape[-1:] == (width,) and 0 < found.size <= rows * width
    if not fits or not _all_within(found, 0, 1) or (found % 1).any():
        shape = (rows, width) if rows > 1 else (width,)
        raise UserError(
            f"{source}: '{key}' must be zeros and ones of shape {shape}, but is "
            f"{found.dtype} of shape {found.shape}; correct it or leave it out"
        )
    return found.astype(np.uint8).reshape(-1, width)


def _pgm_matrix(arrays: dict[str, np.ndarray], source: str) -> np.ndarray | None:
    if "relation_structure_encoded" in arrays or "relation_structure" not in arrays:
        return _bits(arrays, "relation_structure_encoded", 4, len(rules.PGM_BITS), source)
    words = " ".join(_strings(arrays["relation_structure"])).split()
    if len(words) not in (3, 6, 9, 12) or not set(words) <= set(rules.PGM_BITS):
        raise UserError(
            f"{source}: 'relation_structure' must hold 1 to 4 triples such as shape size XOR, "
            f"but holds {' '.join(words)[:60]!r}; correct it or leave it out"
        )
    return np.array([rules.pgm_meta_target(words[at : at + 3]) for at in range(0, len(words), 3)])


def _arrays(data: bytes, source: str) -> dict[str, np.ndarray]:
    """Loads the arrays that a puzzle needs, and no others."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = {info.filename.removesuffix(".npy"): info for info in archive.infolist()}
            if "image" not in members:
                raise UserError(
                    f"{source}: has no 'image' key, only {sorted(members)[:8]}; "
                    "expected a PGM or RAVEN puzzle file"
                )
            check_size(sum(info.file_size for info in members.values()), source)
            # The strings repeat the bits, and re-saves often pickle them.
            keys = [*_KEYS, *["relation_structure"] * ("relation_structure_encoded" not in members)]
            return {key: _array(archive, members[key], source) for key in keys if key in members}
    except UserError:
        raise
    except Exception as error:
        # Damaged bytes surface as a dozen exception types from zipfile, zlib and NumPy.
        raise UserError(
            f"{source}: damaged, truncated or not an npz file ({error}); copy or save it again"
        ) from error


def read_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    """Returns an npy stream's shape, whether it is in Fortran order, and its type."""
    old = npy.read_magic(file) == (1, 0)
    with _HEADER_LOCK:
        return (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(file)


def _array(archive: zipfile.ZipFile, member: zipfile.ZipInfo, source: str) -> np.ndarray:
    with archive.open(member) as file:
        shape, fortran, dtype = read_header(file)
        if dtype.hasobject:
            raise UserError(
                f"{source}: '{member.filename.removesuffix('.npy')}' is a pickled array, "
                "which is never loaded; save it as plain numbers or strings"
            )
        size = math.prod(shape) * dtype.itemsize
        check_size(size, source)
        # Asking for one byte more reaches the member's end, where its checksum is verified.
        values = np.frombuffer(file.read(max(size, 0) + 1), dtype)
        return values.reshape(shape, order="F" if fortran else "C")


def _all_within(values: np.ndarray, low: int, high: int) -> bool:
    return values.dtype.kind in "biuf" and bool(low <= values.min() and values.max() <= high)


def _answer(target: np.ndarray | None, source: str) -> int | None:
    if target is None:
        return None
    if target.size != 1 or not _all_within(target, 0, 7) or target.item() % 1:
        found = repr(target.item()) if target.size == 1 else f"of shape {target.shape}"
        raise UserError(f"{source}: 'target' is {found}; expected one whole number from 0 to 7")
    return int(target.item())


def _family(arrays: dict[str, np.ndarray], source: str) -> str | None:
    if "relation_structure_encoded" in arrays or "relation_structure" in arrays:
        return "pgm"
    if "meta_matrix" in arrays or "structure" in arrays:
        return "raven"
    for family, bits in _META_TARGET_BITS.items():
        if "meta_target" in arrays and arrays["meta_target"].size == bits:
            return family
    prefix = name_fields(source)[0].lower()
    return prefix if prefix in _META_TARGET_BITS else None


def _layout(structure: np.ndarray | None, source: str) -> str | None:
    for name in [] if structure is None else _strings(structure):
        if name in rules.RAVEN_LAYOUTS:
            return rules.RAVEN_LAYOUTS[name]
    folder = Path(source.replace(":", "/")).parent.name
    return folder if folder in rules.RAVEN_LAYOUTS.values() else None


def _strings(values: np.ndarray) -> list[str]:
    items = values.ravel().tolist()
    return [x.decode(errors="replace") if isinstance(x, bytes) else str(x) for x in items]
