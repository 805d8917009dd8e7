"""
Title: Rules of sameness, on glyphs never seen
Description: Identity rules and distribution of three (Webb et al., 2021), from 5 of 100 glyphs.

A puzzle has two rows of three glyphs, less the last, and four candidates. In *identity rules* both
rows follow one pattern, such as ABA. In *distribution of three* they hold the same three glyphs.
Our glyphs are random 8 x 8 bitmaps. Training uses 5 of them, and the test the other 95.

The comparator is told that only distances between glyphs matter, and not the glyphs themselves.
The baselines are told only the glyphs' positions. No model has context normalisation.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import keras
import numpy as np
from baselines import Data, Task, compare

from keras_relational.layers import MLP, LowDimComparator

PATTERNS = np.array([[0, 1, 0], [0, 1, 1], [0, 0, 0]])

"""
## The data

Each rule arranges glyphs numbered 0 to 3 in six cells. All four are the candidates.
"""


def identity_rule(rng: np.random.Generator) -> np.ndarray:
    pattern = rng.choice(PATTERNS)
    return np.concatenate([pattern, pattern + 2])


def distribution_of_three(rng: np.random.Generator) -> np.ndarray:
    return np.concatenate([rng.permutation(3), rng.permutation(3)])


def make_task(rule: Callable[[np.random.Generator], np.ndarray], rng: np.random.Generator) -> Task:
    glyphs = rng.integers(2, size=(100, 64)).astype("float32")

    def puzzles(pool: np.ndarray, count: int) -> Data:
        x, y = [], []
        for _ in range(count):
            four, cells, order = rng.choice(pool, 4, replace=False), rule(rng), rng.permutation(4)
            x.append(four[[*cells[:5], *order]])
            y.append(order.tolist().index(cells[5]))
        return np.array(x), np.array(y)

    seen, unseen = glyphs[:5], glyphs[5:]
    return Task(puzzles(seen, 6400), puzzles(seen, 1000), puzzles(unseen, 1000), (4,))


"""
## The model

One comparator measures every pair of glyphs, and an MLP reads those 81 numbers.
"""


def comparator(glyphs: Any, shape: tuple[int, ...]) -> Any:
    distances = LowDimComparator(comparison="distance")([glyphs[:, :, None], glyphs[:, None]])
    return MLP((64, *shape))(keras.layers.Flatten()(keras.ops.exp(-distances)))


if __name__ == "__main__":
    compare("Identity rules", partial(make_task, identity_rule), {"comparator": comparator})
    compare(
        "Distribution of three",
        partial(make_task, distribution_of_three),
        {"comparator": comparator},
    )
