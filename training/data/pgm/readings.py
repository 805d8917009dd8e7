"""The other plausible readings of PGM, whose generator was never published.

`relations.py` draws the likeliest reading of each rule. A solver that is to meet real
puzzles, or another generator's, also has to know the ones here.
"""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial

import numpy as np

from training.data.dice import Dice
from training.data.pgm.relations import SET_OPERATIONS, Line, masks_of_size
from training.data.pgm.scene import ABSENT, LINE_TYPES, Rule, Scene

READINGS = ("likeliest", "all")

#: Shape types in the listed order, by their corners, and with the circle last.
_TYPE_ORDERS = ((0, 1, 2, 3, 4, 5, 6), (1, 2, 3, 4, 5, 0, 6), (1, 2, 3, 4, 5, 6, 0))
#: The most values in a panel, where no other rule claims the same objects.
_ROOM = {"shape type": 6, "shape size": 7, "shape color": 7, "line color": 5}

#: Three lines, and what draws a wrong value for the last cell.
_Drawn = tuple[list[Line], Callable[[], int]]


def draw_other_reading(
    dice: Dice, rule: Rule, values: int, least: int, most: int, wrong_count: int, alone: bool
) -> tuple[list[int], list[int]]:
    """Does what `draw_rule` does. `alone` says that no other rule is on the same objects."""
    if alone:
        most = min(values, _ROOM.get(rule.dimension, most))
    if rule.relation in SET_OPERATIONS:
        least = 0 if alone and dice.chance(0.4) else least
        lines, draw = _any_operands(dice, rule, values, least, most)
    elif rule.dimension == "shape number":
        options = masks_of_size(values, 1)[least:]
        lines, draw = (_steps if rule.relation == "progression" else _union)(dice, options)
    elif rule.relation == "consistent_union":
        sizes = range(least, min(most, 3) + 1) if alone and dice.chance(0.4) else [least]
        lines, draw = _union(dice, [m for size in sizes for m in masks_of_size(values, size)])
    else:
        order = dice.pick(_TYPE_ORDERS) if rule.dimension == "shape type" else range(values)
        options = tuple(1 << value for value in order)
        if alone and values > 7 and dice.chance(0.15):
            pair = 1 | 2 << dice.between(0, 2)
            options = tuple(pair << shift for shift in range(values - pair.bit_length() + 1))
        lines, draw = _steps(dice, options)
    wrong: list[int] = []
    while len(wrong) < wrong_count:
        if (mask := draw()) != lines[2][2]:
            wrong.append(mask)
    grid = zip(*lines, strict=True) if rule.columns else lines
    return [mask for row in grid for mask in row], wrong


def _any_operands(dice: Dice, rule: Rule, values: int, least: int, most: int) -> _Drawn:
    """Operands may be disjoint, equal, large or empty, and wrong values near misses."""
    largest = dice.between(min(most, least + 2), most)

    def some() -> int:
        return dice.pick(masks_of_size(values, dice.between(least, largest)))

    def fitting(draw: Callable[[], Line]) -> Line:
        while not least <= (line := draw())[-1].bit_count() <= most:
            pass
        return line

    def line() -> Line:
        a, b = some(), some()
        return a, b, SET_OPERATIONS[rule.relation](a, b)

    def wrong() -> Line:
        a, b, c = lines[2]
        near = c ^ 1 << dice.between(0, values - 1)
        return [dice.pick((some(), some(), near, near, dice.pick((a, b, a ^ b, a | b, a & b))))]

    lines = [fitting(line) for _ in range(3)]
    return lines, lambda: fitting(wrong)[0]


def _steps(dice: Dice, options: tuple[int, ...]) -> _Drawn:
    """Steps of 1 or 2, from either end of the scale; or any strict increase."""
    if dice.chance(0.15):
        places = [sorted(dice.sample(range(len(options)), 3)) for _ in range(3)]
        lines: list[Line] = [[options[place] for place in line] for line in places]
        return lines, partial(dice.pick, options[: places[2][1] + 1])
    step = 1 + dice.chance(0.3)
    options = options[:: -1 if dice.chance(0.25) else 1]
    starts = dice.picks(range(len(options) - 2 * step), 3)
    return [options[start::step][:3] for start in starts], partial(dice.pick, options)


def _union(dice: Dice, options: Collection[int]) -> _Drawn:
    """Wrong values may repeat, and may all come from the union itself."""
    members = dice.sample(tuple(options), 3)
    pool = members if dice.chance(0.4) else tuple(options)
    return [dice.shuffled(members) for _ in range(3)], partial(dice.pick, pool)


def vary_scene(dice: Dice, scene: Scene, all_sizes: bool) -> Scene:
    """Applies the readings that touch no rule.

    Objects without a rule may be missing, lines are drawn in any order and, if the regime
    has `all_sizes`, the one size that was never observed may be the largest.
    """
    shapes, lines = scene.shapes.copy(), scene.lines.copy()
    ruled = {rule.dimension.split()[0] for rule in scene.rules}
    if "shape" not in ruled and dice.chance(0.2):
        shapes[:] = ABSENT
    if "line" not in ruled and dice.chance(0.3):
        share = dice.pick((0.2, 1))
        lines[[dice.chance(share) for _ in lines]] = ABSENT
    if all_sizes and dice.chance(0.3):
        shapes[..., 1] += np.int8(shapes[..., 1] != ABSENT)
    order = tuple(dice.shuffled(range(len(LINE_TYPES))))
    return replace(scene, shapes=shapes, lines=lines, line_order=order)
