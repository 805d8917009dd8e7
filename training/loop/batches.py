"""Which examples each step sees, prepared one step ahead."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from training.data.source import Batch
from training.tasks.task import Task

T = TypeVar("T")
R = TypeVar("R")


def training_batch(
    task: Task, mixture: np.ndarray, size: int, seed: int, step: int, worker: int = 0
) -> Batch:
    """Makes `size` independent draws from `mixture`, determined by the seed, step and worker."""
    rng = np.random.default_rng([seed, step, 1, worker] if worker else [seed, step, 1])
    return task.draw(rng.choice(len(mixture), size, p=mixture).tolist(), rng)


def prefetched(prepare: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Like `map`, but works on the next item in a thread while this one is in use."""
    with ThreadPoolExecutor(1) as pool:
        waiting: Future[R] | None = None
        for item in items:
            ready, waiting = waiting, pool.submit(prepare, item)
            if ready:
                yield ready.result()
        if waiting:
            yield waiting.result()
