"""One step, and many to a call: on one device or two, compiled or not, on either backend."""

import json
import re
from collections import Counter
from unittest.mock import Mock

import keras
import numpy as np
import pytest
import tensorflow as tf

from serving import UserError
from tests.helpers import FIXTURES, succeed
from tests.training.toy import ResidentTask, ToyTask, toy_config, toy_trainer, train
from tests.xla import UNOPTIMISED
from training.common import hashing
from training.data.source import Batch
from training.loop.batches import training_batch
from training.loop.examples import Arrays, ResidentSet
from training.loop.optimization import FlatOptimizer, build_optimizer
from training.loop.program import StepInputs
from training.runs import checkpoint
from training.settings import LoopSettings

CLIPPED = {"clip_norm": 0.05, "weight_decay": 0.1}


def gradient_of(task, w, b, step=0):
    """That of the toy's mean loss and its penalty, written out."""
    batch = training_batch(task, np.full(4, 0.25), 16, seed=0, step=step)
    x = batch.inputs["x"]
    error = 1 / (1 + np.exp(-(x @ w + b))) - batch.labels["y"][:, None]
    return x.T @ error / 16 + 2e-3 * w, error.mean(axis=0)


@pytest.mark.parametrize("clip", [0.0, 0.01])
def test_a_step_is_the_gradient_of_the_mean_loss_and_the_penalties(clip):
    settings = {"optimizer": "sgd", "momentum": 0.0, "weight_decay": 0.2, "clip_norm": clip}
    trainer = toy_trainer(ToyTask(), toy_config(settings))
    w, b = trainer.model.get_weights()
    next(trainer.train())
    gradient = np.append(*gradient_of(ToyTask(), w, b)) + 0.2 * np.append(w, b)
    gradient *= clip / np.linalg.norm(gradient) if clip else 1
    found = np.append(*trainer.model.get_weights())
    np.testing.assert_allclose(found, np.append(w, b) - 0.1 * gradient, atol=1e-6)


@pytest.mark.parametrize("name", ["radam", "sgd", "adam", "lamb"])
def test_a_checkpoint_holds_what_keras_own_optimizer_would(name):
    config = toy_config({"optimizer": name, "clip_norm": 0.0, "schedule": "constant"}, steps=7)
    trainer = toy_trainer(ToyTask(), config)
    variables = [keras.Variable(value) for value in trainer.model.get_weights()]
    optimizer = build_optimizer(config.settings)
    for step in range(7):
        gradients = gradient_of(ToyTask(), *(x.numpy() for x in variables), step)
        optimizer.apply([tf.constant(x, tf.float32) for x in gradients], variables)
    list(trainer.train())
    saved = trainer.checkpoint()
    pairs = zip([*saved.model, *saved.optimizer], [*variables, *optimizer.variables], strict=True)
    for found, expected in pairs:
        np.testing.assert_allclose(found, expected.numpy(), atol=1e-5, strict=True)


def test_replicas_draw_their_own_dropout_masks_and_keep_one_state():
    step = toy_trainer(ToyTask(dropout=0.5), toy_config())._runner
    batch = Arrays.of(training_batch(ToyTask(), np.full(4, 0.25), 16, seed=0, step=0))
    state, step_inputs = step.replicas[0].read(), StepInputs.of(0, 0, 1, [0.1], np.full(4, 0.25))
    first, again, second = (
        step.program.compute_gradients(state, batch, step_inputs, 0, x) for x in (0, 0, 1)
    )
    assert np.array_equal(first[0][0], again[0][0]) and not np.allclose(first[0][0], second[0][0])
    assert np.array_equal(first[1], second[1]) and not np.array_equal(first[1], state.non_trainable)


def test_a_constraint_holds_after_the_update():
    class Constrained(ToyTask):
        def build_model(self, start=None):
            x = keras.Input((6,), name="x")
            layer = keras.layers.Dense(1, kernel_constraint=keras.constraints.MaxNorm(0.1))
            return keras.Model({"x": x}, layer(x))

    kernel, _ = train(Constrained(), toy_config(steps=3)).model.get_weights()
    assert np.linalg.norm(kernel) == pytest.approx(0.1, abs=0.002)


