"""Curricula that set the shares from each category's state, several times in a lesson.

A batch is measured before the student learns from it. So the training loss on new puzzles is
held-out data that costs nothing, and a curriculum need not wait for the next validation pass.
"""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from keras_relational.teacher.policy import in_proportion
from keras_relational.teacher.state import TeacherState, training_sums
from training.curricula.curriculum import Curriculum, Feedback

#: The part of a rival's mixture that stays uniform.
_RIVALS_FLOOR = 0.2


class Revising(Curriculum):
    """Starts uniformly, and calls `shares` after every turn."""

    def __init__(self, categories: int) -> None:
        self._state = TeacherState.zeros(categories)
        # A row for each turn of the current lesson, and the training sums of its finished turns.
        self._mixtures = np.full((1, categories), 1 / categories)
        self._reviewed = np.zeros((3, categories))

    @abstractmethod
    def shares(self, state: TeacherState) -> np.ndarray:
        """Returns the next mixture, for each student that `state` holds."""

    @property
    def revises(self) -> bool:
        return True

    def mixture(self) -> np.ndarray:
        return self._mixtures[-1]

    def lesson_mixture(self) -> np.ndarray:
        return self._mixtures.mean(axis=0)

    def review(self, feedback: Feedback) -> None:
        so_far = training_sums(feedback.drawn, feedback.confidence, feedback.train_loss)
        drawn, *sums = so_far - self._reviewed
        confidence, loss = np.divide(sums, np.maximum(drawn, 1))
        turn = replace(feedback, drawn=drawn, confidence=confidence, train_loss=loss)
        self._state.update(**vars(turn))
        self._mixtures = np.vstack([self._mixtures, self.shares(self._state)])
        self._reviewed = so_far

    def observe(self, feedback: Feedback) -> dict[str, float]:
        self.review(feedback)
        self._mixtures, self._reviewed = self._mixtures[-1:], np.zeros_like(self._reviewed)
        return {}

    def get_state(self) -> dict[str, np.ndarray]:
        return {"mixtures": self._mixtures, "reviewed": self._reviewed, **self._state.arrays()}

    def set_state(self, state: Mapping[str, np.ndarray]) -> None:
        self._mixtures, self._reviewed = np.array(state["mixtures"]), np.array(state["reviewed"])
        self._state = TeacherState(**{x: np.array(state[x]) for x in self._state.arrays()})


class FollowLoss(Revising):
    """Gives each category a share in proportion to its smoothed training loss."""

    def shares(self, state: TeacherState) -> np.ndarray:
        return in_proportion(state.recent_means[1].clip(0), _RIVALS_FLOOR)


class LearningProgress(Revising):
    """The bandit of Matiisen et al.: it favours what changes fastest, for better or for worse."""

    def shares(self, state: TeacherState) -> np.ndarray:
        slope = state.recent_means[0] - state.long_means[0]
        return in_proportion(np.abs(slope), _RIVALS_FLOOR)
