"""Which rules a component can follow, and the values that each puts in the three rows."""

from collections.abc import Sequence
from functools import cache
from typing import TypeVar

from training.data.dice import Dice
from training.data.raven.layouts import Component
from training.data.raven.scene import DESCRIBING, Rule

T = TypeVar("T")
#: Slots in the order of the entities that stand in them.
Slots = tuple[int, ...]

_STEPS = {"progression": (-2, -1, 1, 2), "arithmetic": (1, -1), "distribute_three": (0,)}


@cache
def rule_options(component: Component) -> tuple[tuple[Rule, ...], ...]:
    """Lists the equally likely draws for each of a component's four rules.

    Every relation has four, shared among its steps. Impossible ones are left out.
    """

    def options(constant: str, *attributes: str) -> tuple[Rule, ...]:
        drawn = [
            Rule(attribute, relation, step)
            for attribute in attributes
            for relation, steps in _STEPS.items()
            for step in steps * (4 // len(steps))
            if (attribute, relation) != ("type", "arithmetic")
        ]
        possible = [rule for rule in drawn if first_values(component, rule)]
        return (*[Rule(constant, "constant")] * 4, *possible)

    placing = options("number/position", "number", "position")
    return (placing, *(options(attribute, attribute) for attribute in DESCRIBING))


@cache
def first_values(component: Component, rule: Rule) -> Sequence[int]:
    """Returns the values that can start a row; for a rule on position, the counts."""
    values = component.values("number" if "position" in rule.attribute else rule.attribute)
    if rule.relation == "constant":
        return values
    if len(values) == 1:
        return ()
    if rule.attribute == "position":
        if rule.relation == "progression":
            return values[: -2 * abs(rule.step)]
        return values[len(values) // 2 - 1 if rule.step < 0 else 0 : -1]
    if rule.relation == "progression":
        return [value for value in values if value + 2 * rule.step in values]
    if rule.relation == "arithmetic":
        return [value for value in values if _operands(values, rule, value)]
    return values if len(values) >= 3 else ()


def draw_values(dice: Dice, component: Component, rule: Rule) -> list[list[int]]:
    """Returns three rows of counts, types, sizes or colours that follow a rule."""
    firsts = first_values(component, rule)
    if rule.relation == "distribute_three":
        return _rotations(dice, dice.sample(firsts, 3))
    while True:
        starts = dice.picks(firsts, 3)
        if rule.relation != "arithmetic":
            return [[a, a + rule.step, a + 2 * rule.step] for a in starts]
        values = component.values(rule.attribute)
        pairs = [(a, dice.pick(_operands(values, rule, a))) for a in starts]
        # Adding the colour 0 twice would hide the sign.
        if rule.attribute != "color" or pairs[0][1] or pairs[1][1]:
            return [[a, b, _combine(rule, a, b)] for a, b in pairs]


def draw_slots(dice: Dice, component: Component, rule: Rule) -> list[list[Slots]]:
    """Returns three rows of occupied slots that follow a component's first rule."""
    total, counts = len(component.boxes), first_values(component, rule)

    def some(count: int) -> Slots:
        return tuple(dice.sample(range(total), count))

    if rule.attribute == "number":
        return [[some(count) for count in row] for row in draw_values(dice, component, rule)]
    if rule.relation == "distribute_three":
        count, sets = dice.pick(counts), dict[frozenset[int], Slots]()
        while len(sets) < 3:
            sets.setdefault(frozenset(slots := some(count)), slots)
        return _rotations(dice, list(sets.values()))
    starts = [some(count) for count in dice.picks(counts, 3)]
    if rule.relation == "constant":
        return [[first] * 3 for first in starts]
    if rule.relation == "progression":
        return [
            [tuple([(slot + k * rule.step) % total for slot in first]) for k in range(3)]
            for first in starts
        ]
    rows = []
    for first in starts:
        while True:
            second = some(dice.pick(counts))
            third = {*first, *second} if rule.step > 0 else {*first} - {*second}
            if third and (rule.step < 0 or len(third) > len(first)):
                break
        rows.append([first, second, tuple(sorted(third))])
    return rows


def _combine(rule: Rule, a: int, b: int) -> int:
    # Sizes add as if they counted from 1.
    return a + rule.step * (b + (rule.attribute == "size"))


@cache
def _operands(values: range, rule: Rule, first: int) -> tuple[int, ...]:
    return tuple(second for second in values if _combine(rule, first, second) in values)


def _rotations(dice: Dice, row: list[T]) -> list[list[T]]:
    return [row, *dice.shuffled([row[1:] + row[:1], row[2:] + row[:2]])]
