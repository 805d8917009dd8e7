"""Puts a model's explaining outputs into words. It never looks at the pictures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from math import isqrt
from typing import Any

import numpy as np

from serving.formats.rules import PLAIN_ATTRIBUTES

#: A candidate that surely breaks nothing, such as a copy of the answer, gets no reason.
_LEAST_DOUBT = 0.05
#: The attribute of a rule whose labels named only its relation.
UNNAMED = "something"
#: `general` names a rule that it gives at least this probability.
_LEAST_RULE = 0.6
#: The ninths of a panel, in reading order.
NINTHS = (
    *("top left", "top", "top right"),
    *("left", "centre", "right"),
    *("bottom left", "bottom", "bottom right"),
)
#: The subject of a sentence about each plain attribute, and what each relation says of it.
_SUBJECTS = {"number": "the number of shapes", "parts": "the set of parts"}
_PREDICATES = {
    "constancy": "stays the same {line}",
    "progression": "changes in equal steps {line}",
    "distribution": "takes the same values in another order {line}",
    "arithmetic": "in the third panel is the first's plus or minus the second's, {line}",
    "rotation": "turns by equal steps {line}",
    "reflection": "is mirrored {line}",
    "repetition": "in the third panel repeats an earlier one, {line}",
    "exchange": "swaps between two values {line}",
    "diagonal": "stays the same along each falling diagonal",
    "OR": "in the last panel has all that came before, {line}",
    "AND": "in the third panel has only what the first two share, {line}",
    "XOR": "in the third panel has what just one of the first two has, {line}",
    "XNOR": "in the third panel has what the first two both have or both lack, {line}",
    "difference": "in the last panel has the first's with some taken away, {line}",
}


@dataclass(frozen=True)
class FoundRule:
    """A rule that the context follows, with the probability that the model gives it."""

    attribute: str
    relation: str
    direction: str
    probability: float
    in_plain_words: bool = field(default=False, repr=False, compare=False)

    def __str__(self) -> str:
        if self.in_plain_words:
            line = "along each row" if self.direction == "rows" else "down each column"
            subject = _SUBJECTS.get(self.attribute, f"the {self.attribute}")
            return f"{subject} {_PREDICATES[self.relation].format(line=line)}"
        way = "along rows" if self.direction == "rows" else "down columns"
        return f"{self.attribute}: {self.relation.replace('_', ' ')} {way}"


@dataclass(frozen=True)
class Explanation:
    """Why a model chose its answer.

    Attributes:
        rules: The rule found for each attribute that has one.
        broken: For each candidate, the attributes whose rule it breaks, the surest first.
        places: For each candidate, the ninth of the panel where it goes most wrong, or None.
            Only a model that names no attributes gives these.
    """

    rules: tuple[FoundRule, ...]
    broken: tuple[tuple[str, ...], ...]
    places: tuple[str | None, ...] = ()

    def objection(self, candidate: int) -> str | None:
        """Says what is wrong with a candidate, as the rest of a sentence that starts with it."""
        if names := self.broken[candidate]:
            return f"breaks {', '.join(names)}"
        if self.places and (place := self.places[candidate]):
            return f"goes wrong at the {place}"
        return None

    def rule_lines(self) -> list[str]:
        """Returns a line for each rule, and one for all the constant attributes."""
        constant = [rule.attribute for rule in self.rules if rule.relation == "constant"]
        lines = [str(rule) for rule in self.rules if rule.relation != "constant"]
        if constant:
            lines.append(f"{', '.join(constant)}: constant along rows")
        return lines

    def to_dict(self) -> dict[str, Any]:
        keys = ("attribute", "relation", "direction", "probability")
        rules = [{**{x: getattr(rule, x) for x in keys}, "text": str(rule)} for rule in self.rules]
        places = {"places": list(self.places)} if self.places else {}
        return {"rules": rules, "broken": [list(names) for names in self.broken], **places}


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
    return Explanation(tuple(rules), _broken(attributes, outputs))


def _broken(
    attributes: Sequence[str], outputs: Mapping[str, np.ndarray]
) -> tuple[tuple[str, ...], ...]:
    answer, broken = outputs["logits"].argmax(), []
    for index, chances in enumerate(outputs["break_probabilities"]):
        least = 0.5 if index == answer else np.clip(chances.max(), _LEAST_DOUBT, 0.5)
        broken.append(tuple(attributes[i] for i in np.argsort(-chances) if chances[i] >= least))
    return tuple(broken)


def explain_heads(names: Mapping[str, Any], outputs: Mapping[str, np.ndarray]) -> Explanation:
    """Reads the heads that chose one puzzle's answer, given the card's `heads`.

    The rules are those that hold with the answer. A candidate breaks what the heads object to, or
    if they cannot object, the rules that fail with it. An attribute that is the same in every
    panel is named only if nothing else is.
    """
    chances = outputs["relation_probabilities"]  # (n, directions, attributes, relations)
    answer, is_plain = outputs["logits"].argmax(), tuple(names["attributes"]) == PLAIN_ATTRIBUTES
    objections = _broken(names["attributes"], outputs) if "break_probabilities" in outputs else ()
    rules: list[FoundRule] = []
    unchanging: list[FoundRule] = []
    broken: list[dict[str, None]] = [{} for _ in chances]
    best = chances[answer].max(axis=0)
    for attribute, relation in sorted(np.argwhere(best >= _LEAST_RULE), key=lambda x: -best[*x]):
        direction = chances[answer, :, attribute, relation].argmax()
        name, chance = names["attributes"][attribute], round(float(best[attribute, relation]), 4)
        way = ("rows", "columns")[direction]
        rule = FoundRule(name, names["relations"][relation], way, chance, is_plain)
        # No label says whether an attribute that a puzzle lacks is constant, so ask who breaks it.
        if objections and rule.relation == "constancy" and not any(name in x for x in objections):
            continue
        both_ways = chances[answer, :, attribute, relation].min() >= _LEAST_RULE
        (unchanging if rule.relation == "constancy" and both_ways else rules).append(rule)
        if name != UNNAMED:
            for candidate in np.flatnonzero(chances[:, direction, attribute, relation] < 0.5):
                broken[candidate][name] = None
    rules.sort(key=lambda rule: rule.relation == "constancy")  # what changes tells more
    return Explanation(tuple(rules or unchanging), objections or tuple(map(tuple, broken)))


def explain_general(rule_names: Sequence[str], outputs: Mapping[str, np.ndarray]) -> Explanation:
    """Reads one puzzle's outputs of `general`'s earlier design. Rules need `rule_names`."""
    answer, count, rules = outputs["logits"].argmax(), len(outputs["logits"]), []
    if rule_names and "candidate_rule_probabilities" in outputs:
        each = outputs["candidate_rule_probabilities"][answer].tolist()
        ways = product(("rows", "columns"), rule_names)
        for (direction, relation), chance in zip(ways, each, strict=True):
            if chance >= _LEAST_RULE:
                rules.append(FoundRule(UNNAMED, relation, direction, round(chance, 4)))
    places: list[str | None] = [None] * count
    for index, chances in enumerate(outputs.get("fault_probabilities", ())):
        if index != answer and outputs["fit_probabilities"][index] < 0.5:
            side = isqrt(len(chances))  # The ninth that holds the middle of the worst place counts.
            row, column = (int(3 * (x + 0.5) / side) for x in divmod(chances.argmax(), side))
            places[index] = NINTHS[3 * row + column]
    rules.sort(key=lambda rule: -rule.probability)
    return Explanation(tuple(rules), ((),) * count, tuple(places))
