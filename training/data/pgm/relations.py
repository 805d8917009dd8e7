"""Draws the values that one rule puts in the grid, and those of the wrong candidates.

A panel's value in a dimension is the set that it shows there, held as a bit mask.
"""

import operator
from collections.abc import Callable, Sequence
from functools import cache

from training.data.dice import Dice
from training.data.pgm.scene import Rule

SET_OPERATIONS: dict[str, Callable[[int, int], int]] = {
    "XOR": operator.xor,
    "OR": operator.or_,
    "AND": operator.and_,
}
#: The most sizes, colours or shape types that a set operation puts in one panel.
MOST_VALUES = 4

#: Takes the cells of the two complete rows, and of the two complete columns.
_COMPLETE_LINES = (operator.itemgetter(0, 1, 2, 3, 4, 5), operator.itemgetter(0, 3, 6, 1, 4, 7))

Line = Sequence[int]


@cache
def bits_in(mask: int) -> tuple[int, ...]:
    """Splits a mask into masks of one bit, in ascending order."""
    return tuple(1 << value for value in range(mask.bit_length()) if mask >> value & 1)


@cache
def masks_of_size(values: int, size: int) -> tuple[int, ...]:
    """Returns every mask that holds `size` of `values` values."""
    return tuple(mask for mask in range(1 << values) if mask.bit_count() == size)


def draw_rule(
    dice: Dice, rule: Rule, values: int, least: int, most: int, wrong_count: int
) -> tuple[list[int], list[int]]:
    """Draws a grid that follows `rule`, and values that would break it in the last cell.

    The wrong values are distributed like the right one, and repeat only when the dimension
    has too few, so that the candidates alone say little about the answer. A repeated value
    is known to be wrong, so all repeats are of one value, the least likely.

    Args:
        dice: The source of choices.
        rule: The rule to follow.
        values: How many values its dimension has.
        least: The smallest set, or for `shape number` the smallest count, in a panel.
        most: The largest set in a panel.
        wrong_count: How many wrong values to draw.

    Returns:
        Nine masks in reading order, and `wrong_count` masks.
    """
    lines: list[Line]
    if rule.relation in SET_OPERATIONS:
        pool = _set_lines(rule.relation, values, least, most)
        lines = [dice.pick(dice.pick(pool)) for _ in range(3)]
        wrong = _distinct(lambda: dice.pick(dice.pick(pool))[2], lines[2][2], wrong_count)
    else:
        if rule.dimension == "shape number":
            options = masks_of_size(values, 1)[least:]
        else:
            options = masks_of_size(values, least)
        if rule.relation == "progression":
            lines = [options[start : start + 3] for start in dice.picks(range(len(options) - 2), 3)]
            # The two lowest values can end no progression, so they are the last resort.
            wrong = [*dice.shuffled([m for m in options[2:] if m != lines[2][2]]), *options[:2]]
        else:
            shuffled = dice.shuffled(options)
            lines = [dice.shuffled(shuffled[:3]) for _ in range(3)]
            # As in real PGM, the union's other two members are the likeliest wrong values.
            wrong = [*lines[2][:2], *shuffled[3:]]
    wrong = wrong[:wrong_count] + wrong[-1:] * (wrong_count - len(wrong))
    grid = zip(*lines, strict=True) if rule.columns else lines
    return [mask for row in grid for mask in row], wrong


def relations_in(context: Sequence[int]) -> set[str]:
    """Returns the relations that hold in both complete rows, or both complete columns."""
    found = set()
    for cells in _COMPLETE_LINES:
        a, b, c, d, e, f = cells(context)
        if a ^ b == c and d ^ e == f:
            found.add("XOR")
        if a | b == c and d | e == f:
            found.add("OR")
        if a & b == c and d & e == f:
            found.add("AND")
        rises = a << 1 == b and b << 1 == c and d << 1 == e and e << 1 == f
        if rises and a.bit_count() == 1 == d.bit_count():
            found.add("progression")
        if a != b != c != a and a in (d, e, f) and {a, b, c} == {d, e, f}:
            found.add("consistent_union")
    return found


@cache
def _set_lines(relation: str, values: int, least: int, most: int) -> list[list[Line]]:
    """Lists every line of a set operation, grouped by the size of its third set.

    The first two sets differ and overlap, which tells the three operations apart.
    """
    masks = [mask for size in range(least, most + 1) for mask in masks_of_size(values, size)]
    operation = SET_OPERATIONS[relation]
    groups: dict[int, list[Line]] = {size: [] for size in range(least, most + 1)}
    for a in masks:
        for b in masks:
            if a != b and a & b and (c := operation(a, b)).bit_count() in groups:
                groups[c.bit_count()].append((a, b, c))
    return [group for group in groups.values() if group]


def _distinct(draw: Callable[[], int], right: int, count: int) -> list[int]:
    """Draws up to `count` different values other than `right`."""
    found = {right: None}
    for _ in range(20 * count):
        found[draw()] = None
        if len(found) > count:
            break
    return list(found)[1:]
