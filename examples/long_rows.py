"""
Title: Number matrices with longer rows and larger values
Description: A symbolic task after I-RAVEN-X (Camposampiero et al., 2025), with no distractors.

A puzzle has three rows. Each of three attributes follows one rule in all of them: constant,
progression, sum, difference, or the same values in rotation. The 8 candidates have the right value
or one wrong value in each attribute. Training has rows of 3 to 6 and values below 50, and the test
rows of 10 and values below 1,000.

Every model is told to read a row as its first, second-last and last value and its sum, divided by
the attribute's largest value. That is what lets any of them take a longer row. The comparator is
also told that attributes are alike and independent, and that a rule is something that rows share.
"""

from itertools import product
from typing import Any

import numpy as np
from baselines import Data, Task, compare
from keras import ops

from keras_relational.layers import LowDimComparator

"""
## The data
"""


def three_rows(length: int, limit: int, rng: np.random.Generator) -> np.ndarray:
    rule, places = rng.integers(5), np.arange(length)
    if rule < 2:  # constant, or progression
        steps = places * (rule and rng.choice([-2, -1, 1, 2]))
        return rng.integers(limit - np.ptp(steps), size=(3, 1)) + steps - steps.min()
    if rule < 4:  # the last is the sum of the others, or the first is
        totals = rng.integers(limit, size=3)
        rows = [[*rng.multinomial(x, rng.dirichlet(np.ones(length - 1))), x] for x in totals]
        return np.array(rows)[:, :: 1 if rule == 2 else -1]
    values, shift = rng.choice(limit, length, replace=False), rng.choice([-1, 1])
    return np.array([np.roll(values, row * shift) for row in range(3)])


def puzzles(length: int, limit: int, count: int, rng: np.random.Generator) -> Data:
    """The objects are the two whole rows, and the third as each candidate completes it."""
    grids = np.array([three_rows(length, limit, rng) for _ in range(3 * count)])
    grids = grids.reshape(count, 3, 3, length).transpose(
        0, 2, 1, 3
    )  # (puzzle, row, attribute, cell)
    right = grids[:, 2:, :, -1]
    wrong = (right + rng.integers(1, limit, right.shape)) % limit
    is_wrong = rng.permuted(np.tile(np.arange(8), (count, 1)), axis=1)
    rows = grids[:, [0, 1, *[2] * 8]]
    rows[:, 2:, :, -1] = np.where(np.array(list(product([0, 1], repeat=3)))[is_wrong], wrong, right)
    summaries = np.concatenate([rows[..., [0, -2, -1]], rows.sum(axis=-1, keepdims=True)], axis=-1)
    summaries = summaries / rows.max(axis=(1, 3), keepdims=True).clip(1)
    return summaries.reshape(count, 10, 12).astype("float32"), is_wrong.argmin(axis=1)


def make_task(rng: np.random.Generator) -> Task:
    def short_rows(count: int) -> Data:
        """With a single length, a constant row's sum is a fixed multiple of its last value."""
        x, y = zip(*(puzzles(length, 50, count, rng) for length in (3, 4, 5, 6)), strict=True)
        return np.concatenate(x), np.concatenate(y)

    return Task(short_rows(1600), short_rows(250), puzzles(10, 1000, 1000, rng), (8,))


"""
## The model

Each projection is a guess at what the rows share. A candidate scores well in an attribute if all
three rows agree in at least one projection.
"""


def comparator(rows: Any, shape: tuple[int, ...]) -> Any:
    rows = ops.reshape(rows, (-1, 10, 3, 4))
    gaps = LowDimComparator(32, comparison="absolute")([rows, rows[:, 1:2]])
    spread = gaps[:, :1] + gaps[:, 2:]  # (batch, candidate, attribute, projection)
    return ops.sum(ops.logsumexp(-2 * ops.log(spread + 0.01), axis=-1), axis=-1)


if __name__ == "__main__":
    compare("Long rows", make_task, {"comparator": comparator}, epochs=15)
