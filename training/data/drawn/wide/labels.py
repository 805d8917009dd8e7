"""A wide puzzle's labels, in plain words: its rules, what candidates break, and panels' values."""

from collections.abc import Collection, Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from serving.formats.puzzle import CONTEXT_PANELS
from serving.formats.rules import PLAIN_ATTRIBUTES, PLAIN_RELATIONS
from training.data.drawn import rules
from training.data.drawn.generator import MOST_CANDIDATES
from training.data.drawn.laws import Attribute
from training.data.drawn.rules import Lines

#: In a label, a rule that may hold or not.
UNKNOWN = -1
#: So many series of one attribute are labelled with their levels, such as the left and right sizes.
_MOST_LEVELS = 2
#: The plain word for an attribute, by its figure and name; or else by its name; or by its kind.
_BY_FIGURE = {
    ("filling", "amount"): "fill",
    ("hiding", "top"): "position",
    ("mirrored", "across"): "orientation",
    ("mirrored", "down"): "orientation",
}
_BY_NAME = {
    **dict.fromkeys(("fill", "shade", "first_fill", "second_fill"), "fill"),
    **dict.fromkeys(("size", "width", "height", "length"), "size"),
    **dict.fromkeys(("place", "gap", "layout"), "position"),
    **dict.fromkeys(("angle", "lean"), "orientation"),
    **{"colour": "colour", "count": "number"},
}
_BY_KIND = {
    **dict.fromkeys(("number", "balance"), "number"),
    **dict.fromkeys(("angle", "pose"), "orientation"),
    **dict.fromkeys(("place", "order"), "position"),
    "parts": "parts",
}


class Rule(NamedTuple):
    """One of `PLAIN_ATTRIBUTES` obeys one of `PLAIN_RELATIONS`, along rows or down columns."""

    attribute: str
    relation: str
    columns: bool


class Series(NamedTuple):
    """One thing's value in each panel: the context's, and then the candidates'.

    Attributes:
        word: One of `PLAIN_ATTRIBUTES`.
        values: None where it is unknown.
        evenly_spaced: Whether they are whole numbers that count equal steps.
    """

    word: str
    values: Sequence[Hashable]
    evenly_spaced: bool = False


def plain_word(kinds: Iterable[str], name: str, attribute: Attribute) -> str:
    """`name` may end in the number of a layer or a thing."""
    name = name.split()[0]
    special = [_BY_FIGURE[kind, name] for kind in kinds if (kind, name) in _BY_FIGURE]
    return (*special, _BY_NAME.get(name) or _BY_KIND.get(attribute.kind, "shape"))[0]


def rules_of(word: str, attribute: Attribute, rows: Lines) -> set[Rule]:
    """Returns every rule that these values obey, whichever they were made by."""
    found = set()
    for columns, lines in ((False, rows), (True, rules.transposed(rows))):
        relations = rules.obeyed(attribute, lines)
        if "set operation" in relations:
            relations = relations - {"set operation"} | _set_operations(attribute, lines)
        if word == "orientation" and "progression" in relations:
            relations = relations - {"progression"} | {"rotation"}
        found |= {Rule(word, relation, columns) for relation in relations}
    if not found and len(rows) == 3 and all(rows[i][:2] == rows[i + 1][1:] for i in range(2)):
        found.add(Rule(word, "diagonal", False))
    return found


def _set_operations(attribute: Attribute, lines: Lines) -> set[str]:
    if len(lines[0]) == 2:
        return {"OR" if lines[0][0] < lines[0][1] else "difference"}
    every = attribute.values[-1]
    results = [
        {"OR": a | b, "AND": a & b, "XOR": a ^ b, "XNOR": every ^ a ^ b, "difference": a & ~b}
        for a, b, _ in lines
    ]
    pairs = list(zip(results, lines, strict=True))
    return {name for name in results[0] if all(own[name] == line[2] for own, line in pairs)}


def rule_label(holding: Collection[Rule], unknown: Collection[Rule]) -> np.ndarray:
    """Returns int8 for each direction, attribute and relation in turn: 1, 0 or `UNKNOWN`."""
    label = np.zeros((2, len(PLAIN_ATTRIBUTES), len(PLAIN_RELATIONS)), np.int8)
    for value, some in ((UNKNOWN, unknown), (1, holding)):
        for attribute, relation, columns in some:
            place = PLAIN_ATTRIBUTES.index(attribute), PLAIN_RELATIONS.index(relation)
            label[int(columns), *place] = value
    return label.ravel()


def break_label(broken: Sequence[Collection[str]]) -> np.ndarray:
    """Takes each candidate's wrong attributes. Returns bool `(candidates, attributes)`, padded."""
    padded = [*broken, *[()] * (MOST_CANDIDATES - len(broken))]
    return np.array([[word in own for word in PLAIN_ATTRIBUTES] for own in padded])


def value_label(series: Sequence[Series], context_panels: int) -> np.ndarray:
    """Returns int8 `(panels, attributes, 3)`, padded as the panels are, and -1 where unknown.

    The first number is equal for two panels just if they agree in all of that attribute's series.
    The others are the levels of those that are evenly spaced and vary.
    """
    shape = (CONTEXT_PANELS + MOST_CANDIDATES, len(PLAIN_ATTRIBUTES), 1 + _MOST_LEVELS)
    label = np.full(shape, -1, np.int8)
    places = [*range(context_panels), *range(CONTEXT_PANELS, len(label))][: len(series[0].values)]
    for index, word in enumerate(PLAIN_ATTRIBUTES):
        if own := [x for x in series if x.word == word]:
            panels = list(zip(*(x.values for x in own), strict=True))
            columns: list[Sequence] = [[None if None in x else panels.index(x) for x in panels]]
            columns += [x.values for x in own if x.evenly_spaced and len({*x.values} - {None}) > 1]
            for column, values in enumerate(columns[: shape[-1]]):
                label[places, index, column] = [-1 if x is None else x for x in values]
    return label


def constancy_of(words: Iterable[str]) -> set[Rule]:
    return {Rule(word, "constancy", columns) for word in words for columns in (False, True)}
