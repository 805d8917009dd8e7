"""The students that the teacher practises on. No two are alike, and it is told nothing of them.

Their odds are what the teacher believes before it has evidence. If hopeless categories were
common, it would starve every category that is slow to leave chance.
"""

from typing import NamedTuple

import numpy as np

from training.curricula.simulated.dice import Dice
from training.curricula.simulated.students import Students


class _Curves(NamedTuple):
    """How students learn from right labels. Most fields are as in `Students`.

    Attributes:
        own_part: The part of a category's experience that only its own examples bring.
        sources: Whether a student's categories hold much the same task, as labellers do.
    """

    rate: np.ndarray
    steepness: np.ndarray
    returns: np.ndarray
    ceiling: np.ndarray
    own_part: np.ndarray
    sources: np.ndarray


def random_class(size: int, rng: np.random.Generator) -> Students:
    """Most students have one or two of the troubles below, each in some of their categories."""
    categories = round(np.exp(rng.uniform(np.log(2), np.log(40))))
    turns = int(rng.choice([1, 1, 5, 10]))
    lessons = max(round(rng.uniform(12, 60) / turns), 1)
    dice = Dice(rng, (size, categories))
    # From 0 to 1. A few categories are tasks of their own, which compete for the student. Many
    # are made of the same few parts, so the easy ones are learned from the hard ones' examples.
    kinship = np.log(categories / 2) / np.log(20)

    curves = _curves(dice, kinship)
    wrong, memorising = _labels(dice, curves)
    weight = np.where(dice.some_students(0.2), dice.scatter(0.8), 1)
    # A category can wait only for an earlier one, so that none waits for itself.
    earlier = (rng.random(dice.shape) * np.arange(categories)).astype(int)
    needs = np.where(dice.some_categories(0.1, 0.7)[..., None], np.eye(categories)[earlier], 0)
    overlap = np.where(dice.some_students(0.4), dice.between(0, 0.8), 0)
    chance = 1 / rng.choice([2, 4, 6, 8, 8, 8, 10, 30], (size, 1))
    return Students(
        size,
        categories,
        lessons,
        turns,
        rate=curves.rate,
        steepness=curves.steepness,
        warm_up=np.where(dice.some_students(0.5), dice.between(0, 0.35), 0),
        ceiling=np.where(dice.some_categories(0.03, 0.7), 0, curves.ceiling),
        head_start=np.where(
            dice.some_categories(0.15, 1.5), dice.log_between(0.5, 5) * dice.scatter(0.5), 0
        ),
        returns=curves.returns,
        transfer=1 - curves.own_part,
        forgetting=dice.log_between(0.1, 8) * curves.own_part**kinship,
        needs=needs,
        wrong=wrong,
        wrong_in_validation=np.where(dice.some_students(0.3), wrong, 0),
        harm=dice.log_between(0.3, 3),
        memorising=memorising,
        weight=np.where(dice.some_categories(0.15, 0.6), 0, weight),
        chance=chance * dice.scatter(0.06),
        doubt=dice.between(1, 3.5),
        jitter=dice.log_between(0.01, 1),
        overlap=overlap,
        frequency=np.exp(overlap * rng.normal(size=dice.shape)),
        examples=dice.log_between(200, 20_000),
        validation=dice.log_between(4, 150),
    )


def _curves(dice: Dice, kinship: float) -> _Curves:
    """There are three kinds of student: the usual one, that of sources, and the creeping one."""
    ease = dice.scatter(0.8) / np.where(dice.some_categories(0.5, 0.4), dice.between(2, 4), 1)
    rate = dice.log_between(2.5, 10) * ease
    # A category is mostly easy because the others teach it too, and hard because they do not.
    hardness = ease.min(axis=1, keepdims=True) / ease
    own_part = dice.between(0.5, 1) * hardness ** (dice.between(0.3, 1.3) + kinship)

    sources = dice.some_students(0.3)
    rate = np.where(sources, dice.log_between(2.5, 40) * ease ** dice.between(0, 2), rate)
    own_part = np.where(sources, own_part * dice.between(0, 0.4), own_part)

    steepness = (dice.between(1, 3.5) * dice.scatter(0.2)).clip(1)
    returns = dice.between(0.35, 0.6) + 0.4 * kinship
    ceiling = np.where(dice.some_categories(0.06, 1), dice.rng.uniform(0.3, 1, dice.shape), 1)

    # Where each category ranges from easy to very hard, skill rises at once and then creeps towards
    # a ceiling of its own. Little is then gained by pressing those that lag.
    creeping = dice.some_students(0.4) & ~sources
    return _Curves(
        rate=np.where(creeping, 2 * rate, rate),
        steepness=np.where(creeping, dice.between(0.8, 1.5), steepness),
        returns=np.where(creeping, dice.between(0.4, 0.8), returns),
        own_part=np.where(creeping, dice.between(0.4, 1), own_part),
        ceiling=np.where(creeping, dice.rng.uniform(0.25, 1, dice.shape), ceiling),
        sources=sources,
    )


def _labels(dice: Dice, curves: _Curves) -> tuple[np.ndarray, np.ndarray]:
    """Returns the traits `wrong` and `memorising`.

    Wrong labels are common only among sources. There the others teach a mislabelled category, so
    it does better in clean validation than in training, which tells it from a hard one.
    """
    mislabelled = dice.some_categories(np.where(curves.sources, 0.9, 0.06), 1)
    wrong = np.where(mislabelled, dice.between(0.2, 2.5).clip(max=1), 0)
    # A fixed set is learned by heart in the end. Labels that follow a wrong rule are learned early.
    fixed_set = dice.some_students(np.where(curves.sources, 0.35, 0.15))
    memorising = np.where(fixed_set, curves.rate * dice.log_between(0.03, 0.4), 0)
    memorising = np.where(mislabelled, memorising / 2, memorising)
    return wrong, np.where(mislabelled & dice.some_students(0.15), curves.rate / 2, memorising)
