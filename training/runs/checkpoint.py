"""A run's whole state in one npz file of plain arrays."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from serving.common.cli import note
from serving.common.errors import UserError
from serving.common.versions import require_known_version
from training.common.writing import replacing, writing_to

#: Version 2 adds `train_size`, and version 3 `best`.
FORMAT_VERSION = 3
_HEADER = ("step", "seconds", "architecture", "history", "train_size")
_KEEP = 2


class Best(NamedTuple):
    """The model's variables at the step where it did best on validation, and how well it did."""

    step: int
    score: float
    loss: float
    model: list[np.ndarray]


@dataclass(frozen=True)
class Checkpoint:
    """Everything that resuming or exporting needs. A new run starts from the first two fields.

    Attributes:
        seconds: The training time so far.
        architecture: The model as Keras serialises it, so that a checkpoint outlives
            changes to what `models.build` builds.
        history: The lines of `metrics.jsonl`.
        model: The model's variables in order, the states of its random generators included.
        lesson: The `Tally.sums` of the unfinished lesson.
        loss_scale: The state of a float16 run's loss scale.
        train_size: The size of the fixed training set that the run began with, or 0.
        best: Only with `--set keep=best`.
    """

    architecture: dict[str, Any]
    model: list[np.ndarray]
    step: int = 0
    seconds: float = 0.0
    history: list[dict[str, Any]] = field(default_factory=list)
    optimizer: list[np.ndarray] = field(default_factory=list)
    curriculum: dict[str, np.ndarray] = field(default_factory=dict)
    lesson: np.ndarray = field(default_factory=lambda: np.zeros(0))
    loss_scale: np.ndarray | None = None
    train_size: int = 0
    best: Best | None = None

    @property
    def kept(self) -> list[np.ndarray]:
        """The variables that are tested and exported."""
        return self.best.model if self.best else self.model


def save(folder: Path, checkpoint: Checkpoint) -> None:
    """Writes a checkpoint atomically, and only then drops the older ones."""
    header = {
        "format_version": FORMAT_VERSION,
        **{key: getattr(checkpoint, key) for key in _HEADER},
        "best": checkpoint.best and checkpoint.best[:-1],
    }
    arrays = {
        "header": np.frombuffer(json.dumps(header).encode(), np.uint8),
        "lesson": checkpoint.lesson,
        **{f"model/{index}": value for index, value in enumerate(checkpoint.model)},
        **{f"optimizer/{index}": value for index, value in enumerate(checkpoint.optimizer)},
        **{f"curriculum/{name}": value for name, value in checkpoint.curriculum.items()},
    }
    if checkpoint.loss_scale is not None:
        arrays["loss_scale"] = checkpoint.loss_scale
    if checkpoint.best:
        arrays |= {f"best/{index}": value for index, value in enumerate(checkpoint.best.model)}
    with writing_to(folder):
        folder.mkdir(exist_ok=True)
    path = _path(folder, checkpoint.step)
    with replacing(path) as file:
        np.savez(file, allow_pickle=False, **arrays)
    for old in [older for older in _newest_first(folder) if older <= path][_KEEP:]:
        old.unlink()


def load_newest(folder: Path) -> Checkpoint | None:
    """Returns the newest checkpoint that is whole, or None if there is none at all."""
    paths = _newest_first(folder)
    for path in paths:
        try:
            return _load(path)
        except UserError:
            raise
        except Exception as error:
            # Damaged bytes surface as a dozen exception types from zipfile, zlib and NumPy.
            note(f"warning: {path}: passed over, since it is damaged ({error})")
    if paths:
        raise UserError(f"{folder}: every checkpoint is damaged; restore one or use another --out")
    return None


def tidy(folder: Path, step: int) -> None:
    """Clears up before a run goes on from `step`. Call it only while holding the run's lock.

    Later checkpoints are damaged. Left in place, one would count among those that are kept,
    and a good one would be dropped for it.
    """
    for partial in folder.glob(".step-*.partial"):
        partial.unlink()
    for path in _newest_first(folder):
        if path > _path(folder, step):
            path.replace(path.with_suffix(".damaged"))


def _path(folder: Path, step: int) -> Path:
    return folder / f"step-{step:09d}.npz"


def _newest_first(folder: Path) -> list[Path]:
    return sorted(folder.glob("step-*.npz"), reverse=True)


def _load(path: Path) -> Checkpoint:
    with path.open("rb") as stream, np.load(stream, allow_pickle=False) as file:
        # NumPy alone would miss a damaged name, and a damaged shape that stops it reading early.
        if damaged := file.zip.testzip():
            raise ValueError(f"{damaged} fails its checksum")
        header = json.loads(file["header"].tobytes())
        require_known_version(path, header.pop("format_version"), FORMAT_VERSION)

        def group(prefix: str) -> dict[str, np.ndarray]:
            return {key.removeprefix(prefix): file[key] for key in file if key.startswith(prefix)}

        def ordered(prefix: str) -> list[np.ndarray]:
            arrays = group(prefix)
            return [arrays[str(index)] for index in range(len(arrays))]

        best = header.pop("best", None)
        return Checkpoint(
            **header,
            best=best and Best._make([*best, ordered("best/")]),
            model=ordered("model/"),
            optimizer=ordered("optimizer/"),
            curriculum=group("curriculum/"),
            lesson=file["lesson"],
            loss_scale=file.get("loss_scale"),
        )
