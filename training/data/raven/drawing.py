"""Composes RAVEN panels from upright sprites, turned as the official generator turns them."""

import math
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from serving.formats.puzzle import PANEL_SIDE
from training.data.raven.layouts import ANGLES, GREYS, LAYOUTS, Component, Layout, centre
from training.data.raven.scene import Panel

ATLAS_PATH = Path(__file__).with_name("atlas.npz")
UNITS = sorted({c.unit for layout in LAYOUTS.values() for c in layout.components})
FILL, OUTLINE = 1, 2

MIDDLE = PANEL_SIDE // 2
#: The official pictures were turned by an OpenCV that samples at 1/32 of a pixel.
STEPS = 32


def draw(layout: Layout, panels: Sequence[Panel], out: np.ndarray | None = None) -> np.ndarray:
    """Returns uint8 `(len(panels), 160, 160)`, white is 255; in `out`, if given."""
    if out is None:
        out = np.empty((len(panels), PANEL_SIDE, PANEL_SIDE), np.uint8)
    out.fill(255)
    for part, component in enumerate(layout.components):
        unit, centres = component.unit, _centres(component)
        # Only inner entities touch others. Their white is transparent.
        on_top = component.is_inner
        for canvas, panel in zip(out, panels, strict=True):
            for slot, kind, size, color, angle in panel[part]:
                top, left, pixels = sprite(unit, kind, size, color, angle)
                top, left = top + centres[slot][0], left + centres[slot][1]
                area = canvas[top : top + pixels.shape[0], left : left + pixels.shape[1]]
                if on_top:
                    np.copyto(area, pixels, where=pixels < 255)
                else:
                    area[:] = pixels
    if layout.structure == "Left_Right":
        out[:, :, MIDDLE] = 0
    elif layout.structure == "Up_Down":
        out[:, MIDDLE] = 0
    return out


@cache
def sprite(
    unit: float, kind: int, size: int, color: int, angle: int
) -> tuple[int, int, np.ndarray]:
    """Returns the offset of an entity's first row and column from its centre, and its pixels."""
    top, left, fill, outline = _turned(unit, kind, size, angle)
    ink = fill * np.int32(255 - GREYS[color]) + outline * np.int32(255)
    return top, left, (255 - (ink + STEPS**2 // 2) // STEPS**2).astype(np.uint8)


@cache
def _turned(
    unit: float, kind: int, size: int, angle: int
) -> tuple[int, int, np.ndarray, np.ndarray]:
    """Returns how much of each pixel is fill and how much outline, in whole 1024ths."""
    upright = upright_sprites()[UNITS.index(unit), kind, size].ravel()
    sources, weights = _bilinear(angle)
    found = upright[sources]
    fill, outline = ((weights * (found == part)).sum(0, np.int16) for part in (FILL, OUTLINE))
    rows, columns = (np.flatnonzero(outline.any(axis)).tolist() for axis in (1, 0))
    box = slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)
    return rows[0] - MIDDLE, columns[0] - MIDDLE, fill[box].copy(), outline[box].copy()


def turned_back(angle: int) -> tuple[tuple[np.ndarray, np.ndarray], ...]:
    """Returns the upright row and column of each turned pixel, in whole pixels and `STEPS`."""
    cos, sin = (f(math.radians(ANGLES[angle])) for f in (math.cos, math.sin))
    y, x = np.mgrid[:PANEL_SIDE, :PANEL_SIDE]

    def source(per_x: float, per_y: float) -> tuple[np.ndarray, np.ndarray]:
        # OpenCV rounds each axis's term to 1/1024 before it adds them.
        terms = (per_x * x, per_y * y + MIDDLE - MIDDLE * per_x - MIDDLE * per_y)
        fine = sum(np.rint(term * STEPS**2).astype(int) for term in terms)
        return np.divmod((fine + STEPS // 2) // STEPS, STEPS)

    return source(sin, cos), source(cos, -sin)


@cache
def _bilinear(angle: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns, for each pixel of a turned picture, its four sources and their weights."""
    (row, down), (column, right) = turned_back(angle)
    sources, weights = [], []
    for i, j in np.ndindex(2, 2):
        place = (row + i, column + j)
        sources.append(np.ravel_multi_index(place, (PANEL_SIDE, PANEL_SIDE), mode="clip"))
        weights.append((down if i else STEPS - down) * (right if j else STEPS - right))
    return np.array(sources), np.array(weights, np.int16)


@cache
def _centres(component: Component) -> list[tuple[int, int]]:
    return [centre(box) for box in component.boxes]


@cache
def upright_sprites() -> np.ndarray:
    """Returns `(units, types, sizes, 160, 160)` of 0, `FILL` or `OUTLINE`, as OpenCV drew them."""
    with np.load(ATLAS_PATH) as atlas:
        return atlas["shapes"]
