"""Chooses a puzzle's figure: one kind or two together, with looks that only mislead."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from training.data.dice import Dice
from training.data.drawn import figures
from training.data.drawn.figures import FOUR_NAMES, THREE_NAMES, Figure
from training.data.drawn.outlines import posed, turned
from training.data.drawn.rich import groups, shapes
from training.data.drawn.rich.marks import Mark, draw_mark, kit
from training.data.drawn.rich.pen import RichPen
from training.data.drawn.stock import CLASSIC, Stock, random_stock, uniform

Maker = Callable[[Dice, Stock], Figure]

#: The attribute that no rule ever changes. Its other values make wrong candidates of any sort.
LOOK = "look"
#: These stay readable at half their size, or beneath another figure.
_PLAIN: tuple[Maker, ...] = (
    *(figures.single, figures.stretched, figures.pointing, figures.posed, figures.textured),
    *(shapes.grown, shapes.toned, shapes.tilted, shapes.spun, shapes.wedged, shapes.crossed),
    *(shapes.placed, shapes.halved, groups.lined, groups.queued, groups.heaped, groups.barred),
    *(groups.versatile, groups.multiplied),
)
_DETAILED: tuple[Maker, ...] = (
    *(shapes.cornered, shapes.morphed, shapes.filling, shapes.doodled, shapes.passing),
    *(shapes.concentric, shapes.swapped, groups.arrayed, groups.rayed, groups.ringed),
    *(groups.balanced, groups.assembled, groups.marked, groups.pictured, groups.divided),
    *(groups.adorned, groups.tiled, groups.overlapped, groups.beaded, shapes.mirrored),
)
#: No training puzzle shows these.
HELD_OUT: dict[str, Maker] = {make.__name__: make for make in (shapes.clock, groups.ladder)}
MAKERS: dict[str, Maker] = {
    **figures.FIGURES,
    **{make.__name__: make for make in (*_PLAIN, *_DETAILED)},
}
#: These vary the most, so they deserve more puzzles than the rest.
_TURNS = (*MAKERS, *["assembled", "adorned", "marked", "doodled", "versatile"] * 2)
#: Fills through which a second figure can be seen.
_LIGHT_FILLS = (0.0, 0.22, 0.5)
_TURNINGS = (turned(np.eye(2), 1) * 0.85, *(posed(np.eye(2), pose) for pose in range(1, 8)))


class Composition(NamedTuple):
    """A figure, and the names of the kinds that it is made of."""

    figure: Figure
    kinds: tuple[str, ...]


def compose(dice: Dice, kind: str | None = None) -> Composition:
    """Makes up a figure that includes `kind`, if that is given."""
    kind = kind or dice.pick(_TURNS)
    make, stock = (MAKERS | HELD_OUT)[kind], random_stock(dice)
    ways = ["alone"] * 9 + ["framed"] + (["beside", "over", "over"] * 2 if make in _PLAIN else [])
    way = dice.pick(ways)
    if way == "alone":
        return Composition(_with_looks(dice, make(dice, stock), make), (kind,))
    if way == "framed":
        layers = [(_frame(dice, stock), _as_is), (make(dice, stock), _scaled(dice, 0.5, 0.62))]
        return Composition(joined(layers), (kind,))
    other, other_stock = dice.pick(_PLAIN), random_stock(dice)
    if way == "beside":
        centre = np.array(dice.pick([(0.53, 0), (0, 0.53), (0.5, 0.5)]))
        places = [lambda pen: pen.within(0.48, -centre), lambda pen: pen.within(0.48, centre)]
    else:
        stock, other_stock = (x._replace(fills=_LIGHT_FILLS) for x in (stock, other_stock))
        stock = stock._replace(textures=(0.1, 0.36, "dots"))
        places = [_as_is, _scaled(dice, 0.4, 0.9, see_through=True)]
    both = [make(dice, stock), other(dice, other_stock)]
    return Composition(joined(list(zip(both, places, strict=True))), (kind, other.__name__))


#: Gives the pen with which one layer is drawn.
Placing = Callable[[RichPen], RichPen]


def _as_is(pen: RichPen) -> RichPen:
    return pen


def _scaled(dice: Dice, least: float, most: float, see_through: bool = False) -> Placing:
    scale = uniform(dice, least, most)
    return lambda pen: pen.within(scale, see_through=see_through)


def _frame(dice: Dice, stock: Stock) -> Figure:
    frames = [*dice.sample(stock.roomy, 3), None]

    def draw(pen: RichPen, shape: int) -> None:
        if (frame := frames[shape]) is not None:
            pen.shape(frame * 1.03)

    return Figure({"shape": FOUR_NAMES}, draw)


def joined(layers: list[tuple[Figure, Placing]]) -> Figure:
    """Numbers each layer's attributes, so that their names stay apart."""

    def draw(pen: RichPen, **values: int) -> None:
        for index, (figure, placing) in enumerate(layers):
            figure.draw(placing(pen), **{x: values[f"{x} {index}"] for x in figure.attributes})

    # The layers take turns, from the top one down, since the first attributes get most rules.
    ranked = [
        (rank, -index, f"{name} {index}", attribute)
        for index, (figure, _) in enumerate(layers)
        for rank, (name, attribute) in enumerate(figure.attributes.items())
    ]
    return Figure({name: attribute for *_, name, attribute in sorted(ranked)}, draw)


def _with_looks(dice: Dice, figure: Figure, make: Maker) -> Figure:
    """Adds `LOOK`, whose values draw the figure as it is, or changed as a whole in some way."""
    turning = dice.pick(_TURNINGS)
    shrinking, seed = uniform(dice, 0.55, 0.75), dice.between(0, 2**31)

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
