"""Curricula that sample uniformly and weigh each example by its loss (Jiang et al., 2018)."""

from collections.abc import Mapping

import numpy as np

from training.curricula.curriculum import Examples, Uniform

_DECAY = 0.9


class _ByLoss(Uniform):
    """Keeps a moving average of a percentile of the batches' losses."""

    def __init__(self, categories: int, percentile: float) -> None:
        super().__init__(categories)
        self._percentile, self._threshold = percentile, np.nan

    def _excess(self, examples: Examples) -> np.ndarray:
        """Takes in a batch, and returns each loss less the average."""
        newest = float(np.percentile(examples.loss, self._percentile))
        before = newest if np.isnan(self._threshold) else self._threshold
        self._threshold = _DECAY * before + (1 - _DECAY) * newest
        return examples.loss - self._threshold

    def get_state(self) -> dict[str, np.ndarray]:
        return {"threshold": np.array(self._threshold)}

    def set_state(self, state: Mapping[str, np.ndarray]) -> None:
        self._threshold = float(state["threshold"])


class SelfPaced(_ByLoss):
    def weigh(self, examples: Examples) -> np.ndarray:
        return self._excess(examples) <= 0


class HardMining(_ByLoss):
    def weigh(self, examples: Examples) -> np.ndarray:
        return self._excess(examples) >= 0


class Focal(_ByLoss):
    def weigh(self, examples: Examples) -> np.ndarray:
        return (1 - np.exp(-examples.loss)) ** 2


class MentorNetPd(_ByLoss):
    """Applies the predefined curriculum itself, which MentorNet's small network is fitted to."""

    def weigh(self, examples: Examples) -> np.ndarray:
        excess, percent = self._excess(examples), int(100 * examples.progress + 1e-9)
        if percent <= 18:
            return np.ones(len(excess))
        return excess <= 0 if percent < 90 else np.clip(1 - excess, 0, 1)
