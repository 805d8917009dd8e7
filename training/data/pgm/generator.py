"""Makes up PGM-like scenes: picks the rules, the wrong candidates and the distractors."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import combinations

import numpy as np

from serving.common.errors import UserError
from serving.formats.rules import PGM_RULES
from training.data.dice import Dice
from training.data.pgm.objects import Filler, Masks
from training.data.pgm.readings import READINGS, draw_other_reading, vary_scene
from training.data.pgm.regimes import GRADED, REGIMES, can_combine, dimension_of
from training.data.pgm.relations import MOST_VALUES, SET_OPERATIONS, draw_rule, relations_in
from training.data.pgm.scene import ABSENT, DIMENSIONS, Rule, Scene
from training.data.source import require_known

#: Part of every dataset's fingerprint. Raise it when any puzzle or picture changes.
VERSION = 1

#: How often real PGM has 1, 2, 3 and 4 rules, in 5,000 neutral test puzzles.
RULE_COUNT_WEIGHTS = (3426, 1355, 213, 6)

_TRIPLES = {name: (dimension_of(name), name.split()[-1]) for name in PGM_RULES}
#: The relations that make a triple with each dimension.
_RELATIONS = {
    dimension: {relation for ruled, relation in _TRIPLES.values() if ruled == dimension}
    for dimension in DIMENSIONS
}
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


@dataclass(frozen=True)
class PgmGenerator:
    """A seeded source of PGM-like scenes.

    Attributes:
        seed: With the split and the index, it determines a scene.
        distraction: The probability that an attribute without a rule varies at random.
            Otherwise it is the same throughout the puzzle.
        regime: What the test split holds that the others do not.
        triples: The rules that may occur, such as `"shape size AND"`.
        most_rules: The most rules in a puzzle, from 1 to 4.
        distractors: The attributes that may vary without a rule, such as `"line color"`.
        distractor_mean: If given, it replaces `distraction`: the mean number that vary.
        distractor_spread: That number's standard deviation; 0 is as small as can be.
        readings: `"likeliest"`, or `"all"` to mix in the other readings of what is unpublished.
    """

    seed: int = 0
    distraction: float = 0.5
    regime: str = "neutral"
    triples: Sequence[str] = PGM_RULES
    most_rules: int = 4
    distractors: Sequence[str] = tuple(DIMENSIONS)
    distractor_mean: float | None = None
    distractor_spread: float = 0.0
    readings: str = "likeliest"

    def __post_init__(self) -> None:
        require_known("regime", self.regime, REGIMES)
        require_known("readings", self.readings, READINGS)
        object.__setattr__(self, "triples", _known("triples", self.triples, PGM_RULES))
        object.__setattr__(self, "distractors", _known("distractors", self.distractors, DIMENSIONS))
        if not 0 <= self.distraction <= 1:
            raise UserError(f"distraction must be from 0 to 1, not {self.distraction}")
        if self.most_rules not in _DESIGNS:
            raise UserError(f"most_rules must be from 1 to 4, not {self.most_rules}")
        for split in ("train", "test"):
            if not self.rules_in(split):
                raise UserError(
                    f"the regime {self.regime} has no {split} puzzle with these triples and "
                    f"most_rules={self.most_rules}; allow more, or choose another regime"
                )
        self._check_distractor_count()

    def rules_in(self, split: str) -> tuple[str, ...]:
        """Returns the triples that can occur in `split`."""
        return _possible(self.regime, split, tuple(self.triples), self.most_rules)

    def scene(self, split: str, index: int, rule: str | None = None) -> Scene:
        """Returns scene `index` of `split`; with `rule`, one that follows that triple."""
        require_known("rule", rule, self.rules_in(split))
        dice = Dice("pgm", self.seed, split, index)
        rules = self._pick_rules(dice, split, rule)
        varying = self._pick_distractors(dice, [rule.dimension for rule in rules])
        # Sizes and colours are drawn as ranks among the split's own levels.
        levels = REGIMES[self.regime].levels(split)
        values = {**DIMENSIONS, **dict.fromkeys(GRADED, len(levels))}
        broad = self.readings == "all"
        while True:
            masks, answer = _draw_ruled(dice, rules, values, broad)
            filler = Filler(dice, masks, varying, values, by_panel=broad and dice.chance(0.25))
            filler.fill()
            if _follows_only(masks, rules):
                break
        shapes, lines = filler.shapes(), filler.lines()
        has_all_levels = len(levels) == DIMENSIONS["shape size"]
        if not has_all_levels:
            by_rank = np.array([*levels, ABSENT], np.int8)
            shapes[..., 1:], lines = by_rank[shapes[..., 1:]], by_rank[lines]
        scene = Scene(shapes, lines, rules, answer, step=levels[1] - levels[0])
        return vary_scene(dice, scene, has_all_levels) if broad else scene

    def _pick_rules(self, dice: Dice, split: str, first: str | None) -> tuple[Rule, ...]:
        """Draws triples until the regime accepts them."""
        while True:
            count = 1 + dice.weighted(RULE_COUNT_WEIGHTS[: self.most_rules])
            names = [first or dice.pick(self.triples)]
            while len(names) < count and (partners := _partners(self.triples, *names)):
                names.append(dice.pick(partners))
            if REGIMES[self.regime].allows(split, names):
                return tuple(Rule(*_TRIPLES[name], dice.chance(0.5)) for name in names)

    def _free(self, ruled: Collection[str]) -> list[str]:
        """Returns the attributes that may distract. A rule on position settles the number."""
        settled = {*ruled, *(["shape number"] if "shape position" in ruled else [])}
        return [dimension for dimension in self.distractors if dimension not in settled]

    def _pick_distractors(self, dice: Dice, ruled: Collection[str]) -> list[str]:
        free = self._free(ruled)
        if self.distractor_mean is None:
            return [dimension for dimension in free if dice.chance(self.distraction)]
        weights = count_weights(len(free), self.distractor_mean, self.distractor_spread)
        return dice.sample(free, dice.weighted(weights))

    def _check_distractor_count(self) -> None:
        mean, spread = self.distractor_mean, self.distractor_spread
        if mean is None:
            if spread:
                raise UserError("distractor_spread needs a distractor_mean; give both")
            return
        most = max(len(self._free([dimension_of(triple)])) for triple in self.triples)
        if not 0 <= mean <= most:
            raise UserError(
                f"distractor_mean must be from 0 to {most}, the attributes that may vary "
                f"without a rule, not {mean}"
            )
        if not 0 <= spread <= (widest := spread_limits(most, mean)[1]):
            raise UserError(
                f"a count from 0 to {most} with the mean {mean} allows a distractor_spread "
                f"from 0 to {widest:.3f}, not {spread}"
            )


def spread_limits(most: int, mean: float) -> tuple[float, float]:
    """Returns the least and greatest standard deviation of a count from 0 to `most`."""
    fraction = mean % 1
    return math.sqrt(fraction * (1 - fraction)), math.sqrt(mean * (most - mean))


@cache
def count_weights(most: int, mean: float, spread: float) -> tuple[float, ...]:
    """Returns the probability that each count of attributes, from 0 to `most`, varies.

    A clipped normal distribution would move the mean with the spread. This one keeps both
    exact where they can be reached, and otherwise comes as close as it can: it blends the
    binomial distribution with the narrowest or the widest one of the same mean.
    """
    counts = range(most + 1)
    if not 0 < mean < most or most == 1:
        return tuple(max(0.0, 1 - abs(count - min(mean, most))) for count in counts)
    share = mean / most
    binomial = [math.comb(most, k) * share**k * (1 - share) ** (most - k) for k in counts]
    variance = mean * (1 - share)
    least, greatest = spread_limits(most, mean)
    if spread**2 < variance:
        extreme, limit = [max(0.0, 1 - abs(count - mean)) for count in counts], least
    else:
        extreme, limit = [1 - share, *[0.0] * (most - 1), share], greatest
    gap = limit**2 - variance
    blend = min(1.0, (spread**2 - variance) / gap) if gap else 0.0
    return tuple((1 - blend) * b + blend * e for b, e in zip(binomial, extreme, strict=True))


def _known(setting: str, given: Iterable[str], choices: Collection[str]) -> tuple[str, ...]:
    """Returns the given names in the order of `choices`, so that their order has no effect."""
    names = {given} if isinstance(given, str) else set(given)
    require_known(setting, min(names.difference(choices), default=None), choices)
    return tuple(name for name in choices if name in names)


@cache
def _possible(regime: str, split: str, triples: tuple[str, ...], most: int) -> tuple[str, ...]:
    # A held-out pair and one more triple make the largest set that has to be tried.
    found: set[str] = set()
    for count in range(1, min(most, 3) + 1):
        for names in combinations(triples, count):
            if (
                not found.issuperset(names)
                and can_combine([dimension_of(name) for name in names])
                and REGIMES[regime].allows(split, names)
            ):
                found.update(names)
    return tuple(name for name in triples if name in found)


@lru_cache(4096)
def _partners(triples: tuple[str, ...], *names: str) -> list[str]:
    """Returns the triples that can join `names` in one puzzle."""
    taken = [dimension_of(name) for name in names]
    free = {dimension for dimension in DIMENSIONS if can_combine([*taken, dimension])}
    return [name for name in triples if _TRIPLES[name][0] in free]


def _kin(rule: Rule, rules: tuple[Rule, ...]) -> list[Rule]:
    """Returns the rules on the same objects, this one included."""
    return [other for other in rules if other.dimension.split()[0] == rule.dimension.split()[0]]


@lru_cache(4096)
def _set_sizes(rule: Rule, rules: tuple[Rule, ...]) -> tuple[int, int]:
    """Bounds a rule's sets, so that each panel has enough objects to show all its values."""
    kin = _kin(rule, rules)
    describing = [other for other in kin if other.dimension not in _PLACEMENTS]
    has_sets = any(other.relation in SET_OPERATIONS for other in describing)
    shared_limit = 3 if rule.dimension.startswith("shape") else 2
    if rule.dimension not in _PLACEMENTS:
        return 1, MOST_VALUES if len(describing) == len(kin) else shared_limit
    may_be_empty = rule.dimension == "shape number" and not describing
    least = shared_limit if has_sets else 0 if may_be_empty else 1
    return least, DIMENSIONS[rule.dimension]


