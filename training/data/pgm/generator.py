"""Makes up PGM-like scenes: picks the rules, the foils and the distractors."""

from dataclasses import dataclass

import numpy as np

from serving.formats.rules import PGM_RULES
from training.data.dice import Dice
from training.data.pgm.relations import (
    MOST_VALUES,
    SET_OPERATIONS,
    draw_rule,
    masks_of_size,
    members,
    relations_in,
)
from training.data.pgm.scene import ABSENT, DIMENSIONS, LINE_TYPES, SLOTS, Rule, Scene

#: Part of every dataset's fingerprint. Raise it when any puzzle or picture changes.
VERSION = 1

#: How often real PGM has 1, 2, 3 and 4 rules, in 5,000 neutral test puzzles.
RULE_COUNT_WEIGHTS = (3426, 1355, 213, 6)

_PANELS = 16
_TRIPLES = {name: tuple(name.rsplit(" ", 1)) for name in PGM_RULES}
#: The dimensions that say which objects a panel holds. The others describe those objects.
_PLACEMENTS = ("shape number", "shape position", "line type")

# For each candidate and rule: 0 takes the right value, k the k-th wrong one. Every k
# of a rule occurs equally often, so a vote among the candidates does not find the answer.
_DESIGNS: dict[int, list[tuple[int, ...]]] = {
    1: [(k,) for k in range(8)],
    2: [(k >> 1, k & 1) for k in range(8)],
    3: [(k >> 2, k >> 1 & 1, k & 1) for k in range(8)],
    4: [(k >> 2, k >> 1 & 1, k & 1, k.bit_count() & 1) for k in range(8)],
}

Masks = dict[str, list[int]]


@dataclass(frozen=True)
class PgmGenerator:
    """A seeded source of PGM-like scenes.

    Attributes:
        seed: With the split and the index, it determines a scene.
        distraction: The probability that an attribute without a rule varies at random.
            Otherwise it is the same throughout the puzzle.
    """

    seed: int = 0
    distraction: float = 0.5

    def __post_init__(self) -> None:
        if not 0 <= self.distraction <= 1:
            raise ValueError(f"`distraction` must be from 0 to 1. Received: {self.distraction}")

    def scene(self, split: str, index: int, rule: str | None = None) -> Scene:
        """Returns scene `index` of `split`; with `rule`, one that follows that triple."""
        if rule is not None and rule not in _TRIPLES:
            raise ValueError(f"`rule` must be one of {', '.join(PGM_RULES)}. Received: {rule!r}")
        dice = Dice("pgm", self.seed, split, index)
        rules = _pick_rules(dice, rule or dice.pick(PGM_RULES))
        while True:
            masks, answer = _draw_ruled(dice, rules)
            shapes = self._draw_shapes(dice, masks)
            lines = self._draw_lines(dice, masks)
            if _follows_only(masks, rules):
                return Scene(shapes, lines, rules, answer)

    def _draw_shapes(self, dice: Dice, masks: Masks) -> np.ndarray:
        described = ("shape type", "shape size", "shape color")
        if "shape position" not in masks:
            if "shape number" in masks:
                counts = [mask.bit_length() - 1 for mask in masks["shape number"]]
                moves = True
            else:
                counts = self._draw_counts(dice, _objects_needed(masks, described), SLOTS)
                moves = len(set(counts)) > 1 or dice.chance(self.distraction)
            masks["shape position"] = _place(dice, counts, SLOTS, moves)
        places = masks["shape position"]
        masks["shape number"] = [1 << mask.bit_count() for mask in places]
        columns = [self._describe(dice, masks, dimension, places, SLOTS) for dimension in described]
        return np.array(columns, np.int8).T.reshape(_PANELS, SLOTS, 3)

    def _draw_lines(self, dice: Dice, masks: Masks) -> np.ndarray:
        kinds = len(LINE_TYPES)
        if "line type" not in masks:
            least = max(1, _objects_needed(masks, ("line color",)))
            counts = self._draw_counts(dice, least, kinds - 1)
            moves = len(set(counts)) > 1 or dice.chance(self.distraction)
            masks["line type"] = _place(dice, counts, kinds, moves)
        colors = self._describe(dice, masks, "line color", masks["line type"], kinds)
        return np.array(colors, np.int8).reshape(_PANELS, kinds)

    def _draw_counts(self, dice: Dice, least: int, most: int) -> list[int]:
        if dice.chance(self.distraction):
            return dice.picks(range(least, most + 1), _PANELS)
        return [dice.between(max(least, 1), most)] * _PANELS

    def _describe(
        self, dice: Dice, masks: Masks, dimension: str, places: list[int], width: int
    ) -> list[int]:
        """Gives each placed object a value, and records in `masks` what each panel shows."""
        ruled = masks.get(dimension)
        options: tuple[int, ...] = tuple(range(DIMENSIONS[dimension]))
        if ruled is None and not dice.chance(self.distraction):
            options = (dice.pick(options),)
        values, shown = [ABSENT] * (_PANELS * width), []
        for panel, place in enumerate(places):
            slots = members(place)
            if ruled is not None:
                options = members(ruled[panel])
            if len(options) == 1:
                chosen = list(options) * len(slots)
            elif ruled is None:
                chosen = dice.picks(options, len(slots))
            else:
                chosen = dice.shuffled([*options, *dice.picks(options, len(slots) - len(options))])
            mask = 0
            for slot, value in zip(slots, chosen, strict=True):
                values[panel * width + slot] = value
                mask |= 1 << value
            shown.append(mask)
        masks[dimension] = shown
        return values


