"""Draws the panels of the variant `rich`. It can move, turn and overlay whole figures."""

import copy
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from training.data.dice import Dice
from training.data.drawn.outlines import Outline
from training.data.drawn.pen import Fill, texture
from training.data.drawn.stock import HALVES

#: A panel's side as it is drawn, and the room around it from which a misaligned one is cut.
_CANVAS, _SPARE = 160, 4
#: OpenCV takes places in sixteenths of a pixel.
_SHIFT = 4
#: A dash and its gap, in pixels.
_DASH = 12


@dataclass(frozen=True)
class RichStyle:
    """What all the panels of a puzzle share. Lengths are in pixels of the canvas.

    Attributes:
        strokes: `solid`, `dashed`, or `sketched`, in which each is drawn twice.
        outlined: Whether grey shapes have an outline.
        misalignment: The farthest that a panel is off centre.
    """

    paper: int
    ink: int
    stroke: int
    strokes: str
    outlined: bool
    texture_period: int
    texture_stroke: int
    scale: float
    misalignment: int
    framed: bool

    @classmethod
    def random(cls, dice: Dice, sketched: bool) -> Self:
        return cls(
            paper=dice.between(200, 255) if dice.chance(0.2) else 255,
            ink=dice.between(0, 90) if dice.chance(0.25) else 0,
            stroke=dice.pick((1, 1, 2, 2, 2, 2, 3, 4)),
            strokes="sketched" if sketched else "dashed" if dice.chance(0.02) else "solid",
            outlined=dice.chance(0.85),
            texture_period=dice.between(7, 15),
            texture_stroke=dice.between(1, 4),
            scale=dice.uniform(0.62, 0.97),
            misalignment=dice.pick((0, 0, 1, 2, 3)),
            framed=dice.chance(0.12),
        )

    def finished(self, canvas: np.ndarray, side: int, dice: Dice | None = None) -> np.ndarray:
        """Puts a canvas on paper, as uint8 `(side, side)`. With `dice` it may be off centre."""
        (amount,) = self.cut([canvas], side, dice)
        return cv2.convertScaleAbs(amount, alpha=(self.ink - self.paper) / 255, beta=self.paper)

    def cut(self, canvases: list[np.ndarray], side: int, dice: Dice | None) -> list[np.ndarray]:
        """Cuts and shrinks the canvases of one panel alike. The first gets the frame."""
        reach = self.misalignment
        top, left = (_SPARE + (dice.between(-reach, reach) if dice else 0) for _ in range(2))
        cuts = (canvas[top : top + _CANVAS, left : left + _CANVAS] for canvas in canvases)
        amounts = [cv2.resize(cut, (side, side), interpolation=cv2.INTER_AREA) for cut in cuts]
        if self.framed:
            cv2.rectangle(amounts[0], (0, 0), (side - 1, side - 1), 255)
        return amounts


class RichPen:
    """Has the `shape` and `line` of `Pen`, so it draws those figures too.

    Attributes:
        canvas: The amount of ink, from 0 to 255.
    """

    def __init__(self, style: RichStyle) -> None:
        self._style, self._see_through = style, False
        side = _CANVAS + 2 * _SPARE
        self.canvas = np.zeros((side, side), np.uint8)
        self._matrix = np.eye(2) * (style.scale * _CANVAS / 2 * 2**_SHIFT)
        self._origin = np.full(2, (side - 1) / 2 * 2**_SHIFT)

    def within(
        self,
        matrix: float | np.ndarray = 1.0,
        centre: np.ndarray | tuple[float, float] = (0, 0),
        see_through: bool = False,
    ) -> Self:
        """Returns a pen on the same canvas, which scales or turns what it draws and moves it."""
        inner = copy.copy(self)
        inner._matrix = np.dot(matrix, self._matrix)
        inner._origin = self._origin + centre @ self._matrix
        inner._see_through = see_through or self._see_through
        return inner

    def shape(self, outline: Outline, fill: Fill | None = None) -> None:
        """Draws a closed outline. With a fill, it hides or darkens what lies behind it."""
        points = self._pixels(outline)
        if fill in HALVES:
            self._fill(points, 0.0)
            self.patch(outline, 1.0, _half_of(outline, str(fill)))
        elif fill is not None:
            self._fill(points, fill)
        if self._style.outlined or not isinstance(fill, float) or fill < 0.25:
            # A small shape gets a thin stroke, which leaves its fill in view.
            extent = max(cv2.boundingRect(points)[2:]) >> _SHIFT
            self._stroke(points, min(self._style.stroke, max(1, extent // 11)), closed=True)

    def patch(self, outline: Outline, fill: Fill, region: Outline | None = None) -> None:
        """Fills an outline, or its part within `region`, and draws no line."""
        self._fill(self._pixels(outline), fill, None if region is None else self._pixels(region))

    def line(self, points: Outline) -> None:
        self._stroke(self._pixels(points), self._style.stroke, closed=False)

    def _pixels(self, points: Outline) -> np.ndarray:
        return (points @ self._matrix + self._origin).astype(np.int32)

    def _fill(self, points: np.ndarray, fill: Fill, region: np.ndarray | None = None) -> None:
        if not isinstance(fill, str) and region is None and not self._see_through:
            cv2.fillPoly(self.canvas, [points], 255 * fill, shift=_SHIFT)
            return
        inside = cv2.fillPoly(np.zeros_like(self.canvas), [points], 1, shift=_SHIFT)
        if region is not None:
            allowed = cv2.fillPoly(np.zeros_like(inside), [region], 1, shift=_SHIFT)
            inside = cv2.bitwise_and(inside, allowed)
        if isinstance(fill, str):
            ink = texture(fill, self._style.texture_period, self._style.texture_stroke, len(inside))
        else:
            ink = np.full_like(inside, round(255 * fill))
        if self._see_through:
            ink = cv2.bitwise_not(cv2.multiply(~ink, ~self.canvas, scale=1 / 255))
        cv2.copyTo(ink, inside, self.canvas)

    def _stroke(self, points: np.ndarray, width: int, closed: bool) -> None:
        lines = [points]
        if self._style.strokes == "sketched":
            drift = np.roll(points, 1, axis=0) % 96 - 48
            lines, width = [points, points + drift.astype(np.int32)], 1
        elif self._style.strokes == "dashed":
            lines, closed = _dashes(np.concatenate([points, points[:closed]])), False
        cv2.polylines(self.canvas, lines, closed, 255, width, shift=_SHIFT)


def _dashes(points: np.ndarray) -> list[np.ndarray]:
    travelled = np.concatenate([[0], np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum()])
    stops = np.arange(0, travelled[-1], _DASH << _SHIFT)[:, None] + (0, _DASH << _SHIFT - 1)
    ends = np.stack([np.interp(stops, travelled, axis) for axis in points.T], axis=-1)
    return list(ends.astype(np.int32))


def _half_of(outline: Outline, half: str) -> Outline:
    (left, top), (right, bottom) = outline.min(axis=0), outline.max(axis=0)
    across, down = (left + right) / 2, (top + bottom) / 2
    left, top, right, bottom = {
        "left half": (left, top, across, bottom),
        "right half": (across, top, right, bottom),
        "top half": (left, top, right, down),
        "bottom half": (left, down, right, bottom),
    }[half]
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom]])
