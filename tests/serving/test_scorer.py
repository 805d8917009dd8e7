import json
import shutil

import numpy as np
import pytest

from serving import Scorer, UserError, model_folder
from tests.helpers import FIXTURES, panels

BATCH = np.stack([panels(index) for index in range(35)])


@pytest.fixture(scope="module", params=["onnx", "tensorflow"])
def scorer(request):
    return Scorer.load(FIXTURES / "export-v1", runtime=request.param)


def test_a_batch_equals_its_puzzles_one_by_one(scorer):
    batch = scorer.score(BATCH[:, :8], BATCH[:, 8:])
    assert batch.logits.shape == (35, 8) and batch.logits.dtype == np.float32
    exponentials = np.exp(batch.logits.astype(float))
    np.testing.assert_allclose(
        batch.probabilities, exponentials / exponentials.sum(1, keepdims=True), atol=1e-6
    )
    for index in (0, 34):
        single = scorer.score(BATCH[index, :8].astype(int), BATCH[index, 8:])
        assert type(single.answer) is int
        assert single.answer == batch.answer[index] == single.logits.argmax()
        np.testing.assert_allclose(single.logits, batch.logits[index], atol=1e-5)


@pytest.mark.parametrize("count", [1, 5, 64])
def test_any_number_of_candidates(scorer, count):
    chosen = np.arange(count) % 8
    eight = scorer.score(BATCH[0, :8], BATCH[0, 8:]).logits
    np.testing.assert_allclose(
        scorer.score(BATCH[0, :8], BATCH[0, 8 + chosen]).logits, eight[chosen], atol=1e-5
    )


@pytest.mark.parametrize(
    "context, candidates, message",
    [
        (BATCH[0, :9], BATCH[0, 8:], "got 9 context panels; a matrix has 3"),
        (BATCH[:2, :8], BATCH[:3, 8:], "2 contexts but 3 sets of candidates"),
        (BATCH[0, :8, ::2, ::2], BATCH[0, 8:], r"context panel has shape \[80, 80\] but a cand"),
        (BATCH[0, :8, ::2], BATCH[0, 8:, ::2], r"resized to \[160, 160\]; use the model general"),
        (BATCH[0, :8], BATCH[0, :0], "not empty"),
        (BATCH[0, :8], BATCH[0, [8] * 65], "at most 64"),
        (BATCH[0, :8] / 255, BATCH[0, 8:], r"context \(float64\) does not hold integers"),
        (BATCH[0, :8], BATCH[0, 8:].astype(int) * 2, "integers from 0 to 255"),
    ],
)
def test_bad_arrays_are_named(scorer, context, candidates, message):
    with pytest.raises(UserError, match=message):
        scorer.score(context, candidates)


def edit_card(folder, **changes):
    card = json.loads((folder / "card.json").read_text())
    (folder / "card.json").write_text(json.dumps(card | changes))


def test_a_folder_above_gives_the_newest_version(model, tmp_path):
    for version in ("2", "10"):
        edit_card(shutil.copytree(model, model.with_name(version)), seed=version)
    assert Scorer.load(model.parent).card["seed"] == "10"
    model.parent.rename(tmp_path / "export")
    assert Scorer.load(str(tmp_path)).card["seed"] == "10"


def test_a_bare_shipped_name_is_never_a_folder(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.parent.rename("raven")
    assert Scorer.load("./raven").card["task"] == "pgm"
    assert Scorer.load("raven").card["task"] == "raven"
    monkeypatch.setattr(model_folder, "SHIPPED", tmp_path / "lost")
    with pytest.raises(UserError, match=r"write \./raven"):
        Scorer.load("raven")


@pytest.mark.parametrize(
    "damage, runtime, message",
    [
        (lambda m: (m / "model.onnx").write_bytes(b"x"), "onnx", "does not match its hash"),
        (lambda m: (m / "saved_model.pb").unlink(), "tensorflow", "saved_model.pb: is missing"),
        (lambda m: (m / "card.json").write_text("[1"), "onnx", "card.json: damaged"),
        (lambda m: (m / "card.json").unlink(), "onnx", "holds no exported model"),
        (lambda m: edit_card(m, format_version=99), "onnx", "format version 99"),
        (lambda m: edit_card(m, kind="other"), "onnx", "not a puzzle model"),
        (lambda m: edit_card(m, inputs=None), "onnx", "card.json: damaged .it lists no 'inputs'"),
        (lambda m: edit_card(m, inputs={"context": {}}), "onnx", "'context' has no dtype"),
        (lambda m: edit_card(m, inputs={"x": {"dtype": "", "shape": []}}), "onnx", "no panels"),
        (lambda m: edit_card(m, explanation={"family": "pgm"}), "onnx", "is incomplete"),
        (lambda m: edit_card(m, files={"a": "0"}), "onnx", "has no hash for model.onnx"),
        (lambda m: edit_card(m, files={"a": "0"}), "tensorflow", "has no hash for saved_model"),
        (shutil.rmtree, "onnx", "no such folder"),
        (lambda m: None, "torch", "unknown runtime 'torch'"),
    ],
)
def test_a_bad_model_is_refused_with_the_reason(model, damage, runtime, message):
    damage(model)
    with pytest.raises(UserError, match=message):
        Scorer.load(model, runtime)
