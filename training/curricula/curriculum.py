"""The interface between a curriculum and the training loop."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Feedback:
    """How the student stands after a lesson. Each array has one value a category.

    A mean over no examples is NaN. Nothing here comes from the test split.

    Attributes:
        progress: The part of the run that is over, from 0 to 1.
        drawn: How many of the lesson's training examples were in the category.
        train_loss: Their mean loss.
        confidence: The mean probability that the student gave their right answers.
        val_loss: The mean loss on the validation split.
        val_accuracy: The accuracy on the validation split.
        val_count: How many validation examples are in the category, if that is known.
    """

    progress: float
    drawn: np.ndarray
    train_loss: np.ndarray
    confidence: np.ndarray
    val_loss: np.ndarray
    val_accuracy: np.ndarray
    val_count: np.ndarray | None = None


@dataclass(frozen=True)
class Examples:
    """A training batch, as the student sees it in inference just before it learns from it.

    Attributes:
        progress: The part of the run that is over, from 0 to 1.
        loss: Each example's loss, without auxiliary terms.
        confidence: The probability that the student gives its right answer.
        membership: Boolean `(examples, categories)`.
    """

    progress: float
    loss: np.ndarray
    confidence: np.ndarray
    membership: np.ndarray


class Curriculum:
    """Training goes in lessons: some steps on a mixture, then a validation pass.

    A curriculum may also override `weigh`. That costs one more forward pass a step.

    Attributes:
        revises: Whether the mixture is also to change between the turns of a lesson.
        state_arrays: What `get_state` saves and `set_state` restores, unless those are overridden.
    """

    revises = False
    state_arrays: dict[str, np.ndarray] = {}  # noqa: RUF012

    @property
    def weighs(self) -> bool:
        """Whether `weigh` is overridden, and so has to be called before each step."""
        return type(self).weigh is not Curriculum.weigh

    @property
    def validates_turn(self) -> bool:
        """Whether the current turn is to end with a validation pass."""
        return False

    def review(self, feedback: Feedback) -> None:
        """Ends a turn. The feedback is of the lesson so far. What was not validated is NaN."""

    def lesson_mixture(self) -> np.ndarray:
        """Returns the mean of the mixtures that the current lesson has had."""
        return self.mixture()

    def weigh(self, examples: Examples) -> np.ndarray:
        """Returns a factor for each example's loss."""
        return np.ones(len(examples.loss))

    def mixture(self) -> np.ndarray:
        """Returns each category's share of the current lesson. The shares sum to 1."""
        raise NotImplementedError(f"{type(self).__name__} must define mixture()")

    def observe(self, feedback: Feedback) -> dict[str, float]:
        """Ends the lesson and chooses the next mixture. Returns figures to log."""
        return {}

    def get_state(self) -> dict[str, np.ndarray]:
        """Returns all that is needed to resume, as plain arrays."""
        return {name: np.array(value) for name, value in self.state_arrays.items()}

    def set_state(self, state: Mapping[str, np.ndarray]) -> None:
        self.state_arrays = {name: np.array(state[name]) for name in self.state_arrays}


class Uniform(Curriculum):
    """Gives every category the same share, always."""

    def __init__(self, categories: int) -> None:
        self._categories = categories

    def mixture(self) -> np.ndarray:
        return np.full(self._categories, 1 / self._categories)
