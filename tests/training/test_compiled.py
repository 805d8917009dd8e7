"""The step under XLA, and the command that checks it."""

import re
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import tensorflow as tf

from tests.helpers import succeed
from tests.training.toy import ToyTask, toy_config, train
from training import check, sets, sprites
from training.commands import puzzle_command
from training.loop.batches import training_batch
from training.solvers.recipes import RECIPES, SET_MODELS, SPRITE_MODELS

LEAVES_THE_DEVICE = re.compile(r" (infeed|outfeed|send|recv)\(|callback", re.IGNORECASE)
PGM, RAVEN = (partial(puzzle_command.plan, family) for family in ("pgm", "raven"))
PLANS = {
    **{
        f"{model}-{size}": partial(
            RAVEN if model == "resnet-drt" else PGM, ["--model", model, "--size", size]
        )
        for model, size in RECIPES
    },
    **{f"raven-{model}": partial(RAVEN, ["--model", model]) for model in ("slots", "latent")},
    **{f"sets-{model}": partial(sets.plan, ["--model", model]) for model in SET_MODELS},
    **{f"sprites-{model}": partial(sprites.plan, ["--model", model]) for model in SPRITE_MODELS},
    "vae": lambda: PGM(["--model", "vae-wren"]).pretraining,
}


@pytest.mark.slow
@pytest.mark.parametrize("name", PLANS)
def test_a_step_is_one_xla_program_that_is_traced_once(name):
    """An operation that XLA lacks stops the translation. Making machine code would take minutes."""
    job = PLANS[name]()
    task = job.make_task()
    step = check.Rig(task, replace(job.config, batch_size=2, xla="on")).step
    mixture = np.full(len(task.categories), 1 / len(task.categories))
    for number in range(4):
        shard = step.shard(training_batch(task, mixture, 2, 0, number))
        step.gradients.get_concrete_function(*shard, None)
    program = step.gradients.experimental_get_compiler_ir(*shard, None)(stage="hlo")
    assert " dot(" in program and not LEAVES_THE_DEVICE.search(program)
    assert step.gradients.experimental_get_tracing_count() == 1


def test_rates_loss_scales_and_short_last_batches_cause_no_retracing():
    runner = train(ToyTask(), toy_config({"precision": "float16"}, xla="on"))._runner
    traced = (runner._train, runner._evaluate, runner.gradients, runner.forward)
    assert [function.experimental_get_tracing_count() for function in traced] == [1] * 4


@pytest.mark.parametrize("faulty", [False, True])
def test_the_check_tells_a_faulty_compiler_from_dropout(faulty):
    class Miscompiled(ToyTask):
        def measure(self, outputs, labels):
            compiled = tf.__internal__.get_enclosing_xla_context()
            return super().measure(outputs * (1.5 if compiled else 1), labels)

    gaps = check.disagreement((Miscompiled if faulty else ToyTask)(dropout=0.5), toy_config())
    assert [gap > check.TOLERANCE for gap in gaps.values()] == [faulty, faulty]


@pytest.mark.slow
def test_the_check_lists_compares_and_times_without_noise(tmp_path):
    flags = ("--replicas", 2, "--batch-size", 4, "--seconds", 1, "--model", "cnn-mlp")
    done = succeed("-m", "training.check", *flags, cwd=tmp_path)
    assert "CPU: " in done.stdout and "XLA agrees with the plain step" in done.stdout
    assert len(re.findall(r"\d puzzles a second \(\w+, 2 replicas\)", done.stdout)) == 2
    assert not done.stderr and not list(tmp_path.iterdir())
