"""Makes the teacher that `--set teacher` names: the default, the paper's or a saved one."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from serving.common.errors import UserError
from serving.common.versions import require_known_version
from training.common.backend import require_tf_agents
from training.common.writing import replacing
from training.curricula.curriculum import Curriculum
from training.curricula.practised_teacher import PractisedTeacher
from training.runs import checkpoint
from training.runs.run_folder import RunFolder
from training.settings.curricula import TeacherSettings

if TYPE_CHECKING:
    from training.curricula.teacher import Teacher

#: Version 1 holds a `SharedTeacher`, 2 the actor of a `PractisedTeacher`, and 3 its dead zone too.
FORMAT_VERSION = 3


def build_teacher(
    categories: int, settings: TeacherSettings, seed: int, resumed: Mapping[str, Any] | None
) -> Curriculum:
    """A resumed run's state tells its kind of teacher, whose name or file may be gone."""
    if resumed is None and settings.teacher not in ("practised", "paper"):
        return _load_teacher(categories, settings, seed)
    learns = settings.teacher == "paper" if resumed is None else _learns(resumed)
    return _learning_teacher(categories, settings, seed) if learns else PractisedTeacher(categories)


def save_teacher(policy: Mapping[str, Any], path: Path) -> None:
    with replacing(path) as file:
        np.savez_compressed(file, allow_pickle=False, format_version=FORMAT_VERSION, **policy)


def _learns(state: Mapping[str, Any]) -> bool:
    return "replay/rewards" in state


def _learning_teacher(categories: int, settings: TeacherSettings, seed: int) -> "Teacher":
    require_tf_agents("a teacher that learns during the run")
    from training.curricula.teacher import SharedTeacher, Teacher

    return (Teacher if settings.teacher == "paper" else SharedTeacher)(categories, settings, seed)


def _load_teacher(categories: int, settings: TeacherSettings, seed: int) -> Curriculum:
    path = Path(settings.teacher).expanduser()
    state = _read(path)
    try:
        if not _learns(state):
            practised = PractisedTeacher(categories)
            practised.set_policy(state)
            return practised
        if (history := len(state["losses"])) != settings.teacher_history:
            raise UserError(f"--set teacher={path}: needs teacher_history={history}; set that too")
        teacher = _learning_teacher(categories, settings, seed)
        teacher.set_state(state)
    except KeyError as error:
        raise UserError(f"{path}: holds no teacher to reuse; give another, or practised") from error
    teacher.meet(categories, seed)
    return teacher


def _read(path: Path) -> dict[str, np.ndarray]:
    """Reads a teacher's file, or the teacher in a run's newest checkpoint."""
    if not path.is_file():
        if newest := checkpoint.load_newest(RunFolder(path).checkpoints):
            return newest.curriculum
        raise UserError(
            f"--set teacher={path}: no such run or file; give one, or practised or paper"
        )
    try:
        with path.open("rb") as stream, np.load(stream, allow_pickle=False) as file:
            version, state = int(file["format_version"]), dict(file)
    except Exception as error:
        # Damaged bytes surface as a dozen exception types from zipfile, zlib and NumPy.
        raise UserError(f"{path}: is damaged, or no teacher's file; give another") from error
    require_known_version(path, version, FORMAT_VERSION)
    return state
