"""The settings of the curricula."""

from typing import Literal

from pydantic.dataclasses import dataclass

from training.common.fields import CHECKED, number, whole

#: The default of a shared teacher that learns during the run.
SHARED_TEACHER = {"teacher_noise": 0.2}


@dataclass(frozen=True, config=CHECKED)
class TeacherSettings:
    """For the curriculum `ddpg`. All but the first are for teachers that learn during the run.

    Attributes:
        teacher: `practised`, `paper`, or the file or run folder of a saved teacher. A resumed run
            keeps the one that it began with.
        teacher_reward: The fall in validation `loss`, the `gain` in accuracy, or `accuracy` itself,
            as in the paper and the `paper` size. Each is a mean over the categories.
        teacher_history: The lessons in the long-term features.
        teacher_floor: The part of every mixture that stays uniform.
        teacher_noise: The standard deviation of exploration; 0.2 for a saved teacher.
        teacher_updates: The agent's updates after each lesson.
    """

    teacher: str = "practised"
    teacher_reward: Literal["gain", "accuracy", "loss"] = "loss"
    teacher_history: int = whole(4, least=1, most=100)
    teacher_floor: float = number(0.1, most=1)
    teacher_noise: float = number(0.8)
    teacher_updates: int = whole(12)


@dataclass(frozen=True, config=CHECKED)
class CurriculumSettings(TeacherSettings):
    """For all curricula. Each one's description names the keys that it reads.

    Attributes:
        order: The stages of `fixed` or `easy-to-hard`, as in "3, 4, 3 + 4". A category is its name,
            its number from 1, or `all`.
        loss_percentile: The percentile of losses that divides easy puzzles from hard ones.
    """

    order: str = ""
    loss_percentile: float = number(75.0, most=100)
