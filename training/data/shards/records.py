"""One puzzle as a shard stores it: an npz file with uint8 panels and the original labels."""

import hashlib
import io
import zipfile
from typing import NamedTuple

import numpy as np
from numpy.lib import format as npy

from serving import trained_on
from serving.common.errors import UserError, printable
from serving.formats import Puzzle
from serving.formats.gap import gap_last
from serving.formats.labels import layout_of_structure, no_answer
from serving.formats.npz import read_header
from serving.formats.puzzle import CONTEXT_PANELS, PANEL_SIDE
from serving.formats.rules import PGM_RULES, RAVEN_RULES
from training.data.shards.index import UNLABELLED

_KNOWN = frozenset((*PGM_RULES, *RAVEN_RULES))
#: Below zlib's default, to favour the speed of preparing.
_LEVEL = 4
#: The panels of every PGM and RAVEN puzzle.
_OFFICIAL_SHAPE = (16, PANEL_SIDE, PANEL_SIDE)


class Row(NamedTuple):
    """A puzzle's columns in the index."""

    split: str | None
    digest: bytes
    answer: int
    rules: str
    meta_target: bytes
    context_panels: int
    candidates: int
    colour: bool
    category: str | None
    ignored: str | None
    doubt: str | None
    pixels: int


class Record(NamedTuple):
    """The file's bytes, the puzzle's family, and its row in the index."""

    data: bytes
    family: str | None
    row: Row


def encode(puzzle: Puzzle, name: str, split: str | None) -> Record:
    """`name` is the path within the dataset."""
    if puzzle.answer is None:
        raise UserError(f"{no_answer(puzzle)} to learn from; add it")
    if len(puzzle.candidates) < 2:
        raise UserError(f"{puzzle.source}: has one candidate, so teaches nothing; add wrong ones")
    panels, context_count = gap_last(puzzle).panels, len(puzzle.context)
    official = panels.shape == _OFFICIAL_SHAPE and context_count == CONTEXT_PANELS
    arrays = {"context": panels[:context_count], "candidates": panels[context_count:]}
    if official and puzzle.family:
        arrays = {"image": panels}
    arrays |= {"target": np.array(puzzle.answer), **puzzle.labels}
    if puzzle.category:
        arrays["category"] = np.array(puzzle.category)

    rules = "|".join(["", *(sorted(_KNOWN.intersection(puzzle.rules)) or [UNLABELLED]), ""])
    meta_target = b"" if puzzle.meta_target is None else puzzle.meta_target.tobytes()
    digest = hashlib.sha256(np.ascontiguousarray(panels).data)
    digest.update(f"{puzzle.answer}{rules}".encode() + meta_target)
    # What version 1 could hold keeps its digest, and so its runs keep their fingerprint.
    if puzzle.category or not official:
        digest.update(ascii((panels.shape, context_count, puzzle.category)).encode())
    row = Row(
        split=split,
        digest=digest.digest()[:16],
        answer=puzzle.answer,
        rules=rules,
        meta_target=meta_target,
        context_panels=context_count,
        candidates=len(puzzle.candidates),
        colour=puzzle.colours is not None,
        category=puzzle.category,
        ignored=" and ".join(map(repr, puzzle.ignored)) or None,
        doubt=printable(f"{name} ({puzzle.warnings[0]})") if puzzle.warnings else None,
        pixels=trained_on.digest(panels, context_count),
    )
    return Record(_npz(arrays), puzzle.family, row)


def decode_panels(data: bytes) -> tuple[np.ndarray, int]:
    """Returns a stored puzzle's panels, and how many are the context. Checksums are verified."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if "image.npy" in archive.namelist():
            return _pixels(archive.read("image.npy")), CONTEXT_PANELS
        context, candidates = (_pixels(archive.read(f"{x}.npy")) for x in ("context", "candidates"))
    return np.concatenate([context, candidates]), len(context)


def decode_layout(data: bytes) -> str | None:
    """Returns the RAVEN layout that a stored puzzle's `structure` tells, if it has one."""
    with np.lib.npyio.NpzFile(io.BytesIO(data)) as stored:
        return layout_of_structure(stored["structure"]) if "structure" in stored else None


def _npz(arrays: dict[str, np.ndarray]) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=_LEVEL) as archive:
        for key, values in arrays.items():
            with archive.open(f"{key}.npy", "w") as member:
                npy.write_array(member, values, allow_pickle=False)
    return file.getvalue()


def _pixels(data: bytes) -> np.ndarray:
    shape, fortran, _ = read_header(file := io.BytesIO(data))
    pixels = np.frombuffer(data, np.uint8, offset=file.tell())
    return pixels.reshape(shape, order="F" if fortran else "C")
