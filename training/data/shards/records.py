"""One puzzle as a shard stores it: an npz file with uint8 panels and the original labels."""

import hashlib
import io
import zipfile
from typing import NamedTuple

import numpy as np
from numpy.lib import format as npy

from serving.common.errors import UserError
from serving.formats import Puzzle
from serving.formats.puzzle import split_of
from serving.formats.rules import PGM_RULES, RAVEN_RULES
from training.data.shards.index import UNLABELLED

_KNOWN = frozenset((*PGM_RULES, *RAVEN_RULES))
#: Below zlib's default, to favour the speed of preparing.
_LEVEL = 4


class Record(NamedTuple):
    """The file's bytes, the puzzle's family, and its columns in the index."""

    data: bytes
    family: str | None
    split: str | None
    digest: bytes
    answer: int
    rules: str
    meta_target: bytes


def encode(puzzle: Puzzle, name: str) -> Record:
    """`name` is the path within the dataset: the folders above that tell no split."""
    if puzzle.answer is None:
        raise UserError(f"{puzzle.source}: has no 'target' to learn from; add it")
    panels = np.concatenate([puzzle.context, puzzle.candidates])
    if len(panels) != 16:
        raise UserError(f"{puzzle.source}: has {len(panels) - 8} candidates; training takes 8")
    file = io.BytesIO()
    arrays = {"image": panels, "target": np.array(puzzle.answer), **puzzle.labels}
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=_LEVEL) as archive:
        for key, values in arrays.items():
            with archive.open(f"{key}.npy", "w") as member:
                npy.write_array(member, values, allow_pickle=False)
    rules = "|".join(["", *(sorted(_KNOWN.intersection(puzzle.rules)) or [UNLABELLED]), ""])
    meta_target = b"" if puzzle.meta_target is None else puzzle.meta_target.tobytes()
    digest = hashlib.sha256(panels.data)
    digest.update(f"{puzzle.answer}{rules}".encode() + meta_target)
    return Record(
        file.getvalue(),
        puzzle.family,
        split_of(name),
        digest.digest()[:16],
        puzzle.answer,
        rules,
        meta_target,
    )


def decode_panels(data: bytes, out: np.ndarray) -> None:
    """Fills `out` with a stored puzzle's panels, after verifying their checksum."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        image = archive.read("image.npy")
    out.ravel()[:] = np.frombuffer(image, np.uint8, offset=len(image) - out.size)
