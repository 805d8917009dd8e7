"""One puzzle in the npz layout of PGM or of the RAVEN family."""

import io
import math
import os
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from serving.errors import UserError
from serving.formats import rules
from serving.formats.puzzle import CONTEXT_PANELS, PANEL_SIDE, Puzzle, name_fields

#: The largest puzzle file, both as stored and once decompressed.
MAX_BYTES = 64 * 2**20

_PANELS_FIRST = (16, PANEL_SIDE, PANEL_SIDE)
_PANELS_LAST = (PANEL_SIDE, PANEL_SIDE, 16)
_KEYS = ("image", "target", "meta_target", "relation_structure_encoded", "meta_matrix", "structure")
_META_TARGET_BITS = {"pgm": len(rules.PGM_BITS), "raven": 9}


def read_npz(path: str | os.PathLike[str]) -> Puzzle:
    """Reads one puzzle file.

    Raises:
        UserError: The file is missing, damaged, too large or no puzzle.
    """
    try:
        with Path(path).open("rb") as file:
            check_size(os.fstat(file.fileno()).st_size, str(path))
            data = file.read(MAX_BYTES)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}; check the path") from error
    return parse_npz(data, str(path))


def check_size(size: int, source: str) -> None:
    """Refuses a size over the limit, before anything is allocated for it."""
    if size > MAX_BYTES:
        raise UserError(
            f"{source}: holds {size / 2**20:,.0f} MB, over the limit of "
            f"{MAX_BYTES // 2**20} MB; save one puzzle a file"
        )


def parse_npz(data: bytes, source: str) -> Puzzle:
    """Decodes the bytes of a puzzle file. `source` names it in the result and in errors."""
    arrays = _arrays(data, source)
    panels = _panels(arrays["image"], source)
    family = _family(arrays, source)

    def bits(key: str, *shape: int) -> np.ndarray | None:
        found = arrays.get(key)
        if found is not None and (found.shape != shape or not _all_within(found, 0, 1)):
            raise UserError(
                f"{source}: '{key}' must be zeros and ones of shape {shape}, but is "
                f"{found.dtype} of shape {found.shape}; correct it or leave it out"
            )
        return None if found is None else found.astype(np.uint8)

    names: tuple[str, ...] = ()
    if family == "pgm" and (encoded := bits("relation_structure_encoded", 4, 12)) is not None:
        names = rules.decode_pgm_rules(encoded)
    if family == "raven" and (matrix := bits("meta_matrix", 8, 9)) is not None:
        names = rules.decode_raven_rules(matrix)
    return Puzzle(
        context=panels[:CONTEXT_PANELS],
        candidates=panels[CONTEXT_PANELS:],
        source=source,
        answer=_answer(arrays.get("target"), source),
        family=family,
        rules=names,
        meta_target=bits("meta_target", _META_TARGET_BITS[family]) if family else None,
        layout=_layout(arrays.get("structure"), source),
    )


def write_pgm_npz(path: Path, panels: np.ndarray, answer: int, triples: Sequence[str]) -> None:
    """Writes 16 panels with exactly PGM's keys, types and stored shape."""
    encoded = np.zeros((4, len(rules.PGM_BITS)), np.int64)
    encoded[: len(triples)] = [rules.pgm_meta_target([triple]) for triple in triples]
    np.savez_compressed(
        path,
        image=panels.astype(np.int64).reshape(_PANELS_LAST),
        target=np.int64(answer),
        meta_target=encoded.max(axis=0),
        relation_structure_encoded=encoded,
        relation_structure=np.array([triple.split() for triple in triples], "S"),
    )


def _arrays(data: bytes, source: str) -> dict[str, np.ndarray]:
    """Loads the arrays that a puzzle needs, and no others."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = {info.filename.removesuffix(".npy"): info for info in archive.infolist()}
            check_size(sum(info.file_size for info in members.values()), source)
            if "image" not in members:
                raise UserError(
                    f"{source}: has no 'image' key, only {sorted(members)[:8]}; "
                    "expected a PGM or RAVEN puzzle file"
                )
            return {key: _array(archive, members[key], source) for key in _KEYS if key in members}
    except UserError:
        raise
    except Exception as error:
        # Damaged bytes surface as a dozen exception types from zipfile, zlib and NumPy.
        raise UserError(
            f"{source}: damaged, truncated or not an npz file ({error}); copy or save it again"
        ) from error


def _array(archive: zipfile.ZipFile, member: zipfile.ZipInfo, source: str) -> np.ndarray:
    with archive.open(member) as file:
        old = npy.read_magic(file) == (1, 0)
        shape, fortran, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(
            file
        )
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


def _panels(image: np.ndarray, source: str) -> np.ndarray:
    if image.shape not in (_PANELS_FIRST, _PANELS_LAST):
        raise UserError(
            f"{source}: 'image' has shape {image.shape}; expected {_PANELS_FIRST}, "
            f"or {_PANELS_LAST} as in PGM"
        )
    if image.dtype.kind not in "iu" or not _all_within(image, 0, 255):
        raise UserError(
            f"{source}: 'image' ({image.dtype}) does not hold integers from 0 to 255; "
            "save it as uint8, with 255 for white"
        )
    pixels = np.array(image, np.uint8, order="C")
    if image.shape == _PANELS_LAST and _truly_panels_last(pixels.ravel()):
        return np.ascontiguousarray(pixels.transpose(2, 0, 1))
    return pixels.reshape(_PANELS_FIRST)


def _truly_panels_last(flat: np.ndarray) -> bool:
    """Tells a transposed re-save from PGM's own files, whose bytes are panel after panel.

    Both claim the shape (160, 160, 16). Under the right reading, neighbours in a row or
    column differ far less often. Pictures that tell nothing are read as PGM's are.
    """

    def changes(across: int) -> int:
        steps = (across, across * PANEL_SIDE)
        return sum(int(np.count_nonzero(flat[step:] != flat[:-step])) for step in steps)

    return changes(16) < 0.9 * changes(1)


def _answer(target: np.ndarray | None, source: str) -> int | None:
    if target is None:
        return None
    if target.size != 1 or not _all_within(target, 0, 7) or target.item() % 1:
        found = repr(target.item()) if target.size == 1 else f"of shape {target.shape}"
        raise UserError(f"{source}: 'target' is {found}; expected one whole number from 0 to 7")
    return int(target.item())


def _family(arrays: dict[str, np.ndarray], source: str) -> str | None:
    if "relation_structure_encoded" in arrays:
        return "pgm"
    if "meta_matrix" in arrays or "structure" in arrays:
        return "raven"
    for family, bits in _META_TARGET_BITS.items():
        if "meta_target" in arrays and arrays["meta_target"].size == bits:
            return family
    prefix = name_fields(source)[0].lower()
    return prefix if prefix in _META_TARGET_BITS else None


def _layout(structure: np.ndarray | None, source: str) -> str | None:
    for node in [] if structure is None else structure.ravel().tolist():
        name = node.decode(errors="replace") if isinstance(node, bytes) else str(node)
        if name in rules.RAVEN_LAYOUTS:
            return rules.RAVEN_LAYOUTS[name]
    folder = Path(source.replace(":", "/")).parent.name
    return folder if folder in rules.RAVEN_LAYOUTS.values() else None
