"""Batches that mix groups of examples in shares that may change."""

import math
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np

from keras_relational.layers import checks
from keras_relational.teacher.examples import Batch, GroupedExamples


class GroupSampler(keras.utils.PyDataset):
    """Draws each example of a batch by first drawing its group. All groups start equal.

    Within a group, every example comes once before any comes again, also across epochs.

    Args:
        x: The inputs: an array, a list or dict of arrays, or a `PyDataset` in a fixed order.
        y: The targets: an array, or a list or dict of arrays. None with a `PyDataset`.
        groups: A name or a number for each example, such as its source.
        batch_size: The examples in a batch.
        steps: The batches in an epoch. By default they hold as many examples as `groups`.
        seed: With the shares so far, it determines the batches.

    Attributes:
        names: The groups' names as text, in order.
        members: Each group's rows.
        shares: Each group's share of the current epoch, as asked for.
        drawn: Each group's number of examples in the current epoch.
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
            rule = "`batch_size` and `steps` must be positive."
            raise checks.invalid(rule, batch_size=batch_size, steps=steps)
        self.examples = GroupedExamples(x, y, groups)
        self.batch_size, self.seed = batch_size, seed
        self._steps = steps or math.ceil(len(self.examples.groups) / batch_size)
        self.names: list[str] = np.unique(groups).astype(str).tolist()
        self.members = [np.flatnonzero(self.examples.groups == name) for name in self.names]
        count = len(self.names)
        self.set_epoch(0, np.full(count, 1 / count), np.zeros(count, int))

    def __len__(self) -> int:
        return self._steps

    def __getitem__(self, index: int) -> Batch:
        batch = self.examples.take(self._rows[index])
        self._served.add(index)
        return batch

    def in_bulk(self, batches: int = 64) -> Iterator[Batch]:
        """Yields the current epoch's batches, so many joined at a time, for `tf.data` to split."""
        for start in range(0, self._steps, batches):
            indices = range(start, min(start + batches, self._steps))
            joined = self.examples.take(self._rows[indices].ravel())
            self._served.update(indices)
            self.on_epoch_end()
            yield joined

    def on_epoch_end(self) -> None:
        # Keras also calls this after it has only looked at a batch, or made part of a pass.
        if len(self._served) == self._steps:
            self.set_epoch(self._epoch + 1, self.shares, self._drawn_before + self.drawn)

    def set_epoch(self, epoch: int, shares: np.ndarray, drawn_before: np.ndarray) -> None:
        """Plans an epoch. `drawn_before` is each group's number of examples in earlier ones."""
        rng = np.random.default_rng([self.seed, epoch])
        self._epoch, self.shares, self._drawn_before = epoch, shares, drawn_before
        self.drawn = rng.multinomial(self._steps * self.batch_size, shares)
        rows = [self._next_rows(group) for group in range(len(self.names))]
        self._rows = rng.permutation(np.concatenate(rows)).reshape(self._steps, self.batch_size)
        self._served: set[int] = set()

    def _next_rows(self, group: int) -> np.ndarray:
        """Reads on in an endless series of shuffled passes over the group."""
        members, count = self.members[group], self.drawn[group]
        first, offset = divmod(int(self._drawn_before[group]), len(members))
        passes = [
            np.random.default_rng([self.seed, group, number, 1]).permutation(members)
            for number in range(first, first + (offset + count) // len(members) + 1)
        ]
        return np.concatenate(passes)[offset : offset + count]
