"""Sets of random numbers, for learning their maximum (comparators paper, section 3.1)."""

import hashlib
import json
from typing import NamedTuple

import numpy as np

#: Part of a run's fingerprint. Raise it when any set changes.
VERSION = 1


class Range(NamedTuple):
    """Sets have `fewest` to `most` members, drawn evenly between `low` and `high`."""

    low: float
    high: float
    fewest: int
    most: int


#: The paper's three splits, then numbers ten times as large, and sets ten times as large.
SPLITS = {
    "train": Range(0, 100, 2, 20),
    "val": Range(0, 100, 2, 20),
    "test": Range(100, 200, 2, 40),
    "far": Range(1000, 2000, 2, 40),
    "wide": Range(100, 200, 400, 400),
}
DESCRIPTION = {
    "name": "generated sets of numbers",
    "generator_version": VERSION,
    "fingerprint": hashlib.sha256(json.dumps([VERSION, SPLITS]).encode()).hexdigest(),
}


def number_sets(split: str, count: int) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Returns a split's first sets, as `values` and `mask` padded with zeros, and their maxima."""
    low, high, fewest, most = SPLITS[split]
    # Only RandomState's stream is the same in every version of NumPy.
    draws = np.random.RandomState(list(SPLITS).index(split)).random_sample((count, 1 + most))
    mask = np.arange(most) < fewest + (draws[:, :1] * (most - fewest + 1)).astype(int)
    values = np.where(mask, low + (high - low) * draws[:, 1:], 0).astype(np.float32)
    return {"values": values, "mask": mask}, values.max(axis=1)
