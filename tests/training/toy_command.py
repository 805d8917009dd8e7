"""A training command for the toy task, which can meet with a fault at a chosen step."""

import os

from training.common import backend

os.environ.pop("TF_CPP_MIN_LOG_LEVEL", None)  # which TensorFlow has set in pytest's process
backend.start()

# ruff: noqa: E402
import json
import resource
import signal
from dataclasses import replace
from functools import partialmethod
from importlib import import_module
from importlib.util import find_spec
from unittest.mock import patch

import numpy as np

from serving.common import cli
from tests.training.toy import ToyTask
from training.commands.flags import add_loop_flags
from training.commands.job import Job, new_job
from training.commands.request import Request
from training.common.overrides import checked
from training.loop import batches, run, trainer
from training.settings import Settings
from training.solvers.recipes import Recipe

if find_spec("tf_agents"):
    import_module("training.curricula.ddpg")  # once, for all the processes that are forked

SETTINGS = {"lesson_steps": 5, "learning_rate": 0.1, "precision": "float32"}


class Reporting(ToyTask):
    """Prints this process's weights and batches at the end."""

    poisoned_from = np.inf

    def __init__(self, **options):
        super().__init__(**options)
        self.points = []

    def draw(self, categories, rng):
        batch = super().draw(categories, rng)
        self.points.append(batch.inputs["x"].tolist())
        if len(self.points) >= self.poisoned_from:
            batch.inputs["x"][0] = np.nan
        return batch

    def held_out_size(self, split):
        return 21

    def examine(self, model):
        weights = [variable.numpy().tolist() for variable in model.weights]
        seen = {"weights": weights, "drawn": self.drawn, "points": self.points}
        print(json.dumps(seen), flush=True)  # before a full disk can refuse it
        return {}


def main(argv, fault=None, step=0, export=False, save_every=0, most_steps=1, **task):
    """`fault` names a function below, which is called after the update that reaches `step`."""
    parser = cli.Parser("toy", "")
    parser.add_argument("--curriculum", default="uniform")
    add_loop_flags(parser)
    parser.set_defaults(model="linear", size="compact", supervision="answers")
    flags = parser.parse_args(["--out", "run", *argv])
    request = replace(Request.from_flags(flags, argv), task="toy")
    settings, recipe = Settings(**SETTINGS | checked(request.settings, Settings)), Recipe(16, 20, 1)
    job = new_job(request, lambda: Reporting(**task), recipe, settings, {"name": "points"}, 1000)
    update = trainer.Trainer._update

    def update_and_fail(self, *arguments):
        update(self, *arguments)
        if fault and self.step == step:
            globals()[fault]()

    trainer.Trainer._update, run._CHECKPOINT_SECONDS = update_and_fail, save_every
    batches.MOST_STEPS = most_steps
    Job.run = partialmethod(Job.run, export=export)
    return job.main(lambda results: f"steps: {results['steps']}")


def kill(*_, **__):
    os.kill(os.getpid(), signal.SIGKILL)


def pause():
    """Waits for the test to send a signal."""
    caught = {signal.SIGINT, signal.SIGTERM}
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer)
    cli.note("paused")
    assert os.read(reader, 1)[0] in caught


def kill_while_saving():
    def half_save(file, **_):
        file.write(b"PK\x03\x04")
        file.flush()
        kill()

    patch("numpy.savez", half_save).start()


def kill_before_pruning():
    patch("training.runs.checkpoint._newest_first", kill).start()


def kill_while_logging():
    """Leaves a lesson in `metrics.jsonl` that no checkpoint has."""
    patch("training.runs.logs.Logs._add_scalars", kill).start()


def kill_while_exporting():
    patch("training.export.writers.write_onnx", kill).start()


def poison():
    Reporting.poisoned_from = 0


def fill_disk():
    """From now on no file grows beyond this size, which leaves room for the messages."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))


def _fill_disk_at(target):
    def filled(*arguments):
        fill_disk()
        return original(*arguments)

    patcher = patch(target, filled)
    original = patcher.get_original()[0]
    patcher.start()


def fill_disk_at_events():
    _fill_disk_at("training.runs.logs.Logs._add_scalars")


def fill_disk_at_export():
    _fill_disk_at("training.export.writers.write_saved_model")
