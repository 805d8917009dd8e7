"""The one table of curricula. A new curriculum is a module in this folder and an entry here."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import NamedTuple

from training.common.overrides import keys_of
from training.curricula import orders, weighing
from training.curricula.curriculum import Curriculum, Uniform
from training.curricula.learning_to_teach import LearningToTeach
from training.settings.curricula import CurriculumSettings, TeacherSettings


class Course(NamedTuple):
    """What a curriculum is made for: the arguments of `training.curricula.build`."""

    categories: tuple[str, ...]
    settings: CurriculumSettings
    seed: int
    resuming: bool


class Kind(NamedTuple):
    """How a curriculum is made, and the `--set` keys that it reads."""

    make: Callable[[Course], Curriculum]
    reads: tuple[str, ...] = ()


def _teacher(course: Course) -> Curriculum:
    if find_spec("tf_agents") is None:
        from training.curricula.revising import NumpyTeacher  # loads Keras

        return NumpyTeacher(len(course.categories))
    # Imported only now, because it loads TensorFlow and tf-agents.
    from training.curricula.saved_teachers import build_teacher

    return build_teacher(len(course.categories), course.settings, course.seed, course.resuming)


def _ado(course: Course) -> Curriculum:
    from training.curricula.ado import Ado  # loads Keras

    return Ado(len(course.categories))


def _aioli(course: Course) -> Curriculum:
    from training.curricula.aioli import Aioli  # loads Keras

    return Aioli(len(course.categories), course.seed)


def _fixed(course: Course) -> Curriculum:
    return orders.Fixed(orders.parse_stages(course.settings.order, course.categories))


def _easy_to_hard(course: Course) -> Curriculum:
    return orders.easy_to_hard(course.settings.order, course.categories)


def _by_loss(kind: Callable[[int, float], Curriculum]) -> Kind:
    def make(course: Course) -> Curriculum:
        return kind(len(course.categories), course.settings.loss_percentile)

    return Kind(make, reads=("loss_percentile",))


KINDS = {
    "ddpg": Kind(_teacher, reads=keys_of(TeacherSettings)),
    "uniform": Kind(lambda course: Uniform(len(course.categories))),
    "ado": Kind(_ado),
    "aioli": Kind(_aioli),
    "fixed": Kind(_fixed, reads=("order",)),
    "easy-to-hard": Kind(_easy_to_hard, reads=("order",)),
    "self-paced": _by_loss(weighing.SelfPaced),
    "hard-mining": _by_loss(weighing.HardMining),
    "focal": _by_loss(weighing.Focal)._replace(reads=()),
    "mentornet-pd": _by_loss(weighing.MentorNetPd),
    "learning-to-teach": Kind(lambda course: LearningToTeach(len(course.categories), course.seed)),
}
