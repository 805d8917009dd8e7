"""A user's own model as one more row of a study."""

import csv
import json

import keras
import pytest
from keras import ops

from serving import UserError
from tests.training.test_groups import STUDENT
from training import study
from training.data.generated import LAYOUT_NAMES
from training.studies import lab
from training.studies.comparators import complexity, sprites

TINY = ["--steps=1", "--batch-size=4", "--set=validation_size=4", "--set=test_size=7"]


def set_model():
    inputs = {
        "values": keras.Input((None,), name="values"),
        "mask": keras.Input((None,), dtype="bool", name="mask"),
    }
    largest = ops.max(ops.where(inputs["mask"], inputs["values"], 0.0), axis=1, keepdims=True)
    return keras.Model(inputs, keras.layers.Dense(1, kernel_initializer="ones")(largest)[:, 0])


def pair_model():
    inputs = {name: keras.Input((64, 64, 1), name=name) for name in ("first", "second")}
    more_ink = ops.mean(inputs["second"] - inputs["first"], axis=(1, 2))
    return keras.Model(inputs, keras.layers.Dense(3)(more_ink))


def rows_of(name, model, out, *flags):
    flags = ("--model", model, "--row", model, *TINY, *flags, "--out", str(out))
    assert study.main([name, *flags]) == 0
    with (out / f"{name}.csv").open() as file:
        return list(csv.DictReader(file))


def test_an_own_set_model_gets_its_seeds_and_an_interval(tmp_path):
    name = f"{__name__}:set_model"
    rows = rows_of("sets", name, tmp_path, "--seeds=2", "--set=learning_rate=1e-9")
    assert {(x["row"], x["seeds"], x["paper"]) for x in rows} == {(name, "2", "")}
    assert all(float(x["low"]) <= float(x["mean"]) < 1e-6 for x in rows)


def test_a_model_that_does_not_fit_is_refused_before_the_other_rows_train(tmp_path):
    with pytest.raises(UserError, match="inputs are a dict of values and mask"):
        study.main(["sets", "--model", f"{__name__}:pair_model", *TINY, "--out", str(tmp_path)])
    assert not list(tmp_path.rglob("results.json"))


@pytest.mark.slow
def test_an_own_pair_model_needs_no_pretraining(tmp_path):
    rows = rows_of("sprites", f"{__name__}:pair_model", tmp_path, "--seeds=1")
    assert [x["examples"] for x in rows] == ["7"] * 3 + ["4"] * 3
    assert len(list(tmp_path.rglob("results.json"))) == 3


@pytest.mark.slow
def test_an_own_student_is_reported_by_regime_layout_and_rule(tmp_path):
    rows = rows_of("raven-regimes", STUDENT, tmp_path, "--regime=attributeless-type")
    assert {(x["regime"], x["supervision"]) for x in rows} == {("attributeless-type", "answers")}
    assert {x["group"] for x in rows if x["by"] == "layout"} == set(LAYOUT_NAMES)
    unseen = {x["measure"]: x["mean"] for x in rows if x["group"] == "type progression"}
    assert unseen["test_accuracy"] and not unseen["val_accuracy"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["correlation", "landscape", "hausdorff", "sample-complexity"])
def test_a_study_that_examines_its_models_outlives_their_divergence(name, tmp_path, monkeypatch):
    monkeypatch.setattr(lab, "_attempt", lambda job: {"diverged": "NaN"})
    monkeypatch.setattr(sprites, "DIMENSIONS", (1, 2))
    monkeypatch.setattr(complexity, "_RATIOS", (0.6,))
    assert study.main([name, "--seeds=1", "--out", str(tmp_path)]) == 0
    cells = json.loads((tmp_path / f"{name}.json").read_text())["cells"]
    assert all(cell["values"] == [None] for cell in cells)
    assert "diverged" in (tmp_path / f"{name}.md").read_text()
