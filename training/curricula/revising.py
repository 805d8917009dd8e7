"""Curricula that set the shares several times in a lesson, after each *turn*.

A batch is measured before the student learns from it. So the training loss on new puzzles is
held-out data that costs nothing, and a curriculum need not wait for the next validation pass.
"""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from training.curricula.curriculum import Curriculum, Feedback

#: The exponents that ADO tries.
_EXPONENTS = np.linspace(0.05, 0.8, 16)
#: As in ADO's paper: the newest value's part in its two moving averages, and the least share.
_NEWEST, _LEAST_SHARE = 0.1, 0.01
#: The part of the run that is uniform, since a curve needs some points.
_WARM_UP = 0.1

#: A category's share of its own burst in Aioli.
_BURST_SHARE = 0.75
#: The bursts take one in this many parts of a round.
_PARTS = 4
#: The most by which a round changes a category's logit.
_STEP = 1.0


class InTurns(Curriculum):
    """Starts uniformly, and calls `next_mixture` after every turn."""

    revises = True

    def __init__(self, categories: int, **state: np.ndarray) -> None:
        self.state_arrays = state
        # A row for each turn of the current lesson, and the training sums of its finished turns.
        state["mixtures"] = np.full((1, categories), 1 / categories)
        state["reviewed"] = np.zeros((3, categories))

    def next_mixture(self, turn: Feedback) -> np.ndarray:
        """Takes the feedback on the last turn alone."""
        raise NotImplementedError

    def mixture(self) -> np.ndarray:
        return self.state_arrays["mixtures"][-1]

    def lesson_mixture(self) -> np.ndarray:
        return self.state_arrays["mixtures"].mean(axis=0)

    def review(self, feedback: Feedback) -> None:
        state, means = self.state_arrays, [feedback.confidence, feedback.train_loss]
        so_far = feedback.drawn * np.nan_to_num([np.ones_like(feedback.drawn), *means])
        drawn, *sums = so_far - state["reviewed"]
        confidence, loss = np.divide(sums, np.maximum(drawn, 1))
        turn = replace(feedback, drawn=drawn, confidence=confidence, train_loss=loss)
        state["mixtures"] = np.vstack([state["mixtures"], self.next_mixture(turn)])
        state["reviewed"] = so_far

    def observe(self, feedback: Feedback) -> dict[str, float]:
        self.review(feedback)
        state = self.state_arrays
        state["mixtures"] = state["mixtures"][-1:]
        state["reviewed"] = np.zeros((3, len(feedback.drawn)))
        return {}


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


def _normalised(weights: np.ndarray) -> np.ndarray:
    return (weights + 1e-9) / (weights + 1e-9).sum()


class Ado(InTurns):
    """Adaptive Data Optimization (Jiang et al., 2024): favours the losses that still fall fastest.

    Its prior is uniform. It reads training losses alone.
    """

    def __init__(self, categories: int) -> None:
        uniform, none = np.full(categories, 1 / categories), np.zeros((0, categories))
        super().__init__(
            categories, losses=none, counts=none, recent=uniform, mean=uniform, updates=np.array(0)
        )

    def next_mixture(self, turn: Feedback) -> np.ndarray:
        state = self.state_arrays
        losses = state["losses"] = np.vstack([state["losses"], turn.train_loss])
        counts = state["counts"] = np.vstack([state["counts"], turn.drawn])
        if turn.progress < _WARM_UP:
            return self.mixture()
        slopes = reducible_slope(counts.sum(axis=1).cumsum(), losses, counts)
        preferred = _normalised(np.sqrt(state["recent"]) * slopes)
        mixture = _NEWEST * preferred + (1 - _NEWEST) * state["mean"]
        mixture = _normalised(mixture.clip(_LEAST_SHARE))
        state["updates"] = state["updates"] + 1
        state["mean"] = state["mean"] + (preferred - state["mean"]) / (state["updates"] + 1)
        state["recent"] = _NEWEST * mixture + (1 - _NEWEST) * state["recent"]
        return mixture


class Aioli(InTurns):
    """Aioli (Chen et al., 2024): short bursts show what each category does for the validation loss.

    A round has a burst of one turn for each category, in random order, then the new mixture.
    """

    def __init__(self, categories: int, seed: int) -> None:
        zeros = np.zeros(categories)
        super().__init__(
            categories, turns=np.array(0), loss=np.zeros(()), falls=zeros, logits=zeros
        )
        self._seed, self._count = seed, categories

    @property
    def validates_turn(self) -> bool:
        """A round's first turn gives the loss before the bursts."""
        return int(self.state_arrays["turns"]) % (_PARTS * self._count) <= self._count

    def next_mixture(self, turn: Feedback) -> np.ndarray:
        state, count = self.state_arrays, self._count
        number, place = divmod(int(state["turns"]), _PARTS * count)
        order = np.random.default_rng([self._seed, number, 5]).permutation(count)
        if self.validates_turn:
            loss = np.nansum(turn.val_loss)
            if place:
                is_burst = np.arange(count) == order[place - 1]
                state["falls"] = np.where(is_burst, state["loss"] - loss, state["falls"])
            state["loss"] = loss
        state["turns"] = state["turns"] + 1
        if place < count and count > 1:
            others = (1 - _BURST_SHARE) / (count - 1)
            return np.where(np.arange(count) == order[place], _BURST_SHARE, others)
        if place == count:
            # The paper solves for each category's effect on each loss, and sums over the losses.
            # All bursts have one shape, so that sum is the burst's fall, scaled and shifted.
            gains = state["falls"] - state["falls"].mean()
            state["logits"] = state["logits"] + _STEP * gains / (np.abs(gains).max() + 1e-12)
        return softmax(state["logits"])
