"""What a RAVEN puzzle shows, before it is drawn."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from training.data.raven.layouts import GREYS, SIZES, TYPES, Layout

#: The attributes of an entity that have a rule each.
DESCRIBING = ("type", "size", "color")


class Entity(NamedTuple):
    """One shape. The fields index its component's boxes, `TYPES`, `SIZES`, `GREYS`, `ANGLES`."""

    slot: int
    type: int
    size: int
    color: int
    angle: int


#: The entities of one component in one panel.
Group = tuple[Entity, ...]
Panel = tuple[Group, ...]


class Rule(NamedTuple):
    """A rule along the rows.

    Attributes:
        attribute: `number`, `position`, `number/position`, `type`, `size` or `color`.
        relation: `constant`, `progression`, `arithmetic` or `distribute_three`.
        step: A progression's step or an arithmetic's sign. The official files do not store it.
    """

    attribute: str
    relation: str
    step: int = 0

    @property
    def name(self) -> str:
        return f"{self.attribute} {self.relation}"


class Plan(NamedTuple):
    """How one component behaves throughout a puzzle.

    Attributes:
        rules: The rules on its number or position, type, size and colour, in that order.
        uniformity: From 0 to 3, as in the official XML; see `uniform`.
    """

    rules: tuple[Rule, ...]
    uniformity: int

    @property
    def uniform(self) -> bool:
        """Whether the entities of a panel are all alike."""
        return self.uniformity == 3

    @property
    def redraws(self) -> bool:
        """Whether entities are new in each panel, which makes their constant rules noise."""
        placing = self.rules[0]
        return not self.uniform and (
            placing.attribute == "number" or placing.relation == "arithmetic"
        )


@dataclass(frozen=True)
class Scene:
    """The entities in 8 context panels and 8 candidates.

    Attributes:
        layout: Where entities may stand.
        plans: One for each of the layout's components.
        panels: Each holds a group of entities for each component.
        answer: The candidate that completes the rules, counted from 0.
        changes: For I-RAVEN, the components and attributes in which each candidate is wrong.
    """

    layout: Layout
    plans: tuple[Plan, ...]
    panels: tuple[Panel, ...]
    answer: int
    changes: tuple[tuple[tuple[int, str], ...], ...] | None = None

    @property
    def rule_names(self) -> set[str]:
        return {rule.name for plan in self.plans for rule in plan.rules}


_SLOTS = 9
_SIZE, _COLOR, _NUMBER, _POSITION, _LEVELS = np.cumsum(
    [len(TYPES), len(SIZES), len(GREYS), _SLOTS, _SLOTS]
).tolist()
_WIDTH = _LEVELS + 4
ATTRIBUTE_BITS = 2 * _WIDTH


def attribute_labels(panels: Sequence[Panel]) -> np.ndarray:
    """Describes each panel by `ATTRIBUTE_BITS` numbers from 0 to 1.

    Each of two components has bits for the types (5), sizes (6) and colours (10) that it
    shows, its number (9) and its slots (9). Its mean type, size and colour and its number
    follow as levels, on which progressions and sums are linear. A missing component is zero.
    """
    labels = np.zeros((len(panels), 2, _WIDTH), np.float32)
    marked, starts, levels = [], [], []
    for index, panel in enumerate(panels):
        for part, group in enumerate(panel):
            start, count = (2 * index + part) * _WIDTH, len(group)
            types = sizes = colors = 0
            for slot, kind, size, color, _ in group:
                marked += [start + kind, start + _SIZE + size, start + _COLOR + color]
                marked.append(start + _POSITION + slot)
                types, sizes, colors = types + kind, sizes + size, colors + color
            marked.append(start + _NUMBER + count - 1)
            starts.append(2 * index + part)
            levels += [types / count / 4, sizes / count / 5, colors / count / 9, count / _SLOTS]
    labels.reshape(-1)[marked] = 1
    labels.reshape(-1, _WIDTH)[starts, _LEVELS:] = np.reshape(levels, (-1, 4))
    return labels.reshape(len(panels), ATTRIBUTE_BITS)
