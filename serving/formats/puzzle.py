"""The puzzle that every reader returns, and what a file's name says about it."""

import re
from dataclasses import dataclass, field
from pathlib import PurePosixPath

import numpy as np

PANEL_SIDE = 160
CONTEXT_PANELS = 8
MAX_CANDIDATES = 64
SPLITS = ("train", "val", "test")
_SPLIT_WORDS = {**{split: split for split in SPLITS}, "valid": "val", "validation": "val"}


@dataclass(frozen=True, eq=False)
class Puzzle:
    """A 3 x 3 matrix with its last cell missing, and the candidates for that cell.

    Attributes:
        context: uint8 `(8, 160, 160)` in reading order; white is 255.
        candidates: uint8 `(n, 160, 160)`.
        source: The file, or `archive:member`.
        answer: The right candidate, counted from 0, if the file gives it.
        family: `"pgm"` or `"raven"`, if the file's keys or name tell.
        rules: The names of its rules, if the file gives them.
        meta_target: The family's 12 or 9 rule bits, if the file gives them.
        layout: A RAVEN puzzle's layout, by its official folder name.
        labels: The label arrays that were read, as stored and under the file's keys.
        warnings: Doubts about how it was read from a picture.
    """

    context: np.ndarray
    candidates: np.ndarray
    source: str = ""
    answer: int | None = None
    family: str | None = None
    rules: tuple[str, ...] = ()
    meta_target: np.ndarray | None = None
    layout: str | None = None
    labels: dict[str, np.ndarray] = field(default_factory=dict, repr=False)
    warnings: tuple[str, ...] = ()

    @property
    def split(self) -> str | None:
        """`"train"`, `"val"` or `"test"`, if the file's name tells."""
        return split_of(self.source)


def name_fields(source: str) -> list[str]:
    """Splits a name such as `PGM_neutral_train_2.npz` or `RAVEN_7_val.npz` into its fields."""
    return PurePosixPath(source.replace(":", "/").replace("\\", "/")).stem.split("_")


def split_of(source: str) -> str | None:
    """Returns the split that a file's name gives, or else one of the two folders above it.

    The official place is the name's third field. Elsewhere only a whole word counts.
    """
    fields = name_fields(source)
    if len(fields) > 2 and fields[2] in SPLITS:
        return fields[2]
    *folders, _ = re.split(r"[/\\:]", source.lower())
    words = [*re.findall("[a-z]+", " ".join(fields).lower()), *reversed(folders[-2:])]
    return next((_SPLIT_WORDS[word] for word in words if word in _SPLIT_WORDS), None)
