"""The three published ways to make RAVEN's wrong answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import repeat
from typing import NamedTuple

from training.data.dice import Dice
from training.data.raven.entities import draw_entities, with_values
from training.data.raven.layouts import SIZES, TYPES, Component, Layout, extent
from training.data.raven.scene import DESCRIBING, Group, Panel, Plan

_CANDIDATES = 8
#: The field of an `Entity` that shows each attribute.
_FIELDS = {"number": 0, "position": 0, "type": 1, "size": 2, "color": 3}


class Target(NamedTuple):
    """An attribute of one component that a wrong candidate may get wrong."""

    part: int
    attribute: str


@dataclass(slots=True)
class Candidate:
    panel: Panel
    changes: tuple[Target, ...] = ()


_TARGETS = [{attribute: Target(part, attribute) for attribute in _FIELDS} for part in range(2)]


class WrongCandidates:
    """Makes the candidates of one puzzle. Each method returns 8, the answer first."""

    def __init__(self, dice: Dice, layout: Layout, plans: Sequence[Plan], answer: Panel) -> None:
        self._dice, self._components, self._plans = dice, layout.components, plans
        self._answer = answer
        self._targets: list[Target] = []
        for part in range(len(plans)):
            self._targets += self._changeable(part)

    def bisected(self) -> list[Candidate]:
        """I-RAVEN: right and wrong values are crossed, so that each is equally common."""
        chosen = self._dice.sample(self._targets, min(3, len(self._targets)))
        # A new number moves the entities, so it comes last.
        chosen.sort(key=lambda target: target.attribute == "number")
        counts = {3: (1, 1, 1), 2: (1, 3), 1: (7,)}[len(chosen)]
        if [target.attribute for target in chosen] == ["position", "number"]:
            counts = (1, 6)
        candidates = [Candidate(self._answer)]
        for target, count in zip(chosen, counts, strict=True):
            bases = candidates[: 1 if count == 6 else None]
            for _ in range(count):
                candidates += self._changed_alike(bases, target, candidates)
        return candidates

    def around_the_answer(self) -> list[Candidate]:
        """RAVEN: each wrong candidate differs from the answer in one attribute."""
        candidates = [Candidate(self._answer)]
        while len(candidates) < _CANDIDATES:
            # Staying with a target until it has a new value keeps the targets equally likely.
            target = self._dice.pick(self._targets)
            any(self._add(candidates, candidates[0], target) for _ in range(20))
        return candidates

    def as_a_tree(self) -> list[Candidate]:
        """RAVEN-FAIR: each wrong candidate differs from any earlier one in one more attribute."""
        candidates = [Candidate(self._answer)]
        while len(candidates) < _CANDIDATES:
            parent = self._dice.pick(candidates)
            changed = {target.attribute for target in parent.changes}
            if targets := [target for target in self._targets if target.attribute not in changed]:
                self._add(candidates, parent, self._dice.pick(targets))
        return candidates

    def look_different(self, candidates: Sequence[Candidate]) -> bool:
        """Tells whether no two candidates are drawn alike."""
        return len({self._look(candidate.panel) for candidate in candidates}) == len(candidates)

    def _look(self, panel: Panel) -> frozenset[tuple[int, ...]]:
        """Returns what can be seen of a panel, angles apart. Some small sizes are drawn alike."""
        seen = []
        for part, group in enumerate(panel):
            extents = _extents(self._components[part])
            for slot, kind, size, color, _ in group:
                seen.append((part, slot, kind, extents[kind][size], color))
        return frozenset(seen)

    def _changeable(self, part: int) -> list[Target]:
        component, plan, named = self._components[part], self._plans[part], _TARGETS[part]
        targets, redraws = [], plan.redraws
        if len(component.boxes) > 1:
            targets.append(named["number"])
        if plan.rules[0].attribute != "number" and len(self._answer[part]) < len(component.boxes):
            targets.append(named["position"])
        for attribute, relation, _ in plan.rules[1:]:
            if len(component.values(attribute)) > 1 and not (relation == "constant" and redraws):
                targets.append(named[attribute])
        return targets

    def _add(self, candidates: list[Candidate], parent: Candidate, target: Target) -> bool:
        """Adds a change that treats each entity apart, unless it shows nothing new."""
        part, attribute = target
        group, plan = parent.panel[part], self._plans[part]
        if attribute == "number":
            slots = self._slots(part, self._other(target, len(group)))
            group = draw_entities(self._dice, self._components[part], plan, slots)
        elif attribute == "position":
            group = with_values(group, _FIELDS[attribute], self._slots(part, len(group)))
        else:
            values = [self._other(target, getattr(entity, attribute)) for entity in group]
            group = with_values(group, _FIELDS[attribute], values)
        wrong = _with_group(parent, target, group)
        look = self._look(wrong.panel)
        if not self._breaks_a_rule(wrong) or any(look == self._look(x.panel) for x in candidates):
            return False
        candidates.append(wrong)
        return True

    def _breaks_a_rule(self, wrong: Candidate) -> bool:
        """A wrong candidate may have the right slots again, or merely swap its entities' values."""
        for part, attribute in wrong.changes:
            if _shown(wrong.panel[part], attribute) != _shown(self._answer[part], attribute):
                return True
        return False

    def _changed_alike(
        self, bases: Sequence[Candidate], target: Target, taken: Sequence[Candidate]
    ) -> list[Candidate]:
        """Gives all the bases one wrong value that no candidate has yet, the answer included."""
        part, attribute = target
        groups = [base.panel[part] for base in bases]
        used = [_shown(other.panel[part], attribute) for other in taken]
        while True:
            changed = self._change_groups(groups, target)
            if _shown(changed[0], attribute) not in used:
                return list(map(_with_group, bases, repeat(target), changed))

    def _change_groups(self, groups: Sequence[Group], target: Target) -> list[Group]:
        part, attribute = target
        first, plan, field = groups[0], self._plans[part], _FIELDS[attribute]
        if attribute == "number":
            count = self._other(target, len(first))
            copied = (self._dice.shuffled(range(len(first))) * count)[:count]
            places = [frozenset(_shown(group, attribute)) for group in groups]
            moved = {place: self._slots(part, count) for place in dict.fromkeys(places)}
            return [
                with_values(tuple([group[i] for i in copied]), field, moved[place])
                for group, place in zip(groups, places, strict=True)
            ]
        if attribute == "position":
            values = self._slots(part, len(first))
        elif len(first) == 1:
            values = [self._other(target, first[0][field])]
        else:
            values = [self._other(target, entity[field]) for entity in first]
            if plan.uniform or plan.rules[1 + DESCRIBING.index(attribute)].relation != "constant":
                values = values[:1] * len(first)
        return list(map(with_values, groups, repeat(field), repeat(values)))

    def _other(self, target: Target, value: int) -> int:
        options = self._components[target.part].values(target.attribute)
        other = self._dice.between(options.start, options.stop - 2)
        return other + (other >= value)

    def _slots(self, part: int, count: int) -> list[int]:
        return self._dice.sample(range(len(self._components[part].boxes)), count)


def _with_group(base: Candidate, target: Target, group: Group) -> Candidate:
    panel = list(base.panel)
    panel[target.part] = group
    return Candidate(tuple(panel), (*base.changes, target))


def _shown(group: Group, attribute: str) -> list[int]:
    """Returns the entities' values in ascending order; for number and position, their slots."""
    field = _FIELDS[attribute]
    if len(group) == 1:
        return [group[0][field]]
    return sorted([entity[field] for entity in group])


@cache
def _extents(component: Component) -> list[list[int]]:
    """Returns the `extent` of each type and size."""
    sizes = range(len(SIZES))
    return [[extent(component.unit, kind, size) for size in sizes] for kind in range(len(TYPES))]
