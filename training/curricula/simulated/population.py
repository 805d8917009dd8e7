"""The students that the teacher practises on. No two are alike, and it is told nothing of them.

Their odds are what the teacher believes before it has evidence. If hopeless categories were
common, it would starve every category that is slow to leave chance.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from training.curricula.simulated.students import Students, Trait


@dataclass(frozen=True)
class _RandomDraws:
    """Each draw has a row for every student, and broadcasts to `(students, categories)`."""

    rng: np.random.Generator
    shape: tuple[int, int]

    def between(self, low: float, high: float) -> np.ndarray:
        return self.rng.uniform(low, high, (self.shape[0], 1))

    def log_between(self, low: float, high: float) -> np.ndarray:
        return np.exp(self.between(np.log(low), np.log(high)))

    def some_students(self, part: Trait) -> np.ndarray:
        return self.between(0, 1) < part

    def some_categories(self, part_of_students: Trait, most: float) -> np.ndarray:
        """Picks up to the part `most` of some students' categories, and never the first."""
        students = self.some_students(part_of_students)
        chosen = self.rng.random(self.shape) < self.between(0.1, most)
        return students & chosen & (np.arange(self.shape[1]) > 0)

    def scatter(self, most: float) -> np.ndarray:
        """Returns a factor for each category, whose logarithm has a spread of up to `most`."""
        return np.exp(self.between(0.1 * most, most) * self.rng.normal(size=self.shape))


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
    draws = _RandomDraws(rng, (size, categories))
    # From 0 to 1. A few categories are tasks of their own, which compete for the student. Many
    # are made of the same few parts, so the easy ones are learned from the hard ones' examples.
    kinship = np.log(categories / 2) / np.log(20)

    curves = _curves(draws, kinship)
    wrong, memorising = _labels(draws, curves)
    weight = np.where(draws.some_students(0.2), draws.scatter(0.8), 1)
    # A category can wait only for an earlier one, so that none waits for itself.
    earlier = (rng.random(draws.shape) * np.arange(categories)).astype(int)
    needs = np.where(draws.some_categories(0.1, 0.7)[..., None], np.eye(categories)[earlier], 0)
    overlap = np.where(draws.some_students(0.4), draws.between(0, 0.8), 0)
    chance = 1 / rng.choice([2, 4, 6, 8, 8, 8, 10, 30], (size, 1))
    return Students(
        size,
        categories,
        lessons,
        turns,
        rate=curves.rate,
        steepness=curves.steepness,
        warm_up=np.where(draws.some_students(0.5), draws.between(0, 0.35), 0),
        ceiling=np.where(draws.some_categories(0.03, 0.7), 0, curves.ceiling),
        head_start=np.where(
            draws.some_categories(0.15, 1.5), draws.log_between(0.5, 5) * draws.scatter(0.5), 0
        ),
        returns=curves.returns,
        transfer=1 - curves.own_part,
        forgetting=draws.log_between(0.1, 8) * curves.own_part**kinship,
        needs=needs,
        wrong=wrong,
        wrong_in_validation=np.where(draws.some_students(0.3), wrong, 0),
        harm=draws.log_between(0.3, 3),
        memorising=memorising,
        weight=np.where(draws.some_categories(0.15, 0.6), 0, weight),
        chance=chance * draws.scatter(0.06),
        doubt=draws.between(1, 3.5),
        jitter=draws.log_between(0.01, 1),
        overlap=overlap,
        frequency=np.exp(overlap * rng.normal(size=draws.shape)),
        examples=draws.log_between(200, 20_000),
        validation=draws.log_between(4, 150),
    )


def _curves(draws: _RandomDraws, kinship: float) -> _Curves:
    """There are three kinds of student: the usual one, that of sources, and the creeping one."""
    ease = draws.scatter(0.8) / np.where(draws.some_categories(0.5, 0.4), draws.between(2, 4), 1)
    rate = draws.log_between(2.5, 10) * ease
    # A category is mostly easy because the others teach it too, and hard because they do not.
    hardness = ease.min(axis=1, keepdims=True) / ease
    own_part = draws.between(0.5, 1) * hardness ** (draws.between(0.3, 1.3) + kinship)

    sources = draws.some_students(0.3)
    rate = np.where(sources, draws.log_between(2.5, 40) * ease ** draws.between(0, 2), rate)
    own_part = np.where(sources, own_part * draws.between(0, 0.4), own_part)

    steepness = (draws.between(1, 3.5) * draws.scatter(0.2)).clip(1)
    returns = draws.between(0.35, 0.6) + 0.4 * kinship
    ceiling = np.where(draws.some_categories(0.06, 1), draws.rng.uniform(0.3, 1, draws.shape), 1)

    # Where each category ranges from easy to very hard, skill rises at once and then creeps towards
    # a ceiling of its own. Little is then gained by pressing those that lag.
    creeping = draws.some_students(0.4) & ~sources
    return _Curves(
        rate=np.where(creeping, 2 * rate, rate),
        steepness=np.where(creeping, draws.between(0.8, 1.5), steepness),
        returns=np.where(creeping, draws.between(0.4, 0.8), returns),
        own_part=np.where(creeping, draws.between(0.4, 1), own_part),
        ceiling=np.where(creeping, draws.rng.uniform(0.25, 1, draws.shape), ceiling),
        sources=sources,
    )


def _labels(draws: _RandomDraws, curves: _Curves) -> tuple[np.ndarray, np.ndarray]:
    """Returns the traits `wrong` and `memorising`.

    Wrong labels are common only among sources. There the others teach a mislabelled category, so
    it does better in clean validation than in training, which tells it from a hard one.
    """
    mislabelled = draws.some_categories(np.where(curves.sources, 0.9, 0.06), 1)
    wrong = np.where(mislabelled, draws.between(0.2, 2.5).clip(max=1), 0)
    # A fixed set is learned by heart in the end. Labels that follow a wrong rule are learned early.
    fixed_set = draws.some_students(np.where(curves.sources, 0.35, 0.15))
    memorising = np.where(fixed_set, curves.rate * draws.log_between(0.03, 0.4), 0)
    memorising = np.where(mislabelled, memorising / 2, memorising)
    return wrong, np.where(mislabelled & draws.some_students(0.15), curves.rate / 2, memorising)
