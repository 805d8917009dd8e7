"""Runs a study's trials over their seeds, each as an ordinary run folder."""

import argparse
import gc
import json
import time
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from serving.common.cli import note
from serving.common.errors import UserError
from training.commands import puzzle_command
from training.commands.job import Job
from training.commands.request import Request
from training.common import backend, plugins
from training.common.writing import InUseError, write_json
from training.data.opening import GENERATED
from training.runs.run_folder import DivergedError
from training.solvers.table import SOLVERS

if TYPE_CHECKING:
    import keras

K = TypeVar("K", bound=Hashable)
_WAIT_SECONDS = 2
#: Keys that differ between trials, but that no row is named after.
_UNLABELLED = {"pretrain_steps", "validation_size", "lesson_steps"}
#: The flags of `training.study` that go to each run as they are.
_FOR_EVERY_RUN = ("size", "batch_size", "strategy", "replicas", "backend", "xla")


@dataclass(frozen=True)
class Trial:
    """One setting of a training command.

    Attributes:
        plan: The command's `plan_request`.
        request: What it is asked for. The study adds the seed, and what the user gave.
        seeds: How many seeds it gets, unless the study is told otherwise.
    """

    plan: Callable[[Request, Path], Job]
    request: Request
    seeds: int = 1

    @classmethod
    def on(cls, family: str, request: Request, seeds: int = 1) -> Self:
        """Trains a solver on a family of puzzles."""
        return cls(partial(puzzle_command.plan_request, family), request, seeds)


@dataclass(frozen=True)
class Run:
    """A job that is over. One that diverged has no results but `diverged`, the message."""

    job: Job
    results: dict[str, Any]
    regime: str | None = None

    @property
    def diverged(self) -> bool:
        return "diverged" in self.results

    def model(self) -> "keras.Model":
        from training.runs.weights import newest_model

        return newest_model(self.job.folder)


def sound(runs: Iterable[Run]) -> list[Run]:
    """Returns the runs that did not diverge, whose models can be examined."""
    return [run for run in runs if not run.diverged]


