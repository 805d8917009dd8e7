"""Puts stored weights into a model."""

from collections.abc import Sequence

import keras
import numpy as np

from serving.common.errors import UserError
from training.common.precision import from_architecture
from training.runs.checkpoint import Checkpoint, load_newest
from training.runs.run_folder import RunFolder


def read(variables: Sequence[keras.Variable]) -> list[np.ndarray]:
    return [np.array(variable.numpy()) for variable in variables]


def assign(variables: Sequence[keras.Variable], values: Sequence[np.ndarray]) -> None:
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)


def restore_model(checkpoint: Checkpoint) -> keras.Model:
    model = from_architecture(checkpoint.architecture, "float32")
    assign(model.variables, checkpoint.kept)
    return model


def newest_model(folder: RunFolder) -> keras.Model:
    """Returns the model of a run's newest checkpoint, in float32."""
    newest = load_newest(folder.checkpoints)
    if newest is None:
        raise UserError(f"{folder.path}: has no checkpoint yet; train for longer first")
    return restore_model(newest)
