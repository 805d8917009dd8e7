"""Figures of several things, which are counted or which come and go."""

from collections.abc import Callable

import numpy as np

from training.data.dice import Dice
from training.data.drawn.figures import FOUR_NAMES, THREE_NAMES, Figure, in_any_order
from training.data.drawn.laws import Attribute
from training.data.drawn.outlines import SQUARE, around, turned
from training.data.drawn.rich.marks import DOT, Mark, curves, doodle, draw_mark, kit
from training.data.drawn.rich.pen import RichPen
from training.data.drawn.stock import Stock, arc, patch_fills

_BOX = np.sign(SQUARE)


def _spaced(count: int, most: int, centred: bool) -> np.ndarray:
    """Returns the middles of `count` cells, of which `most` would reach from -1 to 1."""
    return (2 * np.arange(count) + 1 - (count if centred else most)) / most


def lined(dice: Dice, stock: Stock) -> Figure:
    """Some lines across and some down."""
    kinds, most, spread = curves(dice), dice.between(3, 5), dice.chance(0.4)
    eighths, one_way = dice.pick((0, 0, 1)), dice.chance(0.4)
    size = 0.68 if eighths else 0.9

    def draw(pen: RichPen, across: int, kind: int, down: int = 0) -> None:
        for count, turn in ((across, 0), (down, 2)):
            for offset in _spaced(count, count if spread else most, centred=True):
                pen.line(turned(kinds[kind] + (0, 0.85 * offset), eighths + turn) * size)

    counts = dict.fromkeys(["across"] if one_way else ["across", "down"], Attribute("number", most))
    return Figure({**counts, "kind": FOUR_NAMES}, draw)


def arrayed(dice: Dice, stock: Stock) -> Figure:
    """Shapes in some rows and some columns."""
    most, centred, fills = dice.between(3, 4), dice.chance(0.6), dice.shuffled(stock.fills)
    size = dice.uniform(0.6, 1) / most
    shapes = [x * size for x in dice.sample(stock.bold, 3)]
    if dice.chance(0.3):
        shapes[0] = _BOX / most  # squares that touch

    def draw(pen: RichPen, rows: int, columns: int, shape: int, fill: int) -> None:
        for y in _spaced(rows, most, centred):
            for x in _spaced(columns, most, centred):
                pen.shape(shapes[shape] + (x, y), fills[fill])

    counts = in_any_order(dice, rows=Attribute("number", most), columns=Attribute("number", most))
    return Figure({**counts, "shape": THREE_NAMES, "fill": THREE_NAMES}, draw)


def queued(dice: Dice, stock: Stock) -> Figure:
    """Shapes in a line, which may overlap."""
    shapes, fills = dice.sample(stock.bold, 4), dice.shuffled(stock.fills)
    most, centred = dice.between(3, 5), dice.chance(0.7)
    size = dice.pick((0.85, 0.95, 1.5)) / most
    path = np.array(dice.pick([(1, 0), (1, 0), (1, 1)])) * min(1, (1 - size) * most / (most - 1))
    stretch = (1, dice.pick((1, 1, 2))) if path[1] == 0 else (1, 1)

    def draw(pen: RichPen, count: int, shape: int, fill: int) -> None:
        for along in _spaced(count, most, centred):
            pen.shape(shapes[shape] * size * stretch + path * along, fills[fill])

    # A count that starts from none can rise and fall, but has no sums.
    count = Attribute("level", most + 1) if dice.chance(0.25) else Attribute("number", most)
    return Figure(in_any_order(dice, count=count, shape=FOUR_NAMES, fill=THREE_NAMES), draw)


def heaped(dice: Dice, stock: Stock) -> Figure:
    """Shapes that are counted wherever they stand, and that may shrink to make room."""
    shapes, fills = dice.sample(stock.bold, 4), dice.shuffled(stock.fills)
    way, most = dice.pick(("strewn", "shrinking", "in order")), dice.pick((5, 6, 9))
    cells = [(x, y) for y in (0.66, 0, -0.66) for x in (-0.66, 0, 0.66)]
    strewn = [np.array(dice.sample(cells, count)) for count in range(10)]
    size = dice.uniform(0.14, 0.3)

    def draw(pen: RichPen, count: int, shape: int, fill: int) -> None:
        places, own_size = (strewn[count] if way == "strewn" else np.array(cells[:count])), size
        if way == "shrinking":
            side = int(np.ceil(count**0.5))
            middles = _spaced(side, side, centred=True)
            places = np.array([(x, y) for y in middles for x in middles][:count])
            own_size = 0.85 / side
        for place in places:
            pen.shape(shapes[shape] * own_size + place, fills[fill])

    attributes = {"count": Attribute("number", most), "shape": FOUR_NAMES, "fill": THREE_NAMES}
    return Figure(attributes, draw)


