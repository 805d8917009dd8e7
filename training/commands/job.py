"""A run that a command has planned. Planning finds mistakes before TensorFlow loads."""

import math
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import numpy as np

from serving.common.cli import note
from serving.common.errors import UserError
from serving.evaluation import wilson_interval
from training.commands.request import Request
from training.common import backend
from training.common.writing import locked, replacing
from training.loop.team import MULTI_WORKER, Team, read_cluster
from training.runs.config import RunConfig
from training.runs.run_folder import RunFolder
from training.settings import LoopSettings
from training.solvers.solver import Recipe

if TYPE_CHECKING:
    from training.tasks.task import Task

#: What a config takes from the request as it is.
_AS_ASKED = ("model", "size", "supervision", "init", "minutes", "replicas", "xla", "backend")


@dataclass(frozen=True)
class Job:
    """A run's settings, place and task.

    Attributes:
        make_task: Called once the backend has started.
        pretraining: The run that has to finish before this one starts.
        unread: The `--set` keys that were given but have no effect, each with the reason.
        training_digests: Lists the puzzles from files that its weights learn, or have learned.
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

    def main(self, summary: Callable[[dict[str, Any]], str]) -> int:
        """Runs as a command. Prints a summary of the results, and the files that it has written."""
        self.warn_of_unread()
        print(summary(self.run()))
        if self._team().chief:
            if export := self.folder.newest_export:
                print(f"model:  {export}")
            print(f"report: {self.folder.report}")
        return 0

    def _team(self) -> Team:
        if self.config.strategy != MULTI_WORKER:
            return Team()
        backend.start()
        from training.loop.multi_worker import connect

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
        listing = self.folder.trained_on
        if self.training_digests and not (self.folder.resumable and listing.exists()):
            digests = np.unique(self.training_digests())
            if len(digests) or listing.exists():
                with locked(self.folder.path), replacing(listing) as file:
                    np.save(file, digests)
        if self.folder.resumable:
            return self.folder.read_config().get("pretraining"), False
        return self.config.pretraining, bool(self.pretraining and not self.pretraining.results())


def deferred(task_class: str, *arguments: Any) -> Callable[[], "Task"]:
    """Returns a `make_task` for the class `MODULE:NAME`, whose import loads the backend."""
    return lambda: resolve_name(task_class)(*arguments)


def new_job(
    request: Request,
    make_task: Callable[[], "Task"],
    recipe: Recipe,
    settings: LoopSettings,
    data: dict[str, Any],
    epoch_size: int,
    program: str | None = None,
    **unread: str,
) -> Job:
    """Makes the job for a `placed` request whose model, size and supervision are filled in.

    Args:
        request: What was asked for.
        make_task: As in `Job`.
        recipe: The model's defaults.
        settings: The run's.
        data: The data's description.
        epoch_size: The examples in the training set.
        program: The command, if it is not named after the task.
        **unread: The keys without effect that `settings` does not know of, each with the reason.
    """
    assert request.out
    strategy = request.strategy
    if strategy == "default" and (request.replicas or 1) > 1:
        strategy = "mirrored"
    if request.backend == "jax" and (strategy != "default" or request.xla == "off"):
        raise UserError(
            "--backend jax uses one device and XLA; leave out --strategy, --replicas and --xla"
        )
    if strategy == MULTI_WORKER:
        read_cluster()
    batch_size = request.batch_size or recipe.batch_size
    epoch, steps = epoch_size / batch_size, request.steps
    if request.epochs:
        steps = math.ceil(request.epochs * epoch)
    elif not steps and not request.minutes:
        steps = math.ceil(min(recipe.steps or math.inf, recipe.epochs * epoch))
        steps = max(steps, recipe.least_steps)
    program = program or f"python -m training.{request.task}"
    command = shlex.join([*program.split(), *request.words()])
    if earlier := request.stored.get("command"):
        command = earlier if earlier.endswith(command) else f"{earlier} && {command}"
    config = RunConfig(
        **{key: getattr(request, key) for key in _AS_ASKED},
        task=request.task,
        data=data,
        curriculum=request.curriculum or "uniform",
        batch_size=batch_size,
        seed=request.seed or 0,
        steps=steps,
        strategy=strategy,
        settings=settings,
        command=command,
    )
    unread = settings.unread() | unread
    given = {key: unread[key] for key in request.settings if key in unread}
    return Job(config, RunFolder(request.out), make_task, unread=given)


def accuracy_summary(results: dict[str, Any], examples: str = "puzzles") -> str:
    accuracy, count = results["test_accuracy"], results["test_count"]
    low, high = wilson_interval(accuracy, count)
    line = f"test accuracy {accuracy:.1%} on {count} {examples}"
    line += f" (95% interval {low:.1%} to {high:.1%})"
    if "train_accuracy" in results:
        line += f"; training accuracy {results['train_accuracy']:.1%}"
    return f"{line}; supervision: {results['supervision']}"
