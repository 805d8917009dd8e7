"""Figures whose parts are turned, moved and replaced, as they are in analogies of 2 x 2."""

import numpy as np

from training.data.dice import Dice
from training.data.drawn import outlines
from training.data.drawn.figures import FOUR_NAMES, THREE_NAMES, Figure, in_any_order
from training.data.drawn.laws import Attribute
from training.data.drawn.outlines import SQUARE, around, turned
from training.data.drawn.rich.marks import DOT, Mark, Piece, draw_mark
from training.data.drawn.stock import Stock, arc
from training.data.drawn.wide.colours import ColourPen

_ANGLE, _POSE, _IDENTITY = Attribute("angle", 8), Attribute("pose", 8), Attribute("identity", 3)
_TWO_NAMES, _THREE_LEVELS = Attribute("name", 2), Attribute("level", 3)


def geared(dice: Dice, stock: Stock) -> Figure:
    """A body that turns, and small parts that each travel round it."""
    bodies = [x * dice.uniform(0.5, 0.75) for x in outlines.lopsided(dice, 3)]
    fill, rim = dice.pick((None, None, *stock.fills[:2])), dice.pick((None, *stock.roomy))
    bead = dice.pick((DOT, *stock.bold)) * dice.uniform(0.09, 0.16)
    parts: list[Mark] = [
        [Piece(bead + np.array([0, -dice.uniform(0.4, 0.85)]), True, 1.0)],
        [Piece(dice.pick(stock.bold) * dice.uniform(0.13, 0.2) + (0, -0.85), True, None)],
        [Piece(np.array([[0, -dice.uniform(0, 0.3)], [0, -dice.uniform(0.6, 0.95)]]))],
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


def rearranged(dice: Dice, stock: Stock, changes: int) -> Figure:
    """Up to three shapes, new in each line, which are rearranged, filled, turned or taken away."""
    pool = [*stock.roomy, outlines.TRIANGLE, outlines.TRIANGLE, SQUARE, *stock.bold[:2]]
    kits = [dice.picks(pool, 3) if dice.chance(0.6) else [x] * 3 for x in dice.sample(pool[:5], 3)]
    layouts, count, fills = _layouts(dice), dice.between(2, 3), (0.0, dice.pick(stock.fills[1:]))
    lopsided = outlines.lopsided(dice, 3)
    possible = {f"fill {index}": _TWO_NAMES for index in range(count)}
    possible |= {"layout": FOUR_NAMES, "size": _THREE_LEVELS, "pose": _POSE}
    possible["shape"] = THREE_NAMES
    if count == 3:
        possible["parts"] = Attribute("parts", 3)
    chosen = dict(dice.sample(list(possible.items()), changes))
    (turning, replaced), growing = dice.sample(range(count), 2), dice.between(0, count - 1)
    if "parts" in chosen:  # what may be taken away cannot show a rule of its own
        chosen = {name: x for name, x in chosen.items() if name in ("parts", "layout")}

    def draw(pen: ColourPen, kit: int, layout: int = 0, parts: int = -1, **values: int) -> None:
        for index, (size, centre) in enumerate(layouts[layout][:count]):
            outline, fill = kits[kit][index], fills[values.get(f"fill {index}", 0)]
            if index == turning and "pose" in values:
                outline = outlines.posed(lopsided[kit], values["pose"])
            if index == replaced and "shape" in values:
                outline = stock.bold[values["shape"]]
            if index == growing:
                size *= 0.6 + 0.2 * values.get("size", 2)
            if parts >> index & 1:
                pen.shape(outline * size + centre, fill or None)

    return Figure({**chosen, "kit": _IDENTITY}, draw)


def drilled(dice: Dice, stock: Stock) -> Figure:
    """Several shapes that each turn on the spot. Their places and number belong to the line."""
    shapes, fills = dice.shuffled(stock.pointers), dice.shuffled(stock.fills)
    cells = [*around([0.8] * 4) @ turned(np.eye(2), dice.between(0, 1)), np.zeros(2)]
    groups = [dice.sample(cells, count) for count in dice.sample(range(1, 6), 3)]
    size = dice.uniform(0.24, 0.33)

    def draw(pen: ColourPen, angle: int, count: int, shape: int, fill: int) -> None:
        for place in groups[count]:
            pen.shape(turned(shapes[shape], angle) * size + 0.8 * place, fills[fill])

    attributes = {"angle": _ANGLE, "count": _IDENTITY, "shape": THREE_NAMES, "fill": THREE_NAMES}
    return Figure(attributes, draw)


def ridden(dice: Dice, stock: Stock) -> Figure:
    """A bent line that turns, with a part that moves along it and another that moves round it."""
    spokes = around([dice.uniform(0.4, 0.8) for _ in range(8)])
    bends = spokes[sorted(dice.sample(range(8), 5))]
    bends[dice.between(1, 3)] *= dice.pick((1, 0))
    bead, moon = (dice.pick((DOT, *stock.bold)) * dice.uniform(0.09, 0.15) for _ in range(2))
    rim, fill = dice.pick((None, None, *stock.roomy)), dice.pick((None, None, 1.0))
    possible = {"angle": _ANGLE, "place 0": Attribute("place", 5), "place 1": _ANGLE}
    if dice.chance(0.3):
        possible["parts"] = Attribute("parts", 4)

    def draw(pen: ColourPen, angle: int, parts: int = -1, **places: int) -> None:
        body = pen.within(turned(np.eye(2), angle))
        if rim is not None:
            body.shape(rim * 0.82)
        for index in range(4):
            if parts >> index & 1:
                body.line(bends[index : index + 2])
        body.shape(bead + bends[places["place 0"]], 1.0)
        pen.shape(turned(moon + np.array([0, -0.88]), places["place 1"]), fill)

    return Figure(in_any_order(dice, **possible), draw)


def grouped(dice: Dice, stock: Stock) -> Figure:
    """Two to four things, new in each line, which are turned and mirrored together."""
    count, fills = dice.between(2, 4), (None, dice.pick(stock.fills[1:]))
    places = turned(around([0.55] * count), dice.between(0, 7))
    pool = [*stock.pointers, outlines.NOTCHED_DISC, *stock.bold]
    kits = []
    for lopsided in outlines.lopsided(dice, 3):
        others = dice.picks(pool, count - 1) if dice.chance(0.5) else [lopsided] * (count - 1)
        kits.append([lopsided, *(turned(x, 2 * dice.between(0, 3)) for x in others)])
    size = dice.uniform(0.28, 0.42)

    def draw(pen: ColourPen, pose: int, kit: int, fill: int, place: int = 0) -> None:
        whole = pen.within(outlines.posed(np.eye(2), pose))
        for index, outline in enumerate(kits[kit]):
            whole.shape(outline * size + places[(index + place) % count], fills[fill * (index < 2)])

    attributes = {"pose": _POSE, "kit": _IDENTITY, "fill": _TWO_NAMES}
    return Figure({**attributes, "place": Attribute("identity", count)}, draw)
