"""Figures of one or a few shapes, which change in size, place, angle or fill."""

from itertools import combinations, product

import numpy as np

from training.data.dice import Dice
from training.data.drawn import outlines
from training.data.drawn.figures import FOUR_NAMES, THREE_NAMES, Figure, in_any_order, large_fills
from training.data.drawn.laws import Attribute
from training.data.drawn.outlines import SQUARE, around, turned
from training.data.drawn.rich.marks import curves, doodle, draw_mark
from training.data.drawn.rich.pen import RichPen
from training.data.drawn.stock import Stock, arc, patch_fills, profile

FIVE_LEVELS = Attribute("level", 5)
_ANGLE, _IDENTITY = Attribute("angle", 8), Attribute("identity", 3)


def grown(dice: Dice, stock: Stock) -> Figure:
    """A shape that grows from its centre, an edge or a corner, by equal steps or factors."""
    shapes, fills = dice.sample(stock.shapes, 4), large_fills(dice, stock)
    spacing = np.linspace if dice.chance(2 / 3) else np.geomspace
    sizes = spacing(dice.uniform(0.2, 0.4), 1, 5)
    anchor = np.array(dice.pick([(0, 0), (0, 0), (0, 0), (0, 0.85), (-0.85, 0.85)]))

    def draw(pen: RichPen, size: int, shape: int, fill: int) -> None:
        pen.shape((shapes[shape] - anchor) * sizes[size] + anchor, fills[fill])

    return Figure(in_any_order(dice, size=FIVE_LEVELS, shape=FOUR_NAMES, fill=FOUR_NAMES), draw)


def toned(dice: Dice, stock: Stock) -> Figure:
    """A shape that darkens."""
    shapes, darkest = dice.sample(stock.shapes, 4), dice.uniform(0.75, 1)

    def draw(pen: RichPen, shade: int, shape: int, size: int) -> None:
        pen.shape(shapes[shape] * (0.5 + 0.22 * size), darkest * shade / 4)

    return Figure({"shade": FIVE_LEVELS, "shape": FOUR_NAMES, "size": Attribute("level", 3)}, draw)


def cornered(dice: Dice, stock: Stock) -> Figure:
    """A polygon or a star that gains corners."""
    fills, dent = dice.shuffled(stock.fills), dice.pick((None, None, dice.uniform(0.35, 0.6)))
    on_its_side = dice.chance(0.5)

    def draw(pen: RichPen, corners: int, fill: int) -> None:
        count = 3 + corners
        outline = around([0.95] * count if dent is None else [1, dent] * count)
        pen.shape(turned(outline, 4 + 4 / count if on_its_side else 0), fills[fill])

    return Figure({"corners": Attribute("level", dice.between(4, 6)), "fill": THREE_NAMES}, draw)


def morphed(dice: Dice, stock: Stock) -> Figure:
    """A shape that is pinched, sheared or tapered, more and more."""
    shapes, fills = dice.sample(stock.roomy, 3), dice.shuffled(stock.fills)
    way = dice.pick(("pinched", "sheared", "tapered"))

    def draw(pen: RichPen, amount: int, shape: int, fill: int) -> None:
        outline, share = shapes[shape] * 0.9, amount / 4
        if len(outline) < 10:  # a straight side needs points along it if it is to bend
            ends = np.roll(outline, -1, axis=0)
            outline = np.linspace(outline, ends, 4, endpoint=False, axis=1).reshape(-1, 2)
        x, y = outline.T
        across = {
            "pinched": x * (1 - 0.9 * share * (1 - y**2)),
            "sheared": 0.5 * x + 1.1 * (share - 0.5) * y,
            "tapered": x * (1 - share * (0.9 - y) / 1.8),
        }[way]
        pen.shape(np.stack([across, y], axis=1), fills[fill])

    return Figure({"amount": FIVE_LEVELS, "shape": THREE_NAMES, "fill": THREE_NAMES}, draw)


def filling(dice: Dice, stock: Stock) -> Figure:
    """A shape that fills up from one side, round its centre, or from within."""
    shapes, way = dice.sample(stock.roomy, 4), dice.pick(("side", "side", "round", "within"))
    fills = patch_fills(dice, stock)

    def draw(pen: RichPen, amount: int, shape: int, fill: int) -> None:
        share, outline = (amount + 1) / 5 if way == "side" else amount / 4, shapes[shape]
        region = {
            "side": np.sign(SQUARE) * (1.1, share) + (0, 1 - share),
            "round": np.concatenate([[[0, 0]], arc(0, share, 1.5)]),
            "within": outline * share,
        }[way]
        pen.patch(outline, fills[fill], region)
        pen.shape(outline)

    return Figure({"amount": FIVE_LEVELS, "shape": FOUR_NAMES, "fill": THREE_NAMES}, draw)


