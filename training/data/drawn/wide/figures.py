"""Figures whose parts each move, turn or change colour by a rule of their own."""

from collections.abc import Callable
from itertools import product

import numpy as np

from training.data.dice import Dice
from training.data.drawn import outlines
from training.data.drawn.figures import FOUR_NAMES, THREE_NAMES, Figure, in_any_order
from training.data.drawn.laws import Attribute
from training.data.drawn.outlines import SQUARE, around, turned
from training.data.drawn.rich.marks import DOT, Mark, Piece, curves, draw_mark
from training.data.drawn.stock import Stock, arc, uniform
from training.data.drawn.wide.colours import ColourPen, palette

_ANGLE, _IDENTITY = Attribute("angle", 8), Attribute("identity", 3)
_TWO_NAMES, _THREE_LEVELS = Attribute("name", 2), Attribute("level", 3)


def _glyphs(dice: Dice, stock: Stock) -> list[Mark]:
    """Returns four small things: solid shapes, outlines, strokes or clusters."""
    shapes, lines, count = (
        dice.shuffled(stock.bold),
        dice.shuffled(curves(dice)),
        dice.between(3, 7),
    )
    glyphs = [[Piece(x, True, dice.pick((1.0, 1.0, None)))] for x in shapes]
    glyphs += [[Piece(turned(x, dice.between(0, 3)))] for x in lines[:2]]
    glyphs.append([Piece(shapes[0] * 0.3 + x, True, 1.0) for x in around([0.75] * count)])
    glyphs.append([Piece(np.array([0.35 * x, x])) for x in around([1] * (count + 2))])
    return dice.sample(glyphs, 4)


def _things(dice: Dice, stock: Stock, count: int, moving: float) -> Figure:
    """Small things, each with its own path, shape and colour. A share of them move."""
    side = dice.between(3, 5)
    size, stops = uniform(dice, 0.75, 1.05) / side, np.linspace(1 / side - 1, 1 - 1 / side, side)
    colours, glyphs = palette(dice, 4), [_glyphs(dice, stock) for _ in range(count)]
    attributes, paths = {}, []
    for thing, lane in enumerate(dice.sample(range(side), count)):
        straight = np.stack([stops, np.full(side, stops[lane])], axis=1)
        ring = around([stops[-1], stops[-1] * 2**0.5] * 4) * (1 if thing == 0 else 0.5)
        if thing < 2 and side > 3 * thing and dice.chance(0.25):
            paths.append(ring)
        else:
            slanted = np.stack([stops, np.roll(stops, lane)], axis=1)
            paths.append(dice.pick((straight, straight, straight[:, ::-1], slanted)))
        if dice.chance(moving):
            attributes[f"place {thing}"] = _ANGLE if paths[-1] is ring else Attribute("place", side)
        attributes |= {f"shape {thing}": FOUR_NAMES, f"colour {thing}": FOUR_NAMES}
    homes = dice.picks(range(side), count)

    def draw(pen: ColourPen, **values: int) -> None:
        for thing, path in enumerate(paths):
            own = pen.dipped(colours[values[f"colour {thing}"]])
            place = path[values.get(f"place {thing}", homes[thing])]
            draw_mark(own.within(size, place, True), glyphs[thing][values[f"shape {thing}"]])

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
    count, colours = dice.between(2, 4), palette(dice, 4)
    places = turned(around([0.55] * count), dice.pick((0, 0, 1, 2)))
    size, shared = uniform(dice, 0.22, 0.42), _glyphs(dice, stock)
    glyphs = [shared if dice.chance(0.6) else _glyphs(dice, stock) for _ in places]
    attributes = {f"{x} {i}": FOUR_NAMES for x, i in product(("shape", "colour"), range(count))}
    if count > 2 and dice.chance(0.4):
        # What may be missing cannot show a rule of its own.
        attributes = {"parts": Attribute("parts", count), "kit": _IDENTITY}

    def draw(pen: ColourPen, parts: int = -1, kit: int = 0, **values: int) -> None:
        for thing, place in enumerate(places):
            shape, colour = (values.get(f"{x} {thing}", kit) for x in ("shape", "colour"))
            if parts >> thing & 1:
                draw_mark(pen.dipped(colours[colour]).within(size, place), glyphs[thing][shape])

    return Figure(in_any_order(dice, **attributes), draw)


