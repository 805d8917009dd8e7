"""A user's own curriculum, whose answers are checked and put in the loop's types."""

from collections.abc import Mapping

import numpy as np

from serving.common.errors import UserError
from training.common import plugins
from training.curricula.curriculum import Curriculum, Examples, Feedback


class PluggedIn(Curriculum):
    """Stands for the class that `MODULE:CLASS` names."""

    def __init__(self, name: str, categories: tuple[str, ...], seed: int) -> None:
        self._name, self._count = name, len(categories)
        self._own = plugins.load(name)(categories, seed)
        for method in ("mixture", "observe", "get_state", "set_state"):
            found = getattr(self._own, method, None)
            if not callable(found) or getattr(found, "__func__", None) is Curriculum.mixture:
                raise UserError(
                    f"{name}: has no {method}(); derive it from training.curricula.Uniform"
                )
        self.mixture()

    @property
    def weighs(self) -> bool:
        """A user's class need not derive from ours, so it may have no `weigh` at all."""
        weigh = getattr(self._own, "weigh", None)
        return weigh is not None and getattr(weigh, "__func__", None) is not Curriculum.weigh

    def weigh(self, examples: Examples) -> np.ndarray:
        return self._own.weigh(examples) if self.weighs else super().weigh(examples)

    def mixture(self) -> np.ndarray:
        shares = np.array(self._own.mixture(), np.float64)
        if shares.shape != (self._count,) or shares.min() < 0 or not abs(shares.sum() - 1) < 1e-5:
            raise UserError(
                f"{self._name}: mixture() must return {self._count} shares that sum to 1"
            )
        return shares / shares.sum()

    def observe(self, feedback: Feedback) -> dict[str, float]:
        return {name: float(value) for name, value in (self._own.observe(feedback) or {}).items()}

    def get_state(self) -> dict[str, np.ndarray]:
        return {name: np.asarray(value) for name, value in self._own.get_state().items()}

    def set_state(self, state: Mapping[str, np.ndarray]) -> None:
        self._own.set_state(state)
