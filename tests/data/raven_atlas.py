"""Draws each upright shape once with OpenCV, as the official pictures were drawn.

The result is committed as `training/data/raven/atlas.npz`, so that puzzles do not change with
OpenCV's version. `python -m tests.data.raven_atlas` writes it again.
"""

import cv2
import numpy as np

from serving.formats.puzzle import PANEL_SIDE
from training.data.raven.drawing import ATLAS_PATH, FILL, OUTLINE, UNITS
from training.data.raven.layouts import SIZES, TYPES, corners, extent

_MIDDLE = (PANEL_SIDE // 2, PANEL_SIDE // 2)


def build_atlas() -> np.ndarray:
    """Returns `(units, types, sizes, 160, 160)`: 0, `FILL` or `OUTLINE` around the middle."""
    atlas = np.zeros((len(UNITS), len(TYPES), len(SIZES), PANEL_SIDE, PANEL_SIDE), np.uint8)
    for unit, kind, size in np.ndindex(atlas.shape[:3]):
        canvas, reach = atlas[unit, kind, size], extent(UNITS[unit], kind, size)
        if TYPES[kind] == "circle":
            cv2.circle(canvas, _MIDDLE, reach, FILL, cv2.FILLED)
            cv2.circle(canvas, _MIDDLE, reach, OUTLINE, 2)
        else:
            points = (np.array(corners(kind, reach)) + _MIDDLE).astype(np.int32)
            cv2.fillConvexPoly(canvas, points, FILL)
            cv2.polylines(canvas, [points], True, OUTLINE, 2)
    return atlas


if __name__ == "__main__":
    np.savez_compressed(ATLAS_PATH, shapes=build_atlas())
