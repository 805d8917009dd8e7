"""Curricula that set the shares several times in a lesson, after each *turn*.

A batch is measured before the student learns from it. So the training loss on new puzzles is
held-out data that costs nothing, and a curriculum need not wait for the next validation pass.
"""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from keras_relational.teacher.policy import next_mixture, shipped_actor
from keras_relational.teacher.state import TeacherState, training_sums
from serving.common.errors import UserError
from training.curricula.curriculum import Curriculum, Feedback


class InTurns(Curriculum):
    """Starts uniformly, and calls `next_mixture` after every turn.

    Attributes:
        memory: All that a subclass needs to resume.
    """

    def __init__(self, categories: int, **memory: np.ndarray) -> None:
        self.memory = memory
        # A row for each turn of the current lesson, and the training sums of its finished turns.
        self._mixtures = np.full((1, categories), 1 / categories)
        self._reviewed = np.zeros((3, categories))

    @abstractmethod
    def next_mixture(self, turn: Feedback) -> np.ndarray:
        """Takes the feedback on the last turn alone."""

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
        self._mixtures = np.vstack([self._mixtures, self.next_mixture(turn)])
        self._reviewed = so_far

    def observe(self, feedback: Feedback) -> dict[str, float]:
        self.review(feedback)
        self._mixtures, self._reviewed = self._mixtures[-1:], np.zeros_like(self._reviewed)
        return {}

    def get_state(self) -> dict[str, np.ndarray]:
        memory = {name: np.array(value) for name, value in self.memory.items()}
        return {"mixtures": self._mixtures, "reviewed": self._reviewed, **memory}

    def set_state(self, state: Mapping[str, np.ndarray]) -> None:
        self._mixtures, self._reviewed = np.array(state["mixtures"]), np.array(state["reviewed"])
        self.memory = {name: np.array(state[name]) for name in self.memory}


class ByState(InTurns):
    """Decides from the moving averages in a `TeacherState`."""

    def __init__(self, categories: int) -> None:
        super().__init__(categories, **TeacherState.zeros(categories).arrays())

    @abstractmethod
    def shares(self, state: TeacherState) -> np.ndarray:
        """Returns the next mixture, for each student that `state` holds."""

    def next_mixture(self, turn: Feedback) -> np.ndarray:
        state = TeacherState(**self.memory)
        state.update(**vars(turn))
        self.memory = state.arrays()
        return self.shares(state)


class NumpyTeacher(ByState):
    """The default teacher where tf-agents is not installed. Its checkpoints are the same."""

    def __init__(self, categories: int) -> None:
        super().__init__(categories)
        self._actor = shipped_actor()

    def shares(self, state: TeacherState) -> np.ndarray:
        return next_mixture(state, self._actor)

    def get_state(self) -> dict[str, np.ndarray]:
        return super().get_state() | self._actor

    def set_state(self, state: Mapping[str, np.ndarray]) -> None:
        if "actor/0" not in state:
            raise UserError("this run's teacher learns as it goes, which needs tf-agents")
        super().set_state(state)
        self._actor = {name: state[name] for name in self._actor if name in state}