def painted(dice: Dice, stock: Stock) -> Figure:
    """Coloured shapes with a mark that shows their angle. Any of five things may change."""
    polygons = [*(around([1] * x) for x in (3, 4, 5, 6, 7)), outlines.CIRCLE]
    shapes = dice.sample(polygons if dice.chance(0.6) else stock.shapes, 4)
    colours, most, outlined = palette(dice, 4), dice.pick((1, 1, 1, 4, 6)), dice.chance(0.7)
    sizes, step = np.linspace(uniform(dice, 0.3, 0.6), 1, 3), dice.pick((1, 1, 1, 0.8))
    notch = np.concatenate([[[0, uniform(dice, -0.4, 0)]], arc(-0.045, 0.045, 1.1)])
    way, side = dice.pick(("notch", "notch", "hand", "dot")), int(np.ceil(most**0.5))
    cells = [(2 * np.array(x[::-1]) + 1 - side) / side for x in np.ndindex(side, side)]

    def draw(
        pen: ColourPen, shape: int, colour: int, size: int, angle: int, count: int = 1
    ) -> None:
        for cell in cells[:count]:
            own = pen.within(turned(np.eye(2), step * angle) * 0.95 * sizes[size] / side, cell)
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
    if most > 1:
        attributes["count"] = Attribute("number", most)
    return Figure(in_any_order(dice, **attributes), draw)


def combed(dice: Dice, stock: Stock) -> Figure:
    """Parallel lines, which change in number, kind and angle."""
    kinds, apart = curves(dice), uniform(dice, 0.12, 0.28)

    def draw(pen: ColourPen, count: int, kind: int, angle: int) -> None:
        tilted = pen.within(turned(np.eye(2), angle / 2) * 0.75)
        for offset in (np.arange(count) - (count - 1) / 2) * apart:
            tilted.line(kinds[kind] + (0, offset))

    count = Attribute("number", 5)
    return Figure(in_any_order(dice, count=count, kind=FOUR_NAMES, angle=_ANGLE), draw)


def geared(dice: Dice, stock: Stock) -> Figure:
    """A body that turns, and small parts that each travel round it."""
    bodies = [x * uniform(dice, 0.5, 0.75) for x in outlines.lopsided(dice, 3)]
    fill, rim = dice.pick((None, None, *stock.fills[:2])), dice.pick((None, *stock.roomy))
    bead = dice.pick((DOT, *stock.bold)) * uniform(dice, 0.09, 0.16)
    parts: list[Mark] = [
        [Piece(bead + np.array([0, -uniform(dice, 0.4, 0.85)]), True, 1.0)],
        [Piece(dice.pick(stock.bold) * uniform(dice, 0.13, 0.2) + (0, -0.85), True, None)],
        [Piece(np.array([[0, -uniform(dice, 0, 0.3)], [0, -uniform(dice, 0.6, 0.95)]]))],
        [Piece(arc(-0.08, 0.08, 0.98))],
    ]
    parts = dice.sample(parts, dice.between(1, 3))

    def draw(pen: ColourPen, angle: int, shape: int, **places: int) -> None:
        if rim is not None:
            pen.shape(rim * 0.8)
        pen.shape(turned(bodies[shape], angle), fill)
        for index, part in enumerate(parts):
            draw_mark(pen.within(turned(np.eye(2), places[f"place {index}"])), part)

    turning = {"angle": _ANGLE, **{f"place {index}": _ANGLE for index in range(len(parts))}}
    return Figure({**in_any_order(dice, **turning), "shape": _IDENTITY}, draw)


