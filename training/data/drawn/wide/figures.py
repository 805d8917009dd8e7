"""Figures whose parts each move, turn or change colour by a rule of their own."""

from functools import partial
from itertools import product

import numpy as np

from training.data.dice import Dice
from training.data.drawn import outlines
from training.data.drawn.figures import FOUR_NAMES, Figure, by_name, in_any_order
from training.data.drawn.laws import Attribute
from training.data.drawn.outlines import around, turned
from training.data.drawn.rich.composing import Layer, Maker, joined
from training.data.drawn.rich.marks import DOT, Mark, Piece, curves, draw_mark
from training.data.drawn.stock import Stock, arc
from training.data.drawn.wide import analogies
from training.data.drawn.wide.colours import ColourPen, palette

_ANGLE, _IDENTITY = Attribute("angle", 8), Attribute("identity", 3)
_THREE_LEVELS = Attribute("level", 3)


def _glyphs(dice: Dice, stock: Stock) -> list[Mark]:
    """Returns four small things: solid shapes, outlines, strokes or clusters."""
    shapes, lines = dice.shuffled(stock.bold), dice.shuffled(curves(dice))
    count = dice.between(3, 7)
    glyphs = [[Piece(x, True, dice.pick((1.0, 1.0, None)))] for x in shapes]
    glyphs += [[Piece(turned(x, dice.between(0, 3)))] for x in lines[:2]]
    for shape, fill in zip(shapes, (1.0, None), strict=False):
        glyphs.append([Piece(shape * 0.25 + x, True, fill) for x in around([0.75] * count)])
    glyphs.append([Piece(shapes[0], True), Piece(shapes[1] * 0.4, True, 1.0)])
    glyphs.append([Piece(np.array([0.35 * x, x])) for x in around([1] * (count + 2))])
    return dice.sample(glyphs, 4)


def _things(dice: Dice, stock: Stock, count: int, moving: float) -> Figure:
    """Small things, each with its own path, shape and colour. A share of them move."""
    side = dice.between(3, 5)
    size = max(dice.uniform(0.5, 1.05) / side, 0.14)
    stops, triangle = np.linspace(1 / side - 1, 1 - 1 / side, side), around([0.68] * 3)
    colours, glyphs = palette(dice, 4), [_glyphs(dice, stock) for _ in range(count)]
    attributes, paths = {}, []
    for thing, lane in enumerate(dice.sample(range(side), count)):
        straight = np.stack([stops, np.full(side, stops[lane])], axis=1)
        ring = around([stops[-1], stops[-1] * 2**0.5] * 4) * (1 if thing == 0 else 0.5)
        if thing < 2 and side > 3 * thing and dice.chance(0.25):
            paths.append(ring)
        else:
            slanted = np.stack([stops, np.roll(stops, lane)], axis=1)
            ways = [straight, straight, straight[:, ::-1], slanted]
            paths.append(triangle if side == 3 and dice.chance(0.4) else dice.pick(ways))
        if dice.chance(moving):
            attributes[f"place {thing}"] = _ANGLE if paths[-1] is ring else Attribute("place", side)
        attributes |= {f"shape {thing}": FOUR_NAMES, f"colour {thing}": FOUR_NAMES}
        if side == 3 and dice.chance(0.4):
            attributes[f"count {thing}"] = Attribute("number", 4)
    homes = dice.picks(range(side), count)

    def draw(pen: ColourPen, **values: int) -> None:
        for thing, path in enumerate(paths):
            own = pen.dipped(colours[values[f"colour {thing}"]])
            place = path[values.get(f"place {thing}", homes[thing])]
            marks = [own.within(size, place, True)]
            if copies := values.get(f"count {thing}"):
                marks = [own.within(0.13, place + x, True) for x in around([0.2] * copies)]
            for mark in marks:
                draw_mark(mark, glyphs[thing][values[f"shape {thing}"]])

    ordered = in_any_order(dice, **attributes)
    first = {name: x for name, x in ordered.items() if name.startswith("place")}
    return Figure(first | ordered, draw)


def roaming(dice: Dice, stock: Stock) -> Figure:
    """One or two small things that move."""
    return _things(dice, stock, dice.between(1, 2), moving=1)


def flocking(dice: Dice, stock: Stock) -> Figure:
    """Two or three small things, of which some move."""
    return _things(dice, stock, dice.between(2, 3), moving=0.5)


def posted(dice: Dice, stock: Stock) -> Figure:
    """Things in fixed places. Each has a shape and a colour, and may come and go."""
    count, colours = dice.between(1, 4), palette(dice, 4)
    places = turned(around([0.55 * (count > 1)] * count), dice.between(0, 7))
    size, shared = dice.uniform(0.22, 0.42) * (1 if count > 1 else 2.4), _glyphs(dice, stock)
    glyphs = [shared if dice.chance(0.6) else _glyphs(dice, stock) for _ in places]
    attributes = {f"{x} {i}": FOUR_NAMES for x, i in product(("shape", "colour"), range(count))}
    attributes["size"] = _THREE_LEVELS
    if count > 2 and dice.chance(0.4):
        # What may be missing cannot show a rule of its own.
        attributes = {"parts": Attribute("parts", count), "kit": _IDENTITY}

    def draw(pen: ColourPen, parts: int = -1, kit: int = 0, **values: int) -> None:
        for thing, place in enumerate(places):
            shape, colour = (values.get(f"{x} {thing}", kit) for x in ("shape", "colour"))
            if parts >> thing & 1:
                own = size * (1 if thing else (0.5, 0.75, 1)[values.get("size", 2)])
                draw_mark(pen.dipped(colours[colour]).within(own, place), glyphs[thing][shape])

    return Figure(in_any_order(dice, **attributes), draw)


