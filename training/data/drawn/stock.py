"""The shapes and fills that a puzzle's figures choose from."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from training.data.dice import Dice
from training.data.drawn import outlines
from training.data.drawn.outlines import CIRCLE, SQUARE, Outline, around, symmetric, turned
from training.data.drawn.pen import PLAIN_FILLS, TEXTURES, Fill

#: Fills that cover one half of a shape.
HALVES = ("left half", "right half", "top half", "bottom half")


class Stock(NamedTuple):
    """Within each list, any two look different.

    Attributes:
        shapes: At least four, for drawing large.
        bold: At least four that stay distinct when they are small.
        roomy: Four with room for another inside.
        pointers: At least three that point up.
        fills: Three for a shape of any size.
        textures: At least three more, for a large shape.
    """

    shapes: Sequence[Outline]
    bold: Sequence[Outline]
    roomy: Sequence[Outline]
    pointers: Sequence[Outline]
    fills: Sequence[Fill]
    textures: Sequence[Fill]


CLASSIC = Stock(
    outlines.SHAPES, outlines.BOLD, outlines.ROOMY, outlines.POINTERS, PLAIN_FILLS, TEXTURES
)


def random_stock(dice: Dice) -> Stock:
    """Mixes the usual shapes with ones that are made up for this puzzle."""
    made_up = dice.pick((0, 1, 2, 4))
    invented = [make(dice) for make in dice.sample(_INVENTORS, made_up)]
    polygons = [around([1] * 5), turned(around([1] * 8), 0.5), outlines.TRIANGLE * (1, -1)]
    shapes = [*invented, *dice.sample([*outlines.SHAPES, *polygons], 4 - made_up)]
    bold = [*invented[:2], *dice.sample(outlines.BOLD[: dice.pick((4, 7))], 4 - min(made_up, 2))]
    roomy = dice.sample([*outlines.ROOMY, polygons[0], around([1.05, 0.72] * 6)], 4)
    pointers = dice.sample([*outlines.POINTERS, outlines.TRIANGLE * 0.85, _pointer(dice)], 3)
    textures = dice.shuffled([*TEXTURES, "slanted mesh", "checks", *dice.sample(HALVES, 2)])
    grey = dice.uniform(0.3, 0.6)
    fills: list[tuple[Fill, ...]] = [(0.0, grey, 1.0)] * 5
    fills += [(0.0, textures[0], 1.0)] * 2 + [(0.0, 0.3, 0.65), (0.15, 0.5, 0.85)]
    return Stock(shapes, bold, roomy, pointers, dice.pick(fills), textures[1:])


def patch_fills(dice: Dice, stock: Stock) -> list[Fill]:
    """Returns three fills that show without an outline, for a part of a shape."""
    return [1.0, 0.45, dice.pick([x for x in stock.textures if x not in HALVES])]


def arc(start: float, end: float, radius: float = 1.0) -> Outline:
    """Returns points on a circle between two angles, in turns clockwise from the top."""
    angles = 2 * np.pi * np.linspace(start, end, 3 + int(20 * abs(end - start)))
    return radius * np.stack([np.sin(angles), -np.cos(angles)], axis=1)


def profile(dice: Dice, top: float, bottom: float) -> Outline:
    """Returns the right edge of a random vase, from top to bottom."""
    heights = np.linspace(top, bottom, dice.between(2, 4))
    widths = np.array(dice.picks((0.15, 0.4, 0.65, 0.9), len(heights)))
    if dice.chance(0.35):  # steps, and not slopes
        return np.stack([np.repeat(widths, 2)[:-1], np.repeat(heights, 2)[1:]], axis=1)
    return np.stack([widths, heights], axis=1)


def _pointer(dice: Dice) -> Outline:
    barb, neck, shaft = dice.uniform(0.4, 0.8), dice.uniform(-0.4, 0.2), dice.uniform(0.05, 0.3)
    return symmetric(0, -1, barb, neck, shaft, neck, shaft, 0.9)


def _star(dice: Dice) -> Outline:
    return around([1, dice.uniform(0.3, 0.6)] * dice.pick((3, 4, 6, 8)))


def _oblong(dice: Dice) -> Outline:
    outline = dice.pick((CIRCLE, SQUARE, outlines.DIAMOND, outlines.TRIANGLE))
    return turned(outline * (dice.uniform(0.3, 0.6), 1), dice.pick((0, 0, 1, 2, 2)))


def _blob(dice: Dice) -> Outline:
    angles = np.arange(28) * 2 * np.pi / 28
    waves = sum(np.sin(count * angles + 7 * dice.random()) * dice.random() for count in (2, 3, 4))
    return around(0.68 + 0.3 * waves / np.abs(waves).max())


def _flower(dice: Dice) -> Outline:
    petals = dice.between(3, 6)
    return around(0.3 + 0.7 * np.abs(np.cos(np.arange(6 * petals) * np.pi / 6)))


def _vase(dice: Dice) -> Outline:
    return turned(symmetric(*profile(dice, -0.9, 0.9).ravel()), dice.pick((0, 2)))


def _pie(dice: Dice) -> Outline:
    gap = dice.pick((0.125, 0.25, 0.125, 0.08))
    return turned(np.concatenate([[[0, 0]], arc(gap, 1 - gap, 0.95)]), dice.between(0, 7))


def _crescent(dice: Dice) -> Outline:
    outer = arc(0, 0.5, 0.95)
    both = np.concatenate([outer, outer[::-1] * (dice.uniform(-0.1, 0.5), 1)])
    return turned(both - (0.4, 0), 2 * dice.between(0, 3))


def _tee(dice: Dice) -> Outline:
    stem, bar = dice.uniform(0.15, 0.4), dice.uniform(-0.5, -0.1)
    tee = symmetric(0.85, -0.85, 0.85, bar, stem, bar, stem, 0.85)
    return turned(tee, 2 * dice.between(0, 3))


def _right_triangle(dice: Dice) -> Outline:
    return turned(SQUARE[:3], 2 * dice.between(0, 3))


def _irregular(dice: Dice) -> Outline:
    return outlines.posed(outlines.lopsided(dice, 1)[0], dice.between(0, 7))


_INVENTORS: tuple[Callable[[Dice], Outline], ...] = (
    *(_pointer, _star, _oblong, _blob, _flower, _vase),
    *(_pie, _crescent, _tee, _right_triangle, _irregular),
)
