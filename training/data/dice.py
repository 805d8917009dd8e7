"""Random choices that stay the same in every Python version."""

import random
from collections.abc import Sequence
from math import floor
from typing import TypeVar

T = TypeVar("T")


class Dice:
    """A stream of choices determined by `key`.

    Python promises a stable sequence only for `Random.random`, so every choice is made
    from that. It is also several times faster than NumPy for one number at a time.
    The generators spend much of their time here, and for a few picks a loop beats a comprehension.
    """

    def __init__(self, *key: int | str) -> None:
        self.random = random.Random("/".join(map(str, key))).random

    def skip(self, count: int) -> None:
        """Leaves the stream where `count` picks would."""
        for _ in range(count):
            self.random()

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def uniform(self, low: float, high: float) -> float:
        return low + (high - low) * self.random()

    def between(self, low: int, high: int) -> int:
        """Returns an integer from `low` to `high`, both included."""
        return low + floor(self.random() * (high - low + 1))

    def pick(self, options: Sequence[T]) -> T:
        return options[floor(self.random() * len(options))]

    def picks(self, options: Sequence[T], count: int) -> list[T]:
        """Picks `count` times, with replacement."""
        draw, size, picked = self.random, float(len(options)), []
        for _ in range(count):
            picked.append(options[floor(draw() * size)])
        return picked

    def sample(self, options: Sequence[T], count: int) -> list[T]:
        """Picks `count` different options, in random order."""
        draw, left, picked = self.random, list(options), []
        for _ in range(count):
            picked.append(left.pop(floor(draw() * len(left))))
        return picked

    def shuffled(self, options: Sequence[T]) -> list[T]:
        return self.sample(options, len(options))

    def weighted(self, weights: Sequence[float]) -> int:
        """Returns an index with probability proportional to its weight."""
        left = self.random() * sum(weights)
        for index, weight in enumerate(weights):
            left -= weight
            if left < 0:
                return index
        return len(weights) - 1
