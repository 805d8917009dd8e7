"""The step under XLA, and the command that checks it."""

import re
from dataclasses import replace
from functools import partial
from unittest.mock import Mock

import pytest
import tensorflow as tf

from tests.helpers import succeed
from tests.training.toy import ToyTask, toy_config, train
from training import check, sets, sprites
from training.commands import puzzle_command
from training.loop import devices
from training.loop.rig import Rig, disagreement
from training.solvers.recipes import SET_MODELS, SPRITE_MODELS
from training.solvers.table import SOLVERS
from training.tasks.task import Feeding

LEAVES_THE_DEVICE = re.compile(r" (infeed|outfeed|send|recv)\(|callback", re.IGNORECASE)
PGM, RAVEN = (partial(puzzle_command.plan, family) for family in ("pgm", "raven"))
PLANS = {
    **{
        f"{model}-{size}": partial(
            RAVEN if SOLVERS[model].families == ("raven",) else PGM,
            ["--model", model, "--size", size],
        )
        for model, solver in SOLVERS.items()
        for size in solver.recipes
    },
    **{f"raven-{model}": partial(RAVEN, ["--model", model]) for model in ("slots", "general")},
    **{f"sets-{model}": partial(sets.plan, ["--model", model]) for model in SET_MODELS},
    **{f"sprites-{model}": partial(sprites.plan, ["--model", model]) for model in SPRITE_MODELS},
    "vae": lambda: PGM(["--model", "vae-wren"]).pretraining,
}


@pytest.mark.slow
@pytest.mark.parametrize("name", PLANS)
def test_a_step_is_one_xla_program_that_is_traced_once(name):
    """An operation that XLA lacks stops the translation. Making machine code would take minutes.

    Of the precisions, float16 has the fewest operations. Sets have only float32.
    """
    job = PLANS[name]()
    settings = replace(job.config.settings, precision="float32" if "sets-" in name else "float16")
    task = job.make_task()
    task.choose_feeding(gpu=False, xla=True, examples=None, earlier_size=None)
    rig = Rig(task, replace(job.config, batch_size=2, xla="on", settings=settings), most_steps=2)
    steps = rig.step.replicas[0].steps
    program = steps.experimental_get_compiler_ir(rig.examples()[0], rig.step_inputs())(stage="hlo")
    assert " dot(" in program and not LEAVES_THE_DEVICE.search(program)
    steps.get_concrete_function(rig.examples()[0], rig.step_inputs(rate=0.5))
    assert steps.experimental_get_tracing_count() == 1


def test_a_call_on_a_resident_set_is_one_loop_that_never_calls_the_host():
    job = PGM(["--xla=on", "--batch-size=2", "--set=train_size=300", "--set=wear=0.5"])
    task = job.make_task()
    assert task.choose_feeding(False, True, None, None) == (True, 300)
    rig = Rig(task, job.config)
    assert rig.examples() is rig.examples() and rig.feeder.capacity == 10
    steps = rig.step.replicas[0].steps
    program = steps.experimental_get_compiler_ir(rig.examples()[0], rig.step_inputs())(stage="hlo")
    assert " while(" in program and " dot(" in program and not LEAVES_THE_DEVICE.search(program)


def test_rates_loss_scales_and_short_calls_or_batches_cause_no_retracing():
    (replica,) = train(ToyTask(), toy_config({"precision": "float16"}, xla="on"))._runner.replicas
    traced = (replica.steps, replica.evaluate)
    assert [function.experimental_get_tracing_count() for function in traced] == [1, 1]


@pytest.mark.parametrize(
    "host, feeding, words",
    [
        (1, Feeding(True, 5000), "can feed"),
        (200, Feeding(False, 0), "can feed"),
        (50, Feeding(False, 0), "CANNOT feed.*drawing=device"),
        (50, Feeding(True, 0), "CANNOT feed.*train_size="),
        (50, None, "CANNOT feed.*--workers"),
    ],
)
def test_the_check_names_the_setting_that_feeds_the_devices(host, feeding, words):
    assert re.search(words, check.feeding_advice(host, 100, feeding, gpu=True))


def test_a_cuda_library_that_does_not_load_is_shown_and_not_installed_again(monkeypatch):
    log = "W0000 gpu_device.cc:2342] Cannot dlopen some GPU libraries.\nI0000 port.cc:153] oneDNN"
    monkeypatch.setattr(devices, "has_cuda_packages", lambda: True)
    monkeypatch.setattr(devices.subprocess, "run", Mock(return_value=Mock(stderr=log)))
    advice, said = devices.why_no_gpu()
    assert ".[gpu]" not in advice and said == "TensorFlow says: Cannot dlopen some GPU libraries."


@pytest.mark.parametrize("faulty", [False, True])
def test_the_check_tells_a_faulty_compiler_from_dropout(faulty):
    class Miscompiled(ToyTask):
        def measure(self, outputs, labels):
            compiled = tf.__internal__.get_enclosing_xla_context()
            return super().measure(outputs * (1.5 if compiled else 1), labels)

    gaps = disagreement((Miscompiled if faulty else ToyTask)(dropout=0.5), toy_config())
    assert [gap > check.TOLERANCE for gap in gaps.values()] == [faulty, faulty]


@pytest.mark.slow
def test_the_check_lists_compares_and_times_without_noise(tmp_path):
    flags = ("--replicas", 2, "--batch-size", 4, "--seconds", 1, "--model", "cnn-mlp")
    flags += ("--set", "drawing=host")
    done = succeed("-m", "training.check", *flags, cwd=tmp_path, XLA_FLAGS="")
    assert "CPU: " in done.stdout and "XLA agrees with the plain step" in done.stdout
    assert len(re.findall(r"\d puzzles a second \(.+, 2 replicas, ", done.stdout)) == 2
    assert done.stdout.count("feed the devices") == 2
    assert not done.stderr and not list(tmp_path.iterdir())
