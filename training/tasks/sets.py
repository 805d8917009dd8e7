"""Finding the maximum of a set."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_relational.models import build_set_model
from training.common import plugins
from training.data.number_sets import number_sets
from training.data.source import Batch
from training.settings import SetSettings
from training.tasks.task import Measures, Task, own_model

#: A set of 400 has 160,000 pairs, so these are few, and go in small batches.
_WIDE_SETS, _WIDE_BATCH = 100, 2


class SetTask(Task):
    """The squared error, on fixed sets."""

    metric = "mse"
    categories: tuple[str, ...] = ("sets",)

    def __init__(self, model: str, settings: SetSettings) -> None:
        self._model, self.epoch_size = model, settings.train_size
        self._sets = {
            "train": number_sets("train", settings.train_size),
            "val": number_sets("val", settings.validation_size),
            "test": number_sets("test", settings.test_size),
        }

    def build_model(self, start: keras.Model | None = None) -> keras.Model:
        if plugins.is_plugin(self._model):
            return own_model(self._model, ("values", "mask"), shape=(None,))
        return build_set_model(self._model)

    def held_out_size(self, split: str) -> int:
        return len(self._sets[split][1])

    def held_out(self, split: str, indices: Sequence[int]) -> Batch:
        (inputs, maxima), rows = self._sets[split], np.asarray(indices)
        chosen = {name: values[rows] for name, values in inputs.items()}
        return Batch(chosen, {"maximum": maxima[rows]}, np.ones((len(rows), 1), bool))

    def measure(self, outputs: Any, labels: dict[str, Any]) -> Measures:
        error = ops.square(outputs - labels["maximum"])
        return Measures(error, error, error, ops.zeros_like(error))

    def examine(self, model: keras.Model) -> dict[str, float]:
        """Returns the error on numbers from 1,000 to 2,000, and on sets of 400."""
        count = self.held_out_size("test")
        return {
            "far_mse": _mse(model, "far", count, 250),
            "wide_mse": _mse(model, "wide", min(count, _WIDE_SETS), _WIDE_BATCH),
        }


def _mse(model: keras.Model, split: str, count: int, batch_size: int) -> float:
    inputs, maxima = number_sets(split, count)
    found = [
        ops.convert_to_numpy(model({key: x[i : i + batch_size] for key, x in inputs.items()}))
        for i in range(0, count, batch_size)
    ]
    return float(np.mean((np.concatenate(found, dtype=np.float64) - maxima) ** 2))
