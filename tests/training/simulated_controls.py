"""Students with one trouble each, so that it is known which categories deserve the lessons."""

from typing import Any, NamedTuple

import numpy as np

from training.curricula.simulated.students import Students

CATEGORIES = 28
#: The second half of the categories deserves more than the uniform share.
DESERVING = np.arange(CATEGORIES) >= CATEGORIES // 2


class Control(NamedTuple):
    """The traits that make the trouble, and the lessons in which `DESERVING` should be favoured."""

    traits: dict[str, Any]
    lessons: slice = slice(20, None)

    def students(self, size: int, rng: np.random.Generator) -> Students:
        """They have 40 lessons, and 20 validation puzzles a category."""
        speeds = np.exp(0.3 * rng.normal(size=(size, CATEGORIES)))
        rate = speeds * self.traits.get("rate", Students.rate)
        return Students(size, CATEGORIES, **self.traits | {"rate": rate})

    def share(self, mixtures: np.ndarray) -> np.ndarray:
        """Returns what each student's deserving categories got in those lessons."""
        return mixtures[self.lessons][..., DESERVING].sum(axis=-1).mean(axis=0)


def _halves(first: float, deserving: float) -> np.ndarray:
    return np.where(DESERVING, deserving, first)


CONTROLS = {
    "unlearnable": Control({"ceiling": _halves(0, 1)}),
    "mastered": Control({"head_start": _halves(8, 0)}),
    "slow": Control({"rate": _halves(10, 2)}),
    "mislabelled": Control({"wrong": _halves(1, 0)}),
    "mislabelled, fixed set": Control({"wrong": _halves(1, 0), "memorising": 0.4}),
    "irrelevant": Control({"weight": _halves(0, 1)}),
    # Each category of the first half waits for one of the second, which should come first.
    "locked": Control({"needs": np.eye(CATEGORIES, k=CATEGORIES // 2)[None]}, slice(5, 15)),
    "all alike": Control({}),
}
