"""Finds rules, and a matrix of each attribute's values, that lead up to a given answer."""

from itertools import product

from training.data.dice import Dice
from training.data.drawn import rules
from training.data.drawn.generator import Panel
from training.data.drawn.laws import Attribute
from training.data.drawn.rules import Lines

#: The rules that step from one value to the next, and so can run both ways at once.
_STEPPING = ("progression", "rotation", "reflection")
#: Every attribute can be constant or distributed, so the other rules count for more.
_WEIGHTS = {
    "constancy": 2,
    "distribution": 2,
    "repetition": 0.4,
    "exchange": 0.6,
    "set operation": 12,
}
_USUAL_WEIGHT = 6.0
_TRIES = 6
_SET_OPERATIONS = (int.__or__, int.__and__, int.__xor__)


def values_leading_to(
    dice: Dice,
    changing: dict[str, Attribute],
    shape: tuple[int, int],
    candidates: list[Panel],
    answer: int,
) -> dict[str, Lines]:
    """Returns rows for the changing attributes, which only the answer's value completes.

    One for which no rule is found is left out. It stays the same throughout, which always fits.
    """
    line_by_line = any(attribute.kind == "identity" for attribute in changing.values())
    usual_way, values = dice.chance(0.35), {}
    for name, attribute in changing.items():
        end, offered = candidates[answer][name], {candidate[name] for candidate in candidates}
        is_name, rows = attribute.kind == "name", None
        by_columns = dice.chance(0.45) if is_name or not line_by_line else usual_way
        if attribute.wide and is_name and shape == (3, 3) and dice.chance(0.08):
            rows = _diagonal(dice, attribute, end, offered)
        rows = rows or _leading_to(dice, attribute, shape, by_columns, end, offered, line_by_line)
        if rows:
            values[name] = rows
    return values


def context_of(right: Panel, values: dict[str, Lines], shape: tuple[int, int]) -> list[Panel]:
    """Returns the panels before the last, which are like the right one but for these values."""
    cells = list(product(*map(range, shape)))[:-1]
    return [right | {name: rows[i][j] for name, rows in values.items()} for i, j in cells]


def _diagonal(dice: Dice, attribute: Attribute, end: int, offered: set[int]) -> Lines | None:
    """Returns rows in which each falling diagonal keeps one value."""
    a, b, c, d = dice.picks([value for value in attribute.values if value != end], 4)
    rows: Lines = [(end, a, b), (c, end, a), (d, c, end)]
    return rows if rules.endings(attribute, rows) & offered <= {end} else None


def _leading_to(
    dice: Dice,
    attribute: Attribute,
    shape: tuple[int, int],
    by_columns: bool,
    end: int,
    offered: set[int],
    line_by_line: bool,
) -> Lines | None:
    """Returns rows that end in `end`, and that no law would end in another offered value.

    With `line_by_line`, each line shows other things, so no rule may compare their values.
    """
    count, length = shape[::-1] if by_columns else shape
    possible = list(rules.rules_for(attribute, count, length))
    if line_by_line and attribute.kind != "name":
        across = {"distribution", *(["set operation"] if length == 2 else [])}
        possible = [rule for rule in possible if rule not in across]
    while possible:
        weights = [_WEIGHTS.get(rule, _USUAL_WEIGHT) for rule in possible]
        if attribute.kind == "order":
            weights = [_USUAL_WEIGHT if rule == "exchange" else 1 for rule in possible]
        rule = possible.pop(dice.weighted(weights))
        both_ways = not line_by_line and dice.chance(0.4)
        found = [
            _lines(dice, attribute, rule, count, length, end, both_ways) for _ in range(_TRIES)
        ]
        options = [lines for lines in found if lines]
        if dice.chance(0.5):
            # People like to offer a panel of the matrix as a wrong candidate.
            options.sort(key=lambda lines: -len(offered.intersection(sum(lines, ()))))
        for lines in options:
            if rules.endings(attribute, lines) & offered <= {end}:
                return rules.transposed(lines) if by_columns else lines
    return None


def _lines(
    dice: Dice, attribute: Attribute, rule: str, count: int, length: int, end: int, both_ways: bool
) -> Lines | None:
    lines = None
    if both_ways and rule == "progression" and attribute.kind == "number" and dice.chance(0.4):
        lines = _multiples(dice, attribute, count, length, end)
    elif both_ways and (rule in _STEPPING or (rule == "set operation" and length == count == 2)):
        lines = _stepping_both_ways(dice, attribute, rule, count, length, end)
    elif both_ways and rule == "set operation" and length == count == 3:
        lines = _combining_both_ways(dice, attribute, end)
    return lines or rules.follow(dice, attribute, rule, count, length, end)


def _stepping_both_ways(
    dice: Dice, attribute: Attribute, rule: str, count: int, length: int, end: int
) -> Lines | None:
    """Walks back from the end: by one law along the lines, and by another across them."""
    along, across = (rules.laws_ending_in(attribute, n, rule, end) for n in (length, count))
    if not along or not across:
        return None
    line_law, crossing_law = dice.pick(along), dice.pick(across)
    ends = crossing_law.ending_in[end][0]
    if not all(value in line_law.ending_in for value in ends):
        return None
    lines = [line_law.ending_in[value][0] for value in ends]
    return lines if set(rules.transposed(lines)) <= set(crossing_law.lines) else None


def _multiples(dice: Dice, attribute: Attribute, count: int, length: int, end: int) -> Lines | None:
    """Returns a piece of the multiplication table, in which each line has a step of its own."""
    factors = [
        dice.pick([range(1, n + 1), range(n, 0, -1), range(2, n + 2)]) for n in (count, length)
    ]
    lines = [tuple(a * b for b in factors[1]) for a in factors[0]]
    fits = lines[-1][-1] == end and max(map(max, lines)) <= attribute.size
    return lines if fits and length == 3 else None


def _combining_both_ways(dice: Dice, attribute: Attribute, end: int) -> Lines | None:
    """Places each part in the first four cells so that one operation holds in both directions."""
    combine, corner = dice.pick(_SET_OPERATIONS), [0, 0, 0, 0]
    # Half the time a part comes only once, as when two drawings are simply laid together.
    most = 1 if combine is not int.__and__ and dice.chance(0.5) else 4
    for bit in range(attribute.size):
        fitting = [
            cells
            for cells in product((0, 1), repeat=4)
            if sum(cells) <= most
            and combine(combine(*cells[:2]), combine(*cells[2:])) == end >> bit & 1
        ]
        corner = [value | own << bit for value, own in zip(corner, dice.pick(fitting), strict=True)]
    a, b, c, d = corner
    lines: Lines = [
        (x, y, combine(x, y)) for x, y in ((a, b), (c, d), (combine(a, c), combine(b, d)))
    ]
    return lines if all(all(line) and len(set(line)) == 3 for line in lines) else None
