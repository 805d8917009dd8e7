"""The puzzles that a model learned from, so that they are never counted as a test of it.

A run and its exports keep them in one file, as a sorted int64 array of digests.
"""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np

from serving import model_folder

FILE = "trained_on.npy"


def digest(panels: np.ndarray, context_count: int) -> int:
    """Knows a puzzle by its pixels, whatever its name, its labels or its candidates' order."""
    each = [hashlib.sha256(np.ascontiguousarray(panel).data).digest() for panel in panels]
    whole = hashlib.sha256(b"".join([*each[:context_count], *sorted(each[context_count:])]))
    return int.from_bytes(whole.digest()[:8], signed=True)


def read(folder: Path, card: dict[str, Any]) -> np.ndarray:
    """Returns the digests in a model folder. One that learned from a generator has none."""
    if FILE not in card["files"]:
        return np.empty(0, np.int64)
    model_folder.verify(folder, card, [FILE])
    return np.load(folder / FILE)
