"""A run's step and its feeder without the run, to check and to time them."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import keras
import numpy as np

from training.common.precision import architecture_of, from_architecture
from training.loop import batches
from training.loop.backends.assembly import assemble
from training.loop.backends.step import Outcome, Placed
from training.loop.devices import choose_devices
from training.loop.program import StepInputs
from training.runs import weights
from training.runs.config import RunConfig
from training.tasks.task import Task


class Rig:
    """Feeds the step uniformly, in the way that the task has chosen, or else with pixels.

    Args:
        task: The run's.
        config: The run's.
        dropout: Whether to keep dropout, whose masks differ with XLA for the same seed.
        most_steps: The most steps in one call.
    """

    def __init__(
        self, task: Task, config: RunConfig, dropout: bool = True, most_steps: int = 10
    ) -> None:
        self.devices, self._config = choose_devices(config), config
        keras.utils.set_random_seed(config.seed)
        first = task.build_model()
        architecture = architecture_of(first)
        if not dropout:
            # Without dropout a model has fewer variables, since it keeps no random state.
            architecture = _without_dropout(architecture)
            first = from_architecture(architecture, "float32")
        values = weights.read(first.variables)
        self.model, self.step = assemble(task, architecture, values, self.devices, config)
        self.feeder = batches.Feeder(task, self.step, config, self.devices, most_steps)
        self._mixture = np.full(len(task.categories), 1 / len(task.categories))

    def examples(self) -> Placed:
        """Makes the examples of one whole call, and places them on the devices."""
        return self.feeder.training(self._mixture, range(self.feeder.capacity))

    def step_inputs(self, rate: float = 1e-5) -> StepInputs:
        """Returns the inputs of one whole call."""
        count = self.feeder.capacity
        return StepInputs.of(self._config.seed, 0, count, [rate] * count, self._mixture)

    def train(self, examples: Placed, rate: float = 1e-5) -> list[Outcome]:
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


def _without_dropout(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_dropout(item) for item in value]
    if not isinstance(value, dict):
        return value
    if value.get("class_name") == "Dropout":
        return value | {"config": value["config"] | {"rate": 0.0}}
    return {key: 0.0 if key == "dropout" else _without_dropout(x) for key, x in value.items()}