def spun(dice: Dice, stock: Stock) -> Figure:
    """A lopsided shape that turns by eighths. It is never mirrored."""
    shapes, fills = outlines.lopsided(dice, 3), dice.shuffled(stock.fills)

    def draw(pen: RichPen, angle: int, shape: int, fill: int) -> None:
        pen.within(turned(np.eye(2), angle)).shape(shapes[shape] * 0.85, fills[fill])

    return Figure({"angle": FIVE_LEVELS, "shape": _IDENTITY, "fill": THREE_NAMES}, draw)


def tilted(dice: Dice, stock: Stock) -> Figure:
    """Something long, or a hatching, which looks the same after half a turn."""
    shapes = [x * (dice.uniform(0.2, 0.55), 1) for x in dice.sample(outlines.ROOMY, 3)]
    fills, lines = dice.shuffled(stock.fills), dice.pick((0, 0, 1, 2, 3, 5))
    frames = dice.sample(stock.roomy, 3)

    def draw(pen: RichPen, angle: int, shape: int, fill: int) -> None:
        tilting = pen.within(turned(np.eye(2), angle / 2))
        if not lines:
            tilting.shape(shapes[shape], fills[fill])
            return
        pen.shape(frames[shape], 0.2 * fill)
        for across in (np.arange(lines) - (lines - 1) / 2) * 0.22:
            tilting.line(np.array([[across, -0.65], [across, 0.65]]))

    return Figure({"angle": _ANGLE, "shape": THREE_NAMES, "fill": THREE_NAMES}, draw)


def wedged(dice: Dice, stock: Stock) -> Figure:
    """A shape with one sector filled or cut away, which travels round it."""
    shapes, reach = dice.sample(stock.roomy, 3), dice.pick((1 / 16, 1 / 8, 1 / 8, 1 / 4))
    fills = patch_fills(dice, stock)
    start, end = dice.pick([(-reach, reach), (reach, 1 - reach)])
    sector, outlined = np.concatenate([[[0, 0]], arc(start, end, 1.6)]), dice.chance(0.7)

    def draw(pen: RichPen, angle: int, shape: int, fill: int) -> None:
        pen.patch(shapes[shape], fills[fill], turned(sector, angle))
        if outlined:
            pen.shape(shapes[shape])

    return Figure({"angle": _ANGLE, "shape": THREE_NAMES, "fill": THREE_NAMES}, draw)


def doodled(dice: Dice, stock: Stock) -> Figure:
    """A lopsided drawing that is turned and mirrored."""
    drawings = [doodle(dice, stock) for _ in range(3)]

    def draw(pen: RichPen, pose: int, drawing: int) -> None:
        draw_mark(pen.within(outlines.posed(np.eye(2), pose)), drawings[drawing])

    return Figure({"pose": Attribute("pose", 8), "drawing": _IDENTITY}, draw)


def mirrored(dice: Dice, stock: Stock) -> Figure:
    """A piece of a symmetric pattern: a drawing, its mirror image, or between them a blend."""
    corner, other = doodle(dice, stock), doodle(dice, stock)
    between = dice.pick((corner, other))
    signs = ((1,), (1, -1), (-1,))

    def draw(pen: RichPen, across: int, down: int) -> None:
        drawing = between if 1 in (across, down) else corner
        for x, y in product(signs[across], signs[down]):
            draw_mark(pen.within(np.diag([x, y]), see_through=True), drawing)

    return Figure(dict.fromkeys(("across", "down"), Attribute("place", 3)), draw)


def placed(dice: Dice, stock: Stock) -> Figure:
    """A shape that moves across and down, perhaps over a frame or another shape."""
    shapes, fills = dice.sample(stock.bold, 4), dice.shuffled(stock.fills)
    size, places = dice.uniform(0.2, 0.42), Attribute("place", dice.pick((3, 3, 4, 5)))
    stops = np.linspace(size - 0.95, 0.95 - size, places.size)
    behind = dice.pick((None, np.sign(SQUARE), dice.pick(stock.shapes) * dice.uniform(0.3, 0.8)))

    def draw(pen: RichPen, across: int, down: int, shape: int, fill: int) -> None:
        if behind is not None:
            pen.shape(behind)
        pen.shape(shapes[shape] * size + (stops[across], stops[down]), fills[fill])

    moves = in_any_order(dice, across=places, down=places)
    return Figure({**moves, "shape": FOUR_NAMES, "fill": THREE_NAMES}, draw)


