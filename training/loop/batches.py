"""Which examples each step sees, and their way to the devices."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from serving.common.cli import note
from serving.common.cores import memory
from serving.common.errors import UserError
from training.common.threads import map_ahead
from training.data.source import Batch
from training.loop.backends.step import Placed, Step
from training.loop.devices import Devices
from training.loop.examples import Arrays, ResidentSet
from training.runs.config import RunConfig
from training.tasks.task import Task

#: The most steps in one call of the compiled program.
MOST_STEPS = 100
#: The most bytes in one call's batches. On a CPU a call costs less than stacking pixels would.
_CALL_BYTES = {"gpu": 128 * 2**20, "cpu": 4 * 2**20}
#: Validation batches that take no more than this stay on the devices.
_KEPT_BYTES = {"gpu": 2**30, "cpu": 64 * 2**20}
#: About how many times its own size a batch takes in the host's memory. It is there three times
#: on its way to a device, and a step on the CPU adds at least two copies in float32.
_HOST_COPIES = {"gpu": 3, "cpu": 11}
#: With `reuse`, the batches that are being made at a time, and those that stay on the devices.
_COMING, _KEPT = 3, 48


def training_batch(
    task: Task, mixture: np.ndarray, size: int, seed: int, step: int, worker: int = 0
) -> Batch:
    """Makes `size` independent draws from `mixture`, determined by the seed, step and worker."""
    rng = np.random.default_rng([seed, step, 1, worker] if worker else [seed, step, 1])
    categories = rng.choice(len(mixture), size, p=mixture)
    batch = task.draw(categories.tolist(), rng)
    return replace(batch, labels={**batch.labels, "category": categories.astype(np.int32)})


def check_batch_fits(task: Task, config: RunConfig, devices: Devices) -> None:
    """Refuses a batch that would get the run killed. Call it while batches hold pixels."""
    copies = _HOST_COPIES["gpu" if devices.gpu else "cpu"]
    needed = copies * _example_bytes(task) * config.batch_size // devices.team.size
    if needed > memory():
        raise UserError(
            f"--batch-size {config.batch_size}: needs over {needed / 1e9:,.0f} GB of memory, "
            f"and this machine has {memory() / 1e9:,.0f}; lower it"
        )


@dataclass
class _Kept:
    batch: Placed
    uses: int = 0
    last_step: int = -1


class ReusedBatches:
    """Data echoing (Choi et al., 2019): gives a new batch if one is ready, and else an old one.

    Args:
        make: Takes a mixture and a number that seeds the batch, and places it on the devices.
        most_uses: Once all batches have been used so often, a step waits for the host.

    Attributes:
        new: How many different batches it has given.
    """

    def __init__(self, make: Callable[[np.ndarray, int], Placed], most_uses: int) -> None:
        self._make, self._most_uses, self._number, self.new = make, most_uses, -1, 0
        self._threads = ThreadPoolExecutor(_COMING)
        self._coming: deque[Future[Placed]] = deque()
        self._kept: deque[_Kept] = deque(maxlen=_KEPT)

    def take(self, mixture: np.ndarray, step: int) -> Placed:
        while len(self._coming) < _COMING:
            self._number = max(self._number + 1, step)
            self._coming.append(self._threads.submit(self._make, mixture, self._number))
        usable = [kept for kept in self._kept if kept.uses < self._most_uses]
        if self._coming[0].done() or not usable:
            usable = [_Kept(self._coming.popleft().result())]
            self._kept += usable
            self.new += 1
        chosen = min(usable, key=lambda kept: kept.last_step)
        chosen.uses, chosen.last_step = chosen.uses + 1, step
        return chosen.batch


class Feeder:
    """Makes this worker's part of every batch, and places it on the devices.

    Attributes:
        capacity: The most steps that one call can make.
        resident: The training set on the devices, if the task has one to keep there.
        reused: With `reuse`, where the batches come from.
    """

    def __init__(
        self, task: Task, step: Step, config: RunConfig, devices: Devices, most_steps: int
    ) -> None:
        self._task, self._step, self._config = task, step, config
        self._worker, self._own_size = devices.team.index, config.batch_size // devices.team.size
        self._batch_bytes = _example_bytes(task) * self._own_size
        self._validation: list[Placed] = []

        whole = task.resident_set()
        self.resident = None if whole is None else step.place_set(ResidentSet.of(whole))
        self._device, self.reused = "gpu" if devices.gpu else "cpu", None
        room = _CALL_BYTES[self._device] // self._batch_bytes
        if (uses := config.settings.reuse) > 1 and self.resident:
            note("warning: --set reuse has no effect, since the training set is on the device")
        elif uses > 1:
            self.reused, room = ReusedBatches(lambda mixture, x: self._made(mixture, [x]), uses), 1
        self.capacity = most_steps if self.resident else min(max(room, 1), most_steps)

    def training(self, mixture: np.ndarray, steps: range) -> Placed:
        """Returns the examples for one call."""
        if self.reused:
            return self.reused.take(mixture, steps.start)
        return self.resident or self._made(mixture, steps)

    def _made(self, mixture: np.ndarray, steps: Iterable[int]) -> Placed:
        batches = [
            training_batch(self._task, mixture, self._own_size, self._config.seed, x, self._worker)
            for x in steps
        ]
        return self._step.place_stack(list(map(Arrays.of, batches)), self.capacity)

    def held_out(self, split: str) -> Iterator[Placed]:
        """Yields a split's batches. The last is padded, so that all have one shape."""
        count = self._task.held_out_size(split)
        starts = range(0, count, self._config.batch_size)

        def take(start: int) -> Placed:
            first = start + self._worker * self._own_size
            indices = [index % count for index in range(first, first + self._own_size)]
            return self._step.place_batch(Arrays.of(self._task.held_out(split, indices)))

        if split != "val" or len(starts) * self._batch_bytes > _KEPT_BYTES[self._device]:
            return map_ahead(take, starts, threads=1)
        self._validation = self._validation or list(map(take, starts))
        return iter(self._validation)


def _example_bytes(task: Task) -> int:
    return Arrays.of(task.held_out("val", [0])).nbytes
