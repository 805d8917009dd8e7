"""Makes the teacher that `--set teacher` names: the default, the paper's or a saved one."""

from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any, cast

import numpy as np

from serving.common.errors import UserError
from serving.common.versions import require_known_version
from training.common.writing import replacing
from training.curricula.curriculum import Curriculum
from training.curricula.practised_teacher import PractisedTeacher
from training.runs import checkpoint
from training.runs.run_folder import RunFolder
from training.settings.curricula import TeacherSettings

#: Version 1 holds a `SharedTeacher`, 2 the actor of a `PractisedTeacher`, and 3 its dead zone too.
FORMAT_VERSION = 3


def build_teacher(
    categories: int, settings: TeacherSettings, seed: int, resuming: bool
) -> Curriculum:
    if settings.teacher == "paper":
        from training.curricula.teacher import Teacher  # loads tf-agents

        return Teacher(categories, settings, seed)
    if resuming:
        return cast(Curriculum, _Resuming(categories, settings, seed))
    if settings.teacher == "practised":
        return PractisedTeacher(categories)
    path = Path(settings.teacher).expanduser()
    state = _read(path)
    try:
        if _learns(state):
            return _shared_teacher(state, categories, settings, seed)
        teacher = PractisedTeacher(categories)
        teacher.set_policy(state)
    except KeyError as error:
        raise UserError(f"{path}: holds no teacher to reuse; give another, or practised") from error
    return teacher


def save_teacher(policy: Mapping[str, Any], path: Path) -> None:
    with replacing(path) as file:
        np.savez_compressed(file, allow_pickle=False, format_version=FORMAT_VERSION, **policy)


class _Resuming:
    """Stands for a saved teacher, whose file may be gone. The checkpoint tells which kind it is."""

    def __init__(self, categories: int, settings: TeacherSettings, seed: int) -> None:
        self._arguments = (categories, settings, seed)
        self._teacher: Curriculum = PractisedTeacher(categories)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._teacher, name)

    def set_state(self, state: Mapping[str, np.ndarray]) -> None:
        if _learns(state):
            if find_spec("tf_agents") is None:
                raise UserError("this run's teacher learns as it goes, which needs tf-agents")
            from training.curricula.teacher import SharedTeacher

            self._teacher = SharedTeacher(*self._arguments)
        self._teacher.set_state(state)


def _learns(state: Mapping[str, np.ndarray]) -> bool:
    return "replay/rewards" in state


def _shared_teacher(
    state: Mapping[str, np.ndarray], categories: int, settings: TeacherSettings, seed: int
) -> Curriculum:
    from training.curricula.teacher import SharedTeacher

    if (history := len(state["losses"])) != settings.teacher_history:
        raise UserError(
            f"--set teacher={settings.teacher}: needs teacher_history={history}; set that too"
        )
    teacher = SharedTeacher(categories, settings, seed)
    teacher.set_state(state)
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
