"""A run's step and its feeder without the run, to check and to time them."""

import statistics
import time
from collections.abc import Callable
from dataclasses import replace

import keras
import numpy as np

from training.loop import batches
from training.loop.backends.step import Placed, Record, build_step
from training.loop.devices import choose_devices
from training.loop.program import StepInputs
from training.runs.config import RunConfig
from training.runs.weights import new_model
from training.tasks.task import Task


class Rig:
    """Feeds the step uniformly, in the way that the task has chosen, or else with pixels."""

    def __init__(self, task: Task, config: RunConfig, most_steps: int = 10) -> None:
        self.devices, self._config = choose_devices(config), config
        architecture, values = new_model(task.build_model, replace(config, pretraining=None))
        self.step = build_step(task, architecture, self.devices, config)
        self.step.load(values)
        self.feeder = batches.Feeder(task, self.step, config, self.devices, most_steps)
        self._mixture = np.full(len(task.categories), 1 / len(task.categories))

    def examples(self) -> Placed:
        """Makes the examples of one whole call, and places them on the devices."""
        return self.feeder.training(self._mixture, range(self.feeder.capacity))

    def step_inputs(self, rate: float = 1e-5) -> StepInputs:
        """Returns the inputs of one whole call."""
        count = self.feeder.capacity
        return StepInputs.of(self._config.seed, 0, count, [rate] * count, self._mixture)

    def train(self, examples: Placed, rate: float = 1e-5) -> list[Record]:
        return self.step.train(examples, self.step_inputs(rate))

    def device_rate(self, seconds: float) -> float:
        """Returns the examples a second that the step takes, when they are already there."""
        examples = self.examples()
        return self._rate(lambda: self.train(examples), seconds)

    def host_rate(self, seconds: float) -> float:
        """Returns the examples a second that the host makes and sends."""
        return self._rate(self.examples, seconds)

    def _rate(self, call: Callable[[], object], seconds: float) -> float:
        """Takes the median, after a first call that traces, compiles and fills caches."""
        call()
        times: list[float] = []
        while len(times) < 3 or sum(times) < seconds:
            started = time.perf_counter()
            call()
            times.append(time.perf_counter() - started)
        return self.feeder.capacity * self._config.batch_size / statistics.median(times)


def disagreement(task: Task, config: RunConfig) -> dict[str, float]:
    """Returns how far XLA's losses and updates are from the plain step's, in true float32."""
    import tensorflow as tf

    # With these settings an update is the gradient itself.
    settings = replace(
        config.settings, optimizer="sgd", momentum=0.0, clip_norm=0.0, precision="float32"
    )
    bare = replace(config, settings=settings)
    # Recent GPUs would round float32 products to TensorFloat-32's 10 bits.
    rounding = tf.config.experimental.tensor_float_32_execution_enabled()
    tf.config.experimental.enable_tensor_float_32_execution(False)
    plain, xla = (_first_step(task, replace(bare, xla=mode)) for mode in ("off", "on"))
    tf.config.experimental.enable_tensor_float_32_execution(rounding)
    return {x: float(np.linalg.norm(xla[x] - plain[x]) / np.linalg.norm(plain[x])) for x in plain}


def _first_step(task: Task, config: RunConfig) -> dict[str, np.ndarray]:
    rig = Rig(task, config, most_steps=1)
    # With XLA, dropout draws other masks from the same seed.
    for layer in rig.step.model._flatten_layers():
        if isinstance(layer, keras.layers.Dropout):
            layer.rate = 0.0
        elif isinstance(vars(layer).get("dropout"), float):  # as in a recurrent cell
            layer.dropout = 0.0
    before = rig.step.get_state().weights
    [(sums, _, _)] = rig.train(rig.examples(), rate=1.0)
    objective_by_category = sums[1]
    return {"losses": objective_by_category, "updates": rig.step.get_state().weights - before}
