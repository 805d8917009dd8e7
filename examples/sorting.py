"""
Title: Sorting from 500 sequences
Description: The object-sorting task of Altabaa et al. (2024).

Each of 48 objects joins one of 4 random vectors, its first key, to one of 12, its second. The keys'
order has to be learned. A model sees 10 objects and gives each one's rank; accuracy is the share of
right ranks. There are no other objects to test on, so "outside" here means new sequences, as
validation does.

The comparator is told that a rank counts the objects that come before. The baselines are not.
"""

from typing import Any

import numpy as np
from baselines import Data, Task, compare
from keras import ops

from keras_relational.layers import MLP, LowDimComparator

LENGTH = 10

"""
## The data
"""


def make_task(rng: np.random.Generator) -> Task:
    first, second = rng.normal(size=(4, 4)), rng.normal(size=(12, 8))
    in_order = np.array([[*a, *b] for a in first for b in second], "float32")

    def sequences(count: int) -> Data:
        places = np.array([rng.choice(48, LENGTH, replace=False) for _ in range(count)])
        return in_order[places], places.argsort().argsort()

    return Task(sequences(500), sequences(200), sequences(1000), (LENGTH, LENGTH))


"""
## The model

The comparator says, for each pair, whether the first comes later. The sum of that is a soft rank.
"""


def comparator(objects: Any, shape: tuple[int, ...]) -> Any:
    features = MLP((64, 64), activate_final=True)(objects)
    later = LowDimComparator(num_projections=1)([features[:, :, None], features[:, None]])
    ranks = ops.sum(ops.sigmoid(later), axis=2) - 0.5  # an object ties with itself
    return -ops.square(ranks - ops.arange(shape[-1], dtype="float32"))


if __name__ == "__main__":
    compare("Sorting", make_task, {"comparator": comparator}, epochs=15)
