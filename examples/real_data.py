"""
Title: Which candidate is most like this one?
Description: Two tasks on real data, which scikit-learn ships.

*Digits:* which of four handwritten digits has the query's class? Training uses 0 to 4, and the
test 5 to 9. *Diabetes:* in which of two patients has the disease gone most nearly as far as in the
query? Training uses the patients in the lower 60% of that measure, and the test the upper 40%.

The comparator, the Siamese network and the plain distance are told to compare the query with each
candidate. For digits, the comparator and the convolutional Siamese network are also told which
pixels are neighbours. For diabetes the comparator is told that one number decides. A seed draws
which rows are held out for validation, but all seeds test on the same rows.
"""

from typing import Any

import numpy as np
from baselines import Data, Task, compare
from keras import layers, ops
from sklearn.datasets import load_diabetes, load_digits

from keras_relational.layers import MLP, LowDimComparator

"""
## The data
"""


def split(inside: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Returns the rows for training, validation and the test."""
    rows = rng.permutation(np.flatnonzero(inside))
    return [*np.split(rows, [len(rows) * 4 // 5]), np.flatnonzero(~inside)]


def matches(
    x: np.ndarray,
    y: np.ndarray,
    rows: np.ndarray,
    choices: int,
    count: int,
    rng: np.random.Generator,
) -> Data:
    """Draws a query and candidates, of which exactly one is nearest to it in `y`."""
    drawn = rng.choice(rows, (10 * count, 1 + choices))
    gaps = np.abs(y[drawn[:, 1:]] - y[drawn[:, :1]]).reshape(len(drawn), choices, -1).sum(axis=-1)
    is_clear = (gaps == gaps.min(axis=1, keepdims=True)).sum(axis=1) == 1
    kept = np.flatnonzero(is_clear & (drawn[:, 1:] != drawn[:, :1]).all(axis=1))[:count]
    return x[drawn[kept]].astype("float32"), gaps[kept].argmin(axis=1)


def make_task(
    x: np.ndarray, y: np.ndarray, parts: list[np.ndarray], choices: int, rng: np.random.Generator
) -> Task:
    train, validation, test = (
        matches(x, y, rows, choices, count, rng)
        for rows, count in zip(parts, (6400, 2000, 4000), strict=True)
    )
    return Task(train, validation, test, (choices,))


def digits(rng: np.random.Generator) -> Task:
    x, y = load_digits(return_X_y=True)
    return make_task(x / 16, np.eye(10)[y], split(y < 5, rng), 4, rng)


def diabetes(rng: np.random.Generator) -> Task:
    x, y = load_diabetes(return_X_y=True)
    parts = split(y < np.quantile(y, 0.6), rng)
    seen = x[parts[0]]
    return make_task((x - seen.mean(axis=0)) / seen.std(axis=0), y, parts, 2, rng)


"""
## The models
"""


def plain_distance(objects: Any, shape: tuple[int, ...]) -> Any:
    return -ops.sqrt(ops.sum(ops.square(objects[:, 1:] - objects[:, :1]), axis=-1) + 1e-12)


def siamese(objects: Any, shape: tuple[int, ...]) -> Any:
    return plain_distance(MLP((128, 32))(objects), shape)


def learned_metric(objects: Any, shape: tuple[int, ...]) -> Any:
    return -LowDimComparator(comparison="distance")([objects[:, :1], objects[:, 1:]])[..., 0]


def by_patches(objects: Any, shape: tuple[int, ...], side: int = 3) -> Any:
    """One comparator serves every place, so it has too few weights to learn the classes."""
    pictures = ops.reshape(objects, (-1, 8, 8, 1))
    patches = ops.image.extract_patches(pictures, side, 1, padding="same")
    patches = ops.reshape(patches, (-1, objects.shape[1], 64, side**2))
    gaps = LowDimComparator(comparison="distance")([patches[:, :1], patches[:, 1:]])
    return -ops.sqrt(ops.sum(ops.square(gaps), axis=(2, 3)))


def convolutional_siamese(objects: Any, shape: tuple[int, ...]) -> Any:
    maps = ops.reshape(objects, (-1, 8, 8, 1))
    for activation in ("relu", None):
        maps = layers.Conv2D(16, 3, padding="same", activation=activation)(maps)
    return plain_distance(ops.reshape(maps, (-1, objects.shape[1], 64 * 16)), shape)


def one_projection(objects: Any, shape: tuple[int, ...]) -> Any:
    return -LowDimComparator(1, comparison="absolute")([objects[:, :1], objects[:, 1:]])[..., 0]


if __name__ == "__main__":
    rivals = {"plain distance": plain_distance, "Siamese network": siamese}
    ours = {"comparator": by_patches, "comparator of whole pictures": learned_metric}
    more = {"convolutional Siamese network": convolutional_siamese}
    compare("Digits", digits, ours | rivals | more, epochs=5)
    compare("Diabetes", diabetes, {"comparator": one_projection, **rivals}, epochs=5)
