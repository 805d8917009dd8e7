"""A run that a command has planned. Planning finds mistakes before TensorFlow loads."""

import argparse
import hashlib
import math
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from serving.cli import note
from serving.errors import UserError
from training import backend
from training.config import RunConfig
from training.recipes import Recipe
from training.run_folder import RunFolder

if TYPE_CHECKING:
    from training.tasks.task import Task


@dataclass(frozen=True)
class Job:
    """A run's settings, place and task.

    Attributes:
        make_task: Called once the backend has started.
        pretraining: The run that has to finish before this one starts.
    """

    config: RunConfig
    folder: RunFolder
    make_task: Callable[[], "Task"]
    pretraining: "Job | None" = None

    def results(self) -> dict[str, Any] | None:
        """Returns the results if the run is over. Refuses a folder that holds another."""
        self.folder.check(self.config)
        return self.folder.results_at(self.config.steps) if self.config.steps else None

    def run(self, export: bool = True) -> dict[str, Any]:
        """Trains or resumes, and returns what `results.json` holds."""
        self.folder.check(self.config)
        config, first = self.config, self.pretraining
        if self.folder.resumable:
            config = replace(config, pretraining=self.folder.read_config().get("pretraining"))
            first = None
        if first and first.results():
            first = None
        backend.start(self.config.backend)
        from training.loop.run import run

        task = self.make_task()
        if first:
            note(f"First a β-VAE of {first.config.steps:,} steps (--set pretrain_steps=N)")
            first.run(export=False)
        return run(task, config, self.folder, export)

    def announce(self, headline: str) -> None:
        """Prints the result, and where the model and the report are."""
        print(headline)
        if self.folder.export.exists():
            print(f"model:  {self.folder.export}")
        print(f"report: {self.folder.report}")


def configure(
    task: str,
    argv: Sequence[str],
    flags: argparse.Namespace,
    recipe: Recipe,
    epoch_size: int,
    **fields: Any,
) -> RunConfig:
    """Fills in a config from the flags that every task has. `fields` are its others."""
    if flags.backend == "jax" and (
        (flags.replicas or 1) > 1 or flags.strategy != "default" or flags.xla == "off"
    ):
        raise UserError(
            "--backend jax uses one device and XLA; leave out --strategy, --replicas and --xla"
        )
    batch_size = flags.batch_size or recipe.batch_size
    epoch, steps = epoch_size / batch_size, flags.steps
    if flags.epochs:
        steps = math.ceil(flags.epochs * epoch)
    elif not steps and not flags.minutes:
        steps = math.ceil(min(recipe.steps or math.inf, recipe.epochs * epoch))
    return RunConfig(
        task=task,
        model=flags.model,
        size=flags.size,
        batch_size=batch_size,
        seed=flags.seed,
        steps=steps,
        minutes=flags.minutes,
        strategy="mirrored" if (flags.replicas or 1) > 1 else flags.strategy,
        replicas=flags.replicas,
        xla=flags.xla,
        command=shlex.join(["python", "-m", f"training.{task}", *argv]),
        backend=flags.backend,
        **{"curriculum": "uniform", "init": None, **fields},
    )


def run_name(parts: Sequence[str], seed: int, rare: dict[str, Any]) -> Path:
    """Names a run after all that may not change on resuming; a hash stands for the rarer."""
    parts = [*parts, f"seed{seed}"]
    if given := sorted((key, value) for key, value in rare.items() if value is not None):
        parts.append(hashlib.sha256(repr(given).encode()).hexdigest()[:8])
    return Path("-".join(parts))
