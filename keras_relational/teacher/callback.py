"""Lets the default teacher set a `GroupSampler`'s shares after every epoch."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np

from keras_relational.teacher.examples import GroupedExamples
from keras_relational.teacher.given_up import given_up
from keras_relational.teacher.measuring import measure
from keras_relational.teacher.policy import next_mixture
from keras_relational.teacher.sampler import GroupSampler
from keras_relational.teacher.state import TeacherState

#: `fit` does not tell each example's loss, so a sample of each split is measured after the epoch.
#: It is this part of the epoch's size, which keeps the cost near 2% of training,
_MEASURED_PART = 1 / 64
#: within these bounds for each group.
_FEWEST_MEASURED, _MOST_MEASURED = 128, 256
#: Inference keeps no activations, so its batches can be this many times those of training.
_LARGER_BATCHES = 4
#: Of the file. Records have `drawn` from 4 on. Versions 2 and 3 named a teacher, which is not read.
FORMAT_VERSION = 4

Record = dict[str, Any]


class TeacherCallback(keras.callbacks.Callback):
    """Gives more of each epoch to the groups that are worth it, under any loss.

    It adds `share_asked/GROUP` and `share_drawn/GROUP` to each epoch's logs.

    Args:
        sampler: What `fit` trains on.
        validation: Held-out `(x, y, groups)`, in the sampler's forms. The teacher aims at a low
            loss on such examples.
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
        if not isinstance(validation, tuple | list) or len(validation) != 3:
            raise ValueError("`validation` must be (x, y, groups), or (dataset, None, groups).")
        self._sampler, self._validation = sampler, GroupedExamples(*validation)
        self._path = Path(path) if path else None
        self._held_out = [np.flatnonzero(self._validation.groups == x) for x in sampler.names]
        if unknown := sorted(set(self._validation.groups.tolist()) - set(sampler.names)):
            raise ValueError(f"The validation group {unknown[0]!r} has no training examples.")
        self._replay([])
        self._starting = True

    @property
    def given_up(self) -> list[str]:
        """The groups that got few examples of late, though not learned. Check their labels."""
        return [group.name for group in given_up(self._scored)] if self._scored else []

    def on_train_begin(self, logs: dict[str, Any] | None = None) -> None:
        if self.params["steps"] != len(self._sampler):
            raise ValueError(
                f"`fit` makes {self.params['steps']} steps an epoch, but the sampler has "
                f"{len(self._sampler)}. Train on the sampler, and give it `steps` in place of "
                "`steps_per_epoch`."
            )
        self._starting = True

    def on_epoch_begin(self, epoch: int, logs: dict[str, Any] | None = None) -> None:
        if self._starting:
            self._starting = False
            self._go_back_to(epoch)
        self._sampler.set_epoch(epoch, self._mixture, self._state.drawn.round().astype(int))
        self._drawn = self._sampler.drawn

    def on_epoch_end(self, epoch: int, logs: dict[str, Any] | None = None) -> None:
        record = {
            "epoch": epoch,
            "progress": (epoch + 1) / self.params["epochs"],
            "examples": int(self._drawn.sum()),
            "mixture": self._by_name(self._mixture),
            "drawn": self._by_name(self._drawn),
            "val_count_by_category": self._by_name(np.array(list(map(len, self._held_out)))),
            **self._measure(epoch),
        }
        self._observe(record)
        if self._path:
            _write_history(self._path, self.history)
        if logs is not None:
            for name in self._sampler.names:
                logs[f"share_asked/{name}"] = record["mixture"][name]
                logs[f"share_drawn/{name}"] = record["drawn"][name] / record["examples"]

    def _measure(self, epoch: int) -> Record:
        sampler, rng = self._sampler, np.random.default_rng([self._sampler.seed, epoch, 2])
        count = int(_MEASURED_PART * self._drawn.sum() / len(sampler.names))
        count = min(max(count, _FEWEST_MEASURED), _MOST_MEASURED)
        record: Record = {}
        for split, examples, members in (
            ("train", sampler.examples, sampler.members),
            ("val", self._validation, self._held_out),
        ):
            some = [rng.choice(rows, min(count, len(rows)), replace=False) for rows in members]
            found = measure(self.model, examples, some, _LARGER_BATCHES * sampler.batch_size)
            record |= {f"{split}_{name}_by_category": self._by_name(found[name]) for name in found}
        return record

    def _go_back_to(self, epoch: int) -> None:
        records = self.history
        if epoch and self._path and self._path.exists():
            records = _read_history(self._path, self._sampler.names)
        self._replay([record for record in records if record["epoch"] < epoch])
        recorded = self.history[-1]["epoch"] + 1 if self.history else 0
        if self._path and recorded == epoch - 1:
            # The run stopped between saving the model and writing the record, so make it now.
            self.on_epoch_begin(recorded)
            self.on_epoch_end(recorded)

    def _replay(self, records: list[Record]) -> None:
        """The teacher's state follows from the records, so any earlier epoch can be restored."""
        groups = len(self._sampler.names)
        self._state, self._mixture = TeacherState.zeros(groups), np.full(groups, 1 / groups)
        self.history: list[Record] = []
        self._scored: list[Record] = []
        for record in records:
            self._observe(record)

    def _observe(self, record: Record) -> None:
        self.history.append(record)
        if "train_accuracy_by_category" not in record:
            record = record | self._scores_from_losses()
        self._scored.append(record)
        drawn = record.get("drawn") or {
            name: share * record["examples"] for name, share in record["mixture"].items()
        }
        self._state.update(
            progress=record["progress"],
            drawn=self._in_order(drawn),
            train_loss=self._in_order(record["train_loss_by_category"]),
            confidence=self._in_order(record["train_confidence_by_category"]),
            val_loss=self._in_order(record["val_loss_by_category"]),
            val_accuracy=self._in_order(record["val_accuracy_by_category"]),
            val_count=np.array(list(map(len, self._held_out))),
        )
        self._mixture = next_mixture(self._state)

    def _scores_from_losses(self) -> Record:
        """Recasts the newest losses as a classifier's, which is what the teacher practised on.

        The first epoch's mean loss counts as a cross-entropy of 1, so the targets' unit does not
        matter. A loss that goes below 0 is counted from twice its lowest value.
        """
        keys = ("train_loss_by_category", "val_loss_by_category")
        losses = np.array(
            [[self._in_order(record[key]) for key in keys] for record in self.history]
        )
        losses -= 2 * min(np.nanmin(losses), 0)
        scores = {}
        for split, loss in zip(
            ("train", "val"), losses[-1] / (losses[0, 0].mean() or 1), strict=True
        ):
            scores[f"{split}_loss_by_category"] = self._by_name(loss)
            for name in ("confidence", "accuracy"):
                scores[f"{split}_{name}_by_category"] = self._by_name(np.exp(-loss))
        return scores

    def _by_name(self, values: np.ndarray) -> dict[str, float]:
        pairs = zip(self._sampler.names, values.tolist(), strict=True)
        return {name: value for name, value in pairs if not np.isnan(value)}

    def _in_order(self, by_name: dict[str, float]) -> np.ndarray:
        return np.array([by_name.get(name, np.nan) for name in self._sampler.names], float)


def _write_history(path: Path, history: Sequence[Record]) -> None:
    """Writes the whole file or none of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    partial.write_text(json.dumps({"format_version": FORMAT_VERSION, "history": history}, indent=2))
    partial.replace(path)


def _read_history(path: Path, groups: Sequence[str]) -> list[Record]:
    try:
        stored = json.loads(path.read_bytes())
        is_newer = int(stored["format_version"]) > FORMAT_VERSION
        names = None if is_newer else list(stored["history"][0]["mixture"])
    except (ValueError, LookupError, TypeError) as error:
        raise ValueError(f"{path}: is damaged, or no teacher's; give another `path`") from error
    if is_newer:
        raise ValueError(f"{path}: was made by a newer release; upgrade keras-relational")
    if names != list(groups):
        raise ValueError(f"{path}: is for other groups than the sampler's; give another `path`")
    return stored["history"]
