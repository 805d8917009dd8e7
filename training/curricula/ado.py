"""Adaptive Data Optimization (Jiang et al., 2024): favours the losses that still fall fastest."""

import numpy as np

from keras_relational.teacher.policy import in_proportion
from training.curricula.curriculum import Feedback
from training.curricula.revising import InTurns

_EXPONENTS = np.linspace(0.05, 0.8, 16)
#: As in the paper: how much of its two moving averages is the newest value, and the least share.
_NEWEST, _LEAST_SHARE = 0.1, 0.01
#: The part of the run that is uniform, since a curve needs some points.
_WARM_UP = 0.1


def reducible_slope(seen: np.ndarray, losses: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Fits `loss = e + b n^-a` to each category, and returns `a (loss - e)` at the last `n`.

    The paper fits by L-BFGS. For a given `a` the fit is linear, so a grid of exponents does here.

    Args:
        seen: `n`, the examples of all categories up to each turn.
        losses: `(turns, categories)`.
        counts: How many examples each loss is the mean of.
    """
    weights = counts / np.maximum(counts.sum(axis=0), 1)
    x = (seen / seen[-1])[:, None] ** -_EXPONENTS[:, None, None]  # (exponents, turns, 1)

    def mean(values: np.ndarray) -> np.ndarray:
        return (weights * values).sum(axis=-2, keepdims=True)

    b = mean((x - mean(x)) * losses) / (mean((x - mean(x)) ** 2) + 1e-12)
    b = b.clip(0, mean(losses) / (mean(x) + 1e-12))  # so that neither b nor e is negative
    best = mean((mean(losses) + b * (x - mean(x)) - losses) ** 2)[:, 0].argmin(axis=0)
    return _EXPONENTS[best] * b[best, 0, np.arange(len(best))]


class Ado(InTurns):
    """Its prior is uniform. It reads training losses alone."""

    def __init__(self, categories: int) -> None:
        uniform, none = np.full(categories, 1 / categories), np.zeros((0, categories))
        super().__init__(
            categories, losses=none, counts=none, recent=uniform, mean=uniform, updates=np.array(0)
        )

    def next_mixture(self, turn: Feedback) -> np.ndarray:
        memory = self.memory
        losses = memory["losses"] = np.vstack([memory["losses"], turn.train_loss])
        counts = memory["counts"] = np.vstack([memory["counts"], turn.drawn])
        if turn.progress < _WARM_UP:
            return self.mixture()
        slopes = reducible_slope(counts.sum(axis=1).cumsum(), losses, counts)
        preferred = in_proportion(np.sqrt(memory["recent"]) * slopes, floor=0)
        mixture = _NEWEST * preferred + (1 - _NEWEST) * memory["mean"]
        mixture = in_proportion(mixture.clip(_LEAST_SHARE), floor=0)
        memory["updates"] = memory["updates"] + 1
        memory["mean"] = memory["mean"] + (preferred - memory["mean"]) / (memory["updates"] + 1)
        memory["recent"] = _NEWEST * mixture + (1 - _NEWEST) * memory["recent"]
        return mixture
