"""What the examples share: an MLP, a Transformer, one way to tune and train, and the plot.

Every model maps `(batch, objects, features)` to logits. For a choice, the last objects are the
candidates.
"""

import argparse
import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import layers
from matplotlib.figure import Figure

Data = tuple[np.ndarray, np.ndarray]
#: From the objects, and the shape of one example's logits, to those logits.
Body = Callable[[Any, tuple[int, ...]], Any]

LEARNING_RATES = (1e-2, 1e-3)
BATCH_SIZE, STEPS_PER_EPOCH = 64, 100


class Task(NamedTuple):
    """`validation` lies inside the training range, and `test` outside it."""

    train: Data
    validation: Data
    test: Data
    logits_shape: tuple[int, ...]


def mlp(objects: Any, shape: tuple[int, ...]) -> Any:
    x = layers.Flatten()(objects)
    for _ in range(2):
        x = layers.Dense(128, "relu")(x)
    return layers.Reshape(shape)(layers.Dense(math.prod(shape))(x))


def transformer(objects: Any, shape: tuple[int, ...], width: int = 32) -> Any:
    positions = layers.EinsumDense("bnd,de->bne", (objects.shape[1], width), bias_axes="ne")
    x = positions(objects)  # a bias for each position is a learned position embedding
    for _ in range(2):
        normed = layers.LayerNormalization()(x)
        x += layers.MultiHeadAttention(4, width // 4)(normed, normed)
        x += layers.Dense(width)(layers.Dense(2 * width, "relu")(layers.LayerNormalization()(x)))
    x = layers.LayerNormalization()(x[:, -shape[0] :])
    return layers.Reshape(shape)(layers.Dense(math.prod(shape[1:]))(x))


def train(body: Body, task: Task, seed: int, rate: float, epochs: int) -> tuple[keras.Model, float]:
    """Returns the model at its best epoch, and its validation loss. 0 epochs make a single step."""
    keras.utils.set_random_seed(seed)
    objects = keras.Input(task.train[0].shape[1:])
    model = keras.Model(objects, body(objects, task.logits_shape))
    if not model.trainable_weights:
        return model, 0.0
    steps = STEPS_PER_EPOCH if epochs else 1
    model.compile(
        keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(rate, steps * (epochs or 1))),
        keras.losses.SparseCategoricalCrossentropy(from_logits=True),
        run_eagerly=not epochs,
    )
    rows = np.arange(steps * BATCH_SIZE) % len(task.train[1])
    keep_best = keras.callbacks.EarlyStopping(patience=epochs, restore_best_weights=True)
    model.fit(
        *(array[rows] for array in task.train),
        batch_size=BATCH_SIZE,
        epochs=epochs or 1,
        validation_data=task.validation,
        validation_batch_size=len(task.validation[1]),
        callbacks=[keep_best],
        verbose=0,
    )
    return model, keep_best.best


def accuracy(model: keras.Model, data: Data) -> float:
    return 100 * float(np.mean(model.predict_on_batch(data[0]).argmax(axis=-1) == data[1]))


def compare(
    title: str,
    make_task: Callable[[np.random.Generator], Task],
    bodies: Mapping[str, Body],
    epochs: int = 10,
) -> None:
    """Prints and plots each model's accuracy. A seed draws both the data and the weights."""
    parser = argparse.ArgumentParser(description=title)
    parser.add_argument("--quick", action="store_true", help="one step, to see that it runs")
    parser.add_argument("--out", type=Path, default=Path("runs/examples"), help="the plot's folder")
    flags = parser.parse_args()
    seeds, rates, epochs = (
        (1, LEARNING_RATES[:1], 0) if flags.quick else (3, LEARNING_RATES, epochs)
    )
    tasks = [make_task(np.random.default_rng(seed)) for seed in range(seeds)]

    print(f"\n| {title}, % | rate | in the training range | outside it |\n|---|---|---|---|")
    results = {}
    for name, body in {**bodies, "MLP": mlp, "Transformer": transformer}.items():
        trials = {rate: train(body, tasks[0], 0, rate, epochs) for rate in rates}
        _, best = min((loss, rate) for rate, (_, loss) in trials.items())
        models = [trials[best][0]]
        models += [train(body, tasks[seed], seed, best, epochs)[0] for seed in range(1, seeds)]
        results[name] = np.array(
            [
                [accuracy(model, task.validation), accuracy(model, task.test)]
                for model, task in zip(models, tasks, strict=True)
            ]
        )
        cells = " | ".join(f"{x.mean():.1f} ± {x.std():.1f}" for x in results[name].T)
        print(f"| {name} | {best:g} | {cells} |", flush=True)

    flags.out.mkdir(parents=True, exist_ok=True)
    figure = plot(title, results, chance=100 / tasks[0].logits_shape[-1])
    figure.savefig(flags.out / f"{title.lower().replace(' ', '-')}.png", dpi=110)


def plot(title: str, results: Mapping[str, np.ndarray], chance: float) -> Figure:
    figure = Figure(figsize=(7, 1.4 + 0.45 * len(results)), layout="constrained")
    axes, rows = figure.subplots(), np.arange(len(results))
    values = np.array(list(results.values()))  # (models, seeds, ranges)
    for index, label in enumerate(("in the training range", "outside it")):
        heights = rows + 0.36 * (index - 0.5)
        axes.barh(heights, values[..., index].mean(axis=1), 0.36, label=label)
        axes.plot(values[..., index], heights, "k.", ms=4)
    axes.axvline(chance, color="black", ls=":", label="chance")
    axes.set(title=title, xlabel="accuracy, %; a dot is a seed", xlim=(0, 102))
    axes.set_yticks(rows, list(results))
    axes.invert_yaxis()
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure
