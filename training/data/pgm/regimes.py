"""What each of PGM's eight regimes keeps out of training.

Validation follows the training distribution. Real PGM's held-out triples and pairs were
never published, so ours are drawn once, by a fixed seed.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import combinations

from serving.formats.rules import PGM_RULES
from training.data.dice import Dice
from training.data.pgm.scene import DIMENSIONS

#: The dimensions whose values `interpolation` and `extrapolation` divide.
GRADED = ("shape size", "shape color", "line color")
_ALL = tuple(range(10))


def dimension_of(triple: str) -> str:
    return triple.rsplit(" ", 1)[0]


def can_combine(dimensions: Collection[str]) -> bool:
    """Allows one rule a dimension, and never number with position."""
    return len({name.replace("position", "number") for name in dimensions}) == len(dimensions)


@dataclass(frozen=True)
class Regime:
    """The difference between training and test puzzles.

    Attributes:
        held_out: Combinations of triples, or of dimensions with a rule. No training puzzle
            has all the members of any; every test puzzle has all the members of one.
        least_rules: The fewest rules in a puzzle.
        train_levels: The sizes and colours in training puzzles.
        test_levels: The sizes and colours in test puzzles.
    """

    held_out: tuple[frozenset[str], ...] = ()
    least_rules: int = 1
    train_levels: tuple[int, ...] = _ALL
    test_levels: tuple[int, ...] = _ALL

    def levels(self, split: str) -> tuple[int, ...]:
        return self.test_levels if split == "test" else self.train_levels

    def allows(self, split: str, triples: Collection[str]) -> bool:
        """Tells whether a puzzle with these rules belongs in `split`."""
        names = {*triples, *map(dimension_of, triples)}
        if len(triples) < self.least_rules:
            return False
        if self.train_levels != self.test_levels:
            return not names.isdisjoint(GRADED)
        novel = any(combination <= names for combination in self.held_out)
        return not self.held_out or novel == (split == "test")


def _each_alone(names: Iterable[str]) -> tuple[frozenset[str], ...]:
    return tuple(frozenset([name]) for name in names)


def _regimes() -> dict[str, Regime]:
    dice = Dice("pgm", "held out")
    triples = [dice.pick([t for t in PGM_RULES if dimension_of(t) == d]) for d in DIMENSIONS]
    triple_pairs = [
        frozenset(pair)
        for pair in combinations(PGM_RULES, 2)
        if can_combine([dimension_of(triple) for triple in pair])
    ]
    dimension_pairs = [frozenset(pair) for pair in combinations(DIMENSIONS, 2) if can_combine(pair)]
    return {
        "neutral": Regime(),
        "interpolation": Regime(train_levels=_ALL[::2], test_levels=_ALL[1::2]),
        "extrapolation": Regime(train_levels=_ALL[:5], test_levels=_ALL[5:]),
        "attr.rel.pairs": Regime(tuple(dice.sample(triple_pairs, 40)), least_rules=2),
        "attr.rels": Regime(_each_alone(triples)),
        "attrs.pairs": Regime(tuple(dice.sample(dimension_pairs, 4)), least_rules=2),
        "attrs.shape.color": Regime(_each_alone(["shape color"])),
        "attrs.line.type": Regime(_each_alone(["line type"])),
    }


REGIMES = _regimes()
