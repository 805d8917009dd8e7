"""The students that the teacher practises on. No two are alike, and it is told nothing of them."""

import numpy as np

from training.curricula.simulated.students import Students


def random_class(size: int, rng: np.random.Generator) -> Students:
    """Most students have one or two of the troubles below, each in some of their categories.

    These odds are what the teacher believes before it has evidence. If hopeless categories were
    common, it would starve every category that is slow to leave chance.
    """
    categories = round(np.exp(rng.uniform(np.log(2), np.log(40))))
    turns = int(rng.choice([1, 1, 5, 10]))
    lessons = max(round(rng.uniform(12, 60) / turns), 1)
    shape = (size, categories)

    def between(low: float, high: float) -> np.ndarray:
        return rng.uniform(low, high, (size, 1))

    def log_between(low: float, high: float) -> np.ndarray:
        return np.exp(between(np.log(low), np.log(high)))

    def some_students(part: float) -> np.ndarray:
        return between(0, 1) < part

    def some_categories(part_of_students: float, most: float) -> np.ndarray:
        """The first category is always spared."""
        chosen = some_students(part_of_students) & (rng.random(shape) < between(0.1, most))
        return chosen & (np.arange(categories) > 0)

    def scatter(most: float) -> np.ndarray:
        return np.exp(between(0.1 * most, most) * rng.normal(size=shape))

    ease = scatter(0.8) / np.where(some_categories(0.5, 0.4), between(2, 4), 1)
    rate = log_between(2.5, 10) * ease
    # A category is mostly easy because the others teach it too, and hard because they do not.
    own_part = between(0.5, 1) * (ease.min(axis=1, keepdims=True) / ease) ** between(0.4, 1.4)
    ceiling = np.where(some_categories(0.06, 1), rng.uniform(0.3, 1, shape), 1)
    mislabelled = some_categories(0.1, 0.8)
    wrong = np.where(mislabelled, between(0.5, 2).clip(max=1), 0)
    # A fixed set is learned by heart in the end. Labels that follow a wrong rule are learned early.
    memorising = np.where(some_students(0.2), rate * log_between(0.03, 0.4), 0)
    memorising = np.where(mislabelled, memorising / 2, memorising)
    memorising = np.where(mislabelled & some_students(0.15), rate / 2, memorising)
    weight = np.where(some_students(0.2), scatter(0.8), 1)
    # A category can wait only for an earlier one, so that none waits for itself.
    earlier = (rng.random(shape) * np.arange(categories)).astype(int)
    needs = np.where(some_categories(0.1, 0.7)[..., None], np.eye(categories)[earlier], 0)
    overlap = np.where(some_students(0.4), between(0, 0.8), 0)
    chance = 1 / rng.choice([2, 4, 6, 8, 8, 8, 10, 30], (size, 1))
    return Students(
        size,
        categories,
        lessons,
        turns,
        rate=rate,
        steepness=(between(1, 3.5) * scatter(0.2)).clip(1),
        warm_up=np.where(some_students(0.5), between(0, 0.35), 0),
        ceiling=np.where(some_categories(0.03, 0.7), 0, ceiling),
        head_start=np.where(some_categories(0.15, 1.5), log_between(0.5, 5) * scatter(0.5), 0),
        returns=between(0.5, 1),
        transfer=1 - own_part,
        forgetting=log_between(0.1, 8),
        needs=needs,
        wrong=wrong,
        wrong_in_validation=np.where(some_students(0.3), wrong, 0),
        harm=log_between(0.3, 3),
        memorising=memorising,
        weight=np.where(some_categories(0.1, 0.6), 0, weight),
        chance=chance * scatter(0.06),
        doubt=between(1, 2.5),
        jitter=log_between(0.01, 1),
        overlap=overlap,
        frequency=np.exp(overlap * rng.normal(size=shape)),
        examples=log_between(200, 20_000),
        validation=log_between(4, 150),
    )
