"""`python -m benchmarks.fit_teacher`: what the teacher adds to `model.fit`, on Keras's backend.

Each model learns random data of MNIST's size in 10 groups, in turns from plain arrays and from a
`GroupSampler` under a `TeacherCallback`.
"""

import argparse

import keras
import numpy as np

from benchmarks.targets import report
from benchmarks.timing import median_seconds
from keras_relational.teacher import GroupSampler, TeacherCallback

_EXAMPLES, _HELD_OUT, _GROUPS = 60_000, 10_000, 10


def hidden_layers(name: str) -> list[keras.Layer]:
    if name == "mlp":
        return [keras.layers.Flatten(), keras.layers.Dense(256, "relu")]
    convolutions = [keras.layers.Conv2D(width, 3, 2, activation="relu") for width in (16, 32)]
    return [*convolutions, keras.layers.Flatten()]


def data(count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rng = np.random.default_rng(count)
    y, groups = rng.integers(_GROUPS, size=(2, count))
    return rng.random((count, 28, 28, 1), np.float32), y, groups


def added_time(name: str, rounds: int) -> float:
    model = keras.Sequential([*hidden_layers(name), keras.layers.Dense(_GROUPS)])
    model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    x, y, groups = data(_EXAMPLES)
    sampler = GroupSampler(x, y, groups)
    teacher = TeacherCallback(sampler, data(_HELD_OUT))
    cases = {
        "plain": lambda: model.fit(x, y, verbose=0),
        "taught": lambda: model.fit(sampler, verbose=0, callbacks=[teacher]),
    }
    seconds = median_seconds(cases, rounds)
    return seconds["taught"] / seconds["plain"] - 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=21)
    rounds = parser.parse_args().rounds
    report("fit_teacher", {name: added_time(name, rounds) for name in ("mlp", "cnn")})


if __name__ == "__main__":
    main()
