"""The teacher under plain `model.fit`. The guide's example runs with the manual's."""

import json
import shutil

import keras
import numpy as np
import pytest
from keras import losses

from benchmarks.fit_teacher import through_tf_data
from keras_relational.teacher import GroupSampler, TeacherCallback
from keras_relational.teacher.examples import GroupedExamples
from keras_relational.teacher.measuring import measure
from tests.helpers import FIXTURES, succeed
from tests.library import teaching
from tests.library.teaching import GROUPS, X, Y, fit
from tests.xla import UNOPTIMISED


def test_a_run_avoids_wrong_labels_and_resumes_as_an_unbroken_one(tmp_path):
    teaching.check_a_run_and_its_resumption(tmp_path)


@pytest.mark.parametrize("unit, loss", [(1e-3, "mse"), (1e3, "mae"), (1, "cosine_similarity")])
def test_it_finds_wrong_targets_in_any_unit_and_under_a_negative_loss(unit, loss):
    teaching.check_regression_on_two_inputs(unit, loss)


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["torch", "jax"])
def test_it_runs_without_tensorflow_and_the_training_package(backend, tmp_path):
    code = f"""
import sys
sys.modules.update(dict.fromkeys(["tensorflow", "tf_agents", "training", "serving"]))
from tests.library import teaching
teaching.check_a_run_and_its_resumption({str(tmp_path)!r})
teaching.check_regression_on_two_inputs()
print(teaching.keras.backend.backend())
"""
    done = succeed("-c", code, KERAS_BACKEND=backend, XLA_FLAGS=UNOPTIMISED)
    assert done.stdout.split() == [backend]


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_a_stored_file_resumes(version, tmp_path):
    path = shutil.copy(FIXTURES / f"fit-teacher-v{version}.json", tmp_path / "teacher.json")
    first, second = json.loads(path.read_text())["history"]
    _, teacher, _ = fit(path, initial_epoch=1)
    assert teacher.history[0] == first
    assert json.loads(path.read_text())["history"] == teacher.history
    assert teacher.history[-1]["mixture"]["noisy"] < 0.2
    if version >= 3:  # Earlier releases had another default teacher.
        assert teacher.history[1]["mixture"] == pytest.approx(second["mixture"], abs=1e-4)


def test_a_file_that_does_not_fit_is_refused_and_kept(tmp_path):
    path, stored = tmp_path / "teacher.json", (FIXTURES / "fit-teacher-v3.json").read_text()
    teacher = TeacherCallback(GroupSampler(X, Y, GROUPS), (X, Y, GROUPS), path)
    teacher.set_params({"steps": 29})
    for text, cause in (
        (stored[:99], "damaged"),
        (stored.replace("noisy", "c"), "other groups"),
        ('{"format_version": 99}', "newer release"),
    ):
        path.write_text(text)
        teacher.on_train_begin()
        with pytest.raises(ValueError, match=cause):
            teacher.on_epoch_begin(1)
        assert path.read_text() == text
    teacher.on_train_begin()
    teacher.on_epoch_begin(0)
    assert teacher.history == [], "a run from epoch 0 starts anew"


class Rows(keras.utils.PyDataset):
    def __init__(self, *batches):
        super().__init__()
        self.batches = batches

    def __len__(self):
        return len(self.batches)

    def __getitem__(self, index):
        return {"row": self.batches[index]}, -self.batches[index]


def test_the_sampler_draws_by_its_shares_alike_from_arrays_and_a_dataset():
    rows = np.arange(900)
    groups, batches = np.array([10, 2, 3])[rows % 3], []
    for x, y in (({"row": rows}, -rows), (Rows(*np.split(rows, [400, 800])), None)):
        sampler = GroupSampler(x, y, groups, batch_size=4000)
        assert sampler.names == ["2", "3", "10"] and len(sampler) == 1
        sampler.set_epoch(0, np.array([0.7, 0, 0.3]), np.zeros(3, int))
        batches.append(sampler[0])
    np.testing.assert_equal(*batches)
    x, y = batches[0]
    np.testing.assert_array_equal(x["row"], -y)
    np.testing.assert_allclose(np.bincount(x["row"] % 3) / 4000, [0.3, 0.7], atol=0.03)


