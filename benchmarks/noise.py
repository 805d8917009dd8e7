"""`python -m benchmarks.noise`: ranks patches of photographs by how noisy they are.

Every method learns on patches of one of scikit-learn's two sample photographs, with noise in the
lower 60% of the range. It is tested on the other photograph, with that noise and with more.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

import keras
import numpy as np
from sklearn.datasets import load_sample_image

from benchmarks import ranking
from benchmarks.ranking import Network, Pairs, pair_accuracy
from keras_relational.layers import MLP, LowDimComparator

SIDE, BATCH = 8, 32
#: The least and the most noise, as its standard deviation in grey levels.
TRAINING_RANGE = (0, 12)
TEST_RANGES = {"0 to 12": TRAINING_RANGE, "12 to 20": (12, 20), "40 to 60": (40, 60)}

_HEADS: dict[str, Callable[[list[Any]], Any]] = {
    "comparator": lambda pair: LowDimComparator(combiner_units=(16, 1), antisymmetric=True)(pair),
    "MLP": lambda pair: MLP((64, 64, 1))(keras.layers.Concatenate()(pair)),
    "linear": lambda pair: keras.layers.Dense(1, use_bias=False)(pair[0] - pair[1]),
}


def noisy_pairs(
    photo: str, count: int, noise_range: tuple[float, float], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Returns patches `(count, 2, SIDE, SIDE, 1)`, each from its own place, and their noise."""
    grey = load_sample_image(photo).mean(axis=2)
    windows = np.lib.stride_tricks.sliding_window_view(grey, (SIDE, SIDE))
    patches = windows[tuple(rng.integers(size, size=(count, 2)) for size in windows.shape[:2])]
    noise = rng.uniform(*noise_range, (count, 2))
    patches = patches + noise[..., None, None] * rng.normal(size=patches.shape)
    patches -= patches.mean(axis=(2, 3), keepdims=True)
    return (patches[..., None] / 16).astype("float32"), noise


def network(head: str) -> keras.Model:
    """Puts a head behind a small encoder, which both patches share and which learns with it."""
    encoder = keras.Sequential(
        [
            keras.layers.Conv2D(8, 3, activation="relu"),
            keras.layers.Conv2D(8, 3, activation="relu"),
            keras.layers.GlobalAveragePooling2D(),
        ]
    )
    pair = [keras.Input((SIDE, SIDE, 1)), keras.Input((SIDE, SIDE, 1))]
    return keras.Model(pair, _HEADS[head]([encoder(patch) for patch in pair]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--steps", type=int, default=400)
    flags = parser.parse_args()
    learners: dict[str, Callable[[Pairs], ranking.Ranker]] = {
        **{f"encoder, {head}": Network(partial(network, head), flags.steps) for head in _HEADS},
        "pixels, linear": ranking.linear,
        "pixels, trees": ranking.trees,
    }
    figures: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for seed in range(flags.seeds):
        rng = np.random.default_rng(seed)
        patches, noise = noisy_pairs("china.jpg", flags.steps * BATCH, TRAINING_RANGE, rng)
        pairs = Pairs(patches[:, 0], patches[:, 1], noise[:, 0] > noise[:, 1])
        tests = {name: noisy_pairs("flower.jpg", 1000, x, rng) for name, x in TEST_RANGES.items()}
        for method, learn in learners.items():
            keras.utils.set_random_seed(seed)
            ranker = learn(pairs)
            for name, sample in tests.items():
                figures[method][name].append(100 * pair_accuracy(ranker, *sample))
    ranking.print_table("pairs, by their noise", figures)


if __name__ == "__main__":
    main()
