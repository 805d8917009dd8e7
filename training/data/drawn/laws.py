"""The kinds of attribute, and the laws that a row or a column of their values can obey.

A rule, such as progression, stands for several laws, such as "up by 1" and "down by 2". A law is
simply the list of all the lines that obey it, so one list both makes puzzles and checks them.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from itertools import combinations, product
from typing import Literal, NamedTuple

Kind = Literal[
    "name", "identity", "level", "place", "number", "angle", "pose", "parts", "order", "balance"
]
Line = tuple[int, ...]

#: The rule of the laws that no puzzle is made with, but that a person might see in one.
RIVAL = "rival"


class Attribute(NamedTuple):
    """Something about a panel that takes one of a few values.

    Attributes:
        kind: What its values mean.
            `name`: they have no order, as shapes have none.
            `identity`: likewise, but they only ever stay the same along a line.
            `level`, `place`: evenly spaced steps, such as sizes, or places along a path.
            `number`: a count, from 1.
            `angle`: eighths of a turn, clockwise from the top.
            `pose`: quarter turns, plus 4 if the figure was first mirrored.
            `parts`: a set, with a bit for each part.
            `order`: two of several things in two places. Values 0 and 1 are the same two
                things either way round, as are 2 and 3, and so on.
            `balance`: a count that can be negative. The middle value is none.
        size: How many values it has; for `parts`, how many parts.
        rich: Whether it also has the laws of repetition and exchange.
        wide: Whether it also has XNOR, and turns by three eighths.
    """

    kind: Kind
    size: int
    rich: bool = False
    wide: bool = False

    @property
    def values(self) -> range:
        if self.kind == "parts":
            return range(1, 2**self.size)
        return range(1, self.size + 1) if self.kind == "number" else range(self.size)


class Law:
    """The lines of one length that obey a law, found by their end or by all but their end."""

    def __init__(self, rule: str, lines: Iterable[Line]) -> None:
        self.rule, self.lines = rule, tuple(lines)
        self.end_of = {line[:-1]: line[-1] for line in self.lines}
        self.ending_in: dict[int, list[Line]] = {}
        for line in self.lines:
            self.ending_in.setdefault(line[-1], []).append(line)


@cache
def laws_of(attribute: Attribute, length: int) -> tuple[Law, ...]:
    """Returns every law for lines of 2 or 3 values, including the rivals."""
    values = attribute.values
    laws = [Law("constancy", [(value,) * length for value in values])]
    for rule, change in _changes(attribute):
        lines = [(x, change(x), change(change(x)))[:length] for x in values]
        lines = [line for line in lines if line[1] in values and line[-1] in values]
        # A line that a mirror leaves as it is obeys the law, but would not show it.
        laws += [Law(rule, [line for line in lines if line[0] != line[1]]), Law(RIVAL, lines)]
    if length == 3:
        for rule, combine in _combinations(attribute):
            lines = [(a, b, combine(a, b)) for a, b in product(values, values)]
            lines = [line for line in lines if line[2] in values]
            laws += [Law(rule, [line for line in lines if len(set(line)) == 3]), Law(RIVAL, lines)]
    elif attribute.kind == "parts":
        for parts in values:
            added = [(x, x | parts) for x in values if not x & parts]
            laws += [Law("set operation", added), Law("set operation", [x[::-1] for x in added])]
            laws.append(Law(RIVAL, [(x, x ^ parts) for x in values]))
    if attribute.rich:
        laws += _rich_laws(attribute, length)
    return tuple(law for law in laws if law.lines)


def _rich_laws(attribute: Attribute, length: int) -> Iterator[Law]:
    values = attribute.values
    pairs = list(combinations(values, 2))
    if attribute.kind == "name" and length == 3:
        both_ways = [*pairs, *(pair[::-1] for pair in pairs)]
        yield Law("repetition", [(a, b, a) for a, b in both_ways])
        yield Law("repetition", [(a, b, b) for a, b in both_ways])
    if attribute.kind == "name" and length == 2:
        yield from (Law("exchange", [pair, pair[::-1]]) for pair in pairs)
    if attribute.kind == "parts" and length == 2:
        every_part = values[-1]
        yield Law("exchange", [(x, every_part - x) for x in values[:-1]])


def _changes(attribute: Attribute) -> Iterator[tuple[str, Callable[[int], int]]]:
    """Yields the ways in which a value can follow from the one before it, with their rules."""
    kind, size = attribute.kind, attribute.size
    if kind in ("level", "place", "number"):
        for step in (*range(1 - size, 0), *range(1, size)):
            yield "progression" if abs(step) <= 2 else RIVAL, partial(int.__add__, step)
    if kind == "place":
        yield RIVAL, lambda place: size - 1 - place
    if kind == "number":
        for factor in (2, 3):
            yield RIVAL, partial(int.__mul__, factor)
            yield RIVAL, partial(_divided, factor)
    if kind == "order":
        yield "exchange", lambda order: order ^ 1
    if kind in ("angle", "pose"):
        moved, turns = (_moved_angle, 8) if kind == "angle" else (_moved_pose, 4)
        for turn in range(1, turns):
            is_rival = kind == "angle" and turn in (3, 5) and not attribute.wide
            yield RIVAL if is_rival else "rotation", partial(moved, 1, turn)
        # The mirror's axis is upright, slanted, level, and slanted the other way.
        for axis, rule in enumerate(("reflection", RIVAL, "reflection", RIVAL)):
            yield rule, partial(moved, -1, axis * turns // 4)


def _combinations(attribute: Attribute) -> Iterator[tuple[str, Callable[[int, int], int]]]:
    """Yields the ways in which a line's third value can follow from the other two."""
    if attribute.kind == "number":
        yield "arithmetic", lambda a, b: a + b
        yield "arithmetic", lambda a, b: a - b
        yield RIVAL, lambda a, b: abs(a - b)
        yield RIVAL, lambda a, b: a * b
    if attribute.kind == "balance":
        none = attribute.size // 2
        yield "arithmetic", lambda a, b: a + b - none
    if attribute.kind == "parts":
        yield "set operation", lambda a, b: a | b
        yield "set operation", lambda a, b: a & b
        yield "set operation", lambda a, b: a ^ b
        yield "set operation", lambda a, b: a & ~b
        yield RIVAL, lambda a, b: b & ~a
        if attribute.wide:
            yield "set operation", lambda a, b: attribute.values[-1] ^ a ^ b


def _divided(factor: int, number: int) -> int:
    """Returns 0, which is no count, if there is a remainder."""
    return 0 if number % factor else number // factor


def _moved_angle(sign: int, eighths: int, angle: int) -> int:
    """Mirrors if `sign` is -1, and then turns."""
    return (sign * angle + eighths) % 8


def _moved_pose(sign: int, quarters: int, pose: int) -> int:
    mirrored, turns = divmod(pose, 4)
    return 4 * (mirrored ^ (sign < 0)) + (sign * turns + quarters) % 4