@pytest.mark.parametrize("kind, xla", [(ToyTask, "off"), (ResidentTask, "on")])
def test_the_grouping_of_steps_and_a_resume_change_nothing(kind, xla, tmp_path):
    config = toy_config({"lesson_steps": 20}, steps=50, xla=xla)
    task = kind(dropout=0.3, batch_norm=True)
    whole = toy_trainer(task, config, most_steps=8)
    assert len(list(whole.train())) < 30
    broken = toy_trainer(task, config, most_steps=8)
    next(_ for _ in broken.train() if broken.step >= 22)
    checkpoint.save(tmp_path, broken.checkpoint())
    resumed = train(task, config, checkpoint.load_newest(tmp_path), most_steps=8)
    for name in ("model", "optimizer", "train_size"):
        np.testing.assert_equal(*(getattr(x.checkpoint(), name) for x in (resumed, whole)))
    assert resumed.history[-1] | {"seconds": 0} == whole.history[-1] | {"seconds": 0}


def test_a_nan_within_a_call_is_named_by_its_step_and_changes_no_weight():
    class Poisoned(ToyTask):
        def draw(self, categories, rng):
            batch = super().draw(categories, rng)
            if len(self.drawn) >= 14:
                batch.inputs["x"][0] = np.nan
            return batch

    trainer = toy_trainer(Poisoned(), toy_config({"lesson_steps": 20}), most_steps=8)
    with pytest.raises(UserError, match="loss became NaN or infinite at step 14"):
        list(trainer.train())
    assert trainer.checkpoint().optimizer[0] == 13


def test_a_resident_set_is_sampled_by_the_mixture():
    membership = np.arange(60)[:, None] % [2, 3, 5, 7] == 0
    whole = ResidentSet.of(Batch({"row": np.arange(60)}, {}, membership))
    keys = hashing.derive(tf.constant(0), tf.range(20_000))
    drawn = whole.batch(keys, np.float32([0.5, 0.1, 0.4, 0]))
    rows, categories = drawn.inputs["row"].numpy(), drawn.labels["category"].numpy()
    assert (
        membership[rows, categories].all() and (drawn.membership == membership[rows]).numpy().all()
    )
    np.testing.assert_allclose(np.bincount(categories) / 20_000, [0.5, 0.1, 0.4], atol=0.01)
    np.testing.assert_allclose(np.bincount(rows[categories == 2])[::5], 8000 / 12, rtol=0.15)


def test_a_batch_or_a_set_that_is_too_large_names_its_setting(monkeypatch):
    with pytest.raises(
        UserError, match=r"^--batch-size 2000000000: needs over [\d,]+ GB.*lower it$"
    ):
        toy_trainer(ToyTask(features=10_000), toy_config(batch_size=2 * 10**9))
    trainer = toy_trainer(ToyTask(), toy_config())
    full = Mock(side_effect=tf.errors.ResourceExhaustedError(None, None, "OOM"))
    monkeypatch.setattr(trainer._runner.replicas[0], "steps", full)
    with pytest.raises(UserError, match=r"^--batch-size 16: is too large for the memory of"):
        next(trainer.train())
    monkeypatch.setattr(type(trainer._runner), "_put", full)
    with pytest.raises(UserError, match=r"^--set train_size=400: is too large"):
        toy_trainer(ResidentTask(), toy_config())


def final(trainer):
    return [*np.append(*trainer.model.get_weights()).tolist(), trainer.history[-1]["val_loss"]]


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    """How each toy ends on one plain TensorFlow device, and the checkpoint that it began with."""
    folder = tmp_path_factory.mktemp("start")
    checkpoint.save(folder, toy_trainer(ToyTask(), toy_config(CLIPPED)).checkpoint())
    return [final(train(kind(), toy_config(CLIPPED))) for kind in (ToyTask, ResidentTask)], folder


ELSEWHERE = """
import json, sys
from pathlib import Path
from tests.training.toy import *
from training.runs import checkpoint
start = checkpoint.load_newest(Path(sys.argv[1]))
config = toy_config({settings}, **{changes})
runs = [train(kind(), config, start) for kind in (ToyTask, ResidentTask)]
ends = [[*np.append(*x.model.get_weights()).tolist(), x.history[-1]["val_loss"]] for x in runs]
print(json.dumps(ends))
"""


