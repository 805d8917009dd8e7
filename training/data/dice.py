"""Random choices that stay the same in every Python version."""

import random
from collections.abc import Sequence
from typing import TypeVar

T = TypeVar("T")


class Dice:
    """A stream of choices determined by `key`.

    Python promises a stable sequence only for `Random.random`, so every choice is made
    from that. It is also several times faster than NumPy for one number at a time.
    """

    def __init__(self, *key: int | str) -> None:
        self.random = random.Random("/".join(map(str, key))).random

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def between(self, low: int, high: int) -> int:
        """Returns an integer from `low` to `high`, both included."""
        return low + int(self.random() * (high - low + 1))

    def pick(self, options: Sequence[T]) -> T:
        return options[int(self.random() * len(options))]

    def picks(self, options: Sequence[T], count: int) -> list[T]:
        """Picks `count` times, with replacement."""
        draw, size = self.random, len(options)
        return [options[int(draw() * size)] for _ in range(count)]

    def sample(self, options: Sequence[T], count: int) -> list[T]:
        """Picks `count` different options, in random order."""
        draw, left = self.random, list(options)
        return [left.pop(int(draw() * len(left))) for _ in range(count)]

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
