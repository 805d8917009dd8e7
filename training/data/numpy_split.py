"""A split as NumPy arrays, for any framework."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

#: Given indices, returns their inputs and labels. Each is an array or a dict of arrays.
Take = Callable[[list[int]], tuple[Any, Any]]


class NumpySplit:
    """A sequence of `(inputs, labels)`, which PyTorch's `DataLoader` takes as a dataset.

    Args:
        count: How many examples there are.
        take: Reads or makes them in this process.
        reopen: Returns a `take` for another process, which cannot share this one's threads and
            open files. It must be fit for pickling.
    """

    def __init__(self, count: int, take: Take, reopen: Callable[[], Take]) -> None:
        self._count, self._reopen = count, reopen
        # A forked process keeps its parent's entry, since dropping it would delete temporary files.
        self._take_by_process = {os.getpid(): take}

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        inputs, labels = self.take([index])
        return _first(inputs), _first(labels)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_take_by_process": {}}

    def take(self, indices: Sequence[int]) -> tuple[Any, Any]:
        """Returns these examples as one batch. Negative indices count from the end."""
        if outside := [index for index in indices if not -self._count <= index < self._count]:
            raise IndexError(
                f"there are {self._count} examples, so none has the index {outside[0]}"
            )
        if os.getpid() not in self._take_by_process:
            self._take_by_process[os.getpid()] = self._reopen()
        return self._take_by_process[os.getpid()]([int(index) % self._count for index in indices])

    def batches(
        self, batch_size: int = 32, seed: int | np.random.Generator | None = None
    ) -> Iterator[tuple[Any, Any]]:
        """Goes once through all examples. The last batch may hold fewer.

        Args:
            batch_size: The examples in a batch.
            seed: A number or a generator with which to shuffle them. None keeps their order.
        """
        if batch_size < 1:
            raise ValueError(f"`batch_size` must be 1 or more. Received: {batch_size}")
        order = np.arange(self._count)
        if seed is not None:
            order = np.random.default_rng(seed).permutation(self._count)
        starts = range(0, self._count, batch_size)
        return (self.take(order[start : start + batch_size].tolist()) for start in starts)


def _first(batch: Any) -> Any:
    if isinstance(batch, dict):
        return {name: values[0] for name, values in batch.items()}
    return batch[0]
