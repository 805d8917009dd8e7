"""Fills a matrix with one attribute's values by a rule, and finds what else could end it."""

from functools import cache

from training.data.dice import Dice
from training.data.drawn.laws import RIVAL, Attribute, Law, Line, laws_of

RULES = (
    *("constancy", "progression", "distribution", "arithmetic"),
    *("set operation", "rotation", "reflection"),
)
#: The rules of the variant `rich`.
RICH_RULES = (*RULES, "repetition", "exchange")
#: A matrix's rows, or its columns.
Lines = list[Line]


@cache
def rules_for(attribute: Attribute, count: int, length: int) -> tuple[str, ...]:
    """Returns the rules that `count` lines of `length` values can show."""
    possible = {law.rule for law in laws_of(attribute, length)} - {RIVAL}
    if length == 3 <= attribute.size and attribute.kind not in ("identity", "pose", "order"):
        possible.add("distribution")
    if count == 2:
        possible.discard("arithmetic")  # one sum could be chance
    return tuple(rule for rule in RICH_RULES if rule in possible)


def follow(
    dice: Dice, attribute: Attribute, rule: str, count: int, length: int, end: int
) -> Lines | None:
    """Returns random lines that follow `rule` and end in `end`, or None if this try fails."""
    if rule == "distribution":
        last = (*dice.sample([value for value in attribute.values if value != end], 2), end)
        # Each value runs along one of the diagonals.
        shifts = dice.shuffled([1, 2])[: count - 1]
        return [*(last[shift:] + last[:shift] for shift in shifts), last]
    laws = laws_ending_in(attribute, length, rule, end)
    if not laws:
        return None
    law = dice.pick(laws)
    last = dice.pick(law.ending_in[end])
    others = dice.picks(law.lines, count - 1)
    # Lines repeat only where the law has too few.
    if last in others or len({*others, last}) < min(count, len(law.lines)):
        return None
    # With equally many parts, one line could be taken for a turned or mirrored copy of the other.
    if rule == "set operation" and length == 2 and others[-1][0].bit_count() == last[0].bit_count():
        return None
    return [*others, last]


def endings(attribute: Attribute, rows: Lines) -> set[int]:
    """Returns every last value that some law, along rows or columns, would give this matrix."""
    found = set()
    for *complete, last in (rows, transposed(rows)):
        opening = last[:-1]
        for law in _laws_of_line(attribute, len(last)).get(complete[0], ()):
            if opening in law.end_of and all(law.end_of.get(x[:-1]) == x[-1] for x in complete):
                found.add(law.end_of[opening])
        missing = set(complete[0]) - set(opening)
        if len(missing) == 1 and all(sorted(x) == sorted([*opening, *missing]) for x in complete):
            found |= missing
    return found


def obeyed(attribute: Attribute, lines: Lines) -> set[str]:
    """Returns the rules that all these lines obey, whichever they were made by."""
    laws = _laws_of_line(attribute, len(lines[0]))
    shared = set.intersection(*(set(laws.get(line, ())) for line in lines))
    found = {law.rule for law in shared} - {RIVAL}
    if len(set(lines)) == 1:
        # One line, said again and again, is no evidence of a rule that combines values.
        return found & {"constancy", "progression", "rotation", "reflection"}
    if len(set(lines[0])) == 3 and all(sorted(line) == sorted(lines[0]) for line in lines):
        found.add("distribution")
    return found


def transposed(lines: Lines) -> Lines:
    return list(zip(*lines, strict=True))


@cache
def laws_ending_in(attribute: Attribute, length: int, rule: str, end: int) -> list[Law]:
    return [law for law in laws_of(attribute, length) if law.rule == rule and end in law.ending_in]


@cache
def _laws_of_line(attribute: Attribute, length: int) -> dict[Line, list[Law]]:
    laws: dict[Line, list[Law]] = {}
    for law in laws_of(attribute, length):
        for line in law.lines:
            laws.setdefault(line, []).append(law)
    return laws