class Lab:
    """Holds the flags of `training.study`. All studies with one `--out` share their runs."""

    def __init__(self, flags: argparse.Namespace) -> None:
        self._flags = flags
        self.compact, self.generated = flags.size == "compact", flags.data == GENERATED
        self._asked = Request.from_flags(flags)
        #: The user's `--set` keys, and `--steps`.
        self.given, self.steps = self._asked.settings, self._asked.steps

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

    def models(self, rows: Iterable[str], known: Sequence[str] = tuple(SOLVERS)) -> list[str]:
        """Returns the rows that `--row` names, or all, and after them those of `--model`.

        Args:
            rows: The study's own.
            known: The names that `--model` may have, besides a user's `MODULE:FUNCTION`.
        """
        added = self._flags.models
        for name in added:
            if name not in known and not plugins.is_plugin(name):
                raise UserError(
                    f"--model {name}: no such model; give your own as MODULE:FUNCTION, "
                    f"or choose from {', '.join(known)}"
                )
        return list(dict.fromkeys([*self.chosen([*rows, *added]), *added]))

    def regimes(self, usual: Sequence[str], known: Collection[str]) -> list[str]:
        """Returns the regimes that `--regime` names, or else the usual ones."""
        if unknown := [name for name in self._flags.regimes if name not in known]:
            raise UserError(
                f"--regime {unknown[0]}: no such regime; choose from {', '.join(known)}"
            )
        return list(dict.fromkeys(self._flags.regimes or usual))

    def request(self, *taken: str, **flags: Any) -> Request:
        """Asks for `flags`, and the user's data flags that the study takes. Refuses any other."""
        given = {key: getattr(self._asked, key) for key in ("data", "test_data", "pretrain_data")}
        for key, value in given.items():
            if key not in taken and value != getattr(Request, key):
                flag = f"--{key.replace('_', '-')}"
                raise UserError(f"{flag}: the study {self._flags.name} takes none; leave it out")
        return Request(**given, **flags)

    def run(self, trials: Mapping[K, Trial]) -> dict[K, list[Run]]:
        """Finishes every trial, first seeds first. What another process holds is left for last.

        Keras's backend is then loaded, so that a study may import what needs it.
        """
        if self._flags.out.is_file():
            raise UserError(f"{self._flags.out}: is a file; give a folder as --out")
        self.reserve(
            key
            for key in self.given.keys() - _UNLABELLED
            if len({trial.request.settings.get(key) for trial in trials.values()}) > 1
        )
        jobs = {
            (key, seed): self._plan(trial, seed)
            for key, trial in trials.items()
            for seed in range(self._flags.seeds or trial.seeds)
        }
        regimes = {key: trial.request.regime for key, trial in trials.items()}
        _require_own_data((regimes[key], job) for (key, _), job in jobs.items())
        self._warn_of_unread(jobs.values())
        _warn_of_changed_code(jobs.values())
        results = {place: _outcome(job) for place, job in jobs.items()}
        # A user's own model goes first, so that a mistake in it shows at once.
        order = sorted(jobs, key=lambda x: (x[1], not plugins.is_plugin(jobs[x].config.model)))
        while waiting := [place for place in order if results[place] is None]:
            for place in waiting:
                results[place] = _outcome(jobs[place]) or _attempt(jobs[place])
                if results[place]:
                    note(f"{sum(map(bool, results.values()))} of {len(jobs)} runs are done")
            if not any(results[place] for place in waiting):
                time.sleep(_WAIT_SECONDS)
        backend.start(self._flags.backend)
        runs: dict[K, list[Run]] = {key: [] for key in trials}
        for place, job in jobs.items():
            runs[place[0]].append(Run(job, results[place] or {}, regimes[place[0]]))
        return runs

    def _plan(self, trial: Trial, seed: int) -> Job:
        """The user's settings win, but what is for the β-VAE goes only to trials that have one."""
        asked = self._asked
        # Runs of another length stay apart, so that no row mixes lengths.
        root = self._flags.out / (f"runs-{asked.steps}-steps" if asked.steps else "runs")
        shared = {key: getattr(asked, key) for key in _FOR_EVERY_RUN}
        request = replace(trial.request, seed=seed, **shared)
        if asked.steps:
            request = replace(request, steps=asked.steps, epochs=None, minutes=None)
        if asked.supervision and request.model in self._flags.models:
            request = replace(request, supervision=asked.supervision)

        given = {key: value for key, value in self.given.items() if key != "pretrain_steps"}
        without_vae = replace(request, pretrain_data=None, settings={**request.settings, **given})
        plain = trial.plan(without_vae, root)
        if request.supervision not in (None, plain.config.supervision):
            raise UserError(f"--supervision: {self._flags.name} has only answers; leave it out")
        if not plain.pretraining:
            return plain
        length = {"pretrain_steps": asked.steps} if asked.steps else {}
        settings = {**request.settings, **length, **self.given}
        return trial.plan(replace(request, settings=settings), root)

    def _warn_of_unread(self, jobs: Collection[Job]) -> None:
        """A key is for every run, and it is enough that one of them reads it."""
        for key in self.given:
            if all(key in job.unread for job in jobs):
                note(f"warning: --set {key} has no effect on any run of {self._flags.name}")


def _require_own_data(jobs: Iterable[tuple[str | None, Job]]) -> None:
    """Refuses files that name no regime, if they would be reported as several."""
    regime_of: dict[str, str | None] = {}
    for regime, job in jobs:
        first = regime_of.setdefault(job.config.data["fingerprint"], regime)
        if first != regime:
            raise UserError(
                f"{job.config.data['name']}: does not tell {first} from {regime}; "
                "name the one that it holds as --regime"
            )


def _warn_of_changed_code(jobs: Iterable[Job]) -> None:
    """A run is known by its model's name, so an edited model would show the old one's results."""
    for job in jobs:
        if not (plugins.is_plugin(job.config.model) and job.folder.config.is_file()):
            continue
        source = plugins.file_of(job.config.model)
        if source and source.stat().st_mtime > job.folder.config.stat().st_mtime:
            note(
                f"warning: {job.folder.path}: began before {source.name} last changed; "
                "if the model did too, remove that folder or rename the function"
            )


def _mark(job: Job) -> Path:
    """The file that says a run diverged. It lies beside the folder, which may not exist yet."""
    return job.folder.path.with_name(f"{job.folder.path.name}.diverged.json")


def _outcome(job: Job) -> dict[str, Any] | None:
    """Returns the results of a run that is over, and None if it is still to train."""
    if results := job.results():
        return results
    return json.loads(_mark(job).read_bytes()) if _mark(job).is_file() else None


def _attempt(job: Job) -> dict[str, Any] | None:
    try:
        results = job.run(export=False)
    except InUseError:
        return None
    except DivergedError as error:
        note(f"warning: {job.folder.path}: left out of the study, since {error}")
        results = {"diverged": str(error)}
        write_json(_mark(job), results)
    import keras

    keras.backend.clear_session(free_memory=False)
    gc.collect()
    return results
