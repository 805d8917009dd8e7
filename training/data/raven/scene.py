"""What a RAVEN puzzle shows, before it is drawn."""

from dataclasses import dataclass
from typing import NamedTuple

from training.data.raven.layouts import Layout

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
