"""Learning to teach (Fan et al., 2018): a policy that keeps or drops each example."""

from collections.abc import Mapping

import numpy as np
from scipy.special import expit

from training.curricula.curriculum import Examples, Feedback, Uniform

_HIDDEN = 12
_RATE = 1e-3


def keeping(weights: np.ndarray, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns each example's chance to be kept, and its logit's gradient by the flat weights."""
    ones = np.ones((len(features), 1))
    inputs, second = np.hstack([features, ones]), weights[-_HIDDEN - 1 :]
    hidden = np.tanh(inputs @ weights[: -_HIDDEN - 1].reshape(-1, _HIDDEN))
    by_first = inputs[:, :, None] * ((1 - hidden**2) * second[:-1])[:, None]
    gradient = np.hstack([by_first.reshape(len(features), -1), hidden, ones])
    return expit(hidden @ second[:-1] + second[-1]), gradient


class LearningToTeach(Uniform):
    """REINFORCE with a running-mean baseline and Adam.

    There an episode is a whole run. Here it is a lesson, whose reward is the gain in
    validation accuracy, so that one run gives the policy more than one update.
    """

    def __init__(self, categories: int, seed: int) -> None:
        super().__init__(categories)
        self._seed = seed
        rng, inputs = np.random.default_rng([seed, 4]), categories + 6
        first = rng.normal(0, inputs**-0.5, inputs * _HIDDEN)
        weights = np.concatenate([first, rng.normal(0, 0.1, _HIDDEN), [2.0]])
        self._state: dict[str, np.ndarray] = {
            "weights": weights,
            **{name: np.zeros_like(weights) for name in ("score", "momentum", "velocity")},
            **{name: np.zeros(()) for name in ("batches", "updates", "baseline", "mean_loss")},
            "best_loss": np.array(np.inf),
            "accuracy": np.array(np.nan),
        }

    def weigh(self, examples: Examples) -> np.ndarray:
        state = self._state
        state["batches"] += 1
        state["mean_loss"] += (examples.loss.mean() - state["mean_loss"]) / state["batches"]
        losses = np.tanh([state["mean_loss"] / 2, state["best_loss"] / 2])
        overall = np.tile([examples.progress, *losses], (len(examples.loss), 1))
        own = [examples.membership, examples.confidence, np.tanh(examples.loss / 2)]
        chance, gradient = keeping(state["weights"], np.column_stack([*own, overall]))
        rng = np.random.default_rng([self._seed, int(state["batches"]), 4])
        kept = rng.random(len(chance)) < chance
        state["score"] += (kept - chance) @ gradient
        return kept

    def observe(self, feedback: Feedback) -> dict[str, float]:
        state, measured = self._state, ~np.isnan(feedback.val_accuracy)
        if not measured.any():
            return {}
        accuracy = feedback.val_accuracy[measured].mean()
        reward, logged = float(accuracy - state["accuracy"]), {}
        if not np.isnan(reward):
            self._ascend((reward - state["baseline"]) * state["score"])
            state["baseline"] += (reward - state["baseline"]) / state["updates"]
            logged["reward"] = reward
        state["score"][:], state["accuracy"][()] = 0, accuracy
        state["best_loss"][()] = min(state["best_loss"], feedback.val_loss[measured].mean())
        return logged

    def _ascend(self, gradient: np.ndarray) -> None:
        state = self._state
        state["updates"] += 1
        means = []
        for name, decay, value in (("momentum", 0.9, gradient), ("velocity", 0.999, gradient**2)):
            state[name] += (1 - decay) * (value - state[name])
            means.append(state[name] / (1 - decay ** state["updates"]))
        state["weights"] += _RATE * means[0] / (np.sqrt(means[1]) + 1e-8)

    def get_state(self) -> dict[str, np.ndarray]:
        return {name: value.copy() for name, value in self._state.items()}

    def set_state(self, state: Mapping[str, np.ndarray]) -> None:
        self._state = {name: np.array(state[name]) for name in self._state}
