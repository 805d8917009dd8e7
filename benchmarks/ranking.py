"""The methods and measures that the guide's benchmarks on tables and on pictures share."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops
from scipy.stats import pearsonr, rankdata
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

#: From lists of objects, `(lists, length, ...)`, to logits `(lists, length, length)` that object
#: i has a larger target than object j.
Ranker = Callable[[np.ndarray], np.ndarray]


class Pairs(NamedTuple):
    """Training pairs, and whether `a` has the larger target."""

    a: np.ndarray
    b: np.ndarray
    larger: np.ndarray


def all_pairs(judge: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> Ranker:
    def ranker(lists: np.ndarray) -> np.ndarray:
        a, b = np.broadcast_arrays(lists[:, :, None], lists[:, None])
        logits = judge(*(x.reshape(-1, *lists.shape[2:]) for x in (a, b)))
        return logits.reshape(a.shape[:3])

    return ranker


class Network:
    """Trains one compiled model again and again, since compiling takes longer than training."""

    def __init__(self, build: Callable[[], keras.Model], steps: int) -> None:
        self._build, self._steps, self._model = build, steps, build()
        optimizer = keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(0.01, steps))
        loss = keras.losses.BinaryCrossentropy(from_logits=True)
        self._model.compile(optimizer, loss, steps_per_execution=50, jit_compile=False)

    def fit(self, inputs: Any, labels: np.ndarray) -> keras.Model:
        """Starts from new weights, and goes through the examples once."""
        self._model.set_weights(self._build().get_weights())
        for variable in self._model.optimizer.variables:
            variable.assign(ops.zeros_like(variable))
        batch_size = len(labels) // self._steps
        self._model.fit(inputs, labels, batch_size=batch_size, shuffle=False, verbose=0)
        return self._model

    def __call__(self, pairs: Pairs) -> Ranker:
        model = self.fit([pairs.a, pairs.b], pairs.larger)
        return all_pairs(lambda a, b: model.predict_on_batch([a, b]))


def linear(pairs: Pairs, **settings: Any) -> Ranker:
    """Fits a logistic regression to the difference of the objects."""
    model = LogisticRegression(fit_intercept=False, max_iter=1000, **settings)
    model.fit(_flat(pairs.a - pairs.b), pairs.larger)
    return all_pairs(lambda a, b: model.decision_function(_flat(a - b)))


def trees(pairs: Pairs, **settings: Any) -> Ranker:
    """Fits gradient-boosted trees to both objects and their difference."""

    def columns(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.hstack([_flat(a), _flat(b), _flat(a - b)])

    model = HistGradientBoostingClassifier(**settings).fit(columns(pairs.a, pairs.b), pairs.larger)
    return all_pairs(lambda a, b: model.decision_function(columns(a, b)))


def _flat(objects: np.ndarray) -> np.ndarray:
    return objects.reshape(len(objects), -1)


def pair_accuracy(ranker: Ranker, x: np.ndarray, y: np.ndarray) -> float:
    return float(np.mean((ranker(x)[:, 0, 1] > 0) == (y[:, 0] > y[:, 1])))


def list_correlation(ranker: Ranker, x: np.ndarray, y: np.ndarray) -> float:
    """Orders a list by each row's summed logits against the others, in both orders."""
    logits = ranker(x)
    scores = logits.sum(axis=2) - logits.sum(axis=1)
    spearman = pearsonr(rankdata(scores, axis=1), rankdata(y, axis=1), axis=1).statistic
    return float(np.mean(np.nan_to_num(spearman)))


def print_table(title: str, rows: Mapping[str, Mapping[str, Sequence[float]]]) -> None:
    """Prints Markdown: in each cell the mean of the seeds, and their standard deviation."""
    columns = next(iter(rows.values()))
    print(f"\n| {title} | {' | '.join(columns)} |\n|---{'|---' * len(columns)}|")
    for name, row in rows.items():
        cells = [f"{np.mean(x):.1f} ({np.std(x):.1f})" for x in row.values()]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
