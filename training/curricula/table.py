"""The one table of curricula. A new curriculum is a module in this folder and an entry here."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from training.common.overrides import keys_of
from training.curricula import weighing
from training.curricula.curriculum import Curriculum, Uniform
from training.curricula.orders import Fixed, easy_to_hard, parse_stages
from training.curricula.revising import Ado, Aioli
from training.settings.curricula import CurriculumSettings, TeacherSettings


class Course(NamedTuple):
    """The arguments of `training.curricula.build`, with the categories' names and their number."""

    names: tuple[str, ...]
    size: int
    settings: CurriculumSettings
    seed: int
    state: Mapping[str, Any] | None


class Kind(NamedTuple):
    """How a curriculum is made, and the `--set` keys that it reads."""

    make: Callable[[Course], Curriculum]
    reads: tuple[str, ...] = ()


def _teacher(course: Course) -> Curriculum:
    from training.curricula.saved_teachers import build_teacher  # loads Keras

    return build_teacher(course.size, course.settings, course.seed, course.state)


def _by_loss(kind: Callable[[int, float], Curriculum]) -> Kind:
    return Kind(lambda x: kind(x.size, x.settings.loss_percentile), reads=("loss_percentile",))


KINDS = {
    "ddpg": Kind(_teacher, reads=keys_of(TeacherSettings)),
    "uniform": Kind(lambda x: Uniform(x.size)),
    "ado": Kind(lambda x: Ado(x.size)),
    "aioli": Kind(lambda x: Aioli(x.size, x.seed)),
    "fixed": Kind(lambda x: Fixed(parse_stages(x.settings.order, x.names)), reads=("order",)),
    "easy-to-hard": Kind(lambda x: easy_to_hard(x.settings.order, x.names), reads=("order",)),
    "self-paced": _by_loss(weighing.SelfPaced),
    "hard-mining": _by_loss(weighing.HardMining),
    "focal": Kind(lambda x: weighing.Focal(x.size)),
    "mentornet-pd": _by_loss(weighing.MentorNetPd),
    "learning-to-teach": Kind(lambda x: weighing.LearningToTeach(x.size, x.seed)),
}
