"""Puts a model's explaining outputs into words. It never looks at the pictures."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

#: A candidate that surely breaks nothing, such as a copy of the answer, gets no reason.
_LEAST_DOUBT = 0.05


@dataclass(frozen=True)
class FoundRule:
    """A rule that the context follows, with the probability that the model gives it."""

    attribute: str
    relation: str
    direction: str
    probability: float

    def __str__(self) -> str:
        way = "along rows" if self.direction == "rows" else "down columns"
        return f"{self.attribute}: {self.relation.replace('_', ' ')} {way}"


@dataclass(frozen=True)
class Explanation:
    """Why a model chose its answer.

    Attributes:
        rules: The rule found for each attribute that has one.
        broken: For each candidate, the attributes whose rule it breaks, the surest first.
    """

    rules: tuple[FoundRule, ...]
    broken: tuple[tuple[str, ...], ...]

    def rule_lines(self) -> list[str]:
        """Returns a line for each rule, and one for all the constant attributes."""
        constant = [rule.attribute for rule in self.rules if rule.relation == "constant"]
        lines = [str(rule) for rule in self.rules if rule.relation != "constant"]
        if constant:
            lines.append(f"{', '.join(constant)}: constant along rows")
        return lines

    def to_dict(self) -> dict[str, Any]:
        rules = [{**asdict(rule), "text": str(rule)} for rule in self.rules]
        return {"rules": rules, "broken": [list(names) for names in self.broken]}


def explain(names: Mapping[str, Any], outputs: Mapping[str, np.ndarray]) -> Explanation:
    """Reads one puzzle's outputs, given the card's `explanation`."""
    attributes = names["attributes"][outputs["arrangement_probabilities"].argmax()]
    rules = []
    for attribute, chances in zip(
        attributes, outputs["rule_probabilities"].swapaxes(0, 1), strict=True
    ):
        # Where two relations fit alike, each has only a share of the probability.
        if chances.sum() > 0.5:
            direction, relation = np.unravel_index(chances.argmax(), chances.shape)
            found = (names["relations"][relation], names["directions"][direction])
            rules.append(FoundRule(attribute, *found, round(float(chances.max()), 4)))
    answer, broken = outputs["logits"].argmax(), []
    for index, chances in enumerate(outputs["break_probabilities"]):
        least = 0.5 if index == answer else np.clip(chances.max(), _LEAST_DOUBT, 0.5)
        broken.append(tuple(attributes[i] for i in np.argsort(-chances) if chances[i] >= least))
    return Explanation(tuple(rules), tuple(broken))
