"""Small steps that the families share when they label packed scenes.

`xp` is `numpy` on the host and `keras.ops` in the training step, so each label is written once.
"""

from types import ModuleType
from typing import Any

Tensor = Any
Tensors = dict[str, Tensor]


def marks(xp: ModuleType, values: Tensor, count: int) -> Tensor:
    """Returns booleans with a new last axis of `count`. A value outside it marks nothing."""
    return values[..., None] == xp.arange(count, dtype="int32")


def tally(xp: ModuleType, values: Tensor, count: int) -> Tensor:
    """Replaces the last axis by one that says how often it has each of `count` values."""
    # NumPy is many times as fast when the long axis is the inner one.
    columns = xp.reshape(xp.moveaxis(values, -1, 0), (values.shape[-1], 1, -1))
    counts = xp.sum(columns == xp.arange(count, dtype="int32")[:, None], axis=0)
    return xp.reshape(xp.transpose(counts), (-1, *values.shape[1:-1], count))


def of_answer(xp: ModuleType, candidates: Tensor, answers: Tensor) -> Tensor:
    """Picks the right candidate from `(puzzles, candidates, ...)`, and keeps its axis."""
    count, *each = candidates.shape[1:]
    chosen = xp.reshape(marks(xp, answers, count), (-1, count, *[1] * len(each)))
    return xp.sum(xp.where(chosen, candidates, 0), axis=1, keepdims=True)
