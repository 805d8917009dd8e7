"""What the loop asks of a backend: to run the one `Program` on its devices."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pkgutil import resolve_name
from typing import Any

import keras
import numpy as np

from serving.common.errors import UserError
from training.common.precision import from_architecture, rebuilding, turn_off_cudnn
from training.loop.devices import Devices
from training.loop.examples import Arrays, ResidentSet, Stack
from training.loop.optimization import FIRST_LOSS_SCALE, unflatten
from training.loop.program import Program, State, StepInputs
from training.runs.config import RunConfig
from training.tasks.task import Task

#: One value for each of this process's replicas, on that replica's device.
Placed = list[Any]
#: What a step did: the batch's `Tally.sums` from before the update, whether the gradient was
#: finite and so was applied, and the factor on the next step's loss in float16.
Record = tuple[np.ndarray, bool, float]
#: Only the backend in use is imported, since the other may be missing.
_STEPS = {"tensorflow": "tensorflow_step:TensorFlowStep", "jax": "jax_step:JaxStep"}


class Step(ABC):
    """Holds the `State` on the devices. Arrays go in, and come out, as NumPy's.

    Attributes:
        model: It computes in the devices' precision. The weights that count are in the state.
    """

    def __init__(self, task: Task, model: keras.Model, devices: Devices, config: RunConfig) -> None:
        self.model, self._devices, self._batch_size = model, devices, config.batch_size
        self._columns = 1 + len(task.categories)
        self.program = Program(task, model, config, devices.replicas, self._differentiate)

    def load(
        self,
        values: Sequence[np.ndarray],
        optimizer: Sequence[Any] = (),
        loss_scale: np.ndarray | None = None,
    ) -> None:
        """Sets the state from the model's variables, and the rest of a checkpoint if given."""
        pairs = list(zip(self.model.variables, values, strict=True))
        weights = _joined([value for variable, value in pairs if variable.trainable])
        count = self.program.optimizer.slot_count
        updates, _rate, *slots = optimizer or [0, 0, *[np.zeros_like(weights)] * count]
        state = State(
            weights=weights,
            slots=[_joined(slots[kind::count]) for kind in range(count)],
            # The backends keep the states of dropout in different integer types.
            non_trainable=[value.astype(x.dtype) for x, value in pairs if not x.trainable],
            updates=np.array(updates, np.int64),
            loss_scale=np.array(FIRST_LOSS_SCALE if loss_scale is None else loss_scale, np.float32),
        )
        self.set_state(state)

    def model_values(self) -> list[np.ndarray]:
        """Returns an array for each of the model's variables."""
        state = self.get_state()
        weights = iter(unflatten(state.weights, self.program.shapes))
        non_trainable = iter(state.non_trainable)
        return [next(weights if x.trainable else non_trainable) for x in self.model.variables]

    def optimizer_values(self, rate: float) -> list[np.ndarray]:
        """Returns the variables of a Keras optimizer for the model, as checkpoints hold them."""
        state = self.get_state()
        by_variable = zip(*(unflatten(x, self.program.shapes) for x in state.slots), strict=True)
        slots = [slot for variable_slots in by_variable for slot in variable_slots]
        return [np.array(state.updates, np.int64), np.array(rate, np.float32), *slots]

    def loss_scale(self) -> np.ndarray | None:
        return self.get_state().loss_scale if self.program.scales_loss else None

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

    def train(self, examples: Placed, step_inputs: StepInputs) -> list[Record]:
        """Makes `step_inputs.count` steps, and reads nothing back until all are done."""
        with self._within_memory():
            records = self._train(examples, step_inputs)[: int(step_inputs.count)]
        return [(x[:-2].reshape(-1, self._columns), bool(x[-2]), float(x[-1])) for x in records]

    def evaluate(
        self, examples: Placed, step_inputs: StepInputs | None = None
    ) -> dict[str, np.ndarray]:
        """Returns what `Program.evaluate` does, for this process's rows."""
        with self._within_memory():
            parts = self._evaluate(examples, step_inputs)
            return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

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
    def _evaluate(self, examples: Placed, step_inputs: StepInputs | None) -> Placed: ...

    @abstractmethod
    def _is_out_of_memory(self, error: Exception) -> bool: ...

    def _shared_out(self, arrays: Any, axis: int) -> Placed:
        count = self._devices.own_replicas

        def rows(index: int) -> Any:
            return keras.tree.map_structure(lambda x: np.split(x, count, axis)[index], arrays)

        with self._within_memory():
            return [self._put(rows(index), index) for index in range(count)]

    @contextmanager
    def _within_memory(self, setting: str | None = None) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if not isinstance(error, MemoryError) and not self._is_out_of_memory(error):
                raise
            setting = setting or f"--batch-size {self._batch_size}"
            raise UserError(
                f"{setting}: is too large for the memory of {self._devices.hardware}; lower it"
            ) from error


def build_step(
    task: Task, architecture: dict[str, Any], devices: Devices, config: RunConfig
) -> Step:
    """Makes the step of Keras's backend. It has no state until `load` gives it one."""
    with rebuilding(config.model):
        model = from_architecture(architecture, devices.policy)
    if devices.xla:
        turn_off_cudnn(model)
    kind = resolve_name(f"{__package__}.{_STEPS[keras.backend.backend()]}")
    return kind(task, model, devices, config)


def _joined(arrays: Sequence[Any]) -> np.ndarray:
    return np.concatenate([np.ravel(array) for array in arrays], dtype=np.float32)