def test_jax_makes_the_same_updates_as_tensorflow(alone):
    code = ELSEWHERE.format(settings=CLIPPED, changes={})
    code += "assert type(runs[0]._runner).__name__ == 'JaxStep'"
    found = json.loads(
        succeed("-c", code, alone[1], KERAS_BACKEND="jax", XLA_FLAGS=UNOPTIMISED).stdout
    )
    np.testing.assert_allclose(found, alone[0], atol=1e-5)


def test_two_compiled_replicas_do_too_with_one_all_reduce_and_their_own_data(alone):
    changes = {"strategy": "mirrored", "replicas": 2, "xla": "on"}
    checks = """
import tensorflow as tf
for run in runs:
    first, second = run._runner.replicas
    np.testing.assert_equal(first.read().weights.numpy(), second.read().weights.numpy())
    assert first.compute_gradients._jit_compile and first.update._jit_compile
    assert run._runner.mirrored_steps.experimental_get_tracing_count() == 1
    placed = run._feeder.training(np.full(4, 0.25), range(1))
    devices = [{x.device[-5:] for x in tf.nest.flatten(own)} for own in placed]
    assert devices == [{"CPU:0"}, {"CPU:1"}], devices
assert len(reduced) == len(runs) and all(x.shape.rank == 1 for x in reduced)
"""
    spy = """
from training.common import backend
backend.start()
import tensorflow as tf
reduced, all_reduce = [], tf.distribute.ReplicaContext.all_reduce
tf.distribute.ReplicaContext.all_reduce = lambda self, op, value, **options: (
    reduced.extend([value] * (self._replica_id == 0)), all_reduce(self, op, value, **options)
)[1]
"""
    code = spy + ELSEWHERE.format(settings=CLIPPED, changes=changes) + checks
    talkative = {"TF_CPP_MIN_LOG_LEVEL": "0", "TF_CPP_VMODULE": "device_compilation_profiler=1"}
    done = succeed("-c", code, alone[1], **talkative)
    np.testing.assert_allclose(json.loads(done.stdout), alone[0], atol=1e-5)
    # Two runs on two devices compile each function four times, however many steps a call makes.
    compiled = re.findall(r"[Cc]ompiled \S*?inference_+([a-z_]+?)_\d+", done.stderr)
    assert Counter(compiled) == {"compute_gradients": 4, "update": 4, "evaluate": 4}


def test_a_checkpoint_of_version_2_resumes_with_its_fixed_set():
    """It was saved at step 7 of this run."""
    stored = checkpoint.load_newest(FIXTURES / "checkpoint-v2")
    resumed = train(ResidentTask(), toy_config(), stored)
    assert (stored.step, stored.train_size, resumed.feeding.train_size) == (7, 400, 400)
    np.testing.assert_allclose(
        final(resumed), final(train(ResidentTask(), toy_config())), atol=1e-5
    )


def test_muon_takes_an_orthogonal_step_on_kernels_and_adams_on_the_rest():
    optimizer = FlatOptimizer(LoopSettings(optimizer="muon"), [(2, 2, 8, 16), (16,)])
    gradient = np.random.default_rng(0).normal(size=33 * 16).astype("float32")
    before = [np.zeros_like(gradient)] * 3
    weights, *_ = map(np.array, optimizer.apply(before, gradient, np.int64(0), np.float32(0.5)))
    u, values, v = np.linalg.svd(gradient[:-16].reshape(32, 16), full_matrices=False)
    values = values / np.linalg.norm(values)
    for _ in range(5):
        values = 3.4445 * values - 4.775 * values**3 + 2.0315 * values**5
    expected = -0.5 * 0.2 * 32**0.5 * (u * values) @ v
    np.testing.assert_allclose(weights[:-16].reshape(32, 16), expected, atol=1e-4)
    np.testing.assert_allclose(weights[-16:], -0.5 * np.sign(gradient[-16:]), atol=1e-3)


def test_muon_shrinks_kernels_alone_whatever_the_gradient():
    settings = LoopSettings(optimizer="muon", weight_decay=0.1)
    ones, zeros = np.ones(17 * 16, "float32"), np.zeros(17 * 16, "float32")
    optimizer = FlatOptimizer(settings, [(16, 16), (16,)])
    weights, *_ = optimizer.apply([ones, zeros, zeros], zeros, np.int64(0), np.float32(0.5))
    np.testing.assert_allclose(weights, [0.95] * 256 + [1] * 16)
