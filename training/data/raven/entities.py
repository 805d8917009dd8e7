"""Fills one component of the nine cells with entities that follow its rules."""

from collections.abc import Sequence
from functools import cache
from itertools import chain

from training.data.dice import Dice
from training.data.raven.layouts import ANGLES, TYPES, Component
from training.data.raven.rules import draw_slots, draw_values
from training.data.raven.scene import Entity, Group, Plan

#: There are few different entities, and finding one takes a third of the time of making it.
_entity = cache(Entity)
_KINDS, _ANGLES = range(len(TYPES)), range(len(ANGLES))
_NO_RULE = [None] * 9


def draw_groups(dice: Dice, component: Component, plan: Plan) -> list[Group]:
    """Returns the component's entities in each cell of the matrix, in reading order."""
    # The type, the size and the colour that a rule gives each cell.
    ruled = [
        _NO_RULE if rule.relation == "constant" else chain(*draw_values(dice, component, rule))
        for rule in plan.rules[1:]
    ]
    cells = zip(chain(*draw_slots(dice, component, plan.rules[0])), *ruled, strict=True)
    groups: list[Group] = []
    redraws, uniform = plan.redraws, plan.uniform
    for cell, (slots, kind, size, color) in enumerate(cells):
        if cell % 3 == 0 or redraws:
            looks = _draw_looks(dice, component, 1 if uniform else len(slots))
        group = []
        for place, slot in enumerate(slots):
            own_kind, own_size, own_color, angle = looks[0 if uniform else place]
            group.append(
                _entity(
                    slot,
                    own_kind if kind is None else kind,
                    own_size if size is None else size,
                    own_color if color is None else color,
                    angle,
                )
            )
        groups.append(tuple(group))
    return groups


def draw_entities(dice: Dice, component: Component, plan: Plan, slots: Sequence[int]) -> Group:
    """Puts random entities in `slots`, all alike if the plan is uniform."""
    if plan.uniform:
        looks = _draw_looks(dice, component, 1) * len(slots)
    else:
        looks = _draw_looks(dice, component, len(slots))
    return tuple(_entity(slot, *look) for slot, look in zip(slots, looks, strict=True))


def with_values(group: Group, field: int, values: Sequence[int]) -> Group:
    """Returns the entities with a new value each in the field of this number."""
    changed = []
    for place, entity in enumerate(group):
        fields = list(entity)
        fields[field] = values[place]
        changed.append(_entity(*fields))
    return tuple(changed)


def _draw_looks(dice: Dice, component: Component, count: int) -> list[tuple[int, ...]]:
    """Returns the type, size, colour and angle of `count` entities."""
    sizes, colors = component.sizes, component.colors
    if count == 1:
        pick = dice.pick
        return [(pick(_KINDS), pick(sizes), pick(colors), pick(_ANGLES))]
    columns = [dice.picks(options, count) for options in (_KINDS, sizes, colors, _ANGLES)]
    return list(zip(*columns, strict=True))
