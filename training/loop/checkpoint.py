"""A run's whole state in one npz file of plain arrays."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from serving.cli import note
from serving.errors import UserError
from training.writing import replacing

FORMAT_VERSION = 1
_KEEP = 2


@dataclass(frozen=True)
class Checkpoint:
    """Everything that resuming or exporting needs.

    Attributes:
        seconds: The training time so far.
        architecture: The model as Keras serialises it, so that a checkpoint outlives
            changes to what `models.build` builds.
        history: The lines of `metrics.jsonl`.
        model: The model's variables in order, the states of its random generators included.
        lesson: The `Tally.sums` of the unfinished lesson.
    """

    step: int
    seconds: float
    architecture: dict[str, Any]
    history: list[dict[str, Any]]
    model: list[np.ndarray]
    optimizer: list[np.ndarray]
    curriculum: dict[str, np.ndarray]
    lesson: np.ndarray


def save(folder: Path, checkpoint: Checkpoint) -> None:
    """Writes a checkpoint atomically, and only then drops the older ones."""
    header = {
        "format_version": FORMAT_VERSION,
        **{key: getattr(checkpoint, key) for key in ("step", "seconds", "architecture", "history")},
    }
    arrays = {
        "header": np.frombuffer(json.dumps(header).encode(), np.uint8),
        "lesson": checkpoint.lesson,
        **{f"model/{index}": value for index, value in enumerate(checkpoint.model)},
        **{f"optimizer/{index}": value for index, value in enumerate(checkpoint.optimizer)},
        **{f"curriculum/{name}": value for name, value in checkpoint.curriculum.items()},
    }
    folder.mkdir(exist_ok=True)
    path = folder / f"step-{checkpoint.step:09d}.npz"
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


def _newest_first(folder: Path) -> list[Path]:
    return sorted(folder.glob("step-*.npz"), reverse=True)


def _load(path: Path) -> Checkpoint:
    with path.open("rb") as stream, np.load(stream, allow_pickle=False) as file:
        header = json.loads(file["header"].tobytes())
        if header.pop("format_version") > FORMAT_VERSION:
            raise UserError(f"{path}: was made by a newer release; upgrade keras-relational")

        def group(prefix: str) -> dict[str, np.ndarray]:
            return {key.removeprefix(prefix): file[key] for key in file if key.startswith(prefix)}

        def ordered(prefix: str) -> list[np.ndarray]:
            arrays = group(prefix)
            return [arrays[str(index)] for index in range(len(arrays))]

        return Checkpoint(
            **header,
            model=ordered("model/"),
            optimizer=ordered("optimizer/"),
            curriculum=group("curriculum/"),
            lesson=file["lesson"],
        )
