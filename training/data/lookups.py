"""Small steps that the families share when they draw and label scenes in `keras.ops`."""

from typing import Any

from keras import ops

Tensor = Any
Tensors = dict[str, Tensor]


def look_up(table: Any, indices: Tensor) -> Tensor:
    """Returns the rows of a tensor, or of a NumPy array, at indices that are all in range."""
    return ops.take(ops.convert_to_tensor(table), indices, axis=0)


def marks(values: Tensor, count: int) -> Tensor:
    """Returns booleans with a new last axis of `count`. A value outside it marks nothing."""
    return ops.equal(ops.expand_dims(values, -1), ops.arange(count, dtype="int32"))


def of_answer(candidates: Tensor, answers: Tensor) -> Tensor:
    """Picks the right candidate from `(puzzles, candidates, ...)`, and keeps its axis."""
    count, *each = candidates.shape[1:]
    chosen = ops.reshape(marks(answers, count), (-1, count, *[1] * len(each)))
    return ops.sum(ops.where(chosen, candidates, 0), axis=1, keepdims=True)
