"""Curricula that sample uniformly, and weigh each example."""

import numpy as np
from scipy.special import expit

from training.curricula.curriculum import Examples, Feedback, Uniform

_DECAY = 0.9
#: The hidden units and the learning rate of `LearningToTeach`'s policy.
_HIDDEN, _RATE = 12, 1e-3


class _ByLoss(Uniform):
    """Keeps a moving average of a percentile of the batches' losses (Jiang et al., 2018)."""

    def __init__(self, categories: int, percentile: float) -> None:
        super().__init__(categories)
        self._percentile, self.state_arrays = percentile, {"threshold": np.array(np.nan)}

    def _excess(self, examples: Examples) -> np.ndarray:
        """Takes in a batch, and returns each loss less the average."""
        newest = float(np.percentile(examples.loss, self._percentile))
        threshold = self.state_arrays["threshold"]
        before = newest if np.isnan(threshold) else threshold
        threshold[()] = _DECAY * before + (1 - _DECAY) * newest
        return examples.loss - float(threshold)


class SelfPaced(_ByLoss):
    def weigh(self, examples: Examples) -> np.ndarray:
        return self._excess(examples) <= 0


class HardMining(_ByLoss):
    def weigh(self, examples: Examples) -> np.ndarray:
        return self._excess(examples) >= 0


class Focal(Uniform):
    def weigh(self, examples: Examples) -> np.ndarray:
        return (1 - np.exp(-examples.loss)) ** 2


class MentorNetPd(_ByLoss):
    """Applies the predefined curriculum itself, which MentorNet's small network is fitted to."""

    def weigh(self, examples: Examples) -> np.ndarray:
        excess, percent = self._excess(examples), int(100 * examples.progress + 1e-9)
        if percent <= 18:
            return np.ones(len(excess))
        return excess <= 0 if percent < 90 else np.clip(1 - excess, 0, 1)


def keeping(weights: np.ndarray, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns each example's chance to be kept, and its logit's gradient by the flat weights."""
    ones = np.ones((len(features), 1))
    inputs, second = np.hstack([features, ones]), weights[-_HIDDEN - 1 :]
    hidden = np.tanh(inputs @ weights[: -_HIDDEN - 1].reshape(-1, _HIDDEN))
    by_first = inputs[:, :, None] * ((1 - hidden**2) * second[:-1])[:, None]
    gradient = np.hstack([by_first.reshape(len(features), -1), hidden, ones])
    return expit(hidden @ second[:-1] + second[-1]), gradient


class LearningToTeach(Uniform):
    """A policy that keeps or drops each example (Fan et al., 2018), by REINFORCE with Adam.

    There an episode is a whole run. Here it is a lesson, so that one run gives the policy more than
    one update. Its reward is the gain in validation accuracy, less the running mean of those.
    """

    def __init__(self, categories: int, seed: int) -> None:
        super().__init__(categories)
        self._seed = seed
        rng, inputs = np.random.default_rng([seed, 4]), categories + 6
        first = rng.normal(0, inputs**-0.5, inputs * _HIDDEN)
        weights = np.concatenate([first, rng.normal(0, 0.1, _HIDDEN), [2.0]])
        self.state_arrays = {
            "weights": weights,
            **{name: np.zeros_like(weights) for name in ("score", "momentum", "velocity")},
            **{name: np.zeros(()) for name in ("batches", "updates", "baseline", "mean_loss")},
            "best_loss": np.array(np.inf),
            "accuracy": np.array(np.nan),
        }

    def weigh(self, examples: Examples) -> np.ndarray:
        state = self.state_arrays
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
        state, measured = self.state_arrays, ~np.isnan(feedback.val_accuracy)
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
        state = self.state_arrays
        state["updates"] += 1
        means = []
        for name, decay, value in (("momentum", 0.9, gradient), ("velocity", 0.999, gradient**2)):
            state[name] += (1 - decay) * (value - state[name])
            means.append(state[name] / (1 - decay ** state["updates"]))
        state["weights"] += _RATE * means[0] / (np.sqrt(means[1]) + 1e-8)