def versatile(dice: Dice, stock: Stock) -> Figure:
    """Shapes in which any of five things may change: kind, size, shade, angle and number."""
    return _repeated(dice, stock, dice.pick((1, 1, 3, 5)))


def multiplied(dice: Dice, stock: Stock) -> Figure:
    """The same, with several shapes more often."""
    return _repeated(dice, stock, dice.between(3, 6))


def _repeated(dice: Dice, stock: Stock, most: int) -> Figure:
    # A shape must be longer than it is wide, or its angle might not show.
    shapes = [x * (dice.uniform(0.4, 0.7), 1) for x in dice.sample(stock.shapes, 4)]
    spacing = np.linspace if dice.chance(0.5) else np.geomspace
    sizes = spacing(dice.uniform(0.35, 0.5), 1, dice.pick((3, 5)))
    darkest = dice.uniform(0.7, 1) if 1.0 in stock.fills else 0.5
    step = dice.pick((1, 1, 2 / 3))
    in_rows, shrinking = dice.chance(0.6), dice.chance(0.6)

    def draw(pen: RichPen, shape: int, size: int, shade: int, angle: int, count: int = 1) -> None:
        room = count if shrinking else most
        side = int(np.ceil(room**0.5)) if in_rows else room
        across = _spaced(side if in_rows else count, side, centred=True)
        places = [(x, y) for y in (across if in_rows else [0]) for x in across][:count]
        outline = turned(shapes[shape], step * angle) * (0.92 * sizes[size] / side)
        for place in places:
            pen.shape(outline + place, darkest * shade / 4)

    levels = Attribute("level", 5)
    attributes = {"shape": FOUR_NAMES, "size": Attribute("level", len(sizes))}
    attributes |= {"shade": levels, "angle": levels}
    if most > 1:
        attributes["count"] = Attribute("number", most)
    return Figure(in_any_order(dice, **attributes), draw)


def rayed(dice: Dice, stock: Stock) -> Figure:
    """Spokes or petals, spread evenly or added one after the other."""
    most, evenly = dice.pick((5, 6, 8)), dice.chance(0.5)
    petal, bead = DOT * (0.14, 0.4) + (0, -0.55), dice.pick(stock.bold) * 0.15 + (0, -0.8)
    hubs = [x * 0.2 for x in dice.sample(stock.bold, 3)]

    def draw(pen: RichPen, count: int, ray: int, hub: int) -> None:
        for eighths in np.arange(count) * 8 / (count if evenly else most):
            if ray < 2:
                pen.line(turned(np.array([[0, 0], [0, -0.9]]), eighths))
            if ray > 0:
                pen.shape(turned(bead if ray == 1 else petal, eighths), 0.0 if ray == 2 else 1.0)
        pen.shape(hubs[hub], 0.0)

    return Figure({"count": Attribute("number", most), "ray": FOUR_NAMES, "hub": THREE_NAMES}, draw)


def ringed(dice: Dice, stock: Stock) -> Figure:
    """Outlines within outlines, which may share an edge, or be filled in turn."""
    shapes, most = dice.sample(stock.roomy, 4), dice.between(3, 5)
    anchor = np.array(dice.pick([(0, 0), (0, 0), (0, 0.85), (0.6, 0.6)]))
    from_outside, fills = dice.chance(0.5), [(0.0, 0.0), (1.0, 0.0), (0.0, dice.uniform(0.4, 1))]

    def draw(pen: RichPen, count: int, shape: int, fill: int) -> None:
        largest = most if from_outside else count
        for ring in range(largest, largest - count, -1):
            pen.shape((shapes[shape] - anchor) * ring / most + anchor, fills[fill][ring % 2])

    count = Attribute("number", most)
    return Figure({"count": count, "shape": FOUR_NAMES, "fill": THREE_NAMES}, draw)


def barred(dice: Dice, stock: Stock) -> Figure:
    """A bar or a slice, whose length or angle adds up as a count does."""
    most, fills = dice.between(4, 6), dice.shuffled(stock.fills)
    way, thickness = dice.pick(("centred", "from one end", "slice")), dice.uniform(0.2, 0.6)

    def draw(pen: RichPen, length: int, fill: int) -> None:
        share = length / most
        bar = _BOX * (share, thickness) + (0 if way == "centred" else share - 1, 0)
        pie = np.concatenate([[[0, 0]], arc(0, share * most / 8, 0.95)])
        pen.shape(pie if way == "slice" else bar, fills[fill])

    return Figure({"length": Attribute("number", most), "fill": THREE_NAMES}, draw)


