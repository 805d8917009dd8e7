"""Lets the default teacher set a `GroupSampler`'s shares after every epoch."""

import json
from pathlib import Path
from typing import Any

import keras
import numpy as np

from serving.common.errors import UserError
from serving.common.versions import require_known_version
from training import curricula
from training.common.writing import write_json
from training.curricula.fit.measuring import measure
from training.curricula.fit.sampler import Grouped, GroupSampler
from training.runs.given_up import given_up
from training.settings import Settings
from training.settings.curricula import SHIPPED_TEACHERS

#: A file names its teacher from version 2 on.
FORMAT_VERSION = 3
#: By version, today's name for the teacher that was the default then.
_EARLIER_DEFAULTS = {1: "cautious", 2: "restless"}
#: `fit` does not tell each example's loss, so this many of a group are measured after the epoch.
_MOST_MEASURED = 256
_MEASURES = ("loss", "confidence", "accuracy")


class TeacherCallback(keras.callbacks.Callback):
    """Gives more of each epoch to the groups that are worth it. An epoch is a lesson.

    Args:
        sampler: What `fit` trains on.
        validation: Held-out `(x, y, groups)`. The teacher aims at accuracy on such examples.
        path: A JSON file that is written after every epoch, and read when `fit` starts at a
            later epoch than the first, as with `initial_epoch` or `BackupAndRestore`.

    Attributes:
        history: A record for each epoch, with each group's share under `mixture`.
    """

    def __init__(
        self,
        sampler: GroupSampler,
        validation: tuple[Any, Any, Any],
        path: str | Path | None = None,
    ) -> None:
        super().__init__()
        if len(validation) != 3:
            raise ValueError("validation must be (x, y, groups)")
        self._sampler, self._validation = sampler, Grouped(*validation)
        self._path = Path(path) if path else None
        self._held_out = [np.flatnonzero(self._validation.groups == x) for x in sampler.names]
        self._val_counts = np.array([len(rows) for rows in self._held_out])
        if unknown := sorted(set(self._validation.groups.tolist()) - set(sampler.names)):
            raise ValueError(f"the validation group {unknown[0]!r} has no training examples")
        # The teacher is made when `fit` starts, but a missing tf-agents is reported now.
        self._curriculum_name, self._teacher_name = curricula.choose("ddpg"), Settings().teacher
        self.history: list[dict[str, Any]] = []
        self._starting = True

    @property
    def given_up(self) -> list[str]:
        """The groups that got few examples of late, though not learned. Check their labels."""
        return [group.name for group in given_up(self.history)] if self.history else []

    def on_train_begin(self, logs: dict[str, Any] | None = None) -> None:
        self._starting = True

    def on_epoch_begin(self, epoch: int, logs: dict[str, Any] | None = None) -> None:
        if self._starting:
            self._go_back_to(epoch)
            self._starting = False
        self._sampler.set_epoch(epoch, self._teacher.mixture())

    def on_epoch_end(self, epoch: int, logs: dict[str, Any] | None = None) -> None:
        sampler = self._sampler
        rng = np.random.default_rng([sampler.seed, epoch])
        some = [rng.permutation(rows)[:_MOST_MEASURED] for rows in sampler.members]
        record = {
            "epoch": epoch,
            "progress": (epoch + 1) / self.params["epochs"],
            "examples": self.params["steps"] * sampler.batch_size,
            "mixture": self._by_name(self._teacher.mixture()),
            "val_count_by_category": self._by_name(self._val_counts),
        }
        splits = {"train": (sampler.examples, some), "val": (self._validation, self._held_out)}
        for split, (examples, members) in splits.items():
            found = measure(self.model, examples, members, sampler.batch_size)
            for name, values in zip(_MEASURES, found, strict=True):
                record[f"{split}_{name}_by_category"] = self._by_name(values)
        self._observe(record)
        if self._path:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            header = {"format_version": FORMAT_VERSION, "teacher": self._teacher_name}
            write_json(self._path, header | {"history": self.history})

    def _observe(self, record: dict[str, Any]) -> None:
        def values(key: str) -> np.ndarray:
            return np.array([record[key].get(name, np.nan) for name in self._sampler.names])

        feedback = curricula.Feedback(
            progress=record["progress"],
            drawn=record["examples"] * values("mixture"),
            train_loss=values("train_loss_by_category"),
            confidence=values("train_confidence_by_category"),
            val_loss=values("val_loss_by_category"),
            val_accuracy=values("val_accuracy_by_category"),
            val_count=self._val_counts,
        )
        self._teacher.observe(feedback)
        self.history.append(record)

    def _go_back_to(self, epoch: int) -> None:
        """A resumed run keeps the teacher that it began with."""
        name, records = self._teacher_name, self.history
        if epoch == 0:
            name = Settings().teacher
        elif self._path and self._path.exists():
            name, records = self._read()
        self._replay(name, [record for record in records if record["epoch"] < epoch])

    def _replay(self, teacher_name: str, records: list[dict[str, Any]]) -> None:
        """The teacher's state follows from the records, so any earlier epoch can be restored."""
        settings = Settings(teacher=teacher_name)
        self._teacher = curricula.build(self._curriculum_name, self._sampler.names, settings, 0)
        self._teacher_name, self.history = teacher_name, []
        for record in records:
            self._observe(record)

    def _read(self) -> tuple[str, list[dict[str, Any]]]:
        """Returns the name of the file's teacher, and its records."""
        assert self._path
        try:
            stored = json.loads(self._path.read_bytes())
            version = int(stored["format_version"])
            require_known_version(self._path, version, FORMAT_VERSION)
            names = list(stored["history"][0]["mixture"])
            teacher_name = stored["teacher"] if version > 1 else "practised"
        except UserError:
            raise
        except (ValueError, LookupError, TypeError) as error:
            raise UserError(f"{self._path}: is damaged, or no teacher's; give another") from error
        if names != self._sampler.names:
            raise UserError(f"{self._path}: is for other groups than the sampler's; give another")
        if teacher_name == "practised":
            teacher_name = _EARLIER_DEFAULTS.get(version, teacher_name)
        if teacher_name not in SHIPPED_TEACHERS:
            raise UserError(f"{self._path}: names a teacher that this release lacks; upgrade")
        return teacher_name, stored["history"]

    def _by_name(self, values: np.ndarray) -> dict[str, float]:
        pairs = zip(self._sampler.names, values.tolist(), strict=True)
        return {name: value for name, value in pairs if not np.isnan(value)}
