"""
Title: Visual analogies, far outside the training range
Description: VAEC (Webb et al., 2020), drawn by us.

A picture is one green square on grey, with 42 levels each of x, y, side and brightness. In
"A is to B as C is to ?" one attribute varies, and the 7 candidates have all its levels in a block.
Training uses levels 0 to 6, and the test the farthest block, 35 to 41.

Every model gets the same features: those of an untrained `MomentEncoder`, which is built for one
object on a plain ground. The comparator is also told to hold B - A against candidate - C. That
is nearly the whole solution, and leaves it only a metric to learn.
"""

from itertools import product
from typing import Any

import keras
import numpy as np
from baselines import Data, Task, compare

from keras_relational.layers import LowDimComparator, MomentEncoder

BLOCK = np.array(list(product(range(7), repeat=4)))

"""
## The data
"""


def draw(levels: np.ndarray) -> np.ndarray:
    """Returns `(pictures, 1, 128, 128)`: twice the mean of RGB, which makes the ground white."""
    x, y, size, brightness = levels.T[:, :, None, None]
    pixels = np.arange(128) - 43
    inside = (np.abs(pixels - x) <= size + 1) & (np.abs(pixels[:, None] - y) <= size + 1)
    green = (102 + 153 * brightness / 41).astype("float32")
    return np.where(inside, 2 * green / 3, np.float32(255))[:, None]


def analogies(features: np.ndarray, count: int, rng: np.random.Generator) -> Data:
    """`features` has an axis of 7 levels for each attribute."""
    x: list[np.ndarray] = []
    y: list[int] = []
    while len(y) < count:
        a, b, c = rng.choice(7, 3, replace=False)
        if 0 <= (answer := c + b - a) < 7:
            line = np.moveaxis(features, rng.integers(4), 3)[*rng.integers(7, size=3)]
            order = rng.permutation(7)
            x.append(line[[a, b, c, *order]])
            y.append(order.tolist().index(answer))
    return np.array(x), np.array(y)


def make_task(rng: np.random.Generator) -> Task:
    keras.utils.set_random_seed(int(rng.integers(2**31)))
    encoder = MomentEncoder(filters=(1,), units=(15,), kernel_initializer="orthogonal")
    encoder(draw(rng.choice(BLOCK, 256)), training=True)  # takes the training range's statistics

    def features(first_level: int) -> np.ndarray:
        parts = [encoder(draw(part)) for part in np.split(BLOCK + first_level, 7)]
        return keras.ops.convert_to_numpy(keras.ops.concatenate(parts)).reshape(7, 7, 7, 7, -1)

    near, far = features(0), features(35)
    return Task(
        analogies(near, 6400, rng), analogies(near, 1000, rng), analogies(far, 1000, rng), (7,)
    )


"""
## The model
"""


def comparator(pictures: Any, shape: tuple[int, ...]) -> Any:
    a, b, c, candidates = keras.ops.split(pictures, [1, 2, 3], axis=1)
    return -LowDimComparator(comparison="distance")([b - a, candidates - c])[..., 0]


if __name__ == "__main__":
    compare("VAEC", make_task, {"comparator": comparator})
