"""Finds the categories that a teacher gave up on, as against those that were mastered."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

#: The lessons' records, as in `metrics.jsonl`.
History = Sequence[dict[str, Any]]

#: A category is given up on if it gets less than this much of the uniform share,
_LOW_SHARE = 0.5
#: and its accuracy is this far below that of the mixture, in training or in validation.
_FAR_BELOW = 0.15
#: With few examples, luck can open such a gap. So it must also exceed this many standard errors.
_BEYOND_LUCK = 2


class GivenUp(NamedTuple):
    """A category's means over the last third of a run, or NaN. `share` is 1 when uniform."""

    name: str
    share: float
    train_accuracy: float
    val_accuracy: float


def by_lesson(history: History, key: str) -> np.ndarray:
    """Returns `(lessons, categories)`, with NaN where a record has no value."""
    names = history[0]["mixture"]
    return np.array([[record.get(key, {}).get(x, np.nan) for x in names] for record in history])


def _examples_measured(history: History) -> np.ndarray:
    """Returns the training and validation examples of each category, masked where not recorded."""
    # Every lesson draws its own training examples, but validates on the same ones.
    drawn = by_lesson(history, "drawn").sum(axis=0)
    return np.ma.masked_invalid([drawn, by_lesson(history, "val_count_by_category")[-1]])


def given_up(history: History) -> list[GivenUp]:
    names, late = list(history[0]["mixture"]), history[2 * len(history) // 3 :]
    shares = by_lesson(late, "mixture").mean(axis=0) * len(names)
    accuracies = np.ma.masked_invalid(
        [by_lesson(late, f"{split}_accuracy_by_category") for split in ("train", "val")]
    ).mean(axis=1)
    taught = np.ma.average(accuracies, axis=1, weights=shares, keepdims=True)
    standard_error = np.ma.sqrt(taught * (1 - taught) / _examples_measured(late))
    margin = np.maximum(_FAR_BELOW, _BEYOND_LUCK * standard_error.filled(0))
    behind = (accuracies < taught - margin).filled(False).any(axis=0)
    return [
        GivenUp(names[index], float(shares[index]), *accuracies.filled(np.nan)[:, index].tolist())
        for index in np.flatnonzero(behind & (shares < _LOW_SHARE))
    ]
