"""A training batch as the model gets it."""

import keras
import numpy as np

from training.data.source import Batch


def augmented(task, categories, step=0):
    batch = task.draw(list(categories), np.random.default_rng(0))
    labels = {**batch.labels, "category": np.int32(categories)}
    keys = np.arange(len(categories), dtype=np.int32) + step * len(categories)
    prepared = task.prepare(batch.inputs, labels, keys)
    return Batch(*keras.tree.map_structure(np.array, prepared), batch.membership)
