"""Fills one component of the nine cells with entities that follow its rules."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import chain

from training.data.dice import Dice
from training.data.raven.layouts import ANGLES, TYPES, Component
from training.data.raven.rules import draw_slots, draw_values
from training.data.raven.scene import Entity, Group, Plan

#: Makes an `Entity` from a sequence of its fields, in half the time that `Entity._make` takes.
_entity: Callable[[Iterable[int]], Entity] = partial(tuple.__new__, Entity)
_KINDS, _ANGLES = range(len(TYPES)), range(len(ANGLES))


def draw_groups(dice: Dice, component: Component, plan: Plan) -> list[Group]:
    """Returns the component's entities in each cell of the matrix, in reading order."""
    # The type, the size and the colour in each cell, or None where no rule changes them.
    ruled: list[list[int] | None] = []
    for rule in plan.rules[1:]:
        if rule.relation == "constant":
            ruled.append(None)
        else:
            top, middle, bottom = draw_values(dice, component, rule)
            ruled.append(top + middle + bottom)
    if len(component.boxes) == 1:
        return _lone_entities(dice, component, ruled)
    kinds, sizes, colors = ruled
    groups: list[Group] = []
    redraws, uniform = plan.redraws, plan.uniform
    for cell, slots in enumerate(chain(*draw_slots(dice, component, plan.rules[0]))):
        if cell % 3 == 0 or redraws:
            looks = _draw_looks(dice, component, 1 if uniform else len(slots))
        group = []
        for place, slot in enumerate(slots):
            kind, size, color, angle = looks[0 if uniform else place]
            kind = kinds[cell] if kinds else kind
            size = sizes[cell] if sizes else size
            color = colors[cell] if colors else color
            group.append(_entity((slot, kind, size, color, angle)))
        groups.append(tuple(group))
    return groups


def _lone_entities(dice: Dice, component: Component, ruled: list[list[int] | None]) -> list[Group]:
    """Is a short cut through `draw_groups` for a component with one slot, as most have."""
    dice.skip(6)  # what `draw_slots` would take, to find that one slot
    kinds, sizes, colors = ruled
    groups: list[Group] = []
    for start in (0, 3, 6):
        ((kind, size, color, angle),) = _draw_looks(dice, component, 1)
        for cell in (start, start + 1, start + 2):
            kind = kinds[cell] if kinds else kind
            size = sizes[cell] if sizes else size
            color = colors[cell] if colors else color
            groups.append((_entity((0, kind, size, color, angle)),))
    return groups


def draw_entities(dice: Dice, component: Component, plan: Plan, slots: Sequence[int]) -> Group:
    """Puts random entities in `slots`, all alike if the plan is uniform."""
    if plan.uniform:
        looks = _draw_looks(dice, component, 1) * len(slots)
    else:
        looks = _draw_looks(dice, component, len(slots))
    return tuple(_entity((slot, *look)) for slot, look in zip(slots, looks, strict=True))


def with_values(group: Group, field: int, values: Sequence[int]) -> Group:
    """Returns the entities with a new value each in the field of this number."""
    changed = []
    for place, entity in enumerate(group):
        fields = [*entity]
        fields[field] = values[place]
        changed.append(_entity(fields))
    return tuple(changed)


def _draw_looks(dice: Dice, component: Component, count: int) -> list[tuple[int, ...]]:
    """Returns the type, size, colour and angle of `count` entities."""
    sizes, colors = component.sizes, component.colors
    if count == 1:
        pick = dice.pick
        return [(pick(_KINDS), pick(sizes), pick(colors), pick(_ANGLES))]
    columns = [dice.picks(options, count) for options in (_KINDS, sizes, colors, _ANGLES)]
    return list(zip(*columns, strict=True))
