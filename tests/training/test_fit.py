"""The teacher under plain `model.fit`. The guide's example runs with the manual's."""

import json
import shutil

import keras
import numpy as np
import pytest

from serving import UserError
from tests.helpers import FIXTURES
from training import curricula
from training.curricula.fit import GroupSampler, TeacherCallback
from training.curricula.fit.measuring import measure
from training.curricula.fit.sampler import Grouped

X = np.random.default_rng(0).normal(size=(900, 4)).astype(np.float32)
Y, GROUPS = (X[:, 0] > 0).astype(int), np.array(["a", "b", "noisy"] * 300)
NOISY = np.where(GROUPS == "noisy", np.random.default_rng(1).integers(2, size=900), Y)


class Recording(GroupSampler):
    def __init__(self):
        super().__init__(X[:600], NOISY[:600], GROUPS[:600], batch_size=64)
        self.used = {}

    def __getitem__(self, index):
        self.used[self._epoch, index] = self.shares
        return super().__getitem__(index)


class Interrupt(keras.callbacks.Callback):
    def on_epoch_begin(self, epoch, logs=None):
        if epoch == 2:
            raise KeyboardInterrupt


def fit(path, *more, **options):
    model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(1, "sigmoid", False, "zeros")])
    model.compile(keras.optimizers.SGD(1.0), "binary_crossentropy")
    sampler = Recording()
    teacher = TeacherCallback(sampler, (X[600:], Y[600:], GROUPS[600:]), path)
    model.fit(sampler, epochs=4, shuffle=False, verbose=0, callbacks=[teacher, *more], **options)
    return model, teacher, sampler


def test_a_run_avoids_wrong_labels_and_resumes_as_an_unbroken_one(tmp_path):
    unbroken, teacher, sampler = fit(None)
    assert teacher.history[-1]["mixture"]["noisy"] < 0.2
    for (epoch, _), shares in sampler.used.items():
        assert shares.tolist() == list(teacher.history[epoch]["mixture"].values())

    path, backup = tmp_path / "run/teacher.json", str(tmp_path / "backup")
    with pytest.raises(KeyboardInterrupt):
        fit(path, keras.callbacks.BackupAndRestore(backup), Interrupt())
    resumed, restored, sampler = fit(path, keras.callbacks.BackupAndRestore(backup))
    assert (1, 5) not in sampler.used and restored.history == teacher.history
    np.testing.assert_equal(resumed.get_weights(), unbroken.get_weights())


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_stored_file_is_read_up_to_the_epoch_or_else_refused(version, tmp_path):
    path = shutil.copy(FIXTURES / f"fit-teacher-v{version}.json", tmp_path / "teacher.json")
    sampler = GroupSampler(X, Y, GROUPS)
    teacher = TeacherCallback(sampler, (X, Y, GROUPS), path)
    teacher.on_epoch_begin(1)
    assert len(teacher.history) == 1 and sampler.shares.argmin() == 2
    stored = path.read_text()
    for text, cause in (
        (stored[:99], "damaged"),
        (stored.replace("noisy", "c"), "other groups"),
        ('{"format_version": 99}', "newer release"),
    ):
        path.write_text(text)
        teacher.on_train_begin()
        with pytest.raises(UserError, match=cause):
            teacher.on_epoch_begin(1)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_resumed_run_keeps_the_teacher_that_it_began_with(version, tmp_path):
    """Each record holds the mixture that its release chose after the epoch before."""
    path = shutil.copy(FIXTURES / f"fit-teacher-v{version}.json", tmp_path / "teacher.json")
    chosen_then = json.loads(path.read_text())["history"][1]["mixture"]
    for _ in range(2):  # The second time reads what the first wrote.
        _, teacher, _ = fit(path, initial_epoch=1)
        assert teacher.history[1]["mixture"] == pytest.approx(chosen_then, abs=1e-4)
    path.write_text(json.dumps(json.loads(path.read_text()) | {"teacher": "paper"}))
    with pytest.raises(UserError, match="a teacher that this release lacks"):
        fit(path, initial_epoch=1)
    assert fit(path)[1].history == fit(None)[1].history, "a run from epoch 0 starts anew"


def test_the_sampler_draws_by_its_shares_and_keeps_rows_together():
    rows = np.arange(900)
    sampler = GroupSampler({"row": rows}, -rows, np.array([10, 2, 3])[rows % 3], batch_size=4000)
    assert sampler.names == ["2", "3", "10"] and len(list(iter(sampler))) == 1
    sampler.set_epoch(0, np.array([0.7, 0, 0.3]))
    x, y = sampler[0]
    np.testing.assert_array_equal(x["row"], -y)
    np.testing.assert_allclose(np.bincount(x["row"] % 3) / 4000, [0.3, 0.7], atol=0.03)


class Echo:
    """A model whose outputs are its inputs."""

    def __init__(self, from_logits=False):
        self.loss = keras.losses.BinaryCrossentropy(from_logits=from_logits)

    def predict(self, x, batch_size, verbose):
        return x


@pytest.mark.parametrize(
    "outputs, from_logits, y",
    [
        ([[0.8], [0.6]], False, [1, 0]),
        (np.log([[4], [1.5]]), True, [[1.0], [0.0]]),
        ([[0.2, 0.8], [0.4, 0.6]], False, [[0, 1], [1, 0]]),
        (np.log([[1, 4], [2, 3]]), True, [1, 0]),
    ],
)
def test_every_form_of_output_and_label_is_measured_alike(outputs, from_logits, y):
    examples = Grouped(np.array(outputs), y, [0, 0])
    found = measure(Echo(from_logits), examples, [np.arange(2), np.arange(0)], 2)
    np.testing.assert_allclose(found.T, [[-np.log(0.8 * 0.4) / 2, 0.6, 0.5], [np.nan] * 3])


def test_mistakes_are_named(monkeypatch):
    for outputs, y, cause in (([[3.0, 1]], [0], "from_logits"), ([[0.5]], [0.3], "labels from 0")):
        with pytest.raises(ValueError, match=cause):
            measure(Echo(), Grouped(np.array(outputs), y, [0]), [np.arange(1)], 1)
    with pytest.raises(ValueError, match="each of the 900"):
        GroupSampler(X, Y[:5], GROUPS)
    sampler = GroupSampler(X, Y, GROUPS)
    with pytest.raises(ValueError, match="'c' has no training examples"):
        TeacherCallback(sampler, (X[:1], Y[:1], ["c"]))
    monkeypatch.setattr(curricula, "find_spec", lambda name: None)
    with pytest.raises(UserError, match="pip install"):
        TeacherCallback(sampler, (X, Y, GROUPS))
