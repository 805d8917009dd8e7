"""Random traits for a class of simulated students."""

from dataclasses import dataclass

import numpy as np

from training.curricula.simulated.students import Trait


@dataclass(frozen=True)
class RandomDraws:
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
