"""Puts a model and its step on the devices."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any, NamedTuple

import keras
import numpy as np

from training.common.cudnn import turn_off_cudnn
from training.common.precision import from_architecture
from training.loop.backends.step import Step
from training.loop.devices import Devices
from training.loop.state import first_state
from training.runs.config import RunConfig
from training.tasks.task import Task

#: Each backend's module and class. Only the one in use is imported: the other may be missing.
_STEPS = {"tensorflow": ("tensorflow_step", "TensorFlowStep"), "jax": ("jax_step", "JaxStep")}


class Assembly(NamedTuple):
    """The model computes in the devices' precision. The step holds the weights that count."""

    model: keras.Model
    step: Step


def assemble(
    task: Task,
    architecture: dict[str, Any],
    values: Sequence[np.ndarray],
    devices: Devices,
    config: RunConfig,
) -> Assembly:
    """Builds the step, and starts it from `values`: an array for each of the model's variables."""
    model = from_architecture(architecture, devices.policy)
    if devices.xla:
        turn_off_cudnn(model)
    module, name = _STEPS[devices.backend]
    kind = getattr(import_module(f"{__package__}.{module}"), name)
    step: Step = kind(task, model, devices, config.settings, config.batch_size)
    step.set_state(first_state(model, values, step.program.optimizer.slot_count))
    return Assembly(model, step)