def _draw_ruled(
    dice: Dice, rules: tuple[Rule, ...], values: Mapping[str, int], broad: bool
) -> tuple[Masks, int]:
    """Returns the 16 values of each dimension that has a rule, and the answer."""
    design = dice.shuffled(_DESIGNS[len(rules)])
    masks = {}
    for rule, levels in zip(dice.shuffled(rules), zip(*design, strict=True), strict=True):
        limits = (values[rule.dimension], *_set_sizes(rule, rules), max(levels))
        if broad and dice.chance(0.65):
            grid, wrong = draw_other_reading(dice, rule, *limits, len(_kin(rule, rules)) == 1)
        else:
            grid, wrong = draw_rule(dice, rule, *limits)
        options = [grid[8], *wrong]
        masks[rule.dimension] = grid[:8] + [options[level] for level in levels]
    return masks, design.index((0,) * len(rules))


def _follows_only(masks: Masks, rules: tuple[Rule, ...]) -> bool:
    """Tells whether the context shows no triple by accident."""
    intended = {rule.dimension: rule.relation for rule in rules}
    for dimension, shown in masks.items():
        if shown.count(shown[0]) < len(shown):
            for relation in relations_in(shown):
                if relation in _RELATIONS[dimension] and relation != intended.get(dimension):
                    return False
    return True
