"""Makes up RAVEN scenes: picks the layout and the rules, fills the cells and adds foils."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, repeat

from serving.common.errors import UserError
from serving.formats.rules import RAVEN_RULES
from training.data.dice import Dice
from training.data.raven.entities import draw_groups
from training.data.raven.foils import Foils
from training.data.raven.layouts import LAYOUTS, Layout
from training.data.raven.rules import rule_options
from training.data.raven.scene import Plan, Rule, Scene

#: Part of every dataset's fingerprint. Raise it when any puzzle or picture changes.
VERSION = 1

VARIANTS = {
    "i-raven": Foils.bisected,
    "raven": Foils.around_the_answer,
    "raven-fair": Foils.as_a_tree,
}
_LAYOUTS = tuple(LAYOUTS.values())


@dataclass(frozen=True)
class RavenGenerator:
    """A seeded source of RAVEN scenes.

    Attributes:
        seed: With the split and the index, it determines a scene.
        variant: How wrong answers are made: `i-raven`, `raven` or `raven-fair`.
    """

    seed: int = 0
    variant: str = "i-raven"

    def __post_init__(self) -> None:
        if self.variant not in VARIANTS:
            raise UserError(
                f"variant cannot be {self.variant!r}; choose from {', '.join(VARIANTS)}"
            )

    def scene(self, split: str, index: int, rule: str | None = None) -> Scene:
        """Returns scene `index` of `split`.

        The seven layouts take turns. With `rule`, the scene is a random one of those that
        follow that rule, in any layout.
        """
        if rule is not None and rule not in RAVEN_RULES:
            raise UserError(f"rule cannot be {rule!r}; choose from {', '.join(RAVEN_RULES)}")
        dice = Dice("raven", self.seed, split, index)
        layouts = _layouts_with(rule) if rule else [_LAYOUTS[index % len(_LAYOUTS)]]
        layout, plans = _pick_plans(dice, layouts, rule)
        while True:
            parts = map(draw_groups, repeat(dice), layout.components, plans)
            *context, answer = zip(*parts, strict=True)
            foils = Foils(dice, layout, plans, answer)
            candidates = VARIANTS[self.variant](foils)
            if foils.look_different(candidates):
                break
        order = dice.shuffled(range(len(candidates)))
        panels = context + [candidates[place].panel for place in order]
        changes = tuple([candidates[place].changes for place in order])
        recorded = changes if self.variant == "i-raven" else None
        return Scene(layout, plans, tuple(panels), order.index(0), recorded)


def _pick_plans(
    dice: Dice, layouts: Sequence[Layout], wanted: str | None
) -> tuple[Layout, tuple[Plan, ...]]:
    while True:
        layout = dice.pick(layouts)
        drawn, is_wanted = [], wanted is None
        for component in layout.components:
            rules = tuple(map(dice.pick, rule_options(component)))
            drawn.append(rules)
            is_wanted = is_wanted or not _rules_named(wanted).isdisjoint(rules)
        if is_wanted:
            return layout, tuple([Plan(rules, dice.between(0, 3)) for rules in drawn])


@cache
def _rules_named(name: str) -> set[Rule]:
    """Returns the rule of this name with each of its steps."""
    options = (rule_options(c) for layout in _LAYOUTS for c in layout.components)
    return {rule for choices in chain(*options) for rule in choices if rule.name == name}


@cache
def _layouts_with(name: str) -> list[Layout]:
    return [
        layout
        for layout in _LAYOUTS
        if any(rule.name == name for c in layout.components for o in rule_options(c) for rule in o)
    ]
