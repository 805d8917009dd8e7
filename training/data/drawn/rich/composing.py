"""Chooses a puzzle's figure: one kind or two together, with looks that only mislead."""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from training.data.dice import Dice
from training.data.drawn import figures
from training.data.drawn.figures import FOUR_NAMES, THREE_NAMES, Figure, by_name
from training.data.drawn.outlines import posed, turned
from training.data.drawn.rich import groups, marks, shapes
from training.data.drawn.rich.marks import Mark, draw_mark, kit
from training.data.drawn.rich.pen import RichPen
from training.data.drawn.stock import CLASSIC, Stock, random_stock

Maker = Callable[[Dice, Stock], Figure]

#: The attribute that no rule ever changes. Its other values make wrong candidates of any sort.
LOOK = "look"
#: These stay readable at half their size, or beneath another figure.
_PLAIN = by_name(
    *(figures.single, figures.stretched, figures.pointing, figures.posed, figures.textured),
    *(shapes.grown, shapes.toned, shapes.tilted, shapes.spun, shapes.wedged, shapes.crossed),
    *(shapes.placed, shapes.halved, groups.lined, groups.queued, groups.heaped, groups.barred),
    *(groups.versatile, groups.multiplied),
)
#: No training puzzle shows these.
HELD_OUT = by_name(shapes.clock, groups.ladder)
#: The order is part of the generator's version.
MAKERS: dict[str, Maker] = {
    **figures.FIGURES,
    **_PLAIN,
    **by_name(shapes.cornered, shapes.morphed, shapes.filling, shapes.doodled, shapes.passing),
    **by_name(shapes.concentric, shapes.swapped, groups.arrayed, groups.rayed, groups.ringed),
    "balanced": groups.balanced,
    "assembled": partial(groups.from_kits, marks.kit),
    **by_name(groups.marked, groups.pictured, groups.divided),
    "adorned": partial(groups.from_kits, marks.ornaments),
    "tiled": partial(groups.from_kits, marks.cells),
    "overlapped": partial(groups.from_kits, marks.outlines),
    "beaded": partial(groups.from_kits, marks.beads),
    "mirrored": shapes.mirrored,
}
#: These vary the most, so they deserve more puzzles than the rest.
_TURNS = (*MAKERS, *["assembled", "adorned", "marked", "doodled", "versatile"] * 2)
#: Fills through which a second figure can be seen.
_LIGHT_FILLS = (0.0, 0.22, 0.5)
_TURNINGS = (turned(np.eye(2), 1) * 0.85, *(posed(np.eye(2), pose) for pose in range(1, 8)))


class Layer(NamedTuple):
    """A figure within another, with the arguments of the pen's `within`."""

    figure: Figure
    scale: float = 1.0
    centre: tuple[float, float] = (0, 0)
    see_through: bool = False


def compose(dice: Dice, kind: str | None = None) -> tuple[Figure, tuple[str, ...]]:
    """Makes up a figure that includes `kind`, if given. Returns it with the kinds that it has."""
    kind = kind or dice.pick(_TURNS)
    make, stock = (MAKERS | HELD_OUT)[kind], random_stock(dice)
    ways = ["alone"] * 9 + ["framed"] + (["beside", "over", "over"] * 2 if kind in _PLAIN else [])
    way = dice.pick(ways)
    if way == "alone":
        return _with_looks(dice, make(dice, stock), make), (kind,)
    if way == "framed":
        frame, inner = _frame(dice, stock), make(dice, stock)
        return joined([Layer(frame), Layer(inner, dice.uniform(0.5, 0.62))]), (kind,)
    other, other_stock = dice.pick(list(_PLAIN)), random_stock(dice)
    if way == "beside":
        x, y = dice.pick([(0.53, 0), (0, 0.53), (0.5, 0.5)])
        first, second = make(dice, stock), _PLAIN[other](dice, other_stock)
        return joined([Layer(first, 0.48, (-x, -y)), Layer(second, 0.48, (x, y))]), (kind, other)
    scale = dice.uniform(0.4, 0.9)
    below = make(dice, stock._replace(fills=_LIGHT_FILLS, textures=(0.1, 0.36, "dots")))
    above = _PLAIN[other](dice, other_stock._replace(fills=_LIGHT_FILLS))
    return joined([Layer(below), Layer(above, scale, see_through=True)]), (kind, other)


def _frame(dice: Dice, stock: Stock) -> Figure:
    frames = [*dice.sample(stock.roomy, 3), None]

    def draw(pen: RichPen, shape: int) -> None:
        if (frame := frames[shape]) is not None:
            pen.shape(frame * 1.03)

    return Figure({"shape": FOUR_NAMES}, draw)


def joined(layers: list[Layer]) -> Figure:
    """Numbers each layer's attributes, so that their names stay apart."""

    def draw(pen: RichPen, **values: int) -> None:
        for index, layer in enumerate(layers):
            own = {name: values[f"{name} {index}"] for name in layer.figure.attributes}
            layer.figure.draw(pen.within(layer.scale, layer.centre, layer.see_through), **own)

    # The layers take turns, from the top one down, since the first attributes get most rules.
    ranked = [
        (rank, -index, f"{name} {index}", attribute)
        for index, (figure, *_) in enumerate(layers)
        for rank, (name, attribute) in enumerate(figure.attributes.items())
    ]
    return Figure({name: attribute for *_, name, attribute in sorted(ranked)}, draw)


def _with_looks(dice: Dice, figure: Figure, make: Maker) -> Figure:
    """Adds `LOOK`, whose values draw the figure as it is, or changed as a whole in some way."""
    turning = dice.pick(_TURNINGS)
    shrinking, seed = dice.uniform(0.55, 0.75), dice.between(0, 2**31)

    # Most puzzles show one look alone. So these are made when needed, from dice of their own.
    @cache
    def redrawn() -> Figure:
        own = Dice(seed)
        while (other := make(own, random_stock(own))).attributes != figure.attributes:
            pass
        return other

    @cache
    def extra_mark() -> Mark:
        return kit(Dice(seed), CLASSIC, 4)[0]

    def draw(pen: RichPen, look: int, **values: int) -> None:
        change = changes[look]
        if change in ("turned", "shrunk"):
            pen = pen.within(turning if change == "turned" else shrinking)
        (redrawn() if change == "redrawn" else figure).draw(pen, **values)
        if change == "marked":
            draw_mark(pen.within(see_through=True), extra_mark())

    changes = ["none", *dice.sample(("turned", "shrunk", "marked", "redrawn"), 2)]
    return Figure({**figure.attributes, LOOK: THREE_NAMES}, draw)
