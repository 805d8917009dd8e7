"""Curricula: they choose what the student trains on next, by category or by example."""

from collections.abc import Mapping, Sequence
from typing import Any

from serving.common.cli import note
from serving.common.errors import UserError
from training.common import plugins
from training.common.backend import require_tf_agents
from training.curricula import orders
from training.curricula.curriculum import Curriculum, Examples, Feedback, Uniform
from training.curricula.plugged_in import PluggedIn
from training.curricula.table import KINDS, Course
from training.settings import LoopSettings, Settings
from training.settings.curricula import CurriculumSettings

__all__ = ["CURRICULA", "Curriculum", "Examples", "Feedback", "Uniform", "build"]

CURRICULA = tuple(KINDS)


def check(name: str, categories: Sequence[str], settings: Settings) -> None:
    """Refuses the settings with which a new run's curriculum cannot be built."""
    if name == "ddpg" and settings.teacher == "paper":
        require_tf_agents("--set teacher=paper")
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
    state: Mapping[str, Any] | None = None,
) -> Curriculum:
    """Makes a curriculum.

    Args:
        name: One of `CURRICULA`, or `MODULE:CLASS` for a class that takes `(categories, seed)`.
        categories: The task's categories, or their number.
        settings: The run's. If they have no keys for curricula, those take their defaults.
        seed: The run's.
        state: What its `get_state` returned, if the run resumes.
    """
    names = tuple(map(str, range(1, categories + 1)) if isinstance(categories, int) else categories)
    own = settings if isinstance(settings, CurriculumSettings) else CurriculumSettings()
    if name in KINDS:
        curriculum = KINDS[name].make(Course(names, len(names), own, seed, state))
    elif plugins.is_plugin(name):
        curriculum = PluggedIn(name, names, seed)
    else:
        raise UserError(f"unknown curriculum {name!r}; choose from {', '.join(CURRICULA)}")
    if state is not None:
        curriculum.set_state(state)
    return curriculum
