"""Runs a study's trials over their seeds, each as an ordinary run folder."""

import argparse
import gc
import time
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from serving.common.cli import note
from serving.common.errors import UserError
from training.common import backend
from training.common.writing import InUseError
from training.data.opening import GENERATED
from training.runs.job import Job

if TYPE_CHECKING:
    import keras

K = TypeVar("K", bound=Hashable)
_WAIT_SECONDS = 2
#: Keys that differ between trials, but that no row is named after.
_UNLABELLED = {"pretrain_steps", "validation_size", "lesson_steps"}


@dataclass(frozen=True)
class Trial:
    """One setting of a training command.

    Attributes:
        plan: The command's `plan`.
        flags: Its flags, without the seed and the length.
        settings: Its `--set` keys.
        seeds: How many seeds it gets, unless the study is told otherwise.
        length: Its `--steps` or `--epochs`, likewise.
    """

    plan: Callable[[Sequence[str], Path], Job]
    flags: Sequence[str]
    settings: Mapping[str, Any] = field(default_factory=dict)
    seeds: int = 1
    length: Sequence[str] = ()


@dataclass(frozen=True)
class Run:
    """A finished job."""

    job: Job
    results: dict[str, Any]

    def model(self) -> "keras.Model":
        from training.runs.weights import newest_model

        return newest_model(self.job.folder)


class Lab:
    """Holds the flags of `training.study`. All studies with one `--out` share their runs."""

    def __init__(self, flags: argparse.Namespace, command: str) -> None:
        self._flags, self.command = flags, command
        self.compact, self.generated = flags.size == "compact", flags.data == GENERATED
        #: The user's `--set` keys.
        self.given = {key.strip(): text for key, _, text in (x.partition("=") for x in flags.set)}

    def reserve(self, keys: Iterable[str]) -> None:
        """Refuses a `--set` that would make the table's labels untrue."""
        if clashes := sorted(self.given.keys() & keys):
            raise UserError(f"--set {clashes[0]}: {self._flags.name} sets it itself; leave it out")

    def chosen(self, rows: Collection[str]) -> list[str]:
        """Returns the rows that `--row` names, or all."""
        asked = {row.replace(" ", ""): row for row in self._flags.row}
        known = {row.replace(" ", ""): row for row in rows}
        if unknown := [row for key, row in asked.items() if key not in known]:
            listed = ", ".join(map(repr, rows))
            raise UserError(f"--row {unknown[0]}: no such row; choose from {listed}")
        return [row for key, row in known.items() if key in asked or not asked]

    def data_flags(self, *taken: str) -> list[str]:
        """Passes on these data flags, and refuses any other that was given."""
        given = {
            "--data": None if self.generated else self._flags.data,
            "--test-data": self._flags.test_data,
            "--pretrain-data": self._flags.pretrain_data,
        }
        if other := [flag for flag, value in given.items() if value and flag not in taken]:
            raise UserError(f"{other[0]}: the study {self._flags.name} takes none; leave it out")
        return [f"{flag}={value}" for flag, value in given.items() if value]

    def run(self, trials: Mapping[K, Trial]) -> dict[K, list[Run]]:
        """Finishes every trial, first seeds first. What another process holds is left for last.

        Keras's backend is then loaded, so that a study may import what needs it.
        """
        if self._flags.out.is_file():
            raise UserError(f"{self._flags.out}: is a file; give a folder as --out")
        self.reserve(
            key
            for key in self.given.keys() - _UNLABELLED
            if len({trial.settings.get(key) for trial in trials.values()}) > 1
        )
        jobs = {
            (key, seed): self._plan(trial, seed)
            for key, trial in trials.items()
            for seed in range(self._flags.seeds or trial.seeds)
        }
        results = {place: job.results() for place, job in jobs.items()}
        while waiting := sorted((x for x in jobs if results[x] is None), key=lambda x: x[1]):
            for place in waiting:
                results[place] = jobs[place].results() or _attempt(jobs[place])
                if results[place]:
                    note(f"{sum(map(bool, results.values()))} of {len(jobs)} runs are done")
            if not any(results[place] for place in waiting):
                time.sleep(_WAIT_SECONDS)
        backend.start(self._flags.backend)
        runs: dict[K, list[Run]] = {key: [] for key in trials}
        for place, job in jobs.items():
            runs[place[0]].append(Run(job, results[place] or {}))
        return runs

    def _plan(self, trial: Trial, seed: int) -> Job:
        """The user's settings win, but what is for the β-VAE goes only to trials that have one."""
        flags = self._flags
        # Runs of another length stay apart, so that no row mixes lengths.
        root = flags.out / (f"runs-{flags.steps}-steps" if flags.steps else "runs")
        argv = [*trial.flags, "--size", flags.size, "--seed", str(seed)]
        argv += [] if flags.steps else trial.length
        for name in ("steps", "batch_size", "strategy", "replicas", "backend", "xla"):
            if (value := getattr(flags, name)) not in (None, "default", "tensorflow", "auto"):
                argv += [f"--{name.replace('_', '-')}", str(value)]

        def plan(words: list[str], given: Mapping[str, Any]) -> Job:
            settings = {**trial.settings, **given}
            return trial.plan([*words, *(f"--set={k}={v}" for k, v in settings.items())], root)

        plain = plan(
            [word for word in argv if not word.startswith("--pretrain-data=")],
            {key: value for key, value in self.given.items() if key != "pretrain_steps"},
        )
        if not plain.pretraining:
            return plain
        return plan(
            argv, {"pretrain_steps": flags.steps, **self.given} if flags.steps else self.given
        )


def _attempt(job: Job) -> dict[str, Any] | None:
    try:
        results = job.run(export=False)
    except InUseError:
        return None
    import keras

    keras.backend.clear_session(free_memory=False)
    gc.collect()
    return results
