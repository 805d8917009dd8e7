"""A task that is no puzzle and trains in milliseconds, to test the loop and the teacher."""

import json
import os
from dataclasses import replace
from unittest.mock import patch

import keras
import numpy as np
from keras import ops

from training import curricula
from training.common import hashing
from training.data.source import Batch
from training.loop import batches
from training.loop.devices import choose_devices
from training.loop.trainer import Trainer
from training.runs.config import RunConfig
from training.settings import Settings
from training.tasks.task import Feeding, Measures, Task


class ToyTask(Task):
    """Is a point's sum positive? In training, `misleading` categories ask something else."""

    metric = "accuracy"
    categories = ("a", "b", "<script>c</script>", "d")
    epoch_size = 1000

    def __init__(self, misleading=(), dropout=0.0, features=6, batch_norm=False):
        self.misleading, self.dropout, self.features = misleading, dropout, features
        self.batch_norm, self.drawn = batch_norm, []

    def build_model(self, start=None):
        x = keras.Input((self.features,), name="x")
        hidden = keras.layers.Dropout(self.dropout)(x)
        if self.batch_norm:
            hidden = keras.layers.BatchNormalization(momentum=0.9)(hidden)
        return keras.Model(
            {"x": x}, keras.layers.Dense(1, kernel_regularizer=keras.regularizers.L2(1e-3))(hidden)
        )

    def draw(self, categories, rng):
        self.drawn.append(list(categories))
        x = rng.normal(size=(len(categories), self.features))
        return self._batch(x, categories, np.isin(categories, self.misleading))

    def held_out_size(self, split):
        return 203

    def held_out(self, split, indices):
        points = np.random.default_rng(len(split)).normal(size=(203, self.features))
        return self._batch(points[indices], np.array(indices) % 4, False)

    def _batch(self, x, categories, misled):
        unrelated = x[:, ::2].sum(axis=1) - x[:, 1::2].sum(axis=1)
        labels = {"y": np.float32(np.where(misled, unrelated, x.sum(axis=1)) > 0)}
        return Batch({"x": np.float32(x)}, labels, np.eye(4, dtype=bool)[categories])

    def measure(self, outputs, labels):
        loss = ops.binary_crossentropy(labels["y"], outputs[:, 0], from_logits=True)
        right = ops.cast(ops.equal(outputs[:, 0] > 0, labels["y"] > 0.5), "float32")
        return Measures(loss, loss, right, ops.exp(-loss))


class ResidentTask(ToyTask):
    """Keeps 400 points on the device, and adds noise to them there."""

    def choose_feeding(self, gpu, xla, examples, earlier_size):
        return Feeding(on_device=True, train_size=earlier_size or 400)

    def resident_set(self):
        points = np.random.default_rng(0).normal(size=(400, self.features))
        return self._batch(points, np.arange(400) % 4, False)

    def prepare(self, inputs, labels, keys):
        if keys is None:
            return inputs, labels
        return {"x": inputs["x"] + 0.1 * hashing.uniform(keys, 0)[:, None]}, labels


class Strict(curricula.Uniform):
    """Teaches one category a lesson, and weighs each example against the whole batch."""

    def __init__(self, categories, seed):
        super().__init__(len(categories))
        # A worker that asked its own copy would be told something else than the chief.
        self._turn = json.loads(os.environ.get("TF_CONFIG", "{}")).get("task", {}).get("index", 0)

    def mixture(self):
        return np.eye(4)[self._turn % 4]

    def observe(self, feedback):
        self._turn += 1
        return {}

    def weigh(self, examples):
        return (1 + self._turn) * examples.loss / examples.loss.mean()


def toy_config(settings=None, **changes):
    defaults = {"lesson_steps": 5, "learning_rate": 0.1, "precision": "float32"}
    config = RunConfig(
        task="toy",
        model="linear",
        size="compact",
        data={"name": "<b>points</b>"},
        supervision="answers",
        curriculum="uniform",
        init=None,
        batch_size=16,
        seed=0,
        steps=20,
        minutes=None,
        strategy="default",
        replicas=None,
        xla="off",
        settings=Settings(**defaults | (settings or {})),
        command="toy",
    )
    return replace(config, **changes)


def toy_trainer(task, config, resume=None, most_steps=1):
    """By default it yields after every step."""
    state = resume.curriculum if resume else None
    curriculum = curricula.build(config.curriculum, 4, config.settings, config.seed, state)
    with patch.object(batches, "MOST_STEPS", most_steps):
        return Trainer(task, config, choose_devices(config), curriculum, resume)


def train(task, config, resume=None, most_steps=batches.MOST_STEPS):
    trainer = toy_trainer(task, config, resume, most_steps)
    for _ in trainer.train():
        pass
    return trainer
