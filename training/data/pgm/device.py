"""Draws and labels packed PGM-like scenes in `keras.ops`, as the host does in NumPy."""

from functools import cache

import numpy as np
from keras import ops

from training.data.lookups import Tensor, Tensors, look_up, marks, of_answer
from training.data.pgm.drawing import (
    ATLAS_PATH,
    CELL,
    CORNER_DOT,
    LINE_GREYS,
    MARGIN,
    SHAPE_GREYS,
    SIDE,
)
from training.data.pgm.packing import COLORS, RELATIONS, SIZES
from training.data.pgm.scene import ABSENT, DIMENSIONS, LINE_TYPES, SLOTS


def draw(scenes: Tensors) -> Tensor:
    """Returns uint8 `(puzzles, 16, 160, 160)` for int32 tensors of what `pack` made."""
    panels = _lines(scenes["lines"], scenes["line_order"])
    cover, ink = _shapes(scenes["shapes"])
    panels = ops.round(panels * (1 - cover) + ink)
    dot = np.ones((SIDE, SIDE), np.float32)
    dot[-1, 0] = CORNER_DOT / 255
    return ops.cast(ops.round(panels * dot), "uint8")


def attribute_labels(scenes: Tensors) -> Tensors:
    """Returns `attributes`, as `scene.attribute_labels` does."""
    kinds, sizes, colors = _properties(scenes["shapes"])
    shown = _shown(kinds, sizes, colors, scenes["lines"])
    return {"attributes": ops.concatenate(shown, axis=-1)}


def slot_labels(scenes: Tensors, answers: Tensor) -> Tensors:
    """Returns `objects`, `relations` and `breaks`, as `slot_labels.pgm_labels` does."""
    kinds, sizes, colors = _properties(scenes["shapes"])
    lines, ruled = scenes["lines"], scenes["ruled"]
    nothing = ops.full_like(lines, ABSENT)
    objects = [ops.stack([kinds, sizes, colors], -1), ops.stack([nothing, nothing, lines], -1)]
    # A puzzle with the eleventh size never has the first, so the two can share a mark.
    wrapped_sizes = ops.where(sizes == SIZES - 1, 0, sizes)
    differs = []
    for shown in _shown(kinds[:, 8:], wrapped_sizes[:, 8:], colors[:, 8:], lines[:, 8:]):
        candidates = ops.cast(shown, "int32")  # (puzzles, 8, values)
        differs.append(ops.any(candidates != of_answer(candidates, answers), axis=-1))
    relations = ops.reshape(
        marks(ruled, 2 * len(RELATIONS)), (-1, len(DIMENSIONS), 2, len(RELATIONS))
    )
    return {
        "objects": ops.concatenate(objects, axis=2),
        "relations": ops.transpose(relations, (0, 2, 1, 3)),
        "breaks": ops.logical_and(ops.stack(differs, axis=-1), (ruled != ABSENT)[:, None]),
    }


def _properties(shapes: Tensor) -> list[Tensor]:
    """Returns the type, the size and the colour in each slot."""
    properties = (shapes // (SIZES * COLORS), shapes // COLORS % SIZES, shapes % COLORS)
    return [ops.where(shapes == ABSENT, ABSENT, values) for values in properties]


def _shown(kinds: Tensor, sizes: Tensor, colors: Tensor, lines: Tensor) -> list[Tensor]:
    """Marks the values that each panel shows, for each dimension in turn."""

    def among(values: Tensor, dimension: str) -> Tensor:
        return ops.any(marks(values, DIMENSIONS[dimension]), axis=-2)

    occupied = kinds != ABSENT
    return [
        among(kinds, "shape type"),
        among(sizes, "shape size"),
        among(colors, "shape color"),
        marks(ops.sum(ops.cast(occupied, "int32"), axis=-1), SLOTS + 1),
        occupied,
        lines != ABSENT,
        among(lines, "line color"),
    ]


def _lines(lines: Tensor, order: Tensor) -> Tensor:
    """Returns float32 panels with the lines blended on white, from the lowest to the topmost."""
    panels = 255.0
    for turn in range(len(LINE_TYPES)):
        kinds = order[:, turn]  # (puzzles,)
        is_kind = marks(kinds, len(LINE_TYPES))[:, None]
        colors = ops.sum(ops.where(is_kind, lines, 0), axis=-1)[..., None, None]
        greys = look_up(np.array(LINE_GREYS, np.float32), ops.maximum(colors, 0))
        opacity = ops.where(colors == ABSENT, 0.0, 1 / 255)  # (puzzles, 16, 1, 1)
        cover = ops.cast(look_up(_atlas()["line_cover"], kinds), "float32")[:, None]
        panels += cover * opacity * (greys - panels)
    return ops.round(panels)


def _shapes(shapes: Tensor) -> tuple[Tensor, Tensor]:
    """Returns how much of each pixel the shapes hide, and the grey that they add to it."""
    # The atlas starts with a blank sprite, which is where an absent shape falls.
    sprites = shapes // COLORS + 1  # (puzzles, 16, 9)
    cover = ops.cast(look_up(_atlas()["shape_cover"], sprites), "float32")
    fill = ops.cast(look_up(_atlas()["shape_fill"], sprites), "float32")
    greys = look_up(np.array(SHAPE_GREYS, np.float32), shapes % COLORS)[..., None, None]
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
