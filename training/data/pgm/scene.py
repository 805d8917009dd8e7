"""What a PGM-like puzzle shows, before it is drawn."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

SHAPE_TYPES = ("circle", "triangle", "square", "pentagon", "hexagon", "octagon", "star")
LINE_TYPES = ("diagonal_down", "diagonal_up", "horizontal", "vertical", "diamond", "circle")
LISTED_ORDER = tuple(range(len(LINE_TYPES)))
SLOTS = 9
ABSENT = -1

#: How many values each dimension has. The order is that of the attribute labels.
DIMENSIONS = {
    "shape type": len(SHAPE_TYPES),
    "shape size": 10,
    "shape color": 10,
    "shape number": SLOTS + 1,
    "shape position": SLOTS,
    "line type": len(LINE_TYPES),
    "line color": 10,
}
ATTRIBUTE_BITS = sum(DIMENSIONS.values())


class Rule(NamedTuple):
    """One of the 29 triples, and whether it runs down columns or along rows."""

    dimension: str
    relation: str
    columns: bool

    @property
    def name(self) -> str:
        return f"{self.dimension} {self.relation}"


@dataclass(frozen=True)
class Scene:
    """The objects in 8 context panels and 8 candidates.

    Attributes:
        shapes: int8 `(16, 9, 3)`: the type, size and colour in each slot, or `ABSENT`.
        lines: int8 `(16, 6)`: the colour of each type of line, or `ABSENT`.
        rules: The rules that the puzzle follows.
        answer: The candidate that completes them, counted from 0.
        step: The distance between neighbouring sizes, or colours, in the scene's regime.
        line_order: The types of line, from the lowest drawn to the topmost.
    """

    shapes: np.ndarray
    lines: np.ndarray
    rules: tuple[Rule, ...]
    answer: int
    step: int = 1
    line_order: tuple[int, ...] = LISTED_ORDER

    @property
    def rule_names(self) -> set[str]:
        return {rule.name for rule in self.rules}
