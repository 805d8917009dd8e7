"""The teacher for any classifier that is trained with `model.fit`."""

from training.curricula.fit.callback import TeacherCallback
from training.curricula.fit.sampler import GroupSampler

__all__ = ["GroupSampler", "TeacherCallback"]
