"""PGM-like scenes as a few small integer arrays, and the labels that follow from them."""

from collections.abc import Sequence
from types import ModuleType

import numpy as np

from serving.formats.rules import PGM_BITS
from training.data.lookups import Tensor, Tensors, marks, of_answer, tally
from training.data.pgm.scene import ABSENT, DIMENSIONS, SLOTS, Scene

#: The atlas has one size more than a puzzle can show, for the readings that shift them all up.
SIZES = DIMENSIONS["shape size"] + 1
COLORS = DIMENSIONS["shape color"]
RELATIONS = PGM_BITS[7:]


def pack(scenes: Sequence[Scene]) -> dict[str, np.ndarray]:
    """Returns four arrays with a row for each scene. `ABSENT` stands for nothing.

    Returns:
        `shapes`, int16 `(16, 9)`: `(type * SIZES + size) * COLORS + colour` in each slot.
        `lines`, int8 `(16, 6)`, and `line_order`, int8 `(6,)`: as in `Scene`.
        `ruled`, int8 `(7,)`: each dimension's place in `RELATIONS`, plus 5 if down columns.
    """
    shapes = np.array([scene.shapes for scene in scenes], np.int16)
    kinds, sizes, colors = np.moveaxis(shapes, -1, 0)
    ruled = np.full((len(scenes), len(DIMENSIONS)), ABSENT, np.int8)
    for row, scene in enumerate(scenes):
        for dimension, relation, columns in scene.rules:
            first = len(RELATIONS) if columns else 0
            ruled[row, list(DIMENSIONS).index(dimension)] = first + RELATIONS.index(relation)
    return {
        "shapes": np.where(kinds == ABSENT, ABSENT, (kinds * SIZES + sizes) * COLORS + colors),
        "lines": np.array([scene.lines for scene in scenes], np.int8),
        "line_order": np.array([scene.line_order for scene in scenes], np.int8),
        "ruled": ruled,
    }


def attribute_labels(xp: ModuleType, scenes: Tensors) -> Tensor:
    """Marks the values that each panel shows, in the order of `DIMENSIONS`."""
    kinds, sizes, colors = _properties(xp, scenes["shapes"])
    return xp.concatenate(_shown(xp, kinds, sizes, colors, scenes["lines"]), axis=-1)


def slot_labels(xp: ModuleType, scenes: Tensors, answers: Tensor) -> Tensors:
    """Returns the slot models' labels. Lines follow the nine shapes, and have only a colour."""
    kinds, sizes, colors = _properties(xp, scenes["shapes"])
    lines, ruled = scenes["lines"], scenes["ruled"]
    nothing = xp.full_like(lines, ABSENT)
    objects = [xp.stack([kinds, sizes, colors], -1), xp.stack([nothing, nothing, lines], -1)]
    # A puzzle with the eleventh size never has the first, so the two can share a mark.
    wrapped_sizes = xp.where(sizes == SIZES - 1, 0, sizes)
    differs = []
    for shown in _shown(xp, kinds[:, 8:], wrapped_sizes[:, 8:], colors[:, 8:], lines[:, 8:]):
        candidates = xp.array(shown, "int32")  # (puzzles, 8, values)
        differs.append(xp.any(candidates != of_answer(xp, candidates, answers), axis=-1))
    relations = marks(xp, ruled, 2 * len(RELATIONS))
    relations = xp.reshape(relations, (-1, len(DIMENSIONS), 2, len(RELATIONS)))
    return {
        "objects": xp.concatenate(objects, axis=2),
        "relations": xp.transpose(relations, (0, 2, 1, 3)),
        "breaks": xp.logical_and(xp.stack(differs, axis=-1), (ruled != ABSENT)[:, None]),
    }


def _properties(xp: ModuleType, shapes: Tensor) -> list[Tensor]:
    """Returns the type, the size and the colour in each slot."""
    properties = (shapes // (SIZES * COLORS), shapes // COLORS % SIZES, shapes % COLORS)
    return [xp.where(shapes == ABSENT, ABSENT, values) for values in properties]


def _shown(
    xp: ModuleType, kinds: Tensor, sizes: Tensor, colors: Tensor, lines: Tensor
) -> list[Tensor]:
    """Marks the values that each panel shows, for each dimension in turn."""
    return [
        tally(xp, kinds, DIMENSIONS["shape type"]) > 0,
        tally(xp, sizes, DIMENSIONS["shape size"]) > 0,
        tally(xp, colors, DIMENSIONS["shape color"]) > 0,
        marks(xp, xp.sum(kinds != ABSENT, axis=-1), SLOTS + 1),
        kinds != ABSENT,
        lines != ABSENT,
        tally(xp, lines, DIMENSIONS["line color"]) > 0,
    ]
