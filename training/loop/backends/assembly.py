"""Puts a model, its optimizer and its step on the devices."""

from typing import Any, NamedTuple

import keras

from training.common.precision import from_architecture
from training.loop.devices import Devices
from training.loop.optimization import build_optimizer
from training.settings import LoopSettings
from training.tasks.task import Task


class Assembly(NamedTuple):
    """`step` is a `Step` or a `JaxStep`. The other's backend need not be installed."""

    model: keras.Model
    optimizer: keras.optimizers.Optimizer
    step: Any


def assemble(
    task: Task, architecture: dict[str, Any], devices: Devices, settings: LoopSettings
) -> Assembly:
    """The model has new weights, and computes in the devices' precision."""
    with devices.scope():
        model = from_architecture(architecture, devices.policy)
        optimizer = build_optimizer(settings)
        optimizer.build(model.trainable_variables)
    if devices.strategy is None:
        from training.loop.backends.jax_step import JaxStep

        return Assembly(model, optimizer, JaxStep(task, model, optimizer, settings))
    from training.loop.backends.tensorflow_step import Step

    return Assembly(model, optimizer, Step(task, model, optimizer, devices, settings))
