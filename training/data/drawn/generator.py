"""Makes up puzzles: first the candidates, then a context for each, and last the answer.

Since the answer is drawn evenly once the candidates are fixed, nothing in them can betray it.
"""

from collections.abc import Container
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from training.data.dice import Dice
from training.data.drawn import rules
from training.data.drawn.figures import FIGURES, Figure
from training.data.drawn.laws import Attribute
from training.data.drawn.pen import Pen, Style
from training.data.source import require_known

#: Part of every dataset's fingerprint. Raise it when any puzzle or picture changes.
VERSION = 1
#: A puzzle belongs to each of its rules, and to its figure.
CATEGORIES = (*rules.RULES, *FIGURES)
MOST_CANDIDATES = 8

#: The rows and columns of the matrices, each as often as it is wanted.
_SHAPES = ((3, 3),) * 4 + ((2, 2),) * 2 + ((2, 3),)
#: How often a context is sought for one candidate, before the whole puzzle is begun anew.
_TRIES = 20

#: A panel's value of each attribute.
Panel = dict[str, int]


class Plan(NamedTuple):
    """One attribute's rule, which runs along the rows or else down the columns."""

    rule: str
    by_columns: bool


@dataclass(frozen=True)
class Scene:
    """A puzzle before it is drawn.

    Attributes:
        plans: The rules, by attribute. Every other attribute is the same in all the context.
        drawing_seed: Decides how far each panel is off centre.
    """

    figure_name: str
    figure: Figure
    plans: dict[str, Plan]
    context: list[Panel]
    candidates: list[Panel]
    answer: int
    style: Style
    drawing_seed: int

    @property
    def categories(self) -> set[str]:
        return {self.figure_name, *(plan.rule for plan in self.plans.values())}

    @property
    def first_rule(self) -> str:
        return next(iter(self.plans.values())).rule

    def draw(self) -> tuple[np.ndarray, np.ndarray]:
        """Returns the context and the candidates, as uint8 `(panels, SIDE, SIDE)`."""
        dice, panels = Dice(self.drawing_seed), []
        for values in (*self.context, *self.candidates):
            pen = Pen(self.style, dice)
            self.figure.draw(pen, **values)
            panels.append(pen.panel())
        return np.stack(panels[: len(self.context)]), np.stack(panels[len(self.context) :])


@dataclass(frozen=True)
class DrawnGenerator:
    """A seeded source of scenes. The seed, the split and the index determine one."""

    seed: int = 0

    def scene(self, split: str, index: int, rule: str | None = None) -> Scene:
        """Returns scene `index` of `split`; with `rule`, one of that category."""
        require_known("rule", rule, CATEGORIES)
        dice = Dice("drawn", self.seed, split, index)
        while True:
            name = rule if rule in FIGURES else dice.pick(list(FIGURES))
            figure, shape = FIGURES[name](dice), dice.pick(_SHAPES)
            plans = _plans(dice, figure, shape)
            if rule not in (None, name, *(plan.rule for plan in plans.values())):
                continue
            candidates = _candidates(dice, figure, plans)
            # Trying only the chosen answer would favour those that are easy to lead up to.
            contexts = _contexts(dice, figure, plans, shape, candidates)
            if contexts is not None:
                break
        answer = dice.between(0, len(candidates) - 1)
        style, drawing_seed = Style.random(dice), dice.between(0, 2**31)
        return Scene(name, figure, plans, contexts[answer], candidates, answer, style, drawing_seed)


def _plans(dice: Dice, figure: Figure, shape: tuple[int, int]) -> dict[str, Plan]:
    """Gives rules to the figure's first attribute, and to up to two others."""
    first, *others = figure.attributes
    names = [first, *dice.sample(others, min(len(others), dice.pick((0, 1, 1, 2))))]
    plans: dict[str, Plan] = {}
    for name in names:
        attribute, by_columns = figure.attributes[name], dice.chance(0.4)
        if attribute.kind == "identity":
            # Poses can be compared only within a line that shows one shape.
            by_columns = plans[first].by_columns
        possible = rules.rules_for(attribute, *(shape[::-1] if by_columns else shape))
        # Every attribute can be constant or distributed, so the other rules count for more.
        weights = [1 if rule in ("constancy", "distribution") else 4 for rule in possible]
        plans[name] = Plan(possible[dice.weighted(weights)], by_columns)
    return plans


def _candidates(dice: Dice, figure: Figure, plans: dict[str, Plan]) -> list[Panel]:
    """Returns 4 to 8 different mixes of a few values of each attribute."""
    count = dice.between(4, MOST_CANDIDATES)
    pools = {name: pool_of(dice, attribute) for name, attribute in figure.attributes.items()}
    return dice.sample(mixes_of(dice, pools, plans, at_least=count, favour=4), count)


def mixes_of(
    dice: Dice, pools: dict[str, list[int]], changing: Container[str], at_least: int, favour: int
) -> list[Panel]:
    """Returns every mix of the first few values of each pool, taking values until there are enough.

    A changing attribute starts with two values, and is `favour` times as likely to get the next.
    """
    offered = {name: 2 if name in changing else 1 for name in pools}
    while prod(offered.values()) < at_least:
        growing = [name for name in pools if offered[name] < len(pools[name])]
        weights = [favour if name in changing else 1 for name in growing]
        offered[growing[dice.weighted(weights)]] += 1
    mixes = product(*(pools[name][: offered[name]] for name in pools))
    return [dict(zip(pools, mix, strict=True)) for mix in mixes]


def pool_of(dice: Dice, attribute: Attribute) -> list[int]:
    """Returns the values that candidates may have, in the order in which they are taken."""
    if attribute.kind != "parts":
        return dice.shuffled(attribute.values)
    # All share one or two parts, and differ in three others.
    a, b, c, *rest = (2**bit for bit in dice.shuffled(range(attribute.size)))
    shared = sum(rest[: dice.between(1, 2)])
    return dice.shuffled([shared + sum(own) for own in product((0, a), (0, b), (0, c))])


def _contexts(
    dice: Dice,
    figure: Figure,
    plans: dict[str, Plan],
    shape: tuple[int, int],
    candidates: list[Panel],
) -> list[list[Panel]] | None:
    """Returns, for each candidate, a context that it alone completes; or None if one has none."""
    cells: dict[tuple[str, int], list[int]] = {}
    for name, plan in plans.items():
        offered = {candidate[name] for candidate in candidates}
        for end in sorted(offered):
            rows = _leading_to(dice, figure.attributes[name], plan, shape, end, offered)
            if rows is None:
                return None
            cells[name, end] = [value for row in rows for value in row]
    return [
        [
            {**candidate, **{name: cells[name, candidate[name]][cell] for name in plans}}
            for cell in range(prod(shape) - 1)
        ]
        for candidate in candidates
    ]


def _leading_to(
    dice: Dice,
    attribute: Attribute,
    plan: Plan,
    shape: tuple[int, int],
    end: int,
    offered: set[int],
) -> rules.Lines | None:
    """Returns rows that end in `end`, and that no law would end in another offered value."""
    count, length = shape[::-1] if plan.by_columns else shape
    for _ in range(_TRIES):
        lines = rules.follow(dice, attribute, plan.rule, count, length, end)
        if lines is not None and rules.endings(attribute, lines) & offered == {end}:
            return rules.transposed(lines) if plan.by_columns else lines
    return None