def painted(dice: Dice, stock: Stock) -> Figure:
    """Coloured shapes with a mark that shows their angle. Any of five things may change."""
    polygons = [*(around([1] * x) for x in (3, 4, 5, 6, dice.between(7, 9))), outlines.CIRCLE]
    gains_corners, tilt = dice.chance(0.15), dice.pick((0, dice.random()))
    shapes = dice.sample(polygons if dice.chance(0.6) else stock.shapes, 4)
    shapes = polygons if gains_corners else shapes
    colours, most, outlined = palette(dice, 4), dice.pick((1, 1, 1, 4, 6)), dice.chance(0.7)
    sizes, step = np.linspace(dice.uniform(0.25, 0.6), 1, 3), dice.pick((1, 1, 0.8))
    notch = np.concatenate([[[0, dice.uniform(-0.6, 0)]], arc(-0.045, 0.045, 1.1)])
    way, side = dice.pick(("notch", "notch", "hand", "dot")), int(np.ceil(most**0.5))
    cells = [(2 * np.array(x[::-1]) + 1 - side) / side for x in np.ndindex(side, side)]

    def draw(
        pen: ColourPen, shape: int, colour: int, size: int, angle: int, count: int = 1
    ) -> None:
        for cell in cells[:count]:
            turn = turned(np.eye(2), angle if step == 1 else step * angle + 8 * tilt)
            own = pen.within(turn * 0.95 * sizes[size] / side, cell)
            paint = own.dipped(colours[colour])
            paint.patch(shapes[shape], 1.0)
            if outlined:
                own.shape(shapes[shape])
            if way == "hand":
                own.line(np.array([[0, 0], [0, -0.8]]))
            else:
                for layer in (own, paint):
                    layer.patch(notch if way == "notch" else DOT * 0.18 + (0, -0.45), 0.0)

    angles = _ANGLE if step == 1 else Attribute("level", 8)
    attributes = {"shape": FOUR_NAMES, "colour": FOUR_NAMES, "size": _THREE_LEVELS, "angle": angles}
    if gains_corners:
        attributes["shape"] = Attribute("level", len(polygons))
    if most > 1:
        attributes["count"] = Attribute("number", most)
    return Figure(in_any_order(dice, **attributes), draw)


def combed(dice: Dice, stock: Stock) -> Figure:
    """Parallel lines or arrows, which change in number, kind and angle."""
    kinds, apart, length = curves(dice), dice.uniform(0.1, 0.28), dice.uniform(0.55, 0.85)
    tip = turned(dice.pick((DOT, *stock.pointers)), 2) * 0.12 if dice.chance(0.5) else None

    def draw(pen: ColourPen, count: int, kind: int, angle: int) -> None:
        tilted = pen.within(turned(np.eye(2), angle / 2 if tip is None else angle - 2) * length)
        for offset in (np.arange(count) - (count - 1) / 2) * apart:
            tilted.line(line := kinds[kind] + (0, offset))
            if tip is not None:
                tilted.shape(tip + line[-1], 1.0)

    count = Attribute("number", 5)
    return Figure(in_any_order(dice, count=count, kind=FOUR_NAMES, angle=_ANGLE), draw)


def escorted(dice: Dice, stock: Stock) -> Figure:
    """A figure in the middle, and around it small ones that come and go by rules of their own."""
    places = (
        turned(around([dice.pick((0.75, 0.95))] * 4), 1) if dice.chance(0.7) else around([0.75] * 4)
    )
    colours, glyphs, size = palette(dice, 4), _glyphs(dice, stock), dice.uniform(0.17, 0.28)
    presence = dice.pick(({"parts": Attribute("parts", 4)}, {"count": Attribute("number", 4)}))

    def draw(pen: ColourPen, shape: int, colour: int, parts: int = 0, count: int = 0) -> None:
        for index, place in enumerate(places):
            if parts >> index & 1 or index < count:
                draw_mark(pen.dipped(colours[colour]).within(size, place), glyphs[shape])

    escort = Figure(in_any_order(dice, **presence, shape=FOUR_NAMES, colour=FOUR_NAMES), draw)
    middle, scale = dice.pick((painted, combed))(dice, stock), dice.uniform(0.55, 0.75)
    return joined(dice.shuffled([Layer(middle, scale), Layer(escort)]))


#: These have colours of their own.
COLOURED = by_name(roaming, flocking, posted, painted, escorted)
FIGURES: dict[str, Maker] = {
    **COLOURED,
    **by_name(combed, analogies.geared, analogies.ridden),
    "arranged": partial(analogies.rearranged, changes=2),
    "transformed": partial(analogies.rearranged, changes=4),
    **by_name(analogies.drilled, analogies.grouped),
}
