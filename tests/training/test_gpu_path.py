"""What a GPU would be given, as far as a CPU can tell: each command's default model and feeding."""

import os
from dataclasses import replace
from functools import partial
from itertools import product
from unittest.mock import patch

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.helpers import succeed
from tests.training.kernels import not_on_a_gpu
from tests.training.processes import Forked
from tests.training.toy import ResidentTask, ToyTask, toy_config, toy_trainer, train
from training import puzzles
from training.commands import puzzle_command
from training.loop.devices import choose_devices
from training.loop.examples import Arrays
from training.loop.rig import Rig

COMMANDS = {
    "pgm": partial(puzzle_command.plan, "pgm"),
    "raven": partial(puzzle_command.plan, "raven"),
    "puzzles": puzzles.plan,
}
SETUPS = list(product(("float16", "bfloat16", "float32"), ("on", "off"), (1, 2)))
#: Each command gets float16 under XLA, and a third of the rest. RPM_ALL_SETUPS=1 gives each all.
SHARES = {"pgm": (0, 3, 5, 10), "raven": (1, 2, 7, 8), "puzzles": (0, 4, 6, 9, 11)}


def check_setup(command, precision, xla, replicas):
    flags = [f"--set=precision={precision}", f"--xla={xla}", f"--replicas={replicas}"]
    job = COMMANDS[command]([*flags, "--batch-size=4", "--workers=0", "--curriculum=uniform"])
    task, compiled = job.make_task(), xla == "on"
    task.choose_feeding(gpu=True, xla=compiled, examples=100, earlier_size=None)
    with patch("training.loop.batches._CALL_BYTES", {"cpu": 2**27}):  # as on a GPU
        rig = Rig(task, job.config, most_steps=3)
    examples, step_inputs, first = rig.examples(), rig.step_inputs(), rig.step.replicas[0]
    validation = rig.step.place_batch(Arrays.of(task.held_out("val", range(4))))
    if replicas == 1:
        steps = first.steps.get_concrete_function(examples[0], step_inputs)
    else:
        steps = rig.step.mirrored_steps.get_concrete_function(examples, step_inputs)
    assert not not_on_a_gpu(steps, compiled and replicas == 1)
    assert not not_on_a_gpu(first.evaluate.get_concrete_function(validation[0]), compiled)
    if compiled and replicas == 1:
        # An argument that XLA takes for a constant would be in the program, and recompile it.
        others = tf.nest.map_structure(
            lambda x: None if x is None else np.array(x - 1), step_inputs
        )
        lower = partial(first.steps.experimental_get_compiler_ir, examples[0])
        assert lower(step_inputs)(stage="hlo") == lower(others)(stage="hlo")


def check_setups(command, setups):
    choose_devices(toy_config(strategy="mirrored", replicas=2))  # before any other operation
    for setup in setups:
        print(setup, flush=True)
        check_setup(command, *setup)


@pytest.mark.slow
@pytest.mark.parametrize("command", COMMANDS)
def test_the_default_model_has_gpu_kernels_in_every_setup(command, tmp_path):
    setups = SETUPS if os.environ.get("RPM_ALL_SETUPS") else [SETUPS[i] for i in SHARES[command]]
    done = Forked(check_setups, (command, setups), tmp_path, {}).ends()
    assert len(done.stdout.splitlines()) == len(setups)


def test_the_shares_leave_out_no_setup():
    assert {index for share in SHARES.values() for index in share} == set(range(len(SETUPS)))


def test_the_audit_finds_what_a_gpu_lacks():
    def lookups(table, numbers):
        return tf.gather(table, [0]), numbers + 1

    specs = tf.TensorSpec([9], tf.uint8), tf.TensorSpec([10**6], tf.int32)
    traced = tf.function(lookups, autograph=False).get_concrete_function(*specs)
    assert not_on_a_gpu(traced, False) == {"GatherV2(uint8, int32, int32)", "AddV2(int32, int32)"}
    assert not not_on_a_gpu(traced, True)


def test_an_lstm_trains_under_xla_where_keras_sees_a_gpu():
    class Recurrent(ToyTask):
        def build_model(self, start=None):
            x = keras.Input((6,), name="x")
            return keras.Model({"x": x}, keras.layers.LSTM(1)(keras.layers.Reshape((3, 2))(x)))

    with patch("keras.src.backend.tensorflow.rnn._is_gpu_available", lambda: True):
        assert train(Recurrent(), toy_config(steps=1, xla="on")).step == 1


@pytest.mark.parametrize("minutes, examples", [(0.5, 20_000), (30, 1_200_000)])
def test_a_short_run_in_minutes_asks_for_a_small_set(minutes, examples):
    with patch.object(ResidentTask, "choose_feeding", return_value=None) as choose:
        toy_trainer(ResidentTask(), replace(toy_config(), steps=None, minutes=minutes))
    assert choose.call_args.args[2] == examples


BFLOAT16 = """
import os
from training.common import backend
backend.start()
import numpy as np, tensorflow as tf
from keras_relational.layers import RuleComparator
from tests.training.toy import choose_devices, toy_config
policy = choose_devices(toy_config({"precision": "bfloat16"}, xla="on")).policy
layer = RuleComparator(5, columns=True, absolute=True, dtype=policy)
sets = tf.split(np.random.default_rng(0).random((2, 16, 7, 15), "float32"), 2, axis=1)
plain = layer(sets)[0]
compiled = tf.function(lambda x: layer(x)[0], jit_compile=True, autograph=False)(sets)
np.testing.assert_allclose(np.float32(compiled), np.float32(plain), atol=0.5)
print(os.environ["TF_FORCE_GPU_ALLOW_GROWTH"], os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"])
"""


@pytest.mark.slow
def test_xla_computes_bfloat16_rightly_on_a_cpu_and_no_backend_takes_all_the_memory():
    assert succeed("-c", BFLOAT16, XLA_FLAGS="").stdout.split() == ["true", "false"]
