"""Gives a model its weights: a checkpoint's, an export's, a pre-trained encoder's or new ones."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np

from keras_relational.models import copy_encoder
from serving import model_folder
from serving.common.errors import UserError
from training.common.precision import architecture_of, from_architecture
from training.runs.checkpoint import Checkpoint
from training.runs.config import RunConfig
from training.runs.run_folder import RunFolder

#: A task's `build_model`.
Builder = Callable[..., keras.Model]


def assign(model: keras.Model, values: Sequence[np.ndarray]) -> keras.Model:
    """Sets all its variables. `set_weights` would leave out the states of random generators."""
    for variable, value in zip(model.variables, values, strict=True):
        variable.assign(value)
    return model


def restore_model(checkpoint: Checkpoint) -> keras.Model:
    return assign(from_architecture(checkpoint.architecture, "float32"), checkpoint.kept)


def newest_model(folder: RunFolder) -> keras.Model:
    """Returns the model of a run's newest checkpoint, in float32."""
    return restore_model(folder.newest_checkpoint())


def new_model(build: Builder, config: RunConfig) -> tuple[dict[str, Any], list[np.ndarray]]:
    """Draws the first weights apart from the strategy and precision, so neither changes them."""
    keras.utils.set_random_seed(config.seed)
    model = start_from(build, config.init) if config.init else build()
    if vae := config.pretraining:
        try:
            copy_encoder(newest_model(RunFolder(Path(vae))), model)
        except ValueError as error:
            raise UserError(f"{vae}: {error} Give another --pretraining folder") from error
    return architecture_of(model), [np.array(variable.numpy()) for variable in model.variables]


def start_from(build: Builder, init: str) -> keras.Model:
    """Builds a model with an export's weights. A head that does not fit stays new."""
    folder = model_folder.find(init)
    model_folder.verify(folder, model_folder.read_card(folder), [model_folder.KERAS_FILE])
    source = keras.saving.load_model(folder / model_folder.KERAS_FILE, compile=False)
    model = build(source)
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
