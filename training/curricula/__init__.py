"""Curricula: they choose what the student trains on next, by category or by example."""

from collections.abc import Sequence
from importlib.util import find_spec

from serving.common.cli import note
from serving.common.errors import UserError
from training.common import plugins
from training.curricula import orders, weighing
from training.curricula.curriculum import Curriculum, Examples, Feedback, Uniform
from training.curricula.learning_to_teach import LearningToTeach
from training.curricula.plugged_in import PluggedIn
from training.settings import LoopSettings, Settings

__all__ = ["CURRICULA", "Curriculum", "Examples", "Feedback", "Uniform", "build"]

_WEIGHING = {
    "self-paced": weighing.SelfPaced,
    "hard-mining": weighing.HardMining,
    "focal": weighing.Focal,
    "mentornet-pd": weighing.MentorNetPd,
}
CURRICULA = ("ddpg", "uniform", "fixed", "easy-to-hard", *_WEIGHING, "learning-to-teach")
#: The settings that only some curricula read.
_OWN_SETTINGS = {
    "order": ("fixed", "easy-to-hard"),
    "loss_percentile": ("self-paced", "hard-mining", "mentornet-pd"),
    "teacher": ("ddpg",),
}

#: Works on Python 3.12 too, where the pygame that tf-agents pins, and never uses, cannot install.
_INSTALL = (
    "pip install tf-keras gin-config gym==0.23.0 cloudpickle dm-tree decorator setuptools && "
    "pip install --no-deps tf-agents==0.18.0 tensorflow-probability==0.22.1"
)


def choose(asked: str | None) -> str:
    """Returns the curriculum to use: by default the teacher, if it is installed."""
    if asked in (None, "ddpg") and find_spec("tf_agents") is None:
        message = f"the DDPG teacher needs tf-agents; install it with: {_INSTALL}"
        if asked:
            raise UserError(message)
        note(f"Sampling uniformly, since {message}")
        return "uniform"
    return asked or "ddpg"


def check(name: str, categories: Sequence[str], settings: Settings) -> None:
    """Refuses a setting that this curriculum would ignore, or cannot read."""
    for key, readers in _OWN_SETTINGS.items():
        if name not in readers and getattr(settings, key) != getattr(Settings, key):
            raise UserError(f"--set {key}: {name} has none; it is for {', '.join(readers)}")
    if name == "fixed" or settings.order:
        orders.parse_stages(settings.order, categories)


def warn_of_skipped_stages(settings: Settings, steps: int | None) -> None:
    """A stage starts with a lesson, so a run with too few lessons leaves some out."""
    stages = len(settings.order.split(","))
    if steps and steps <= (stages - 1) * settings.lesson_steps:
        note(
            f"{steps} steps have fewer lessons than order has stages, so some are skipped; "
            f"--set lesson_steps={max(1, steps // stages)} gives each its turn"
        )


def build(
    name: str,
    categories: int | Sequence[str],
    settings: LoopSettings,
    seed: int,
    resuming: bool = False,
) -> Curriculum:
    """Makes a curriculum.

    Args:
        name: One of `CURRICULA`, or `MODULE:CLASS` for a class that takes `(categories, seed)`.
        categories: The task's categories, or their number.
        settings: The run's.
        seed: The run's.
        resuming: Whether `set_state` will follow, so that no saved teacher is needed.
    """
    names = tuple(map(str, range(1, categories + 1)) if isinstance(categories, int) else categories)
    if plugins.is_plugin(name):
        return PluggedIn(name, names, seed)
    if name not in CURRICULA:
        raise UserError(f"unknown curriculum {name!r}; choose from {', '.join(CURRICULA)}")
    if name == "uniform":
        return Uniform(len(names))
    assert isinstance(settings, Settings), "only puzzles have a curriculum"
    if name == "fixed":
        return orders.Fixed(orders.parse_stages(settings.order, names))
    if name == "easy-to-hard":
        return orders.easy_to_hard(settings.order, names)
    if name in _WEIGHING:
        return _WEIGHING[name](len(names), settings.loss_percentile)
    if name == "learning-to-teach":
        return LearningToTeach(len(names), seed)
    from training.curricula.saved_teachers import build_teacher

    return build_teacher(len(names), settings, seed, resuming)
