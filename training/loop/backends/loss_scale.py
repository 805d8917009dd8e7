"""Dynamic loss scaling (Micikevicius et al., "Mixed Precision Training")."""

import keras
import numpy as np

_FIRST, _LEAST, _MOST = 2.0**15, 2.0**-14, 2.0**24
#: The steps without an overflow after which the factor doubles.
_PATIENCE = 2000


class LossScale:
    """A factor on the loss that keeps small float16 gradients from rounding to zero.

    Keras's `LossScaleOptimizer` would do this inside the update. Here the gradients have to be
    true before that, to be clipped by the whole batch's norm, and all replicas have to skip
    the same steps.
    """

    def __init__(self) -> None:
        self.factor, self._calm_steps = _FIRST, 0

    @property
    def exhausted(self) -> bool:
        """Whether gradients overflow at so small a factor that scaling cannot be the cause."""
        return self.factor < _LEAST

    def update(self, finite: bool) -> None:
        """Takes in whether a step's gradients were finite. If not, its update was skipped."""
        if not finite:
            self.factor, self._calm_steps = self.factor / 2, 0
        elif self._calm_steps + 1 < _PATIENCE:
            self._calm_steps += 1
        else:
            self.factor, self._calm_steps = min(self.factor * 2, _MOST), 0

    def get_state(self) -> np.ndarray:
        return np.array([self.factor, self._calm_steps])

    def set_state(self, state: np.ndarray) -> None:
        self.factor, self._calm_steps = float(state[0]), int(state[1])


def loss_scale_for(model: keras.Model) -> LossScale | None:
    """Only float16 needs one: bfloat16 has float32's range."""
    return LossScale() if model.compute_dtype == "float16" else None
