"""What a puzzle's panels show. Each function here makes up one kind of figure at random.

Every value of every attribute can be seen, whatever the other attributes are.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from training.data.dice import Dice
from training.data.drawn import outlines
from training.data.drawn.laws import Attribute
from training.data.drawn.outlines import CIRCLE, DIAMOND, SQUARE, turned
from training.data.drawn.pen import Fill, Pen
from training.data.drawn.stock import CLASSIC, Stock


class Figure(NamedTuple):
    """Attributes by name, and `draw(pen, **values)`. The first attribute always has a rule."""

    attributes: dict[str, Attribute]
    draw: Callable[..., None]


FOUR_NAMES, THREE_NAMES = Attribute("name", 4), Attribute("name", 3)
_FOUR_LEVELS = Attribute("level", 4)
_PARTS = Attribute("parts", 6)


def large_fills(dice: Dice, stock: Stock) -> list[Fill]:
    """Returns four fills for a large shape."""
    return dice.sample([*stock.fills, *dice.sample(stock.textures, 3)], 4)


def in_any_order(dice: Dice, **attributes: Attribute) -> dict[str, Attribute]:
    return dict(dice.shuffled(list(attributes.items())))


def single(dice: Dice, stock: Stock = CLASSIC) -> Figure:
    shapes, fills = dice.sample(stock.shapes, 4), dice.shuffled(stock.fills)

    def draw(pen: Pen, shape: int, size: int, fill: int) -> None:
        pen.shape(shapes[shape] * (0.34 + 0.2 * size), fills[fill])

    return Figure(in_any_order(dice, shape=FOUR_NAMES, size=_FOUR_LEVELS, fill=THREE_NAMES), draw)


def textured(dice: Dice, stock: Stock = CLASSIC) -> Figure:
    shapes, fills = dice.sample(stock.shapes, 4), large_fills(dice, stock)

    def draw(pen: Pen, fill: int, shape: int) -> None:
        pen.shape(shapes[shape] * 0.9, fills[fill])

    return Figure({"fill": FOUR_NAMES, "shape": FOUR_NAMES}, draw)


def shaded(dice: Dice, stock: Stock = CLASSIC) -> Figure:
    """A polygon that can gain corners and darken."""

    def draw(pen: Pen, corners: int, shade: int) -> None:
        pen.shape(outlines.around([0.9] * (3 + corners)), shade / 3)

    return Figure(in_any_order(dice, corners=_FOUR_LEVELS, shade=_FOUR_LEVELS), draw)


def stretched(dice: Dice, stock: Stock = CLASSIC) -> Figure:
    outline = dice.pick((CIRCLE, SQUARE, DIAMOND, outlines.TRIANGLE))
    fills = dice.shuffled(stock.fills)

    def draw(pen: Pen, width: int, height: int, fill: int) -> None:
        pen.shape(outline * (0.28 + 0.23 * np.array([width, height])), fills[fill])

    sizes = in_any_order(dice, width=_FOUR_LEVELS, height=_FOUR_LEVELS)
    return Figure({**sizes, "fill": THREE_NAMES}, draw)


def paired(dice: Dice, stock: Stock = CLASSIC) -> Figure:
    """Two shapes, side by side or one above the other."""
    shapes, fills = dice.sample(stock.bold, 4), dice.shuffled(stock.fills)
    apart = np.array(dice.pick([(0.53, 0), (0, 0.53), (0.48, 0.48), (0.48, -0.48)]))

    def draw(pen: Pen, first: int, second: int, first_fill: int, second_fill: int) -> None:
        pen.shape(shapes[first] * 0.43 - apart, fills[first_fill])
        pen.shape(shapes[second] * 0.43 + apart, fills[second_fill])

    names = {"first": FOUR_NAMES, "second": FOUR_NAMES}
    return Figure({**names, "first_fill": THREE_NAMES, "second_fill": THREE_NAMES}, draw)


def counted(dice: Dice, stock: Stock = CLASSIC) -> Figure:
    shapes, fills = dice.sample(stock.bold, 4), dice.shuffled(stock.fills)
    arrangement, quarters = dice.pick(("ring", "rows", "centred rows")), dice.between(0, 3)

    def places(count: int) -> np.ndarray:
        if arrangement == "ring":
            return outlines.around([0.7 if count > 1 else 0] * count)
        rows, columns = np.divmod(np.arange(count), 3)
        if arrangement == "rows":
            return 0.68 * np.stack([columns - 1, rows - 1], axis=1)
        in_row = np.minimum(count - 3 * rows, 3)
        return 0.68 * np.stack([columns - (in_row - 1) / 2, rows - rows[-1] / 2], axis=1)

    def draw(pen: Pen, count: int, shape: int, fill: int) -> None:
        for place in turned(places(count), 2 * quarters):
            pen.shape(shapes[shape] * 0.26 + place, fills[fill])

    count = Attribute("number", 6 if arrangement == "ring" else 9)
    return Figure({"count": count, "shape": FOUR_NAMES, "fill": THREE_NAMES}, draw)


def nested(dice: Dice, stock: Stock = CLASSIC) -> Figure:
    """Outlines within outlines."""
    shapes, from_outside = dice.shuffled(stock.roomy), dice.chance(0.5)

    def draw(pen: Pen, count: int, shape: int) -> None:
        for ring in range(count):
            pen.shape(shapes[shape] * 0.2 * (5 - ring if from_outside else ring + 1))

    return Figure({"count": Attribute("number", 5), "shape": FOUR_NAMES}, draw)


def enclosed(dice: Dice, stock: Stock = CLASSIC) -> Figure:
    """One shape inside another."""
    frames = dice.shuffled(stock.roomy)
    shapes, fills = dice.sample(stock.bold, 4), dice.shuffled(stock.fills)

    def draw(pen: Pen, outer: int, inner: int, fill: int) -> None:
        pen.shape(frames[outer])
        pen.shape(shapes[inner] * 0.38, fills[fill])

    return Figure(in_any_order(dice, outer=FOUR_NAMES, inner=FOUR_NAMES, fill=THREE_NAMES), draw)


def pointing(dice: Dice, stock: Stock = CLASSIC) -> Figure:
    pointers, fills = dice.sample(stock.pointers, 3), dice.shuffled(stock.fills)
    if dice.chance(0.3):
        # Which way a notched disc points is a matter of taste, so it is never mixed with arrows.
        def draw_disc(pen: Pen, angle: int, fill: int) -> None:
            pen.shape(turned(outlines.NOTCHED_DISC, angle) * 0.85, fills[fill])

        return Figure({"angle": Attribute("angle", 8), "fill": THREE_NAMES}, draw_disc)

    def draw(pen: Pen, angle: int, shape: int, fill: int) -> None:
        pen.shape(turned(pointers[shape], angle) * 0.9, fills[fill])

    attributes = {"angle": Attribute("angle", 8), "shape": THREE_NAMES, "fill": THREE_NAMES}
    return Figure(attributes, draw)


def posed(dice: Dice, stock: Stock = CLASSIC) -> Figure:
    """A lopsided shape that is turned and mirrored."""
    shapes, fills = outlines.lopsided(dice, 3), dice.shuffled(stock.fills)

    def draw(pen: Pen, pose: int, shape: int, fill: int) -> None:
        pen.shape(outlines.posed(shapes[shape], pose) * 0.95, fills[fill])

    attributes = {"pose": Attribute("pose", 8), "shape": Attribute("identity", 3)}
    return Figure({**attributes, "fill": THREE_NAMES}, draw)


def orbiting(dice: Dice, stock: Stock = CLASSIC) -> Figure:
    """A small shape that travels round a track."""
    shapes, fills = dice.sample(stock.bold, 4), dice.shuffled(stock.fills)
    track = outlines.around(dice.pick([[0.72] * 40, [0.7, 0.7 * 2**0.5] * 4]))
    stops = track[:: len(track) // 8]

    def draw(pen: Pen, place: int, shape: int, fill: int) -> None:
        pen.shape(track)
        pen.shape(shapes[shape] * 0.28 + stops[place], fills[fill])

    attributes = {"place": Attribute("angle", 8), "shape": FOUR_NAMES, "fill": THREE_NAMES}
    return Figure(attributes, draw)


def sliding(dice: Dice, stock: Stock = CLASSIC) -> Figure:
    """A shape that slides past a bar, in front of it or behind it."""
    shapes, fills = dice.sample(stock.bold[:4], 3), dice.shuffled(stock.fills)
    eighths, behind, bar_fill = dice.pick((0, 2)), dice.chance(0.5), dice.pick(stock.fills)
    bar = turned(SQUARE * (0.1, 1.05), eighths)

    def draw(pen: Pen, place: int, shape: int, fill: int) -> None:
        centre = turned(np.array([[0.3 * (place - 2), 0]]), eighths)
        layers = [(bar, bar_fill), (shapes[shape] * 0.4 + centre, fills[fill])]
        for layer in layers[::-1] if behind else layers:
            pen.shape(*layer)

    attributes = {"place": Attribute("place", 5), "shape": THREE_NAMES, "fill": THREE_NAMES}
    return Figure(attributes, draw)


def splitting(dice: Dice, stock: Stock = CLASSIC) -> Figure:
    """A shape whose halves move apart."""
    shapes = dice.sample((CIRCLE, SQUARE, DIAMOND, outlines.TRIANGLE), 3)
    fills, eighths = dice.shuffled(stock.fills), dice.pick((0, 2))

    def draw(pen: Pen, gap: int, shape: int, fill: int) -> None:
        right_half = np.maximum(shapes[shape] * 0.55, (0, -1)) + np.array([0.15 * gap, 0])
        for half in (right_half, right_half * (-1, 1)):
            pen.shape(turned(half, eighths), fills[fill])

    return Figure({"gap": _FOUR_LEVELS, "shape": THREE_NAMES, "fill": THREE_NAMES}, draw)


def hiding(dice: Dice, stock: Stock = CLASSIC) -> Figure:
    """Three shapes in a pile, of which one lies on top."""
    shapes, fills = dice.shuffled(stock.roomy), dice.shuffled(stock.fills)
    places = turned(outlines.around([0.33] * 3), dice.between(0, 7))

    def draw(pen: Pen, top: int, shape: int) -> None:
        for index in np.roll(range(3), 2 - top):
            pen.shape(shapes[shape] * 0.65 + places[index], fills[index])

    return Figure({"top": THREE_NAMES, "shape": FOUR_NAMES}, draw)


def _strokes() -> list[np.ndarray]:
    """Returns strokes of which none covers another."""
    side, spoke = np.array([[-0.85, -0.85], [0.85, -0.85]]), np.array([[0, 0], [0, -0.85]])
    slanted_side = np.array([[0, -0.85], [0.85, 0]])
    slanted_spoke = np.array([[0, 0], [0.85, 0.85]])
    straight = (side, spoke, slanted_side, slanted_spoke)
    rings = [np.concatenate([ring, ring[:2]]) for ring in (CIRCLE * 0.3, CIRCLE * 0.75)]
    return [*(turned(line, 2 * turns) for line in straight for turns in range(4)), *rings]


STROKES = _strokes()


def stroked(dice: Dice, stock: Stock = CLASSIC) -> Figure:
    """Some of six strokes."""
    strokes = dice.sample(STROKES, _PARTS.size)

    def draw(pen: Pen, parts: int) -> None:
        for bit, stroke in enumerate(strokes):
            if parts >> bit & 1:
                pen.line(stroke)

    return Figure({"parts": _PARTS}, draw)


def scattered(dice: Dice, stock: Stock = CLASSIC) -> Figure:
    """Small shapes in some of six places."""
    shapes, fills = dice.sample(stock.bold, 4), dice.shuffled(stock.fills)
    cells = [(x, y) for x in (-0.66, 0, 0.66) for y in (-0.66, 0, 0.66)]
    places = dice.pick([np.array(dice.sample(cells, 6)), outlines.around([0.68] * 6)])

    def draw(pen: Pen, parts: int, shape: int, fill: int) -> None:
        for bit, place in enumerate(places):
            if parts >> bit & 1:
                pen.shape(shapes[shape] * 0.26 + place, fills[fill])

    return Figure({"parts": _PARTS, "shape": FOUR_NAMES, "fill": THREE_NAMES}, draw)


def sliced(dice: Dice, stock: Stock = CLASSIC) -> Figure:
    """A disc or a hexagon in six slices, of which some are filled."""
    rim = outlines.around([0.95] * dice.pick((6, 42)))
    rim, step = np.concatenate([rim, rim[:1]]), len(rim) // 6
    slices = [np.concatenate([[[0, 0]], rim[i * step : (i + 1) * step + 1]]) for i in range(6)]
    fills: list[Fill] = dice.shuffled([0.45, 1.0, dice.pick(stock.textures)])

    def draw(pen: Pen, parts: int, fill: int) -> None:
        for bit, outline in enumerate(slices):
            pen.shape(outline, fills[fill] if parts >> bit & 1 else None)

    return Figure({"parts": _PARTS, "fill": THREE_NAMES}, draw)


def by_name(*makers: Callable[..., Figure]) -> dict[str, Callable[..., Figure]]:
    return {make.__name__: make for make in makers}


FIGURES = by_name(
    *(single, textured, shaded, stretched, paired, counted, nested, enclosed, pointing),
    *(posed, orbiting, sliding, splitting, hiding, stroked, scattered, sliced),
)
