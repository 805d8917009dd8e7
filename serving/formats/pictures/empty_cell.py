"""Tells which cell of a matrix is the empty one."""

from enum import IntEnum

import numpy as np

from serving.formats.pictures.cutout import Cutout
from serving.formats.pictures.geometry import quantile

#: From where to where a hook has its top, its waist and its foot, as shares of its height.
_HOOK_PARTS = ((0, 0.45), (0.4, 0.7), (0.85, 1))


class Sign(IntEnum):
    """How clearly a panel says that it is the gap."""

    FIGURE = 0
    NARROW_MARK = 1
    BLANK = 2
    QUESTION_MARK = 3


def find_gap(matrix: list[Cutout]) -> int | None:
    """Returns the one cell with a question mark, or else the last, or else the one blank cell."""
    signs = [sign_of(cutout.panel()) for cutout in matrix]
    asked = [index for index, sign in enumerate(signs) if sign == Sign.QUESTION_MARK]
    blank = [index for index, sign in enumerate(signs) if sign == Sign.BLANK]
    if len(asked) == 1:
        return asked[0]
    if signs[-1] >= Sign.BLANK or (signs[-1] and not blank):
        return len(signs) - 1
    if signs[-1] and signs.count(Sign.NARROW_MARK) == 1:  # No figure is like it.
        return len(signs) - 1
    return blank[0] if len(blank) == 1 and not asked else None


def sign_of(panel: np.ndarray) -> Sign:
    """Takes uint8 `(160, 160)`. A dashed box or a letter may stand round a question mark."""
    outer, inner = _mark(panel[8:-8, 8:-8]), _mark(panel[30:-30, 30:-30])
    if is_question_mark(outer) or is_question_mark(inner):
        return Sign.QUESTION_MARK
    contrast = _contrast(panel[8:-8, 8:-8])
    if np.count_nonzero(contrast > 64) < (8 if contrast.max() > 110 else 120):
        return Sign.BLANK
    height, width = inner.shape
    is_narrow = outer.shape[1] < 0.8 * len(outer) < 108
    is_narrow |= 16 < height < 90 and 0.3 * height < width < 0.8 * height
    return Sign.NARROW_MARK if is_narrow else Sign.FIGURE


def turns_of(panel: np.ndarray) -> list[int]:
    """Returns the quarter turns, against the clock, that make a panel a question mark."""
    mark = _mark(panel[16:-16, 16:-16])
    return [turns for turns in (1, 2, 3) if is_question_mark(np.rot90(mark, turns))]


def is_question_mark(ink: np.ndarray) -> bool:
    """Whether the pixels, cut to their box, are a hook that opens to the left, over a dot."""
    height, width = ink.shape
    if height < 7 or not 0.3 * height < width < 0.8 * height:
        return False
    (breaks,) = np.nonzero(~ink.any(axis=1))
    if not len(breaks) or not 0.6 * height <= breaks[0] <= breaks[-1] < 0.93 * height:
        return False
    hook, dot = ink[: breaks[0]], np.flatnonzero(ink[breaks[-1] :].any(axis=0))
    lefts, rights = hook.argmax(axis=1) / width, 1 - hook[:, ::-1].argmax(axis=1) / width
    top, waist, foot = (slice(int(a * len(hook)), int(b * len(hook)) + 1) for a, b in _HOOK_PARTS)
    is_dot = np.ptp(dot) < 0.6 * width and 0.25 < (dot.mean() + 0.5) / width < 0.65
    is_wide_on_top = lefts[top].min() < 0.15 and rights[top].max() > 0.85
    return bool(
        is_dot and is_wide_on_top and lefts[waist].max() > 0.33 and rights[foot].min() < 0.8
    )


def _contrast(pixels: np.ndarray) -> np.ndarray:
    return abs(pixels.astype(np.int16) - quantile(pixels[::4, ::4].ravel(), 0.5))


def _mark(pixels: np.ndarray) -> np.ndarray:
    """Returns which pixels differ from the background, cut to their box."""
    contrast = _contrast(pixels)
    marked = contrast > np.clip(0.55 * contrast.max(), 16, 90)
    rows, columns = (np.flatnonzero(marked.any(axis)) for axis in (1, 0))
    if not len(rows):
        return marked[:0, :0]
    return marked[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
