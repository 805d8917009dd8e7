"""Fills one component of the nine cells with entities that follow its rules."""

from collections.abc import Sequence

from training.data.dice import Dice
from training.data.raven.layouts import ANGLES, TYPES, Component
from training.data.raven.rules import draw_slots, draw_values
from training.data.raven.scene import Entity, Group, Plan


def draw_groups(dice: Dice, component: Component, plan: Plan) -> list[Group]:
    """Returns the component's entities in each cell of the matrix, in reading order."""
    ruled = [
        None if rule.relation == "constant" else draw_values(dice, component, rule)
        for rule in plan.rules[1:]
    ]
    groups: list[Group] = []
    redraws = plan.redraws
    for row, cells in enumerate(draw_slots(dice, component, plan.rules[0])):
        for column, slots in enumerate(cells):
            if column == 0 or redraws:
                drawn = draw_entities(dice, component, plan, slots)
            kind, size, color = (values[row][column] if values else None for values in ruled)
            groups.append(
                tuple(
                    Entity(
                        slot,
                        entity.type if kind is None else kind,
                        entity.size if size is None else size,
                        entity.color if color is None else color,
                        entity.angle,
                    )
                    for slot, entity in zip(slots, drawn * len(slots), strict=False)
                )
            )
    return groups


def draw_entities(dice: Dice, component: Component, plan: Plan, slots: Sequence[int]) -> Group:
    """Puts random entities in `slots`, all alike if the plan is uniform."""
    count = 1 if plan.uniform else len(slots)
    choices = (range(len(TYPES)), component.sizes, component.colors, range(len(ANGLES)))
    columns = (dice.picks(options, count) * (len(slots) // count) for options in choices)
    return tuple(map(Entity, slots, *columns))


def with_values(group: Group, field: str, values: Sequence[int]) -> Group:
    """Returns the entities with a new value each in one field."""
    at = Entity._fields.index(field)
    return tuple(
        Entity._make((*entity[:at], value, *entity[at + 1 :]))
        for entity, value in zip(group, values, strict=True)
    )
