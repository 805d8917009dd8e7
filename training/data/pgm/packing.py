"""PGM-like scenes as a few small integer arrays, which `device.py` draws and labels."""

from collections.abc import Sequence

import numpy as np

from serving.formats.rules import PGM_BITS
from training.data.pgm.scene import ABSENT, DIMENSIONS, Scene

#: The atlas has one size more than a puzzle can show, for the readings that shift them all up.
SIZES = DIMENSIONS["shape size"] + 1
COLORS = DIMENSIONS["shape color"]
RELATIONS = PGM_BITS[7:]
_DIMENSION_NUMBERS = {name: number for number, name in enumerate(DIMENSIONS)}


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
            ruled[row, _DIMENSION_NUMBERS[dimension]] = first + RELATIONS.index(relation)
    return {
        "shapes": np.where(kinds == ABSENT, ABSENT, (kinds * SIZES + sizes) * COLORS + colors),
        "lines": np.array([scene.lines for scene in scenes], np.int8),
        "line_order": np.array([scene.line_order for scene in scenes], np.int8),
        "ruled": ruled,
    }
