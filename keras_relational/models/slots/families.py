"""Where each family of puzzles puts its objects, and what its rules are called."""

from dataclasses import dataclass
from itertools import product

import numpy as np

#: The row and column of a window's centre, and its width, in pixels.
Window = tuple[float, float, float]


@dataclass(frozen=True)
class Family:
    """What a slot model knows of a family before training.

    Attributes:
        windows: One for each place where a shape may stand, in the order of the labels.
        values: The most values that an attribute has.
        attributes: The attributes' names, for each arrangement that names them differently.
        rule_bits: The words that the bits of the files' `meta_target` stand for.
    """

    windows: tuple[Window, ...]
    values: int
    attributes: tuple[tuple[str, ...], ...]
    directions: tuple[str, ...]
    relations: tuple[str, ...]
    rule_bits: tuple[str, ...]

    def rule_words(self) -> np.ndarray:
        """Returns `(directions * attributes * relations, bits)`: the bits that each rule sets."""
        rules = product(self.directions, self.attributes[-1], self.relations)
        words = [{*attribute.split(), relation} for _, attribute, relation in rules]
        return np.array([[bit in rule for bit in self.rule_bits] for rule in words])


def grid(centres: tuple[int, ...], width: float) -> tuple[Window, ...]:
    """Returns windows around the middles of the pixels at these rows and columns."""
    return tuple((row + 0.5, column + 0.5, width) for row, column in product(centres, repeat=2))


def _parts(*names: str) -> tuple[str, ...]:
    attributes = ("number", "position", "type", "size", "color")
    return tuple(f"{name} {attribute}".strip() for name in names for attribute in attributes)


PGM = Family(
    windows=grid((40, 80, 120), 44),
    values=11,
    attributes=(
        (
            *("shape type", "shape size", "shape color", "shape number", "shape position"),
            *("line type", "line color"),
        ),
    ),
    directions=("rows", "columns"),
    relations=("progression", "XOR", "OR", "AND", "consistent_union"),
    rule_bits=(
        *("shape", "line", "color", "number", "position", "size", "type"),
        *("progression", "XOR", "OR", "AND", "consistent_union"),
    ),
)

RAVEN = Family(
    windows=(
        # The first component: the centre, the two grids, left and top.
        *grid((80,), 160),
        *grid((40, 120), 80),
        *grid((25, 80, 132), 53),
        *((80.5, 40.5, 80), (40.5, 80.5, 80)),
        # The second: right, bottom, the inner shape and the inner grid.
        *((80.5, 120.5, 80), (120.5, 80.5, 80)),
        *grid((80,), 53),
        *grid((67, 92), 26),
    ),
    values=10,
    attributes=(
        _parts("", "second"),
        _parts("left", "right"),
        _parts("top", "bottom"),
        _parts("outer", "inner"),
    ),
    directions=("rows",),
    relations=("constant", "progression", "arithmetic", "distribute_three"),
    rule_bits=(
        *("constant", "progression", "arithmetic", "distribute_three"),
        *("number", "position", "type", "size", "color"),
    ),
)
#: The windows of each RAVEN component, and those among them that form grids.
COMPONENTS = (slice(0, 16), slice(16, 23))
GRIDS = ((range(1, 5), range(5, 14)), (range(19, 23),))
#: The windows that tell RAVEN's arrangements after the first: right, bottom and inner.
SECOND_COMPONENTS = (slice(16, 17), slice(17, 18), slice(18, 23))

FAMILIES = {"pgm": PGM, "raven": RAVEN}
