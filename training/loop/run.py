"""A run from start to finish: resume, train, test, export and report."""

import os
import shlex
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

from serving.common.cli import note
from serving.common.errors import UserError
from training import curricula
from training.common.backend import handle_signals
from training.common.writing import locked, write_json
from training.data.groups import Groups
from training.data.source import UNBALANCED_VAL
from training.export import INCOMPLETE
from training.loop.devices import Devices, choose_devices, has_cuda_packages
from training.loop.tally import Tally, fit_temperature
from training.loop.team import Team
from training.loop.trainer import Trainer
from training.runs import checkpoint
from training.runs.config import RunConfig
from training.runs.logs import Logs
from training.runs.report import write_report
from training.runs.run_folder import RunFolder
from training.tasks.task import Measures, Task

_CHECKPOINT_SECONDS = 30


def run(task: Task, config: RunConfig, folder: RunFolder, export: bool = True) -> dict[str, Any]:
    """Trains in `folder`, or resumes there. Returns what `results.json` holds."""
    devices = choose_devices(config)
    team = devices.team
    # Only the chief's teacher is asked, so no other worker needs its file.
    name = "uniform" if config.curriculum == "ddpg" and not team.chief else config.curriculum
    build = partial(curricula.build, name, task.categories, config.settings, config.seed)
    new = None if folder.resumable else build()  # now, so that a mistake leaves no folder
    with ExitStack() as held:
        stored = team.from_chief(lambda: _open(folder, config, held))
        resume = checkpoint.Checkpoint(**stored) if stored else None
        curriculum = build(resume.curriculum) if resume else new or build()
        trainer = Trainer(task, config, devices, curriculum, resume)
        trains = trainer.fraction_done < 1
        if trains:
            team.from_chief(lambda: folder.write_config(config))
            _announce(trainer, config, devices, folder)
        else:
            note(
                f"{folder.path} has done {trainer.step} steps, so nothing is left to train; "
                "ask for a longer run, or give another --out"
            )
        _train(trainer, task, config, folder, team)
        earlier = team.from_chief(lambda: None if trains else folder.results_at(trainer.step))
        if export and team.chief:
            note("Exporting" if earlier else "Testing and exporting")
        results = earlier or _test(trainer, task, config, devices)
        if not team.chief:
            return results
        if not earlier:
            write_report(folder.report, config, task.metric, trainer.history, results)
            write_json(folder.results, results)
        if export and config.backend == "tensorflow":
            _export(folder, f"test {task.metric} {results[f'test_{task.metric}']:.4g}")
    if export and config.backend != "tensorflow":
        _export_apart(folder)
    return results


def _open(folder: RunFolder, config: RunConfig, held: ExitStack) -> dict[str, Any] | None:
    """Locks the folder, and clears what a killed run left. Returns its checkpoint's fields."""
    held.enter_context(locked(folder.path))
    folder.check(config)
    newest = checkpoint.load_newest(folder.checkpoints)
    checkpoint.tidy(folder.checkpoints, newest.step if newest else 0)
    return vars(newest) if newest else None


def _export(folder: RunFolder, result: str) -> None:
    from training.export.from_run import export_run

    try:
        export_run(folder)
    except UserError as error:
        raise UserError(
            f"{error}. The training is kept, with {result} in {folder.results}, "
            "and the same command exports it"
        ) from error


def _export_apart(folder: RunFolder) -> None:
    """Exporting takes TensorFlow as Keras's backend, and a process has only one."""
    command = ["-m", "training.export", str(folder.path)]
    if find_spec("tensorflow") is None:
        note(f"Not exported. Where TensorFlow is installed, run: python {shlex.join(command)}")
        return
    # JAX still holds the GPU's memory.
    environment = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run([sys.executable, *command], stdout=subprocess.DEVNULL, env=environment)
    if done.returncode not in (0, INCOMPLETE):
        raise SystemExit(done.returncode)


def _announce(trainer: Trainer, config: RunConfig, devices: Devices, folder: RunFolder) -> None:
    doing = f"Resuming at step {trainer.step}" if trainer.step else "Training"
    note(
        f"{doing} in {folder.path}: "
        f"{config.model} ({config.size}, {trainer.model.count_params():,} weights), "
        f"supervision {config.supervision}, curriculum {config.curriculum}"
    )
    if not devices.gpu and has_cuda_packages():
        note("warning: CUDA is installed but no GPU is found; python -m training.check says why")
    setting = devices.describe()
    note(f"{setting}; {trainer.feeding.describe()}" if trainer.feeding else setting)


