"""Puts foreign panels into puzzles in `keras.ops`, as `outliers.py` does on the host.

Letters and strokes cannot be drawn on a device. So the host makes a stock of foreign panels
once, and the step picks from it and mirrors what it picks.
"""

import math
from functools import cache

import numpy as np
from keras import ops

from training.common import hashing
from training.data.lookups import Tensor, look_up
from training.data.outliers import COUNTS, FOREIGN, OVERLAID, panels_of_kind

#: The stock has this many runs of panels, and each run is of one kind and one puzzle.
_RUNS, _RUN_LENGTH = 300, 3
_PANELS = 16


def with_outliers(panels: Tensor, keys: Tensor, family: str, share: float) -> tuple[Tensor, Tensor]:
    """Replaces some or all of the panels in a share of the puzzles.

    Args:
        panels: uint8 `(puzzles, 16, 160, 160)`.
        keys: An int32 for each puzzle.
        family: The puzzles' own family.
        share: How likely each puzzle is to get foreign panels.

    Returns:
        The panels, and float32 `(puzzles, 16)` that is 0 where one was replaced and 1 elsewhere.
    """
    # Only a few puzzles are hit, so only the likeliest rows are worked on. More than these are
    # hit in about one batch of 100,000, and the rest of them then stay as they are.
    count = panels.shape[0]
    room = min(count, math.ceil(share * count + 4 * math.sqrt(share * count) + 1))
    _, rows = ops.top_k(-hashing.uniform(keys, 2), room)
    spoilt, known = _spoilt(look_up(panels, rows), look_up(keys, rows), family, share)
    all_known = ops.ones((count, _PANELS), "float32")
    return (
        ops.scatter_update(panels, rows[:, None], spoilt),
        ops.scatter_update(all_known, rows[:, None], known),
    )


def _spoilt(panels: Tensor, keys: Tensor, family: str, share: float) -> tuple[Tensor, Tensor]:
    stock, starts, lengths, overlaid = _stock(family)
    places = ops.arange(_PANELS, dtype="int32")
    panel_keys = hashing.derive(hashing.derive(keys, 0)[:, None], places)  # (puzzles, 16)

    # The panels with the lowest lots are replaced. Adding the place rules out ties.
    lots = hashing.below(panel_keys, 0, 2**24) * _PANELS + places
    ranks = ops.sum(ops.cast(lots[:, None] < lots[..., None], "int32"), axis=-1)
    counts = look_up(np.array(COUNTS, np.int32), hashing.below(keys, 1, len(COUNTS)))
    counts = ops.where(hashing.uniform(keys, 2) < share, counts, 0)
    replaced = ranks < counts[:, None]

    run = hashing.below(keys, 3, _RUNS)[:, None]
    picks = look_up(starts, run) + hashing.below(panel_keys, 1, look_up(lengths, run))
    foreign = look_up(stock, picks)
    for axis in (2, 3):
        mirrored = hashing.uniform(panel_keys, axis) < 0.5
        foreign = ops.where(mirrored[..., None, None], ops.flip(foreign, axis), foreign)
    is_overlaid = look_up(overlaid, run)[..., None, None] > 0
    foreign = ops.where(is_overlaid, ops.minimum(panels, foreign), foreign)
    panels = ops.where(replaced[..., None, None], foreign, panels)
    return panels, 1 - ops.cast(replaced, "float32")


@cache
def _stock(family: str) -> tuple[np.ndarray, ...]:
    """Returns foreign panels, and for each run where to pick and whether to overlay the picks."""
    rng = np.random.default_rng(0)
    panels: list[np.ndarray] = []
    starts, lengths, overlaid = [], [], []
    for kind, chance in FOREIGN[family].kinds.items():
        first, runs = len(panels), round(chance * _RUNS)
        for _ in range(runs):
            # Flat panels of one puzzle have one grey. Other kinds mix all their runs.
            starts.append(len(panels) if kind == "flat" else first)
            lengths.append(1 if kind == "flat" else runs * _RUN_LENGTH)
            overlaid.append(kind == OVERLAID)
            panels += list(panels_of_kind(kind, family, 1 if kind == "flat" else _RUN_LENGTH, rng))
    return np.array(panels), *(np.array(x, np.int32) for x in (starts, lengths, overlaid))
