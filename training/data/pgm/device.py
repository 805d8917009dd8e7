"""Draws packed PGM-like scenes in `keras.ops`, as the host does in NumPy."""

from functools import cache

import numpy as np
from keras import ops

from training.data.lookups import Tensor, Tensors, marks
from training.data.pgm.drawing import (
    ATLAS_PATH,
    CELL,
    CORNER_DOT,
    LINE_GREYS,
    MARGIN,
    SHAPE_GREYS,
    SIDE,
)
from training.data.pgm.packing import COLORS
from training.data.pgm.scene import ABSENT, LINE_TYPES


def draw(scenes: Tensors) -> Tensor:
    """Returns uint8 `(puzzles, 16, 160, 160)` for int32 tensors of what `pack` made."""
    panels = _lines(scenes["lines"], scenes["line_order"])
    cover, ink = _shapes(scenes["shapes"])
    panels = ops.round(panels * (1 - cover) + ink)
    dot = np.ones((SIDE, SIDE), np.float32)
    dot[-1, 0] = CORNER_DOT / 255
    return ops.cast(ops.round(panels * dot), "uint8")


def _lines(lines: Tensor, order: Tensor) -> Tensor:
    """Returns float32 panels with the lines blended on white, from the lowest to the topmost."""
    panels = 255.0
    for turn in range(len(LINE_TYPES)):
        kinds = order[:, turn]  # (puzzles,)
        is_kind = marks(ops, kinds, len(LINE_TYPES))[:, None]
        colors = ops.sum(ops.where(is_kind, lines, 0), axis=-1)[..., None, None]
        greys = ops.take(np.array(LINE_GREYS, np.float32), ops.maximum(colors, 0))
        opacity = ops.where(colors == ABSENT, 0.0, 1 / 255)  # (puzzles, 16, 1, 1)
        cover = ops.cast(ops.take(_atlas()["line_cover"], kinds, axis=0), "float32")[:, None]
        panels += cover * opacity * (greys - panels)
    return ops.round(panels)


def _shapes(shapes: Tensor) -> tuple[Tensor, Tensor]:
    """Returns how much of each pixel the shapes hide, and the grey that they add to it."""
    # The atlas starts with a blank sprite, which is where an absent shape falls.
    sprites = shapes // COLORS + 1  # (puzzles, 16, 9)
    cover = ops.cast(ops.take(_atlas()["shape_cover"], sprites, axis=0), "float32")
    fill = ops.cast(ops.take(_atlas()["shape_fill"], sprites, axis=0), "float32")
    greys = ops.take(np.array(SHAPE_GREYS, np.float32), shapes % COLORS)[..., None, None]
    return _in_their_slots(cover / 255), _in_their_slots(fill * (greys / 255))


def _in_their_slots(cells: Tensor) -> Tensor:
    """Lays `(puzzles, 16, 9, 40, 40)` out as `(puzzles, 16, 160, 160)`, with zeros around."""
    grid = ops.transpose(ops.reshape(cells, (-1, 3, 3, CELL, CELL)), (0, 1, 3, 2, 4))
    block = ops.reshape(grid, (-1, 16, 3 * CELL, 3 * CELL))
    return ops.pad(block, ((0, 0), (0, 0), (MARGIN, MARGIN), (MARGIN, MARGIN)))


@cache
def _atlas() -> dict[str, np.ndarray]:
    with np.load(ATLAS_PATH) as stored:
        atlas = dict(stored)
    for name in ("shape_cover", "shape_fill"):
        atlas[name] = np.pad(atlas[name].reshape(-1, CELL, CELL), ((1, 0), (0, 0), (0, 0)))
    return atlas
