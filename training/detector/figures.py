"""What stands in the cells of the training sheets."""

from dataclasses import replace

import cv2
import numpy as np

from training.data.drawn.generator import DrawnGenerator
from training.data.drawn.wide.generator import WideGenerator
from training.data.opening import open_source

_SIDE = 96


def figures(seed: int, index: int) -> np.ndarray:
    """Returns the panels of one puzzle on white, as uint8 `(panels, side, side)`."""
    family = ("drawn", "wide", "drawn", "raven", "wide", "scribbles", "drawn", "pgm")[index % 8]
    if family == "scribbles":
        return _scribbles(np.random.default_rng([seed, index]))
    if family in ("raven", "pgm"):
        inputs = open_source(family, seed=seed).take("train", [index]).inputs
        return np.concatenate([inputs["context"][0], inputs["candidates"][0]])
    if family == "drawn":
        scene = DrawnGenerator(seed).scene("train", index)
        scene = replace(scene, style=replace(scene.style, paper=255, framed=False))
        return np.concatenate(scene.draw())
    wide = WideGenerator(seed).scene("train", index)
    wide = replace(wide, style=replace(wide.style, framed=False))
    greys = np.concatenate(wide.draw(_SIDE)).mean(axis=-1)
    greys = greys if np.median(greys[:, 0]) > 127 else 255 - greys
    return (greys * 255 / np.median(greys[:, 0])).clip(0, 255).astype(np.uint8)


def is_halved(panels: np.ndarray) -> bool:
    """Whether a line runs through the middle of every panel, as in two of RAVEN's layouts."""
    middle = slice(panels.shape[1] // 2 - 1, panels.shape[1] // 2 + 2)
    return any(x[:, middle, 4:-4].min(axis=1).max() < 200 for x in (panels, panels.swapaxes(1, 2)))


def _scribbles(rng: np.random.Generator) -> np.ndarray:
    """Polygons and rings on a coarse grid. They may fill a panel to its edges, or leave it bare."""
    steps, margin = int(rng.integers(2, 5)), rng.choice([0, 0, 6, 14])
    places = np.linspace(margin, _SIDE - margin, steps).astype(np.int32)
    panels = np.full((16, _SIDE, _SIDE), 255, np.uint8)
    for panel in panels:
        for _ in range(rng.choice(4, p=[0.04, 0.5, 0.3, 0.16])):
            corners, width = rng.choice(places, (4, 2)), int(rng.integers(1, 4))
            if (kind := rng.integers(4)) == 0:
                cv2.rectangle(panel, corners[0], corners[1], 0, int(rng.choice([-1, width])))
            elif kind == 1:
                cv2.circle(panel, (48, 48), int(rng.integers(8, 48 - margin)), 0, width)
            elif kind == 2:
                cv2.fillPoly(panel, [corners], int(rng.choice([0, 0, 128])))
            else:
                cv2.polylines(panel, [corners], True, 0, width)
    return panels
