"""Makes up RAVEN scenes: a layout, rules, the cells and wrong candidates."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, repeat

from serving.formats.rules import RAVEN_RULES
from training.data.dice import Dice
from training.data.raven.entities import draw_groups
from training.data.raven.layouts import LAYOUTS, Layout
from training.data.raven.regimes import NEUTRAL, REGIMES, allowed_rules
from training.data.raven.rules import rule_options
from training.data.raven.scene import Plan, Rule, Scene
from training.data.raven.wrong_candidates import WrongCandidates
from training.data.source import require_known

#: Part of every dataset's fingerprint. Raise it when any puzzle or picture changes.
VERSION = 1

VARIANTS = {
    "i-raven": WrongCandidates.bisected,
    "raven": WrongCandidates.around_the_answer,
    "raven-fair": WrongCandidates.as_a_tree,
}
_LAYOUTS = tuple(LAYOUTS.values())


@dataclass(frozen=True)
class RavenGenerator:
    """A seeded source of RAVEN scenes.

    Attributes:
        seed: With the split and the index, it determines a scene.
        variant: How wrong answers are made: `i-raven`, `raven` or `raven-fair`.
        regime: Which rules only the test split has: `neutral` for none, or one of A-I-RAVEN's.
    """

    seed: int = 0
    variant: str = "i-raven"
    regime: str = NEUTRAL

    def __post_init__(self) -> None:
        require_known("variant", self.variant, VARIANTS)
        require_known("regime", self.regime, REGIMES)

    def rules_in(self, split: str) -> tuple[str, ...]:
        """Returns the rules that can occur in `split`."""
        return tuple(_layouts_by_rule(self.regime, split))

    def scene(self, split: str, index: int, rule: str | None = None) -> Scene:
        """Returns scene `index` of `split`.

        The seven layouts take turns. With `rule`, the scene is a random one of those that
        follow that rule, in any layout.
        """
        layouts = [_LAYOUTS[index % len(_LAYOUTS)]]
        if rule is not None:
            by_rule = _layouts_by_rule(self.regime, split)
            require_known("rule", rule, by_rule)
            layouts = by_rule[rule]
        dice = Dice("raven", self.seed, split, index)
        layout, plans = self._pick_plans(dice, split, layouts, rule)
        while True:
            parts = map(draw_groups, repeat(dice), layout.components, plans)
            *context, answer = zip(*parts, strict=True)
            wrong = WrongCandidates(dice, layout, plans, answer)
            candidates = VARIANTS[self.variant](wrong)
            if wrong.look_different(candidates):
                break
        order = dice.shuffled(range(len(candidates)))
        panels = context + [candidates[place].panel for place in order]
        changes = tuple([candidates[place].changes for place in order])
        recorded = changes if self.variant == "i-raven" else None
        return Scene(layout, plans, tuple(panels), order.index(0), recorded)

    def _pick_plans(
        self, dice: Dice, split: str, layouts: Sequence[Layout], wanted: str | None
    ) -> tuple[Layout, tuple[Plan, ...]]:
        """Draws a layout and its rules, again and again until the wanted rule is among them."""
        while True:
            layout = dice.pick(layouts)
            drawn = [
                tuple(map(dice.pick, allowed_rules(component, self.regime, split)))
                for component in layout.components
            ]
            if wanted is None or not _rules_named(wanted).isdisjoint(chain(*drawn)):
                return layout, tuple([Plan(rules, dice.between(0, 3)) for rules in drawn])


@cache
def _rules_named(name: str) -> set[Rule]:
    """Returns the rule of this name with each of its steps."""
    options = (rule_options(c) for layout in _LAYOUTS for c in layout.components)
    return {rule for choices in chain(*options) for rule in choices if rule.name == name}


@cache
def _layouts_by_rule(regime: str, split: str) -> dict[str, list[Layout]]:
    """Returns the name of each rule that can occur, with the layouts in which it can."""
    layouts: dict[str, list[Layout]] = {name: [] for name in RAVEN_RULES}
    for layout in _LAYOUTS:
        options = (allowed_rules(component, regime, split) for component in layout.components)
        for name in {rule.name for choices in chain(*options) for rule in choices}:
            layouts[name].append(layout)
    return {name: found for name, found in layouts.items() if found}
