"""The settings of the curricula."""

from typing import Literal

from pydantic.dataclasses import dataclass

from training.common.fields import CHECKED, number, whole

#: The default of a shared teacher that learns during the run.
SHARED_TEACHER = {"teacher_noise": 0.2}


@dataclass(frozen=True, config=CHECKED)
class TeacherSettings:
    """For the curriculum `ddpg`."""

    teacher: str = "practised"
    teacher_reward: Literal["gain", "accuracy", "loss"] = "loss"
    teacher_history: int = whole(4, least=1, most=100)
    teacher_floor: float = number(0.1, most=1)
    teacher_noise: float = number(0.8)
    teacher_updates: int = whole(12)


@dataclass(frozen=True, config=CHECKED)
class CurriculumSettings(TeacherSettings):
    """For all curricula. Each one's description names the keys that it reads."""

    order: str = ""
    loss_percentile: float = number(75.0, most=100)
