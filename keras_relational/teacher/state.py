"""The teacher's state: moving averages of each category's losses and accuracy.

Categories lie along the last axis. Any axes before it hold students that are taught side by side.
"""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

#: The parts of a run after which an observation counts half. So averages suit a run of any length.
_RECENT, _LONG, _VALIDATION = 0.04, 0.15, 0.1
#: The validation examples that a category is taken to have, where the feedback does not say.
_USUAL_COUNT = 20


@dataclass
class TeacherState:
    """Sums in which old observations fade. Each has its weight in its first row.

    Attributes:
        progress: The part of the run that was over at the last turn, and at the last validation.
        start: The confidence in the first turn, over all categories. It stands for chance.
        drawn: The training examples so far.
        val_count: The validation examples.
        recent: Training examples, their confidence and their loss, over the last few turns.
        long: The same over a longer time.
        validation: Validation passes, their accuracy, and the log of training loss over their loss.
    """

    progress: np.ndarray
    start: np.ndarray
    drawn: np.ndarray
    val_count: np.ndarray
    recent: np.ndarray
    long: np.ndarray
    validation: np.ndarray

    @classmethod
    def zeros(cls, *shape: int) -> Self:
        return cls(
            progress=np.zeros(2),
            start=np.zeros(shape),
            drawn=np.zeros(shape),
            val_count=np.zeros(shape),
            recent=np.zeros((3, *shape)),
            long=np.zeros((3, *shape)),
            validation=np.zeros((3, *shape)),
        )

    def arrays(self) -> dict[str, np.ndarray]:
        return {field.name: np.array(getattr(self, field.name)) for field in fields(self)}

    def update(
        self,
        *,
        progress: float,
        drawn: np.ndarray,
        train_loss: np.ndarray,
        confidence: np.ndarray,
        val_loss: np.ndarray,
        val_accuracy: np.ndarray,
        val_count: np.ndarray | None,
    ) -> None:
        """Takes in each category's means since the last call. What was not measured is NaN."""
        sums = drawn * np.nan_to_num([np.ones(drawn.shape), confidence, train_loss])
        if not self.drawn.any():
            self.start = np.broadcast_to(_pooled(sums)[0], self.start.shape).copy()
        # A run that is resumed with more steps goes back in its progress.
        since_turn, since_validation = np.abs(progress - self.progress)
        self.drawn = self.drawn + drawn
        self.recent = self.recent * 0.5 ** (since_turn / _RECENT) + sums
        self.long = self.long * 0.5 ** (since_turn / _LONG) + sums
        self.progress[0] = progress

        measured = np.isfinite(val_loss) & np.isfinite(val_accuracy)
        if measured.any():
            gap = np.log((self.recent_means[1] + 0.1) / (val_loss + 0.1))
            found = np.where(measured, [np.ones_like(gap), val_accuracy, gap], 0)
            self.validation = self.validation * 0.5 ** (since_validation / _VALIDATION) + found
            counts = _USUAL_COUNT if val_count is None else val_count
            self.val_count = np.where(measured, counts, 0.0)
            self.progress[1] = progress

    @property
    def long_means(self) -> np.ndarray:
        """Training confidence and loss. A category with few examples leans on the others'."""
        return _means(self.long, prior=_pooled(self.long), prior_weight=1)

    @property
    def recent_means(self) -> np.ndarray:
        """The same of late. A category with few examples leans on its own past."""
        return _means(self.recent, prior=self.long_means, prior_weight=4)

    def features(self) -> np.ndarray:
        """Returns the agent's state, `(..., categories, features)`, each within about [-1, 1]."""
        recent, long = self.recent_means[0], self.long_means[0]
        accuracy, gap = _means(self.validation, np.array([recent, 0 * recent]), prior_weight=1e-6)
        room = 1.01 - self.start
        gain, long_gain = (recent - self.start) / room, (long - self.start) / room
        slope = np.tanh(3 * (recent - long) / (1.02 - long))
        columns = [
            # How well it is known, also against the others.
            2 * recent - 1,
            _against_others(1.02 - recent),
            _against_others(1.05 - accuracy),
            # Whether it has left chance. A slow category creeps up, and a hopeless one does not.
            _magnified(gain),
            _magnified(long_gain),
            _magnified((accuracy - self.start) / room / 4),
            long_gain.clip(0) / (long_gain.max(axis=-1, keepdims=True).clip(0) + 0.03),
            slope,
            # Wrong labels put training loss above validation loss. Memorising puts it below.
            np.tanh(2 * gap),
            np.tanh(2 * (gap - _mean(gap))),
            # How much it counts, what it has been given, and so how sure the above are.
            _against_others(self.val_count + 0.5),
            _against_others(self.drawn + 1),
            _against_others(self.recent[0] + 1),
            np.log1p(self.long[0]) / 4 - 1,
            np.log1p(self.val_count) / 4,
            # The run as a whole.
            _magnified(_mean(long_gain)),
            _mean(slope),
            4 * recent.std(axis=-1, keepdims=True),
            2 * self.start - 1,
            2 * self.progress[0] - 1,
            2 / recent.shape[-1],
        ]
        return np.stack(np.broadcast_arrays(*columns), axis=-1).astype(np.float32)


def _means(sums: np.ndarray, prior: np.ndarray, prior_weight: float) -> np.ndarray:
    return (sums[1:] + prior_weight * prior) / (sums[0] + prior_weight)


def _pooled(sums: np.ndarray) -> np.ndarray:
    totals = sums.sum(axis=-1, keepdims=True)
    return totals[1:] / (totals[0] + 1e-9)


def _mean(values: np.ndarray) -> np.ndarray:
    return values.mean(axis=-1, keepdims=True)


def _against_others(positive: np.ndarray) -> np.ndarray:
    return np.tanh(np.log(positive / _mean(positive)))


def _magnified(gain: np.ndarray) -> np.ndarray:
    """Spreads out the gains near 0, and keeps 1 near 1."""
    return np.arcsinh(gain / 0.02).clip(-4.6) / 4.6
