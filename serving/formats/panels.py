"""Turns a puzzle file's `context` and `candidates`, or its `image`, into checked panels."""

from functools import cache

import numpy as np
from PIL import Image

from serving.common.errors import UserError
from serving.formats.fitting import is_coloured, to_rgb
from serving.formats.puzzle import MATRIX_SHAPES, MAX_CANDIDATES, PANEL_SIDE

_COUNT = 16
_SIDES = range(32, 641)
#: The sides at which the order of the axes can be told. Others must have their panels first.
_TOLD = (80, 160)
#: Grey levels that differ by no more than this count as the same, as in a JPEG.
_NOISE = 12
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
    return _as_levels(panels, key, source)


def as_panels(image: np.ndarray, source: str) -> np.ndarray:
    """Returns uint8 `(16, 160, 160)` for an `image`, however it was saved.

    Raises:
        UserError: The array holds something else, or could be read in two ways.
    """
    stack = _stack(image, source)
    side = stack.shape[1]
    panels, reordered = _as_levels(stack, "image", source), False
    if side in _TOLD:
        panels, reordered = _in_order(panels, source)
    # `image.T` looks like a channels-last array but swaps rows with columns, and so the rules.
    suspect = reordered and (np.isfortran(stack) or _has_dot(panels, 0, -1))
    if suspect and not _has_dot(panels, -1, 0):
        raise UserError(
            f"{source}: 'image' has its panels last, and may have rows and columns swapped as "
            f"by .T; save it as ({_COUNT}, {side}, {side})"
        )
    if side == PANEL_SIDE:
        return panels
    # Repeating pixels loses nothing: a model that halves its input gets the stored ones back.
    method = Image.Resampling.BILINEAR if PANEL_SIDE % side else Image.Resampling.NEAREST
    return np.array([Image.fromarray(x).resize((PANEL_SIDE, PANEL_SIDE), method) for x in panels])


def count_differences(a: np.ndarray, b: np.ndarray) -> int:
    """Counts the places where two uint8 arrays differ by more than noise."""
    return int(np.count_nonzero(np.maximum(a, b) - np.minimum(a, b) > _NOISE))


def _stack(image: np.ndarray, source: str) -> np.ndarray:
    """Drops axes of length 1, and the colour axis of pictures that are grey."""
    stack = image.squeeze()
    if stack.ndim == 4 and stack.shape[-1] == 3:
        if (stack != stack[..., :1]).any():
            raise UserError(
                f"{source}: 'image' is in colour; save one grey channel, or save the colours "
                "under the keys 'context' and 'candidates'"
            )
        stack = stack[..., 0]
    side = stack.shape[1] if stack.ndim == 3 else 0
    first = side in _SIDES and stack.shape == (_COUNT, side, side)
    if not first and not (side in _TOLD and stack.shape == (side, side, _COUNT)):
        raise UserError(
            f"{source}: 'image' has shape {image.shape}; expected 16 square panels, such as "
            "(16, 160, 160), or (160, 160, 16) as in PGM, or else the keys 'context' and "
            "'candidates' for another kind of puzzle"
        )
    return stack


def _as_levels(stack: np.ndarray, key: str, source: str) -> np.ndarray:
    """Returns uint8 from 0 to 255, for the array of any numeric type that `key` holds."""
    advice = "save integers from 0 to 255 or floats from 0 to 1, with the greatest for white"
    if stack.dtype.kind not in "iuf":
        raise UserError(f"{source}: '{key}' holds {stack.dtype}, not grey levels; {advice}")
    low, high, floats = stack.min(), stack.max(), stack.dtype.kind == "f"
    # Resizing in floats overshoots by a rounding error.
    white = 1 if floats and high < 1.002 else 255
    fits = -0.5 < float(low) * 255 / white <= float(high) * 255 / white < 255.5
    if not fits or (white == 255 and 0 < high < (16 if floats else 2)):
        raise UserError(
            f"{source}: '{key}' ({stack.dtype}) runs from {low:g} to {high:g}; {advice}"
        )
    if floats:
        stack = np.rint(stack.astype(np.float32) * (255 / white))
    return np.array(stack, np.uint8, order="C")


def _in_order(pixels: np.ndarray, source: str) -> tuple[np.ndarray, bool]:
    """Finds the order of the bytes, and tells whether the panels were really last.

    The stated shape is no guide: PGM's own files claim (160, 160, 16) and hold panel after
    panel. But true neighbours differ less often than pixels further apart. Noise, which
    tells nothing, is read as the official files are.
    """
    flat, side = pixels.ravel(), pixels.shape[1]

    @cache
    def edges(step: int) -> int:
        return 1 + count_differences(flat[step:], flat[:-step])

    def dip(step: int, unit: int = 1) -> float:
        """How much smoother `step` is than the steps beside it."""
        return ((edges(step - unit) + edges(step + unit)) / 2 - edges(step)) / edges(unit)

    # With the panels last, a step of 16 stays in its panel, while 15 and 17 leave it. Panels
    # that are nearly alike hide that, but then the steps to the next column and row tell.
    # Long horizontal lines make the true step to the next row look rough. Three such steps
    # cross more edges than one, though, while three long steps cross hardly more.
    row = _COUNT * side
    last = min(dip(_COUNT), dip(2 * _COUNT)) > 0.22 or (
        edges(_COUNT) < 0.9 * edges(side)
        and (edges(row) < 0.9 * edges(side) or edges(3 * row) > 1.2 * edges(row))
    )
    # The common mistake: PGM's stated shape was believed, and its last axis moved to the front.
    # The next column is then a panel away, and the next row a sixteenth of the way along an axis.
    moved = (
        edges(side * side) < 0.9 * edges(unit) and dip(unit * side // _COUNT, unit) > 0.15
        for unit in (1, side)
    )
    if len(pixels) == _COUNT and (last or any(moved)):
        raise UserError(
            f"{source}: 'image' is scrambled; make it again from the original, with reshape for "
            "PGM's own array and transpose(2, 0, 1) for one that truly has its panels last"
        )
    if last:
        return np.ascontiguousarray(flat.reshape(side, side, _COUNT).transpose(2, 0, 1)), True
    return flat.reshape(_COUNT, side, side), False


def _has_dot(panels: np.ndarray, row: int, column: int) -> bool:
    """Looks for the dark pixel that every PGM panel has at its bottom left."""
    inward = (1 if row == 0 else -2, 1 if column == 0 else -2)
    corner = panels[:, row, column]
    return bool((corner < 64).all() and (corner < panels[:, inward[0], inward[1]]).any())
