"""Puts stored weights into a model."""

from collections.abc import Sequence

import keras
import numpy as np

import keras_relational  # noqa: F401  (registers the layers that stored models name)
from serving import model_folder
from serving.errors import UserError
from training.loop.checkpoint import Checkpoint
from training.precision import from_architecture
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
