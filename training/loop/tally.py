"""What is measured on examples: running means, overall and by category, and the calibration."""

from types import ModuleType
from typing import Any

import numpy as np
from keras import ops

from training.tasks.task import Measures

#: A validation set without a single error would otherwise ask for a temperature of 0.
_TEMPERATURES = np.geomspace(0.5, 4, 61)
#: Fewer puzzles than this may all be right by luck, so they never make a model surer.
_ENOUGH_TO_SHARPEN = 200


class Tally:
    """Adds up batches. An example counts towards every category that it is in.

    Attributes:
        sums: A row for the count and each measure; a column for each category, then for all.
    """

    def __init__(self, categories: int) -> None:
        self.sums = np.zeros((1 + len(Measures._fields), categories + 1))
        self._batches: list[dict[str, np.ndarray]] = []

    def add(self, found: dict[str, np.ndarray]) -> None:
        """Adds what `Program.evaluate` has found in a batch."""
        self._batches.append({name: x for name, x in found.items() if name != "membership"})
        self.sums += batch_sums(found["measures"].T.astype(np.float64), found["membership"], np)

    def each(self, name: str) -> np.ndarray:
        """Returns the `measures`, `logits` or `answers` of all examples, in order."""
        return np.concatenate([found[name] for found in self._batches])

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


def fit_temperature(logits: np.ndarray, answers: np.ndarray) -> float:
    """Temperature scaling (Guo et al.): the divisor of logits that makes the answers likeliest."""
    scaled = logits.astype(np.float64) / _TEMPERATURES[:, None, None]
    losses = np.logaddexp.reduce(scaled, axis=-1) - scaled[:, np.arange(len(answers)), answers]
    best = round(float(_TEMPERATURES[losses.mean(axis=1).argmin()]), 3)
    return best if len(answers) >= _ENOUGH_TO_SHARPEN else max(best, 1.0)
