"""Running means of an example's measures, overall and by category."""

from types import ModuleType
from typing import Any

import numpy as np
from keras import ops

from training.tasks.task import Measures


class Tally:
    """Adds up batches. An example counts towards every category that it is in.

    Attributes:
        sums: A row for the count and each measure; a column for each category, then for all.
        scores: Each example's score, in the order in which they were added.
    """

    def __init__(self, categories: int) -> None:
        self.sums = np.zeros((1 + len(Measures._fields), categories + 1))
        self.scores: list[float] = []

    def add(self, measures: Measures, membership: np.ndarray) -> None:
        self.scores += measures.score.tolist()
        self.sums += batch_sums(np.array(measures, np.float64), membership, library=np)

    @property
    def count(self) -> int:
        return int(self.sums[0, -1])

    @property
    def counts(self) -> np.ndarray:
        return self.sums[0, :-1].astype(int)

    @property
    def overall(self) -> Measures:
        return Measures(*self._means()[:, -1].tolist())

    @property
    def by_category(self) -> Measures:
        """The means, with NaN for a category without examples."""
        return Measures(*self._means()[:, :-1])

    def _means(self) -> np.ndarray:
        return self.sums[1:] / np.where(self.sums[0] > 0, self.sums[0], np.nan)


def batch_sums(measures: Any, membership: Any, library: ModuleType = ops) -> Any:
    """Returns one batch's part of `Tally.sums`.

    Args:
        measures: `(measures, examples)`.
        membership: `(examples, categories)`.
        library: `keras.ops` inside a compiled step, or NumPy on the host.
    """
    ones = library.ones_like(measures[:1])
    rows = library.concatenate([ones, measures], axis=0)
    columns = library.concatenate([membership, library.transpose(ones)], axis=1)
    # A matrix product would be rounded to 10 bits on recent GPUs.
    return library.sum(rows[:, :, None] * columns[None], axis=1)
