"""The regimes of A-I-RAVEN, in which the test split has rules that training never shows."""

from functools import cache

from training.data.raven.layouts import Component
from training.data.raven.rules import rule_options
from training.data.raven.scene import DESCRIBING, Rule

NEUTRAL = "neutral"
#: For each regime, the attributes that it holds out, with the one relation that each follows in
#: training and validation. In the test split it follows any other. `position` includes number.
REGIMES: dict[str, dict[str, str]] = {
    NEUTRAL: {},
    "attributeless-color": {"color": "constant"},
    "attributeless-size": {"size": "constant"},
    "attributeless-type": {"type": "constant"},
    "attributeless-position": {"position": "constant"},
    "attributeless-color-size": {"color": "constant", "size": "constant"},
    "attributeless-color-type": {"color": "constant", "type": "constant"},
    "attributeless-size-type": {"size": "constant", "type": "constant"},
    "attributeless-color-progression": {"color": "progression"},
    "attributeless-color-arithmetic": {"color": "arithmetic"},
    "attributeless-color-distributethree": {"color": "distribute_three"},
}


@cache
def allowed_rules(component: Component, regime: str, split: str) -> tuple[tuple[Rule, ...], ...]:
    """Returns what a regime leaves of `rule_options` in a split.

    An attribute that cannot vary, such as the outer shape's colour or the position in a single
    slot, stays constant in every split.
    """
    allowed = []
    for attribute, options in zip(("position", *DESCRIBING), rule_options(component), strict=True):
        trained = REGIMES[regime].get(attribute)
        if trained is None:
            kept = options
        elif split == "test":
            kept = tuple(rule for rule in options if rule.relation != trained)
        else:
            kept = tuple(rule for rule in options if rule.relation == trained)
        allowed.append(kept or options)
    return tuple(allowed)
