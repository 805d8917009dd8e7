"""Makes the teacher that `--set teacher` names: a new one, or one saved from earlier students."""

from pathlib import Path

import numpy as np

from serving.common.errors import UserError
from serving.common.versions import require_known_version
from training.common.writing import replacing
from training.curricula.shared_teacher import SharedTeacher
from training.curricula.teacher import Teacher
from training.runs import checkpoint
from training.runs.run_folder import RunFolder
from training.settings.curricula import TeacherSettings

FORMAT_VERSION = 1
PRACTISED = Path(__file__).with_name("practised.npz")


def build_teacher(categories: int, settings: TeacherSettings, seed: int, resuming: bool) -> Teacher:
    if settings.teacher == "paper":
        return Teacher(categories, settings, seed)
    teacher = SharedTeacher(categories, settings, seed)
    if settings.teacher == "new" or resuming:
        return teacher
    path = PRACTISED if settings.teacher == "practised" else Path(settings.teacher).expanduser()
    state = _read(path)
    if not teacher.get_state().keys() <= state.keys():
        raise UserError(f"{path}: holds no teacher to reuse; save one with --set teacher=new")
    if (history := len(state["losses"])) != settings.teacher_history:
        raise UserError(
            f"--set teacher={settings.teacher}: needs teacher_history={history}; "
            "set that, or --set teacher=new"
        )
    teacher.set_state(state)
    teacher.meet(categories, seed)
    return teacher


def save_teacher(teacher: SharedTeacher, path: Path) -> None:
    with replacing(path) as file:
        np.savez_compressed(
            file, allow_pickle=False, format_version=FORMAT_VERSION, **teacher.get_state()
        )


def _read(path: Path) -> dict[str, np.ndarray]:
    """Reads a teacher's file, or the teacher in a run's newest checkpoint."""
    if not path.is_file():
        if newest := checkpoint.load_newest(RunFolder(path).checkpoints):
            return newest.curriculum
        raise UserError(
            f"--set teacher={path}: no such run or file; give one, or paper, new or practised"
        )
    try:
        with path.open("rb") as stream, np.load(stream, allow_pickle=False) as file:
            version, state = int(file["format_version"]), dict(file)
    except Exception as error:
        # Damaged bytes surface as a dozen exception types from zipfile, zlib and NumPy.
        raise UserError(f"{path}: is damaged, or no teacher's file; give another") from error
    require_known_version(path, version, FORMAT_VERSION)
    return state
