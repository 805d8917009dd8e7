"""A run that a command has planned. Planning finds mistakes before TensorFlow loads."""

import hashlib
import math
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from serving import model_folder, trained_on
from serving.common.cli import note
from serving.common.errors import UserError
from training.common import backend
from training.common.writing import locked, replacing
from training.loop.distributed.cluster import MULTI_WORKER, read_cluster
from training.loop.distributed.team import Team
from training.runs.config import RunConfig
from training.runs.run_folder import RunFolder
from training.solvers.solver import Recipe

if TYPE_CHECKING:
    from training.commands.request import Request
    from training.tasks.task import Task


@dataclass(frozen=True)
class Job:
    """A run's settings, place and task.

    Attributes:
        make_task: Called once the backend has started.
        pretraining: The run that has to finish before this one starts.
        unread: The `--set` keys that were given but have no effect, each with the reason.
        training_digests: Lists the puzzles that the run takes from files.
    """

    config: RunConfig
    folder: RunFolder
    make_task: Callable[[], "Task"]
    pretraining: "Job | None" = None
    unread: Mapping[str, str] = field(default_factory=dict)
    training_digests: Callable[[], np.ndarray] | None = None

    def warn_of_unread(self) -> None:
        for key, reason in self.unread.items():
            note(f"warning: --set {key} has no effect, since {reason}")

    def results(self) -> dict[str, Any] | None:
        """Returns the results if the run is over. Refuses a folder that holds another."""
        self.folder.check(self.config)
        results = self.folder.results_at(self.config.steps)
        if results and self.config.minutes:
            return results if results["training_seconds"] >= 60 * self.config.minutes else None
        return results

    def run(self, export: bool = True) -> dict[str, Any]:
        """Trains or resumes, and returns what `results.json` holds."""
        team = self._team()
        with team.watching():
            self._require_agreement(team)
            pretraining, due = team.from_chief(self._starting_point)
            backend.start(self.config.backend)
            from training.loop.run import run

            task = self.make_task()
            if due and (first := self.pretraining):
                note(f"First a β-VAE of {first.config.steps:,} steps (--set pretrain_steps=N)")
                first.run(export=False)
            return run(task, replace(self.config, pretraining=pretraining), self.folder, export)

    def announce(self, headline: str) -> None:
        """Prints the result, and where the model and the report are if this process wrote them."""
        print(headline)
        if not self._team().chief:
            return
        if export := self.folder.newest_export:
            print(f"model:  {export}")
        print(f"report: {self.folder.report}")

    def _team(self) -> Team:
        if self.config.strategy != MULTI_WORKER:
            return Team()
        backend.start()
        from training.loop.distributed.multi_worker import connect

        return connect()

    def _require_agreement(self, team: Team) -> None:
        """Workers with different settings would train on different tasks, or wait for ever."""
        chiefs, own = team.from_chief(self.config.to_dict), self.config.to_dict()
        differences = self.config.conflicts(chiefs) + [
            f"{key} is {chiefs[key]} there and {own[key]} here"
            for key in ("steps", "minutes", "replicas")
            if chiefs[key] != own[key]
        ]
        (differing,) = team.join(np.array([bool(differences)]))
        if differing.any():
            details = f" ({'; '.join(differences)})" if differences else ""
            worker = team.index if differences else differing.argmax()
            raise UserError(
                f"worker {worker} has other settings than the chief{details}; "
                "give every worker the same command and data"
            )

    def _starting_point(self) -> tuple[str | None, bool]:
        """Checks the folder. Returns the β-VAE's folder, and whether that is still to train."""
        self.folder.check(self.config)
        self._list_training_puzzles()
        if self.folder.resumable:
            return self.folder.read_config().get("pretraining"), False
        return self.config.pretraining, bool(self.pretraining and not self.pretraining.results())

    def _list_training_puzzles(self) -> None:
        """Keeps them for the export, with those that the starting model learned from."""
        file = self.folder.path / trained_on.FILE
        if self.training_digests is None or (self.folder.resumable and file.exists()):
            return
        digests = self.training_digests()
        if self.config.init:
            digests = np.append(digests, learned_before(self.config.init, self.folder))
        if len(digests) or file.exists():
            with locked(self.folder.path), replacing(file) as stream:
                np.save(stream, np.unique(digests))


def learned_before(init: str, folder: RunFolder) -> np.ndarray:
    """Lists the puzzles that a run's weights have learned from, for `serving.trained_on`."""
    if folder.resumable and (file := folder.path / trained_on.FILE).exists():
        return np.load(file)
    try:
        start = model_folder.find(init)
    except UserError:  # A resumed run may have outlived that model.
        return np.empty(0, np.int64)
    return trained_on.read(start, model_folder.read_card(start))


def configure(
    task: str,
    argv: Sequence[str],
    request: "Request",
    recipe: Recipe,
    epoch_size: int,
    program: str | None = None,
    **fields: Any,
) -> RunConfig:
    """Fills in a config from the flags that every task has.

    Args:
        task: What the run learns, such as `pgm` or `sets`.
        argv: The words after the command, for the record.
        request: What was asked for, with its model and size filled in.
        recipe: The model's defaults.
        epoch_size: The examples in the training set.
        program: The command, if it is not named after the task.
        **fields: The config's other fields.
    """
    assert request.model and request.size
    if request.backend == "jax" and (
        (request.replicas or 1) > 1 or request.strategy != "default" or request.xla == "off"
    ):
        raise UserError(
            "--backend jax uses one device and XLA; leave out --strategy, --replicas and --xla"
        )
    strategy = request.strategy
    if strategy == MULTI_WORKER:
        read_cluster()
    elif (request.replicas or 1) > 1:
        strategy = "mirrored"
    batch_size = request.batch_size or recipe.batch_size
    epoch, steps = epoch_size / batch_size, request.steps
    if request.epochs:
        steps = math.ceil(request.epochs * epoch)
    elif not steps and not request.minutes:
        steps = math.ceil(min(recipe.steps or math.inf, recipe.epochs * epoch))
        steps = max(steps, recipe.least_steps)
    command = shlex.join([*(program or f"python -m training.{task}").split(), *argv])
    if earlier := request.stored.get("command"):
        command = earlier if earlier.endswith(command) else f"{earlier} && {command}"
    return RunConfig(
        task=task,
        model=request.model,
        size=request.size,
        batch_size=batch_size,
        seed=request.seed,
        steps=steps,
        minutes=request.minutes,
        strategy=strategy,
        replicas=request.replicas,
        xla=request.xla,
        command=command,
        backend=request.backend,
        **{"curriculum": "uniform", "init": None, **fields},
    )


def run_name(parts: Sequence[str], seed: int, rare: dict[str, Any]) -> Path:
    """Names a run after all that may not change on resuming; a hash stands for the rarer."""
    parts = [*(part.replace(":", ".") for part in parts), f"seed{seed}"]
    if given := sorted((key, value) for key, value in rare.items() if value is not None):
        parts.append(hashlib.sha256(repr(given).encode()).hexdigest()[:8])
    return Path("-".join(parts))
