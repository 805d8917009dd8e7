"""What the loop asks of a backend: to run the one `Program` on its devices."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import keras
import numpy as np

from serving.common.errors import UserError
from training.loop.devices import Devices
from training.loop.examples import Arrays, ResidentSet, Stack
from training.loop.program import Program, StepInputs
from training.loop.state import State
from training.settings import LoopSettings
from training.tasks.task import Task

#: One value for each of this process's replicas, on that replica's device.
Placed = list[Any]


class Outcome(NamedTuple):
    """What one step did.

    Attributes:
        sums: The whole batch's measures from before the update, as `Tally.sums`.
        finite: Whether the gradient was finite. If not, the weights stayed as they were.
        loss_scale: The factor on the next step's loss, if the model computes in float16.
    """

    sums: np.ndarray
    finite: bool
    loss_scale: float


class Step(ABC):
    """Holds the `State` on the devices. Arrays go in, and come out, as NumPy's."""

    def __init__(
        self,
        task: Task,
        model: keras.Model,
        devices: Devices,
        settings: LoopSettings,
        batch_size: int,
    ) -> None:
        self._devices, self._batch_size = devices, batch_size
        self._columns = 1 + len(task.categories)
        self.program = Program(
            task, model, settings, batch_size, devices.replicas, self._differentiate
        )

    def place_batch(self, batch: Arrays) -> Placed:
        """Sends each replica its rows. This copies, so call it from the prefetching thread."""
        return self._shared_out(batch, axis=0)

    def place_stack(self, batches: Sequence[Arrays], capacity: int) -> Placed:
        """Does the same for the batches of a call, padded so that every call has one shape."""

        def stacked(*arrays: np.ndarray) -> np.ndarray:
            if capacity == 1:
                return arrays[0][None]
            return np.stack([*arrays, *[arrays[0]] * (capacity - len(arrays))])

        return self._shared_out(Stack(keras.tree.map_structure(stacked, *batches)), axis=1)

    def place_set(self, whole: ResidentSet) -> Placed:
        """Gives every replica the whole training set."""
        with self._within_memory(f"--set train_size={len(whole.arrays.membership)}"):
            return [self._put(whole, index) for index in range(self._devices.own_replicas)]

    def train(self, examples: Placed, step_inputs: StepInputs) -> list[Outcome]:
        """Makes `step_inputs.count` steps, and reads nothing back until all are done."""
        with self._within_memory(f"--batch-size {self._batch_size}"):
            records = self._train(examples, step_inputs)[: int(step_inputs.count)]
        return [
            Outcome(record[:-2].reshape(-1, self._columns), bool(record[-2]), float(record[-1]))
            for record in records
        ]

    def evaluate(self, batch: Placed) -> dict[str, np.ndarray]:
        """Returns what `Program.evaluate` does, for this process's rows."""
        with self._within_memory(f"--batch-size {self._batch_size}"):
            return _joined(self._evaluate(batch))

    def preview(self, examples: Placed, step_inputs: StepInputs) -> dict[str, np.ndarray]:
        """Returns what `Program.preview` does, for this process's rows."""
        with self._within_memory(f"--batch-size {self._batch_size}"):
            return _joined(self._preview(examples, step_inputs))

    @abstractmethod
    def set_state(self, state: State) -> None: ...

    @abstractmethod
    def get_state(self) -> State: ...

    @staticmethod
    @abstractmethod
    def _differentiate(function: Callable[[list[Any]], Any], weights: list[Any]) -> Any:
        """Is the backend's `Differentiate`."""

    @abstractmethod
    def _put(self, arrays: Any, index: int) -> Any:
        """Copies a structure of arrays to the device of this process's replica `index`."""

    @abstractmethod
    def _train(self, examples: Placed, step_inputs: StepInputs) -> np.ndarray:
        """Returns each step's record."""

    @abstractmethod
    def _evaluate(self, batch: Placed) -> Placed: ...

    @abstractmethod
    def _preview(self, examples: Placed, step_inputs: StepInputs) -> Placed: ...

    @abstractmethod
    def _is_out_of_memory(self, error: Exception) -> bool: ...

    def _shared_out(self, arrays: Any, axis: int) -> Placed:
        count = self._devices.own_replicas

        def rows(index: int) -> Any:
            return keras.tree.map_structure(lambda x: np.split(x, count, axis)[index], arrays)

        with self._within_memory(f"--batch-size {self._batch_size}"):
            return [self._put(rows(index), index) for index in range(count)]

    @contextmanager
    def _within_memory(self, setting: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if not isinstance(error, MemoryError) and not self._is_out_of_memory(error):
                raise
            raise UserError(
                f"{setting}: is too large for the memory of {self._devices.hardware}; lower it"
            ) from error


def _joined(results: Placed) -> dict[str, np.ndarray]:
    return {name: np.concatenate([result[name] for result in results]) for name in results[0]}
