"""Puts stored weights into a model."""

from collections.abc import Sequence
from pathlib import Path

import keras
import numpy as np

from keras_relational.models import copy_encoder
from serving import model_folder
from serving.common.errors import UserError
from training.common.precision import from_architecture
from training.runs.checkpoint import Checkpoint, load_newest
from training.runs.run_folder import RunFolder
from training.tasks.task import Task


def read(variables: Sequence[keras.Variable]) -> list[np.ndarray]:
    return [np.array(variable.numpy()) for variable in variables]


def assign(variables: Sequence[keras.Variable], values: Sequence[np.ndarray]) -> None:
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)


def restore_model(checkpoint: Checkpoint) -> keras.Model:
    model = from_architecture(checkpoint.architecture, "float32")
    assign(model.variables, checkpoint.model)
    return model


def newest_model(folder: RunFolder) -> keras.Model:
    """Returns the model of a run's newest checkpoint, in float32."""
    newest = load_newest(folder.checkpoints)
    if newest is None:
        raise UserError(f"{folder.path}: has no checkpoint yet; train for longer first")
    return restore_model(newest)


def take_encoder(model: keras.Model, pretraining: str) -> None:
    """Starts the model's encoder from the β-VAE in a run folder."""
    try:
        copy_encoder(newest_model(RunFolder(Path(pretraining))), model)
    except ValueError as error:
        raise UserError(f"{pretraining}: {error} Give another --pretraining folder") from error


def start_from(task: Task, init: str) -> keras.Model:
    """Builds the task's model with an export's weights. A head that does not fit stays new."""
    folder = model_folder.find(init)
    model_folder.verify(folder, model_folder.read_card(folder), [model_folder.KERAS_FILE])
    source = keras.saving.load_model(folder / model_folder.KERAS_FILE, compile=False)
    model = task.build_model(source)
    stored = {layer.name: layer.get_weights() for layer in source.layers}
    for layer in model.layers:
        values = stored.get(layer.name, [])
        if [value.shape for value in values] == [tuple(weight.shape) for weight in layer.weights]:
            layer.set_weights(values)
        elif layer.trainable_weights and not layer.name.endswith("_head"):
            raise UserError(
                f"{folder}: holds {source.name}, whose {layer.name} does not fit {model.name}; "
                "give the --model and --size that it was trained with"
            )
    return model