def passing(dice: Dice, stock: Stock) -> Figure:
    """Two shapes that approach, overlap and pass each other."""
    shapes, fills = dice.sample(stock.bold, 4), dice.shuffled(stock.fills)
    size, see_through = dice.uniform(0.3, 0.5), dice.chance(0.6)
    path = np.array(dice.pick([(1, 0), (1, 0), (1, 1)])) * (1 - size)
    # Twins look the same before and after they pass, so those only part.
    twins = dice.chance(0.5)
    stops = np.linspace(0 if twins else -1, 1, dice.pick((3, 5)))

    def draw(pen: RichPen, gap: int, shape: int, fill: int) -> None:
        pen = pen.within(see_through=see_through)
        other = shapes[shape] * (-1, 1) if twins else shapes[3]
        pen.shape(shapes[shape] * size + path * stops[gap], fills[fill])
        pen.shape(other * size - path * stops[gap], fills[fill] if twins else 0.0)

    gaps = Attribute("level", len(stops))
    return Figure({"gap": gaps, "shape": THREE_NAMES, "fill": THREE_NAMES}, draw)


def concentric(dice: Dice, stock: Stock) -> Figure:
    """Three shapes within each other, of which any may be missing."""
    outers, middles = ([*dice.sample(stock.roomy, 3), None] for _ in range(2))
    inners = [*dice.sample(stock.bold, 3), None]
    fills, middle_size = dice.shuffled(stock.fills), dice.uniform(0.52, 0.68)

    def draw(pen: RichPen, outer: int, middle: int, inner: int, fill: int) -> None:
        layers = [(outers[outer], 1, None), (middles[middle], middle_size, None)]
        for outline, size, paint in [*layers, (inners[inner], 0.28, fills[fill])]:
            if outline is not None:
                pen.shape(outline * size, paint)

    names = in_any_order(dice, outer=FOUR_NAMES, middle=FOUR_NAMES, inner=FOUR_NAMES)
    return Figure({**names, "fill": THREE_NAMES}, draw)


def swapped(dice: Dice, stock: Stock) -> Figure:
    """Two shapes, or two fills, that change places: inside each other or side by side."""
    pairs = [order for pair in combinations(range(4), 2) for order in (pair, pair[::-1])]
    shapes, fills = dice.sample(stock.roomy, 4), large_fills(dice, stock)
    apart = np.array([0.5, 0])
    layout = dice.pick([((1, 0), (0.45, 0)), ((0.45, -apart), (0.45, apart))])
    swaps_fills, plain = dice.chance(0.4), dice.pick(stock.fills)

    def draw(pen: RichPen, order: int, other: int) -> None:
        for index, (size, centre) in enumerate(layout):
            thing = pairs[order][index]
            if swaps_fills:
                pen.shape(shapes[other] * size + centre, fills[thing])
            else:
                pen.shape(shapes[thing] * size + centre, (0.0, plain, 0.0, 0.4)[other + index])

    return Figure({"order": Attribute("order", len(pairs)), "other": THREE_NAMES}, draw)


def halved(dice: Dice, stock: Stock) -> Figure:
    """One outline, whose upper and lower halves change apart."""
    waist, fills = np.array([[dice.uniform(0.2, 0.7), 0]]), dice.shuffled(stock.fills)
    plain = [arc(0, 0.2, 0.9), np.array([[0, -0.9]]), np.array([[0.85, -0.85], [0.85, 0]])]
    halves = dice.sample([*plain, *(profile(dice, -0.9, -0.25) for _ in range(3))], 4)

    def draw(pen: RichPen, top: int, bottom: int, fill: int) -> None:
        edge = np.concatenate([halves[top], waist, halves[bottom][::-1] * (1, -1)])
        pen.shape(outlines.symmetric(*edge.ravel()), fills[fill])

    return Figure({"top": FOUR_NAMES, "bottom": FOUR_NAMES, "fill": THREE_NAMES}, draw)


def crossed(dice: Dice, stock: Stock) -> Figure:
    """A kind of line that runs across, and one that runs down or aslant."""
    kinds, eighths = curves(dice), dice.pick((0, 0, 1))
    size = 0.7 if eighths else 0.9
    offsets = [(np.arange(n) - (n - 1) / 2) * 0.35 for n in dice.picks((1, 1, 2, 3), 2)]

    def draw(pen: RichPen, across: int, down: int) -> None:
        for kind, turn, own in zip((across, down), (0, 2), offsets, strict=True):
            for offset in own:
                pen.line(turned(kinds[kind] + (0, offset), eighths + turn) * size)

    return Figure({"across": FOUR_NAMES, "down": FOUR_NAMES}, draw)


def clock(dice: Dice, stock: Stock) -> Figure:
    """A dial with a long hand and a short one."""
    dials = dice.sample(stock.roomy, 3)

    def draw(pen: RichPen, long: int, short: int, dial: int) -> None:
        pen.shape(dials[dial])
        pen.line(turned(np.array([[0, 0], [0, -0.8]]), long))
        pen.shape(turned(around([0.22] * 4) * (0.6, 1) + (0, -0.25), short), 1.0)

    return Figure({"long": _ANGLE, "short": _ANGLE, "dial": THREE_NAMES}, draw)
