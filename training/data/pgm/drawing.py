"""Composes PGM-like panels from sprites, which `benchmarks.pgm_atlas` drew with Matplotlib."""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from training.data.pgm.scene import ABSENT, LINE_TYPES, LISTED_ORDER, SLOTS

ATLAS_PATH = Path(__file__).with_name("atlas.npz")
SHAPE_GREYS = (23, 46, 69, 93, 116, 139, 162, 186, 209, 232)
LINE_GREYS = (0, 26, 51, 77, 102, 128, 153, 179, 204, 230)
#: Shapes stand in a 3 x 3 block of cells, `MARGIN` pixels from the panel's edge.
CELL, MARGIN = 40, 20
SIDE = 3 * CELL + 2 * MARGIN
CORNER_DOT = 44


def draw(shapes: np.ndarray, lines: np.ndarray, line_order: ArrayLike = LISTED_ORDER) -> np.ndarray:
    """Draws panels as real PGM does: lines, then shapes, then a dot in one corner.

    Args:
        shapes: `(..., 9, 3)`, as in `Scene`.
        lines: `(..., 6)`, as in `Scene`.
        line_order: As in `Scene`; it broadcasts against `lines`.

    Returns:
        uint8 `(..., 160, 160)`, white is 255.
    """
    sprites = _sprites()
    orders = np.broadcast_to(line_order, lines.shape).reshape(-1, len(LINE_TYPES))
    panels = sprites.draw_lines(lines.reshape(orders.shape), orders)
    sprites.draw_shapes(panels, shapes.reshape(-1, SLOTS, 3))
    panels[:, -1, 0] = np.rint(panels[:, -1, 0] * (CORNER_DOT / 255))
    return panels.reshape(*lines.shape[:-1], SIDE, SIDE)


class _Sprites:
    def __init__(self) -> None:
        with np.load(ATLAS_PATH) as atlas:
            cover = atlas["line_cover"].reshape(len(LINE_TYPES), -1) / np.float32(255)
            shape_cover, fill = atlas["shape_cover"], atlas["shape_fill"]
        self.greys = np.array(LINE_GREYS, np.float32)
        # (type, colour, pixel): each line alone on white.
        self.lines = np.rint(255 + cover[:, None] * (self.greys[:, None] - 255)).astype(np.uint8)
        self.crossings = np.flatnonzero((cover > 0).sum(axis=0) > 1)
        self.crossing_cover = cover[:, self.crossings]
        # A shape turns a pixel p into (p * clear + ink) >> 8, which fits 16 bits.
        self.clear = np.rint((255 - shape_cover) * (256 / 255)).astype(np.uint16)
        ink = fill[:, :, None] * np.array(SHAPE_GREYS)[:, None, None] * (256 / 255)
        self.ink = np.rint(ink + 128).astype(np.uint16)

    def draw_lines(self, lines: np.ndarray, orders: np.ndarray) -> np.ndarray:
        panels = np.full((len(lines), SIDE * SIDE), 255, np.uint8)
        for panel, colors in zip(panels, lines.tolist(), strict=True):
            for kind, color in enumerate(colors):
                if color != ABSENT:
                    np.minimum(panel, self.lines[kind, color], out=panel)
        # Taking the darker pixel is exact except where lines cross; blend those in order.
        crossed = np.full((len(lines), len(self.crossings)), 255, np.float32)
        for kinds, colors in zip(orders.T, np.take_along_axis(lines, orders, 1).T, strict=True):
            drawn = np.flatnonzero(colors != ABSENT)
            cover = self.crossing_cover[kinds[drawn]]
            crossed[drawn] += cover * (self.greys[colors[drawn], None] - crossed[drawn])
        panels[:, self.crossings] = np.rint(crossed)
        return panels.reshape(-1, SIDE, SIDE)

    def draw_shapes(self, panels: np.ndarray, shapes: np.ndarray) -> None:
        for slot in range(SLOTS):
            top, left = (MARGIN + CELL * step for step in divmod(slot, 3))
            cells = panels[:, top : top + CELL, left : left + CELL]
            drawn = np.flatnonzero(shapes[:, slot, 0] != ABSENT)
            kind, size, color = shapes[drawn, slot].T
            pixels = self.clear[kind, size]
            pixels *= cells[drawn]
            pixels += self.ink[kind, size, color]
            pixels >>= 8
            cells[drawn] = pixels.astype(np.uint8)


@cache
def _sprites() -> _Sprites:
    return _Sprites()
