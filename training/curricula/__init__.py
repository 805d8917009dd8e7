"""Curricula: they choose what the student trains on next, by category or by example."""

from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from typing import Any

from serving.common.cli import note
from serving.common.errors import UserError
from training.common import plugins
from training.common.overrides import keys_of, refuse_for_others
from training.curricula import orders
from training.curricula.curriculum import Curriculum, Examples, Feedback, Uniform
from training.curricula.plugged_in import PluggedIn
from training.curricula.table import KINDS, Course
from training.settings import LoopSettings, Settings
from training.settings.curricula import CurriculumSettings, TeacherSettings

__all__ = ["CURRICULA", "Curriculum", "Examples", "Feedback", "Uniform", "build"]

CURRICULA = tuple(KINDS)

#: With these a user asks for another curriculum, so a warning would be too little.
_DEFINING = ("order", "loss_percentile", "teacher")

#: Works on Python 3.12 too, where the pygame that tf-agents pins, and never uses, cannot install.
_INSTALL = (
    "pip install tf-keras gin-config gym==0.23.0 cloudpickle dm-tree decorator setuptools && "
    "pip install --no-deps tf-agents==0.18.0 tensorflow-probability==0.22.1"
)


def require_tf_agents(what: str) -> None:
    if find_spec("tf_agents") is None:
        raise UserError(f"{what} needs tf-agents; install it with: {_INSTALL}")


def check(name: str, categories: Sequence[str], given: Mapping[str, Any]) -> None:
    """Refuses a `--set` key that this curriculum would ignore, or cannot read."""
    settings = CurriculumSettings(
        **{x: given[x] for x in keys_of(CurriculumSettings) if x in given}
    )
    readers = {other: kind.reads for other, kind in KINDS.items()}
    refuse_for_others(name, settings, readers, _DEFINING)
    if name == "ddpg" and settings.teacher != "practised":
        require_tf_agents(f"--set teacher={settings.teacher}")
    if name == "fixed" or settings.order:
        orders.parse_stages(settings.order, categories)


def unread(name: str, settings: LoopSettings) -> dict[str, str]:
    """Returns the keys that only other curricula or teachers read, each with the reason."""
    reads = KINDS[name].reads if name in KINDS else ()
    found = {x: f"the curriculum is {name}" for x in keys_of(CurriculumSettings) if x not in reads}
    teacher = settings.teacher if isinstance(settings, TeacherSettings) else None
    if name == "ddpg" and teacher == "practised":
        reason = "the practised teacher does not learn during a run; --set teacher=paper does"
        found |= {key: reason for key in reads if key != "teacher"}
    return found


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
        settings: The run's. If they have no keys for curricula, those take their defaults.
        seed: The run's.
        resuming: Whether `set_state` will follow, so that no saved teacher is needed.
    """
    names = tuple(map(str, range(1, categories + 1)) if isinstance(categories, int) else categories)
    if plugins.is_plugin(name):
        return PluggedIn(name, names, seed)
    if name not in CURRICULA:
        raise UserError(f"unknown curriculum {name!r}; choose from {', '.join(CURRICULA)}")
    own = settings if isinstance(settings, CurriculumSettings) else CurriculumSettings()
    return KINDS[name].make(Course(names, len(names), own, seed, resuming))