def _train(trainer: Trainer, task: Task, config: RunConfig, folder: RunFolder, team: Team) -> None:
    """Ctrl-C or SIGTERM to any worker stops all of them after the same step."""
    saved, stop, received = time.monotonic(), 0, 0

    def defer(number: int, frame: object) -> None:
        nonlocal received
        received = number
        deferring.close()  # so that a second signal acts at once

    def signal_to_any() -> int:
        return int(team.join(np.array([received]))[0].max())

    with ExitStack() as stack, ExitStack() as deferring:
        if team.chief:
            logs = Logs(folder, config, task.metric, trainer.history, trainer.step)
            stack.enter_context(closing(logs))
        handle_signals(deferring, defer, signal.SIGINT, signal.SIGTERM)
        for record in trainer.train():
            stop = signal_to_any()
            if team.chief:
                logs.reach(trainer.step)
                if record:
                    logs.lesson(record)
                due = time.monotonic() - saved > _CHECKPOINT_SECONDS
                if due or stop or trainer.fraction_done == 1:
                    checkpoint.save(folder.checkpoints, trainer.checkpoint())
                    saved = time.monotonic()
            if stop:
                break
    # A signal during the last save has not been shared yet.
    if stop := stop or signal_to_any():
        done = "Stopped and saved" if team.chief else "Stopped"
        note(f"{done} at step {trainer.step}; the same command resumes.")
        raise SystemExit(128 + stop)


def _test(trainer: Trainer, task: Task, config: RunConfig, devices: Devices) -> dict[str, Any]:
    trainer.return_to_best()
    test, metric = trainer.evaluate("test"), task.metric
    extra = task.examine(trainer.model)
    if best := trainer.best:
        extra |= {"kept_step": best.step, f"val_{metric}": best.score}
        note(f"Kept the weights of step {best.step}, which did best on validation.")
    if task.calibrates(trainer.model):
        val = trainer.evaluate("val")
        extra["temperature"] = fit_temperature(val.each("logits"), val.each("answers"))
    by_group = _by_group("test", metric, test, task.groups("test"))
    if val_groups := task.groups(UNBALANCED_VAL):
        val = trainer.evaluate(UNBALANCED_VAL)
        extra[f"{UNBALANCED_VAL}_{metric}"] = val.overall.score
        extra[f"{UNBALANCED_VAL}_count"] = val.count
        by_group |= _by_group("val", metric, val, val_groups)
    if feeding := trainer.feeding:
        extra["train_size"] = feeding.train_size
        extra["drawing"] = "device" if feeding.on_device else "host"
    if feeding and feeding.train_size:
        train = trainer.evaluate("train")
        extra |= {f"train_{metric}": train.overall.score, "train_count": train.count}
    return {
        f"test_{metric}": test.overall.score,
        "test_loss": test.overall.loss,
        "test_count": test.count,
        f"val_{metric}": trainer.history[-1][f"val_{metric}"],
        "val_count": task.held_out_size("val"),
        **extra,
        "supervision": config.supervision,
        "steps": trainer.step,
        "training_examples": trainer.step * config.batch_size,
        "training_seconds": round(trainer.seconds, 1),
        "hardware": devices.hardware,
        "replicas": devices.replicas,
        "backend": config.backend,
        "precision": devices.policy,
        "xla": devices.xla,
        f"test_{metric}_by_category": trainer.by_name(test.by_category.score),
        "test_count_by_category": trainer.by_name(test.counts),
        **by_group,
    }


def _by_group(split: str, metric: str, tally: Tally, groups: Groups) -> dict[str, Any]:
    """Returns entries such as `test_accuracy_by_layout` and `test_count_by_layout`."""
    scores, entries = Measures(*tally.each("measures").T).score, dict[str, Any]()
    for grouping, members in groups.items():
        means = {name: float(scores[rows].mean(dtype=float)) for name, rows in members.items()}
        counts = {name: len(rows) for name, rows in members.items()}
        entries[f"{split}_{metric}_by_{grouping}"] = means
        entries[f"{split}_count_by_{grouping}"] = counts
    return entries
