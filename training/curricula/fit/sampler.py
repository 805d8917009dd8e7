"""Batches that mix groups of examples in shares that may change."""

import math
from typing import Any

import keras
import numpy as np


class Grouped:
    """Examples with a group each. `x` is an array, or a list or dict of arrays."""

    def __init__(self, x: Any, y: Any, groups: Any) -> None:
        self.x = keras.tree.map_structure(np.asarray, x)
        self.y, self.groups = np.asarray(y), np.asarray(groups).astype(str)
        if self.groups.ndim != 1 or not len(self.groups):
            raise ValueError(
                f"groups must name one group an example; got shape {self.groups.shape}"
            )
        for array in (*keras.tree.flatten(self.x), self.y):
            if array.shape[:1] != self.groups.shape:
                raise ValueError(
                    f"x and y must be arrays with a row for each of the {len(self.groups)} entries "
                    f"of groups; got one of shape {array.shape}"
                )

    def take(self, rows: np.ndarray) -> tuple[Any, np.ndarray]:
        return keras.tree.map_structure(lambda array: array[rows], self.x), self.y[rows]


class GroupSampler(keras.utils.PyDataset):
    """Draws each example of a batch by first drawing its group. All groups start equal.

    Args:
        x: The inputs: an array, or a list or dict of arrays.
        y: The labels.
        groups: A name or a number for each example, such as its source.
        batch_size: The examples in a batch.
        steps: The batches in an epoch. By default they hold as many examples as `y`.
        seed: With the epoch and the shares, it determines the batches.

    Attributes:
        names: The groups' names as text, in order.
        members: Each group's rows.
        shares: Each group's share of the current epoch.
    """

    def __init__(
        self,
        x: Any,
        y: Any,
        groups: Any,
        batch_size: int = 32,
        steps: int | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__()
        if batch_size < 1 or (steps is not None and steps < 1):
            raise ValueError(f"batch_size and steps must be positive; got {batch_size} and {steps}")
        self.examples, self.seed, self._epoch = Grouped(x, y, groups), seed, 0
        self.batch_size = batch_size
        self._steps = steps or math.ceil(len(self.examples.y) / batch_size)
        self.names: list[str] = np.unique(groups).astype(str).tolist()
        self.members = [np.flatnonzero(self.examples.groups == name) for name in self.names]
        self.shares = np.full(len(self.names), 1 / len(self.names))

    def __len__(self) -> int:
        return self._steps

    def __getitem__(self, index: int) -> tuple[Any, np.ndarray]:
        if index >= self._steps:
            raise IndexError(f"an epoch has {self._steps} batches")
        rng = np.random.default_rng([self.seed, self._epoch, index])
        counts = rng.multinomial(self.batch_size, self.shares)
        rows = [rng.choice(own, count) for own, count in zip(self.members, counts, strict=True)]
        return self.examples.take(np.concatenate(rows))

    def on_epoch_end(self) -> None:
        self._epoch += 1

    def set_epoch(self, epoch: int, shares: np.ndarray) -> None:
        self._epoch, self.shares = epoch, shares
