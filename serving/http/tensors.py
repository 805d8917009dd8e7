"""Tensors from JSON, with nothing rounded, wrapped or guessed."""

from itertools import chain
from typing import Any

import numpy as np

from serving.common.errors import UserError

_MOST_AXES = 16
_LEAVES: dict[str, set[type]] = {"b": {bool}, "i": {int}, "u": {int}, "f": {int, float}}


def from_json(value: Any, dtype: str, name: str) -> np.ndarray:
    """Returns nested lists as an array. NumPy alone would also take strings, and truncate."""
    shape: list[int] = []
    level = [value]
    while (kinds := set(map(type, level))) == {list}:
        if len(sizes := set(map(len, level))) > 1 or len(shape) == _MOST_AXES:
            raise UserError(f"input '{name}' is ragged or too deep; expected one regular tensor")
        shape.append(sizes.pop())
        level = level[0] if len(level) == 1 else list(chain.from_iterable(level))
    if wrong := kinds - _LEAVES.get(np.dtype(dtype).kind, set()):
        found = min(kind.__name__ for kind in wrong)
        raise UserError(f"input '{name}' holds a {found} among its values; expected only {dtype}")
    try:
        with np.errstate(over="raise"):
            return np.array(level, dtype).reshape(shape)
    except (OverflowError, FloatingPointError) as error:
        raise UserError(f"input '{name}' holds a number outside the range of {dtype}") from error
