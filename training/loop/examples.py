"""Where a compiled step finds its examples: in batches from the host, or in a set that it keeps."""

from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from training.common import hashing
from training.data.source import Batch


class Arrays(NamedTuple):
    """A `Batch` in a form that the backends pass into compiled functions."""

    inputs: dict[str, Any]
    labels: dict[str, Any]
    membership: Any

    @classmethod
    def of(cls, batch: Batch) -> "Arrays":
        return cls(dict(batch.inputs), dict(batch.labels), batch.membership)

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in keras.tree.flatten(self))

    def batch(self, keys: Any, mixture: Any) -> "Arrays":
        """The host has sampled these already."""
        return self


class Stack(NamedTuple):
    """The batches of one call's steps, along a new first axis."""

    arrays: Arrays

    def of_step(self, turn: Any) -> Arrays:
        """Returns the batch of the call's step number `turn`."""
        return keras.tree.map_structure(lambda stack: stack[turn], self.arrays)


class ResidentSet(NamedTuple):
    """A training set that stays on the device.

    Attributes:
        members: The rows of the first category's examples, then of the second's, and so on.
        starts: Where each category begins in `members`.
        sizes: How many examples each has.
    """

    arrays: Arrays
    members: Any
    starts: Any
    sizes: Any

    @classmethod
    def of(cls, whole: Batch) -> "ResidentSet":
        # TensorFlow would keep int32 tensors in the host's memory, so these are int64.
        rows = [np.flatnonzero(column) for column in whole.membership.T]
        sizes = np.array([len(category_rows) for category_rows in rows])
        return cls(Arrays.of(whole), np.concatenate(rows), np.cumsum(sizes) - sizes, sizes)

    def of_step(self, turn: Any) -> "ResidentSet":
        return self

    def batch(self, keys: Any, mixture: Any) -> Arrays:
        """Draws a category from the mixture for each key, and then one of its examples."""
        # Inverse-CDF sampling.
        ends = ops.cumsum(mixture)
        passed = hashing.uniform(keys, 0)[:, None] >= ends[:-1] / ends[-1]
        categories = ops.sum(ops.cast(passed, "int32"), axis=1)
        starts, sizes = (ops.cast(ops.take(x, categories), "int32") for x in self[2:])
        rows = ops.take(self.members, starts + hashing.below(keys, 1, sizes))
        drawn = keras.tree.map_structure(lambda x: ops.take(x, rows, axis=0), self.arrays)
        return drawn._replace(labels={**drawn.labels, "category": categories})


#: What a call of several steps samples from, and what one step does.
CallExamples = Stack | ResidentSet
StepExamples = Arrays | ResidentSet