def balanced(dice: Dice, stock: Stock) -> Figure:
    """Marks of two opposite kinds, which cancel: inside and outside, above and below, or filled."""
    way, shapes = dice.pick(("inside", "above", "filled")), dice.sample(stock.bold, 3)
    ring = dice.pick(stock.roomy) * 0.68

    def draw(pen: RichPen, balance: int, shape: int) -> None:
        count, side = abs(balance - 3), np.sign(balance - 3)
        places = np.stack([_spaced(count, 3, centred=True), np.full(count, 0.35 * side)], axis=1)
        if way == "inside":
            places = around([0.58 + 0.3 * side] * 4)[:count]
            pen.shape(ring)
        else:
            pen.line(np.array([[-0.9, 0], [0.9, 0]]))
        if way == "filled":
            places[:, 1] = -0.35
        for place in places:
            pen.shape(shapes[shape] * 0.16 + place, 0.0 if way == "filled" and side < 0 else 1.0)

    return Figure({"balance": Attribute("balance", 7), "shape": THREE_NAMES}, draw)


def from_kits(
    make_kit: Callable[[Dice, Stock, int], list[Mark]], dice: Dice, stock: Stock
) -> Figure:
    """Some of a kit of marks, perhaps with one more that is always there."""
    count = dice.pick((4, 4, 5, 6))
    kits = [make_kit(dice, stock, count) for _ in range(3)]
    base = dice.pick((None, None, DOT * 0.05, _BOX, dice.pick(stock.roomy)))

    def draw(pen: RichPen, parts: int, kit: int) -> None:
        if base is not None:
            pen.shape(base)
        for bit, mark in enumerate(kits[kit]):
            if parts >> bit & 1:
                draw_mark(pen.within(see_through=True), mark)

    return Figure({"parts": Attribute("parts", count), "kit": Attribute("identity", 3)}, draw)


def marked(dice: Dice, stock: Stock) -> Figure:
    """Two or three marks laid over each other, each one of four."""
    layers = [kit(dice, stock, 4) for _ in range(dice.pick((2, 2, 3)))]
    names = ("first", "second", "third")[: len(layers)]

    def draw(pen: RichPen, **chosen: int) -> None:
        for name, layer in zip(names, layers, strict=True):
            draw_mark(pen.within(see_through=True), layer[chosen[name]])

    return Figure(dict.fromkeys(names, FOUR_NAMES), draw)


def pictured(dice: Dice, stock: Stock) -> Figure:
    """One of several unrelated drawings, in one of three sizes."""
    drawings = [doodle(dice, stock) for _ in range(4)]

    def draw(pen: RichPen, drawing: int, size: int) -> None:
        draw_mark(pen.within(0.55 + 0.225 * size), drawings[drawing])

    return Figure({"drawing": FOUR_NAMES, "size": Attribute("level", 3)}, draw)


def divided(dice: Dice, stock: Stock) -> Figure:
    """A shape cut into quarters or bands, of which some are filled."""
    shapes, lines = dice.sample(stock.roomy, 3), dice.chance(0.5)
    fills = patch_fills(dice, stock)
    if dice.chance(0.7):
        start = dice.pick((0, 1))
        regions = [turned(_BOX + 1, start + 2 * quarter) for quarter in range(4)]
        cuts = [turned(np.array([[-0.8, 0], [0.8, 0]]), start + turn) for turn in (0, 2)]
    else:
        regions, cuts = [_BOX * (0.22, 1.1) + (x, 0) for x in (-0.66, -0.22, 0.22, 0.66)], []

    def draw(pen: RichPen, parts: int, shape: int, fill: int) -> None:
        for bit, region in enumerate(regions):
            if parts >> bit & 1:
                pen.patch(shapes[shape], fills[fill], region)
        for cut in cuts if lines else ():
            pen.line(cut)
        pen.shape(shapes[shape])

    attributes = {"parts": Attribute("parts", 4), "shape": THREE_NAMES, "fill": THREE_NAMES}
    return Figure(attributes, draw)


def ladder(dice: Dice, stock: Stock) -> Figure:
    """Two rails with some rungs, which lean more or less."""
    rails = [turned(curve, 2) * (0.5, 0.9) for curve in curves(dice)]
    leaning = [np.array([[-0.5, 0.15 * lean], [0.5, -0.15 * lean]]) for lean in (-1, 0, 1)]

    def draw(pen: RichPen, rungs: int, lean: int, rail: int) -> None:
        for side in (-0.5, 0.5):
            pen.within(centre=(side, 0)).line(rails[rail])
        for height in 0.7 * _spaced(rungs, 5, centred=False):
            pen.within(centre=(0, height)).line(leaning[lean])

    attributes = {"rungs": Attribute("number", 5), "lean": Attribute("level", 3)}
    return Figure({**attributes, "rail": FOUR_NAMES}, draw)
