"""The weights that a new run starts from: random, an export's, or a pre-trained encoder's."""

from pathlib import Path
from typing import Any

import keras
import numpy as np

from keras_relational.models import copy_encoder
from serving import model_folder
from serving.common.errors import UserError
from training.common.precision import architecture_of
from training.runs.config import RunConfig
from training.runs.run_folder import RunFolder
from training.runs.weights import newest_model, read
from training.tasks.task import Task


def new_model(task: Task, config: RunConfig) -> tuple[dict[str, Any], list[np.ndarray]]:
    """Draws the first weights apart from the strategy and precision, so neither changes them."""
    keras.utils.set_random_seed(config.seed)
    model = start_from(task, config.init) if config.init else task.build_model()
    if config.pretraining:
        take_encoder(model, config.pretraining)
    return architecture_of(model), read(model.variables)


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