def _pick_rules(dice: Dice, first: str) -> tuple[Rule, ...]:
    """Adds up to three triples on other dimensions. Number and position exclude each other."""
    count = 1 + dice.weighted(RULE_COUNT_WEIGHTS)
    chosen: dict[str, Rule] = {}
    name = first
    while len(chosen) < count:
        dimension, relation = _TRIPLES[name]
        key = dimension.replace("position", "number")
        chosen.setdefault(key, Rule(dimension, relation, columns=dice.chance(0.5)))
        name = dice.pick(PGM_RULES)
    return tuple(chosen.values())


def _set_sizes(rule: Rule, rules: tuple[Rule, ...]) -> tuple[int, int]:
    """Bounds a rule's sets, so that each panel has enough objects to show all its values."""
    kin = [other for other in rules if other.dimension.split()[0] == rule.dimension.split()[0]]
    describing = [other for other in kin if other.dimension not in _PLACEMENTS]
    has_sets = any(other.relation in SET_OPERATIONS for other in describing)
    shared_limit = 3 if rule.dimension.startswith("shape") else 2
    if rule.dimension not in _PLACEMENTS:
        return 1, MOST_VALUES if len(describing) == len(kin) else shared_limit
    may_be_empty = rule.dimension == "shape number" and not describing
    least = shared_limit if has_sets else 0 if may_be_empty else 1
    return least, DIMENSIONS[rule.dimension]


def _draw_ruled(dice: Dice, rules: tuple[Rule, ...]) -> tuple[Masks, int]:
    """Returns the 16 values of each dimension that has a rule, and the answer."""
    design = dice.shuffled(_DESIGNS[len(rules)])
    masks = {}
    for rule, levels in zip(dice.shuffled(rules), zip(*design, strict=True), strict=True):
        grid, wrong = draw_rule(dice, rule, *_set_sizes(rule, rules), foils=max(levels))
        options = [grid[8], *wrong]
        masks[rule.dimension] = grid[:8] + [options[level] for level in levels]
    return masks, design.index((0,) * len(rules))


def _objects_needed(masks: Masks, dimensions: tuple[str, ...]) -> int:
    """Returns the most values that a rule on one of `dimensions` puts in a panel."""
    return max((mask.bit_count() for name in dimensions for mask in masks.get(name, ())), default=0)


def _place(dice: Dice, counts: list[int], places: int, moves: bool) -> list[int]:
    if moves:
        return [dice.pick(masks_of_size(places, count)) for count in counts]
    return [dice.pick(masks_of_size(places, counts[0]))] * _PANELS


def _follows_only(masks: Masks, rules: tuple[Rule, ...]) -> bool:
    """Tells whether the context shows no triple by accident."""
    intended = {rule.name for rule in rules}
    return not any(
        (name := f"{dimension} {relation}") in _TRIPLES and name not in intended
        for dimension, shown in masks.items()
        if len(set(shown)) > 1
        for relation in relations_in(shown)
    )
