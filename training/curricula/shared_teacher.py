"""The teacher that saved teachers of version 1, and their checkpoints, hold. None is made anew."""

import numpy as np

from training.curricula.curriculum import Feedback
from training.curricula.ddpg import Ddpg, Design
from training.curricula.teacher import Teacher, fill
from training.settings.curricula import TeacherSettings

_DESIGN = Design(actor=(32, 32), critic_state=None, critic_joint=(64, 64), restraint=0.025)
#: How much of a moving average is the newest lesson.
_NEWEST = 0.3
#: The difference in loss that counts as large.
_LOSS_SCALE = 0.3


class SharedTeacher(Teacher):
    """Sets each category's logit from that category's features, with the same weights.

    A lesson is one transition for each category, all with the lesson's reward. What the agent
    learns is about kinds of category, so it holds for another student with other categories.
    """

    replay_size = 20_000

    def _new_agent(self, categories: int, settings: TeacherSettings, seed: int) -> Ddpg:
        return Ddpg(2 * settings.teacher_history + 11, 1, seed, _DESIGN)

    def meet(self, categories: int, seed: int) -> None:
        super().meet(categories, seed)
        self._memory |= {"averages": np.zeros((2, categories)), "reward_moments": np.zeros(2)}

    def _describe(self, feedback: Feedback) -> np.ndarray:
        """Adds to the paper's features how a category stands against the others.

        That is its training loss, its validation loss, their gap and the latter's recent fall.
        """
        losses = np.array([fill(feedback.train_loss), fill(feedback.val_loss)])
        averages = self._memory["averages"]
        averages += self._newest(self._memory["lessons"]) * (losses - averages)
        train, val = averages
        relative = np.array([train, val, train - val, val - losses[1]])
        relative = np.tanh((relative - relative.mean(axis=1, keepdims=True)) / _LOSS_SCALE)
        return np.column_stack(np.broadcast_arrays(*self._features(feedback), *relative))

    def _remember(
        self, state: np.ndarray, action: np.ndarray, reward: float, next_state: np.ndarray
    ) -> None:
        """Stores how far a reward beat the recent ones, in their units, so that students agree."""
        moments, count = self._memory["reward_moments"], self._memory["lessons"] - 1
        surprise = reward - moments[0]
        moments += self._newest(count) * np.array([surprise, surprise**2 - moments[1]])
        if count > 1:
            rewards = np.full(len(action), surprise / np.sqrt(moments[1] + 1e-12))
            self._store(state, action[:, None], rewards, next_state)

    @staticmethod
    def _newest(count: np.ndarray) -> float:
        return max(_NEWEST, 1 / float(count))
