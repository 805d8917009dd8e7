"""A learned curriculum for `model.fit`, on any backend: it reweights groups of examples."""

from keras_relational.teacher.callback import TeacherCallback
from keras_relational.teacher.sampler import GroupSampler

__all__ = ["GroupSampler", "TeacherCallback"]
