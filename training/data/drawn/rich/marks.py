"""Small made-up drawings, from which figures are assembled."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from training.data.dice import Dice
from training.data.drawn.figures import STROKES
from training.data.drawn.outlines import CIRCLE, SQUARE, Outline, turned
from training.data.drawn.pen import Fill
from training.data.drawn.rich.pen import RichPen
from training.data.drawn.stock import Stock, arc

#: A circle with few corners, which is quick to draw and enough when it is small.
DOT = CIRCLE[::3]
_ALONG = np.linspace(-1, 1, 17)


class Piece(NamedTuple):
    """An open line, or a closed outline with its fill."""

    points: Outline
    closed: bool = False
    fill: Fill | None = None


#: Pieces that come and go together.
Mark = list[Piece]


def draw_mark(pen: RichPen, mark: Mark) -> None:
    for points, closed, fill in mark:
        if closed:
            pen.shape(points, fill)
        else:
            pen.line(points)


def curves(dice: Dice) -> list[Outline]:
    """Returns four kinds of line from left to right: straight, bowed, wavy and jagged."""
    bow = dice.uniform(0.15, 0.35) * (2 * _ALONG**2 - 1)
    wave = dice.uniform(0.1, 0.2) * np.sin(_ALONG * np.pi * dice.between(1, 2))
    jags = dice.pick((3, 7, 9))
    jagged = np.stack([np.linspace(-1, 1, jags), 0.13 * (-1) ** np.arange(jags)], axis=1)
    straight = np.array([[-1.0, 0], [1, 0]])
    return [straight, np.stack([_ALONG, bow], axis=1), np.stack([_ALONG, wave], axis=1), jagged]


def doodle(dice: Dice, stock: Stock) -> Mark:
    """Returns a drawing of a few pieces, which is all but sure to have no symmetry."""
    corner = np.array([dice.uniform(0.4, 0.6), dice.uniform(0.1, 0.3)])
    fill = dice.pick([x for x in stock.fills if not isinstance(x, str)])
    small = Piece(dice.pick(stock.bold) * dice.uniform(0.2, 0.38) + corner, True, fill)
    bends = dice.sample(
        [(x, y) for x in (-0.8, 0, 0.8) for y in (-0.8, 0, 0.8)], dice.between(3, 5)
    )
    bent = Piece(np.array(bends))
    large = Piece(dice.pick(stock.shapes) * dice.uniform(0.5, 0.8) - corner / 3, True)
    # A triangle from the centre to half of one side is the plainest lopsided thing in a square.
    wedge = Piece(0.85 * np.array([[0, dice.pick((0, 1))], [0, -1], [1, -1]]), True, fill)
    frame = Piece(SQUARE, True)
    return dice.pick(
        [[large, small], [bent, small], [frame, small], [frame, wedge], [frame, bent, small]]
    )


def kit(dice: Dice, stock: Stock, count: int) -> list[Mark]:
    """Returns marks of any one sort, which can be laid over each other in any selection."""
    return dice.pick((*[ornaments] * 4, loose_strokes, cells, outlines))(dice, stock, count)


def ornaments(dice: Dice, stock: Stock, count: int) -> list[Mark]:
    # Each mark keeps to its own distance from the centre, so that none covers another.
    radii = dice.shuffled(np.linspace(0.25, 0.95, count).tolist())
    makers = dice.sample([*_MARKS, *_MARKS[:3]], count)
    return [make(dice, stock, radius) for make, radius in zip(makers, radii, strict=True)]


def _repeated(dice: Dice, piece: Piece) -> Mark:
    """Returns one, two or four copies around the centre."""
    first, step = dice.between(0, 7), dice.pick((2, 2, 4, 4, 8))
    return [piece._replace(points=turned(piece.points, first + x)) for x in range(0, 8, step)]


def _outline(dice: Dice, stock: Stock, radius: float) -> Mark:
    return [Piece(dice.pick((*stock.shapes, *stock.roomy)) * radius, True)]


def _beads(dice: Dice, stock: Stock, radius: float) -> Mark:
    bead = dice.pick((DOT, DOT, *stock.bold)) * dice.uniform(0.08, 0.18) + (0, -0.9 * radius)
    return _repeated(dice, Piece(bead, True, dice.pick((None, 1.0, 1.0))))


def _bars(dice: Dice, stock: Stock, radius: float) -> Mark:
    bar = dice.pick(curves(dice)) * dice.uniform(0.4, 0.7) + (0, -0.75 * radius)
    return _repeated(dice, Piece(bar))


def _rays(dice: Dice, stock: Stock, radius: float) -> Mark:
    return _repeated(dice, Piece(np.array([[0, 0], [0, -max(radius, 0.6)]])))


def _arcs(dice: Dice, stock: Stock, radius: float) -> Mark:
    reach = dice.pick((0.1, 0.25))
    return _repeated(dice, Piece(arc(-reach, reach, max(radius, 0.4))))


def _petals(dice: Dice, stock: Stock, radius: float) -> Mark:
    petal = (dice.pick((DOT, *stock.bold)) * (0.35, 1) + (0, -1)) * max(radius, 0.5) / 2
    return _repeated(dice, Piece(petal, True, dice.pick((None, None, 1.0))))


def _hub(dice: Dice, stock: Stock, radius: float) -> Mark:
    return [Piece(dice.pick(stock.bold) * dice.uniform(0.12, 0.25), True, 1.0)]


_MARKS: tuple[Callable[[Dice, Stock, float], Mark], ...] = (
    *(_outline, _beads, _bars, _rays, _arcs, _petals, _hub),
)


def loose_strokes(dice: Dice, stock: Stock, count: int) -> list[Mark]:
    strokes = dice.shuffled(STROKES)
    each = dice.between(1, 2)
    return [[Piece(x) for x in strokes[i * each : (i + 1) * each]] for i in range(count)]


def cells(dice: Dice, stock: Stock, count: int) -> list[Mark]:
    """Solid blocks that join into one silhouette, or shapes that stand apart."""
    rows, columns = (2, 2) if count == 4 else dice.pick([(2, 3), (3, 3)])
    block = np.sign(SQUARE) if dice.chance(0.5) else dice.pick(stock.bold) * 0.8
    size, fill = 0.9 / np.array([columns, rows]), dice.pick((1.0, 1.0, *stock.fills))
    middles = [(2 * x + 1 - columns, 2 * y + 1 - rows) for x in range(columns) for y in range(rows)]
    return [[Piece((block + cell) * size, True, fill)] for cell in dice.sample(middles, count)]


def outlines(dice: Dice, stock: Stock, count: int) -> list[Mark]:
    """Shapes about one centre, which cross each other and may be tinted."""
    shapes, tint = dice.shuffled([*stock.shapes, *stock.roomy]), dice.pick((None, None, 0.25))
    marks = []
    for shape in shapes[:count]:
        stretched = shape * dice.sample((0.3, 0.45, 0.6, 0.75, 0.95, 0.95), 2)
        marks.append([Piece(stretched, True, tint)])
    return marks


def beads(dice: Dice, stock: Stock, count: int) -> list[Mark]:
    """Groups of small shapes, on the axes or the diagonals, near the centre or far from it."""
    rings = [(eighths, radius) for eighths in (0, 1) for radius in (0.4, 0.8)]
    groups = [
        [(0, 0.0)],
        *([(x + turn, r) for turn in (0, 4)] for x, r in [*rings, (2, 0.8), (3, 0.8)]),
    ]
    if count <= 5 and dice.chance(0.5):
        groups[1:] = [[(x + turn, r) for turn in range(0, 8, 2)] for x, r in rings]
    shapes = dice.picks((DOT, *stock.bold), count) if dice.chance(0.5) else [DOT] * count
    size, fill = dice.uniform(0.09, 0.17), dice.pick((1.0, 1.0, None))
    return [
        [
            Piece(turned(shape * size + (0, -radius), eighths), True, fill)
            for eighths, radius in group
        ]
        for shape, group in zip(shapes, dice.sample(groups, count), strict=True)
    ]