def test_a_sampler_alone_goes_on_through_its_examples():
    sampler, seen = GroupSampler(np.arange(60), np.arange(60), [0] * 60, 10, steps=2), []
    for _ in range(3):
        seen += [x for x, _ in sampler]
        for _ in range(2):  # as when one `fit` follows another
            sampler.on_epoch_end()
    assert sorted(np.concatenate(seen)) == list(range(60))


def test_batches_in_bulk_are_the_same_and_go_on_from_epoch_to_epoch():
    one, other = (GroupSampler(X, Y, GROUPS, steps=7) for _ in range(2))
    for _ in range(3):
        single, joined = [x for x, _ in one], [x for x, _ in other.in_bulk(3)]
        one.on_epoch_end()
        assert [*map(len, joined)] == [96, 96, 32]
        np.testing.assert_array_equal(np.concatenate(joined), np.concatenate(single))


def test_tf_data_trains_under_the_teacher_as_the_sampler_does():
    expected, teacher, _ = fit(None)
    model, other, _ = fit(None, feed=through_tf_data)
    assert [x["drawn"] for x in other.history] == [x["drawn"] for x in teacher.history]
    np.testing.assert_allclose(model.get_weights(), expected.get_weights(), 1e-5)


class Echo(keras.Model):
    def call(self, inputs):
        return inputs


def measured(loss, outputs, y):
    """Measures a model whose outputs are its inputs, on one group and an empty one."""
    examples = GroupedExamples(outputs, y, [0, 0])
    model = Echo()
    model.compile(loss=loss, run_eagerly=True)
    found = measure(model, examples, [np.arange(2), np.arange(0)], 3)
    assert all(np.isnan(empty) for _, empty in found.values())
    return {name: values[0] for name, values in found.items()}


@pytest.mark.parametrize(
    "loss, outputs, y",
    [
        ("bce", [[0.8], [0.6]], [1, 0]),
        (losses.BinaryCrossentropy(from_logits=True), np.log([4, 1.5]), [[1.0], [0.0]]),
        (losses.categorical_crossentropy, [[0.2, 0.8], [0.4, 0.6]], [[0, 1], [1, 0]]),
        (losses.CategoricalCrossentropy(True), np.log([[1, 4], [2, 3]]), [[0, 1], [1, 0]]),
        (losses.SparseCategoricalCrossentropy(True), np.log([[1, 4], [2, 3]]), [1, 0]),
    ],
)
def test_every_form_of_classifier_is_measured_alike(loss, outputs, y):
    expected = {"loss": -np.log(0.8 * 0.4) / 2, "confidence": 0.6, "accuracy": 0.5}
    assert measured(loss, np.array(outputs), y) == pytest.approx(expected)


def test_other_losses_are_measured_as_compiled():
    p, y = np.array([[0.8, 0.5], [0.6, 0.5]]), np.array([[1, 1], [0, 1]])
    assert measured("bce", p, y) == pytest.approx({"loss": -np.log(0.8 * 0.4 / 4) / 4})
    both = measured({"a": "mae", "b": "mse"}, {"a": p, "b": p}, {"a": y, "b": 0 * y})
    assert both == pytest.approx({"loss": np.abs(p - y).mean() + (p**2).mean()})


def test_mistakes_are_named():
    sparse, sampler = "sparse_categorical_crossentropy", GroupSampler(X, Y, GROUPS)
    uneven = Rows(np.arange(2), np.arange(3), np.arange(2))
    for cause, mistake in {
        "from_logits": lambda: measured(sparse, np.array([[3.0, -1]] * 2), [0, 1]),
        "from 0 to 1": lambda: measured(sparse, np.full((2, 2), 0.5), [1, 2]),
        "NaN": lambda: measured("mse", np.full((2, 1), np.nan), [1, 2]),
        "each of the 900": lambda: GroupSampler(X, Y[:5], GROUPS),
        "pass y=None": lambda: GroupSampler(uneven, Y, GROUPS),
        "Batch 1 has 3": lambda: GroupSampler(uneven, None, [0] * 6)[0],
        "'c' has no training": lambda: TeacherCallback(sampler, (X[:1], Y[:1], ["c"])),
        "steps_per_epoch": lambda: fit(None, steps_per_epoch=2),
    }.items():
        with pytest.raises(ValueError, match=cause):
            mistake()
