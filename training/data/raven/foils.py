"""The three published ways to make RAVEN's wrong answers."""

from collections.abc import Sequence
from typing import NamedTuple

from training.data.dice import Dice
from training.data.raven.entities import draw_entities, with_values
from training.data.raven.geometry import extent
from training.data.raven.layouts import Layout
from training.data.raven.scene import DESCRIBING, Group, Panel, Plan

_CANDIDATES = 8


class Target(NamedTuple):
    """An attribute of one component that a foil may get wrong."""

    part: int
    attribute: str


class Candidate(NamedTuple):
    panel: Panel
    changes: tuple[Target, ...] = ()


class Foils:
    """Makes the candidates of one puzzle. Each method returns 8, the answer first."""

    def __init__(self, dice: Dice, layout: Layout, plans: Sequence[Plan], answer: Panel) -> None:
        self._dice, self._components, self._plans = dice, layout.components, plans
        self._answer = answer
        self._targets = [
            Target(part, attribute)
            for part in range(len(plans))
            for attribute in self._changeable(part)
        ]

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
        """RAVEN: each foil differs from the answer in one attribute."""
        candidates = [Candidate(self._answer)]
        while len(candidates) < _CANDIDATES:
            # Staying with a target until it has a new value keeps the targets equally likely.
            target = self._dice.pick(self._targets)
            any(self._add(candidates, candidates[0], target) for _ in range(20))
        return candidates

    def as_a_tree(self) -> list[Candidate]:
        """RAVEN-FAIR: each foil differs from any earlier candidate in one more attribute."""
        candidates = [Candidate(self._answer)]
        while len(candidates) < _CANDIDATES:
            parent = self._dice.pick(candidates)
            changed = {target.attribute for target in parent.changes}
            if targets := [target for target in self._targets if target.attribute not in changed]:
                self._add(candidates, parent, self._dice.pick(targets))
        return candidates

    def look(self, panel: Panel) -> tuple[frozenset[tuple[int, ...]], ...]:
        """Returns what can be seen of a panel, angles apart. Some small sizes are drawn alike."""
        return tuple(
            frozenset((e.slot, e.type, extent(c.unit, e.type, e.size), e.color) for e in group)
            for c, group in zip(self._components, panel, strict=True)
        )

    def _changeable(self, part: int) -> list[str]:
        component, plan = self._components[part], self._plans[part]
        attributes = ["number"] if len(component.boxes) > 1 else []
        if plan.rules[0].attribute != "number" and len(self._answer[part]) < len(component.boxes):
            attributes.append("position")
        return attributes + [
            rule.attribute
            for rule in plan.rules[1:]
            if len(component.values(rule.attribute)) > 1
            and not (rule.relation == "constant" and plan.redraws)
        ]

    def _add(self, candidates: list[Candidate], parent: Candidate, target: Target) -> bool:
        """Adds a change that treats each entity apart, unless it shows nothing new."""
        part, attribute = target
        group, plan = parent.panel[part], self._plans[part]
        if attribute == "number":
            slots = self._slots(part, self._other(target, len(group)))
            group = draw_entities(self._dice, self._components[part], plan, slots)
        elif attribute == "position":
            group = with_values(group, "slot", self._slots(part, len(group)))
        else:
            values = [self._other(target, getattr(entity, attribute)) for entity in group]
            group = with_values(group, attribute, values)
        foil = _with_group(parent, target, group)
        look = self.look(foil.panel)
        if not self._breaks_a_rule(foil) or any(look == self.look(x.panel) for x in candidates):
            return False
        candidates.append(foil)
        return True

    def _breaks_a_rule(self, foil: Candidate) -> bool:
        """A foil may have the right slots again, or merely swap its entities' values."""
        for part, attribute in foil.changes:
            field = attribute if attribute in DESCRIBING else "slot"
            wrong, right = (
                sorted(getattr(entity, field) for entity in panel[part])
                for panel in (foil.panel, self._answer)
            )
            if wrong != right:
                return True
        return False

    def _changed_alike(
        self, bases: Sequence[Candidate], target: Target, taken: Sequence[Candidate]
    ) -> list[Candidate]:
        """Gives all the bases one wrong value that no candidate has yet."""
        part = target.part
        while True:
            groups = self._change_groups([base.panel[part] for base in bases], target)
            foils = [_with_group(b, target, g) for b, g in zip(bases, groups, strict=True)]
            if self._breaks_a_rule(foils[0]) and self._is_new(foils[0].panel[part], target, taken):
                return foils

    def _change_groups(self, groups: Sequence[Group], target: Target) -> list[Group]:
        part, attribute = target
        first, plan = groups[0], self._plans[part]
        if attribute == "position":
            slots = self._slots(part, len(first))
            return [with_values(group, "slot", slots) for group in groups]
        if attribute == "number":
            count = self._other(target, len(first))
            copied = (self._dice.shuffled(range(len(first))) * count)[:count]
            places = dict.fromkeys(_occupied(group) for group in groups)
            moved = {place: self._slots(part, count) for place in places}
            return [
                with_values(tuple(group[i] for i in copied), "slot", moved[_occupied(group)])
                for group in groups
            ]
        values = [self._other(target, getattr(entity, attribute)) for entity in first]
        if plan.uniform or plan.rules[1 + DESCRIBING.index(attribute)].relation != "constant":
            values = values[:1] * len(first)
        return [with_values(group, attribute, values) for group in groups]

    def _is_new(self, group: Group, target: Target, taken: Sequence[Candidate]) -> bool:
        field = target.attribute if target.attribute in DESCRIBING else "slot"

        def shown(group: Group) -> list[int]:
            return sorted(getattr(entity, field) for entity in group)

        return all(shown(group) != shown(other.panel[target.part]) for other in taken)

    def _other(self, target: Target, value: int) -> int:
        options = self._components[target.part].values(target.attribute)
        other = self._dice.pick(options[:-1])
        return other + (other >= value)

    def _slots(self, part: int, count: int) -> list[int]:
        return self._dice.sample(range(len(self._components[part].boxes)), count)


def _with_group(base: Candidate, target: Target, group: Group) -> Candidate:
    panel = (*base.panel[: target.part], group, *base.panel[target.part + 1 :])
    return Candidate(panel, (*base.changes, target))


def _occupied(group: Group) -> frozenset[int]:
    return frozenset(entity.slot for entity in group)
