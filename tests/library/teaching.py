"""Runs of the teacher under `model.fit`, and what must hold for them on every backend."""

from pathlib import Path

import keras
import numpy as np
import pytest

from keras_relational.teacher import GroupSampler, TeacherCallback

X = np.random.default_rng(0).normal(size=(900, 4)).astype(np.float32)
Y, GROUPS = (X[:, 0] > 0).astype(int), np.array(["a", "b", "noisy"] * 300)
NOISY = np.where(GROUPS == "noisy", np.random.default_rng(1).integers(2, size=900), Y)


class Recording(GroupSampler):
    """Keeps the rows of each batch that it served, by epoch and index."""

    def __init__(self):
        super().__init__(X[:600], NOISY[:600], GROUPS[:600], batch_size=64)
        self.used = {}

    def __getitem__(self, index):
        x, y = super().__getitem__(index)
        self.used[self._epoch, index] = np.argmax(x[:, :1] == X[:, 0], axis=1)
        return x, y


class Interrupt(keras.callbacks.Callback):
    def on_epoch_end(self, epoch, logs=None):
        if epoch == 1:
            raise KeyboardInterrupt


def fit(path, before=(), after=(), feed=lambda sampler: sampler, **options):
    model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(1, "sigmoid", False, "zeros")])
    model.compile(keras.optimizers.SGD(1.0), "binary_crossentropy")
    sampler = Recording()
    teacher = TeacherCallback(sampler, (X[600:], Y[600:], GROUPS[600:]), path)
    callbacks = [*before, teacher, *after]
    model.fit(feed(sampler), epochs=4, shuffle=False, verbose=0, callbacks=callbacks, **options)
    return model, teacher, sampler


def check_a_run_and_its_resumption(folder):
    unbroken, teacher, sampler = fit(None)
    assert teacher.history[-1]["mixture"]["noisy"] < 0.2
    rows = np.reshape([sampler.used[key] for key in sorted(sampler.used)], (4, -1))
    for name in sampler.names:
        logs = unbroken.history.history
        assert logs[f"share_asked/{name}"] == [x["mixture"][name] for x in teacher.history]
        assert logs[f"share_drawn/{name}"] == (GROUPS[rows] == name).mean(axis=1).tolist()
        np.testing.assert_allclose(
            logs[f"share_drawn/{name}"], logs[f"share_asked/{name}"], 0, 0.06
        )
        assert np.ptp(np.bincount(rows.ravel(), minlength=600)[GROUPS[:600] == name]) <= 1

    # The run stops after the model's backup: once after the teacher's record, and once before.
    for place in ("after", "before"):
        path = Path(folder, place, "teacher.json")
        backup = keras.callbacks.BackupAndRestore(str(path.with_name("backup")))
        with pytest.raises(KeyboardInterrupt):
            fit(path, **{place: [backup, Interrupt()]})
        resumed, restored, again = fit(path, **{place: [backup]})
        assert (1, 5) not in again.used and restored.history == teacher.history
        np.testing.assert_equal(resumed.get_weights(), unbroken.get_weights())


def check_regression_on_two_inputs(unit=1.0, loss="mse"):
    target = unit * (X[:, :2] - X[:, 2:])
    noisy = np.where(GROUPS[:, None] == "noisy", target[::-1], target)
    inputs = [keras.Input((2,)), keras.Input((2,))]
    joined = keras.layers.Concatenate()(inputs)
    dense = keras.layers.Dense(2, kernel_initializer=keras.initializers.GlorotUniform(0))
    model = keras.Model(inputs, unit * dense(joined))
    model.compile(keras.optimizers.Adam(0.05), loss)
    sampler = GroupSampler([X[:600, :2], X[:600, 2:]], noisy[:600], GROUPS[:600], batch_size=64)
    teacher = TeacherCallback(sampler, ([X[600:, :2], X[600:, 2:]], target[600:], GROUPS[600:]))
    model.fit(sampler, epochs=10, verbose=0, callbacks=[teacher])
    assert teacher.given_up == ["noisy"], teacher.history[-1]
