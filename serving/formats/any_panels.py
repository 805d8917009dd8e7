"""Checks the `context` and `candidates` arrays of a puzzle of any kind."""

import numpy as np

from serving.common.errors import UserError
from serving.formats.fitting import is_coloured, to_rgb
from serving.formats.panels import as_levels
from serving.formats.puzzle import MATRIX_SHAPES, MAX_CANDIDATES

#: A shorter axis is taken for the colours, not for a side.
_LEAST_SIDE = 5


def as_any_panels(context: np.ndarray, candidates: np.ndarray, source: str) -> np.ndarray:
    """Returns uint8 `(c + n, height, width)`, with a last axis of RGB if any pixel has a colour.

    Raises:
        UserError: The arrays hold something else, or make no puzzle together.
    """
    context = _panels(context, "context", source)
    candidates = _panels(candidates, "candidates", source)
    check_counts(len(context), len(candidates), source)
    check_same_size([context.shape[1:3], candidates.shape[1:3]], source)
    if not is_coloured(context) and not is_coloured(candidates):
        return np.concatenate([context, candidates])
    panels = np.concatenate([to_rgb(context), to_rgb(candidates)])
    is_grey = (panels == panels[..., :1]).all()
    return np.ascontiguousarray(panels[..., 0]) if is_grey else panels


def check_counts(context: int, candidates: int, source: str) -> None:
    if context not in MATRIX_SHAPES:
        raise UserError(
            f"{source}: has a context of {context} panels; give 3 for a 2 x 2 matrix, 5 for 2 x 3 "
            "or 8 for 3 x 3, without the empty cell"
        )
    if not 2 <= candidates <= MAX_CANDIDATES:
        raise UserError(
            f"{source}: the number of candidates is {candidates}; give 2 to {MAX_CANDIDATES}"
        )


def check_same_size(sizes: list[tuple[int, ...]], source: str) -> None:
    """Takes each panel's height and width."""
    if len(distinct := list(dict.fromkeys(sizes))) > 1:
        first, second = (f"{width} x {height}" for height, width in distinct[:2])
        raise UserError(
            f"{source}: has ragged panels, of {first} and of {second} pixels; give all the "
            "panels of a puzzle one size"
        )


def _panels(array: np.ndarray, key: str, source: str) -> np.ndarray:
    panels = array[..., 0] if array.ndim == 4 and array.shape[-1] == 1 else array
    axes = 4 if is_coloured(panels) else 3
    if panels.ndim != axes or not panels.size or min(panels.shape[1:3]) < _LEAST_SIDE:
        raise UserError(
            f"{source}: '{key}' has shape {array.shape}; expected (panels, height, width), with "
            f"sides of {_LEAST_SIDE} pixels or more, and then an axis of 3 or 4 colours or none"
        )
    return as_levels(panels, key, source)
