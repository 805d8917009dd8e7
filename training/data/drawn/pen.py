"""Draws a panel in one puzzle's style. Places run from -1 to 1 across the panel."""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from PIL import Image, ImageDraw

from training.data.dice import Dice
from training.data.drawn.outlines import Outline

SIDE = 96
#: Panels are drawn this many times too large and then shrunk, which smooths their edges.
_OVERSIZE = 2
_CANVAS = SIDE * _OVERSIZE
#: The most corners of an outline whose joints are sharp enough to need rounding.
_ANGULAR = 16

#: A share of full ink, or the name of a texture.
Fill = float | str
PLAIN_FILLS = (0.0, 0.45, 1.0)
TEXTURES = ("level", "upright", "rising", "falling", "mesh", "dots")


@dataclass(frozen=True)
class Style:
    """What all the panels of a puzzle share. Widths are in pixels of the oversized canvas."""

    paper: int
    ink: int
    stroke: int
    texture_period: int
    scale: float
    misalignment: float
    framed: bool

    @classmethod
    def random(cls, dice: Dice) -> Self:
        return cls(
            paper=dice.between(205, 255) if dice.chance(0.3) else 255,
            ink=dice.between(0, 80) if dice.chance(0.4) else 0,
            stroke=dice.between(2, 6),
            texture_period=dice.between(11, 17),
            scale=0.72 + 0.2 * dice.random(),
            misalignment=dice.pick((0, 0.01, 0.025)),
            framed=dice.chance(0.2),
        )


class Pen:
    """Draws one panel, a little off centre if the style says so."""

    def __init__(self, style: Style, dice: Dice) -> None:
        self._style = style
        self._offset = style.misalignment * (2 * np.array([dice.random(), dice.random()]) - 1)
        # The canvas holds the amount of ink, from 0 to 255.
        self._canvas = Image.new("L", (_CANVAS, _CANVAS))
        self._draw = ImageDraw.Draw(self._canvas)

    def shape(self, outline: Outline, fill: Fill | None = None) -> None:
        """Draws a closed outline. With a fill, it hides what lies behind it."""
        if isinstance(fill, str):
            inside = Image.new("1", self._canvas.size)
            ImageDraw.Draw(inside).polygon(self._pixels(outline), 1)
            ink = texture(fill, self._style.texture_period, 3, _CANVAS)
            self._canvas.paste(Image.fromarray(ink), mask=inside)
        elif fill is not None:
            self._draw.polygon(self._pixels(outline), round(255 * fill))
        # A small shape gets a thin stroke, which leaves its fill in view.
        extent = np.ptp(outline, axis=0).max() * self._style.scale * _CANVAS / 2
        stroke = min(self._style.stroke, max(2, int(extent / 14)))
        self.line(np.concatenate([outline, outline[:2]]), stroke)

    def line(self, points: Outline, stroke: int | None = None) -> None:
        joint = "curve" if len(points) <= _ANGULAR else None
        self._draw.line(self._pixels(points), 255, stroke or self._style.stroke, joint)

    def panel(self) -> np.ndarray:
        """Returns uint8 `(SIDE, SIDE)`."""
        style = self._style
        if style.framed:
            self._draw.rectangle((0, 0, _CANVAS - 1, _CANVAS - 1), outline=255, width=3)
        amount = np.asarray(self._canvas.reduce(_OVERSIZE), np.int32)
        return (style.paper - amount * (style.paper - style.ink) // 255).astype(np.uint8)

    def _pixels(self, points: Outline) -> list[float]:
        places = (points * self._style.scale + self._offset + 1) * _CANVAS / 2
        return list(np.rint(places).ravel().tolist())


@cache
def texture(name: str, period: int, stroke: int, side: int) -> np.ndarray:
    y, x = np.indices((side, side))
    slanted = round(period * 2**0.5)
    level, upright = y % period < stroke, x % period < stroke
    rising, falling = (x + y) % slanted <= stroke, (x - y) % slanted <= stroke
    inked = {
        "level": level,
        "upright": upright,
        "rising": rising,
        "falling": falling,
        "mesh": level | upright,
        "slanted mesh": rising | falling,
        "dots": (x % period < stroke + 2) & (y % period < stroke + 2),
        "checks": (x // period + y // period) % 2 == 0,
    }[name]
    return np.where(inked, 255, 0).astype(np.uint8)
