"""`python -m benchmarks.fit_teacher`: what the teacher adds to `model.fit`, on Keras's backend.

Each model learns random data of MNIST's size in 10 groups, in turns from plain arrays, from a
plain `PyDataset`, and from a `GroupSampler` under a `TeacherCallback`.
"""

import argparse
from time import perf_counter
from typing import Any

import keras
import numpy as np

from benchmarks.targets import report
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


class ShuffledBatches(keras.utils.PyDataset):
    """Shows what Keras spends on any `PyDataset`."""

    def __init__(self, x: np.ndarray, y: np.ndarray) -> None:
        super().__init__()
        self._x, self._y = x, y
        self._rows = np.random.default_rng(0).permutation(len(y)).reshape(-1, 32)

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        return self._x[self._rows[index]], self._y[self._rows[index]]


def through_tf_data(sampler: GroupSampler) -> Any:
    import tensorflow as tf

    specs = tuple(tf.TensorSpec((None, *x.shape[1:]), x.dtype) for x in sampler[0])
    dataset = tf.data.Dataset.from_generator(sampler.in_bulk, output_signature=specs).prefetch(1)
    dataset = dataset.rebatch(sampler.batch_size, drop_remainder=True)
    return dataset.apply(tf.data.experimental.assert_cardinality(len(sampler)))


def epoch_seconds(model: keras.Model, examples: tuple[Any, ...], *callbacks: Any) -> float:
    """Leaves out what `fit` does once, such as copying arrays, which a long run would not feel."""
    started: list[float] = []
    clock = keras.callbacks.LambdaCallback(on_train_begin=lambda _: started.append(perf_counter()))
    model.fit(*examples, shuffle=len(examples) > 1, verbose=0, callbacks=[clock, *callbacks])
    return perf_counter() - started[0]


def added_time(name: str, rounds: int) -> float:
    """Prints what each way of feeding adds. Under TensorFlow, it returns `in_bulk`'s."""
    model = keras.Sequential([*hidden_layers(name), keras.layers.Dense(_GROUPS)])
    model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    x, y, groups = data(_EXAMPLES)
    sampler = GroupSampler(x, y, groups)
    teacher, batches = TeacherCallback(sampler, data(_HELD_OUT)), ShuffledBatches(x, y)
    ways = {"sampler": sampler}
    if keras.backend.backend() == "tensorflow":
        ways["in_bulk"] = through_tf_data(sampler)
    ratios = []
    for _ in range(1 + rounds):
        plain = epoch_seconds(model, (x, y))
        fed = epoch_seconds(model, (batches,))
        taught = [epoch_seconds(model, (way,), teacher) for way in ways.values()]
        ratios.append([taught[0] / fed, *np.divide(taught, plain)])
    added = np.subtract(ratios[1:], 1)  # the first round compiles
    for way, values in zip(["sampler, against a PyDataset", *ways], added.T, strict=True):
        print(
            "{}, {}: {:+.1%} (quartiles {:+.1%} to {:+.1%})".format(
                name, way, *np.percentile(values, [50, 25, 75])
            )
        )
    return float(np.median(added[:, -1]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    rounds = parser.parse_args().rounds
    report("fit_teacher", {name: added_time(name, rounds) for name in ("mlp", "cnn")})


if __name__ == "__main__":
    main()
