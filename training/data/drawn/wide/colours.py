"""Palettes, and a pen that draws in several colours."""

import colorsys
import copy
from functools import lru_cache
from typing import Self

import cv2
import numpy as np

from training.data.dice import Dice
from training.data.drawn.rich.pen import RichPen, RichStyle

Colour = tuple[int, ...]
#: How much red, green and blue add to the grey that a colour turns into.
_BRIGHTNESS = np.array([0.299, 0.587, 0.114])


def palette(dice: Dice, count: int) -> list[Colour]:
    """Returns distinct colours. A third of the palettes would turn into one and the same grey."""
    first, equally_bright, colours = dice.random(), dice.chance(1 / 3), []
    grey = dice.uniform(0.35, 0.62)
    for step in dice.sample(range(6), count):
        hue = (first + (step + dice.uniform(-0.15, 0.15)) / 6) % 1
        rgb = np.array(colorsys.hsv_to_rgb(hue, dice.uniform(0.5, 1), dice.uniform(0.5, 0.95)))
        if equally_bright:
            own = rgb @ _BRIGHTNESS
            rgb = rgb * grey / own if own > grey else 1 - (1 - rgb) * (1 - grey) / (1 - own)
        colours.append(tuple(np.rint(255 * rgb).astype(int).tolist()))
    if not equally_bright and dice.chance(0.3):
        colours[-1] = (dice.pick((0, 0, 150)),) * 3
    return dice.shuffled(colours)


class ColourPen(RichPen):
    """Keeps a canvas for each colour. Where two colours overlap they darken, as inks do."""

    def __init__(self, style: RichStyle) -> None:
        super().__init__(style)
        self._canvases: dict[Colour, np.ndarray] = {(style.ink,) * 3: self.canvas}

    def dipped(self, colour: Colour | None) -> Self:
        """Returns a pen that draws on the same panel in this colour; for None, in its own."""
        if colour is None:
            return self
        inner = copy.copy(self)
        inner.canvas = self._canvases.setdefault(colour, np.zeros_like(self.canvas))
        return inner

    def panel(self, side: int, paper: Colour, dice: Dice | None = None) -> np.ndarray:
        """Returns uint8 `(side, side, 3)`. With `dice` it may be off centre."""
        amounts = self._style.cut(list(self._canvases.values()), side, dice)
        panel = _ramp(paper, next(iter(self._canvases))).take(amounts[0], axis=0)
        for colour, amount in zip(list(self._canvases)[1:], amounts[1:], strict=True):
            ink = _ramp((255,) * 3, colour).take(amount, axis=0)
            panel = cv2.multiply(panel, ink, scale=1 / 255)
        return panel


@lru_cache(maxsize=32)
def _ramp(paper: Colour, ink: Colour) -> np.ndarray:
    """Returns the colour of each amount of ink, from 0 to 255."""
    return np.rint(np.linspace(paper, ink, 256)).astype(np.uint8)