def _layouts(dice: Dice) -> list[list[tuple[float, np.ndarray]]]:
    """Returns four ways to place three shapes, each as a size and a centre."""
    across = turned(np.array([1.0, 0]), dice.between(0, 7))
    nested = [(size, 0 * across) for size in (1, 0.58, 0.27)]
    layouts = [
        [(0.62, -0.35 * across), (0.3, 0.7 * across), (0.24, -0.35 * across)],
        [(0.31, 0.68 * step * across) for step in (-1, 0, 1)],
        [(0.42, x) for x in turned(around([0.55] * 3), dice.between(0, 7))],
        [(0.55, -0.35 * across), (0.55, 0.35 * across), (0.16, 0 * across)],
        [(0.5, -0.5 * across), (0.4, 0.55 * across), (0.17, 0.55 * across)],
    ]
    return dice.shuffled([nested, *dice.sample(layouts, 3)])


def _scene(dice: Dice, stock: Stock, changes: int) -> Figure:
    """Up to three shapes, new in each line, which are rearranged, filled, turned or taken away."""
    pool = [*stock.roomy, outlines.TRIANGLE, outlines.TRIANGLE, SQUARE, *stock.bold[:2]]
    kits = [dice.picks(pool, 3) if dice.chance(0.6) else [x] * 3 for x in dice.sample(pool[:5], 3)]
    layouts, count, fills = _layouts(dice), dice.between(2, 3), (0.0, dice.pick(stock.fills[1:]))
    lopsided = outlines.lopsided(dice, 3)
    possible = {f"fill {index}": _TWO_NAMES for index in range(count)}
    possible |= {"layout": FOUR_NAMES, "size": _THREE_LEVELS, "pose": Attribute("pose", 8)}
    if count == 3:
        possible["parts"] = Attribute("parts", 3)
    chosen = dict(dice.sample(list(possible.items()), changes))
    turning, growing = dice.picks(range(count), 2)
    if "parts" in chosen:  # what may be taken away cannot show a rule of its own
        chosen = {name: x for name, x in chosen.items() if name in ("parts", "layout")}

    def draw(pen: ColourPen, kit: int, layout: int = 0, parts: int = -1, **values: int) -> None:
        for index, (size, centre) in enumerate(layouts[layout][:count]):
            outline, fill = kits[kit][index], fills[values.get(f"fill {index}", 0)]
            if index == turning and "pose" in values:
                outline = outlines.posed(lopsided[kit], values["pose"])
            if index == growing:
                size *= 0.6 + 0.2 * values.get("size", 2)
            if parts >> index & 1:
                pen.shape(outline * size + centre, fill or None)

    return Figure({**chosen, "kit": _IDENTITY}, draw)


def arranged(dice: Dice, stock: Stock) -> Figure:
    return _scene(dice, stock, changes=2)


def transformed(dice: Dice, stock: Stock) -> Figure:
    return _scene(dice, stock, changes=4)


def drilled(dice: Dice, stock: Stock) -> Figure:
    """Several shapes that each turn on the spot. Their places and number belong to the line."""
    shapes, fills = dice.shuffled(stock.pointers), dice.shuffled(stock.fills)
    cells = [*around([0.8] * 4) @ turned(np.eye(2), dice.between(0, 1)), np.zeros(2)]
    groups = [dice.sample(cells, count) for count in dice.sample(range(1, 6), 3)]
    size = uniform(dice, 0.24, 0.33)

    def draw(pen: ColourPen, angle: int, count: int, shape: int, fill: int) -> None:
        for place in groups[count]:
            pen.shape(turned(shapes[shape], angle) * size + 0.8 * place, fills[fill])

    attributes = {"angle": _ANGLE, "count": _IDENTITY, "shape": THREE_NAMES, "fill": THREE_NAMES}
    return Figure(attributes, draw)


#: These have colours of their own.
COLOURED = (roaming, flocking, posted, painted)
FIGURES: dict[str, Callable[[Dice, Stock], Figure]] = {
    make.__name__: make for make in (*COLOURED, combed, geared, arranged, transformed, drilled)
}
