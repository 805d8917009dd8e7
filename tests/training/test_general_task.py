"""What `general` is trained with: varied drawings, and the deep sizes' own losses."""

from unittest.mock import Mock

import numpy as np
import pytest

from serving.common.errors import UserError
from training import puzzles
from training.commands import puzzle_command
from training.data.device_variety import varied
from training.tasks.general import fault_shares

_KEYS = np.arange(200, dtype="int32")


def test_variety_keeps_what_the_panels_share_and_uses_all_eight_poses():
    panels = np.full((len(_KEYS), 4, 40, 40), 250, np.uint8)
    panels[:, :3, 4:10, 11:15] = 0
    changed = np.array(varied(panels, _KEYS, 1.0)).astype(float)
    ink = np.maximum(220 - changed, 0)
    assert not ink[:, 3].any()
    places = np.arange(40) - 19.5
    y, x = ((ink[:, :3].sum(axis) * places).sum(-1) / ink[:, :3].sum((2, 3)) for axis in (3, 2))
    assert max(np.ptp(y, axis=1).max(), np.ptp(x, axis=1).max()) < 2.5
    assert (
        len(set(zip(y[:, 0] > 0, x[:, 0] > 0, np.abs(y[:, 0]) > np.abs(x[:, 0]), strict=True))) == 8
    )
    untouched = (np.array(varied(panels, _KEYS, 0.25)) == panels).all(axis=(1, 2, 3))
    assert untouched[50:].all() and untouched[:50].mean() < 0.1


def test_a_fault_is_where_a_candidate_differs_from_the_answer():
    candidates = np.full((1, 3, 80, 80), 255, np.uint8)
    candidates[0, 0, :16, 64:] = 0
    candidates[0, 0, 16:32, :16] = 255 - 85
    shares = np.array(fault_shares(candidates, np.array([1]), 5))[0]
    expected = np.zeros((3, 25))
    expected[0, [4, 5]] = 0.9, 0.1
    np.testing.assert_allclose(shares, expected, atol=1e-4)


def test_the_objective_adds_the_fit_the_faults_and_the_labels(tmp_path):
    flags = ["--family=mixed", "--size=medium", "--supervision=attributes", "--curriculum=uniform"]
    task = puzzles.plan(flags, tmp_path).make_task()
    candidates = np.full((1, 3, 80, 80), 255, np.uint8)
    candidates[0, 1, :16, :16] = 0
    logits, rules = np.array([[1.0, -2, 9]], "float32"), np.zeros((1, 3, 18), "float32")
    rules[0, 0] = 3
    outputs = {
        "logits": logits,
        "faults": np.zeros((1, 3, 25), "float32"),
        "candidate_rules": rules,
    }
    labels = {"answers": np.array([0], "int32"), "candidate_count": np.array([2], "int32")}
    labels |= {"candidates": candidates, "rules": np.ones((1, 18), "float32")}
    outputs["attributes"] = np.ones((1, 16, 8), "float32")
    labels["attributes"] = np.repeat(np.array([[0.6, -1]], "float32"), 64).reshape(1, 16, 8)

    def surprise(logit):
        return np.log(1 + np.exp(-logit))

    choice, fit = surprise(3), (surprise(1) + surprise(2)) / 2
    expected = choice + fit + 0.2 * np.log(25) + 2 * surprise(3) + 3 * (1 - 3.5 * 0.2) / 2
    assert np.array(task.measure(outputs, labels).objective) == pytest.approx([expected], 1e-4)


def test_the_device_shrinks_raven_as_the_scorer_does(tmp_path):
    flags = ["--model=general", "--size=large", "--supervision=answers", "--curriculum=uniform"]
    task = puzzle_command.plan("raven", [*flags, "--set=drawing=device"], tmp_path).make_task()
    on_host = task.held_out("test", [0]).inputs["context"]
    assert task.choose_feeding(False, False, None, None).on_device
    scenes = task.held_out("test", [0])
    inputs, _ = task.prepare(scenes.inputs, scenes.labels, None)
    assert on_host.shape == (1, 8, 80, 80)
    assert np.abs(np.array(inputs["context"], int) - on_host).max() <= 2


def test_rules_without_directions_are_refused(tmp_path):
    flags = ["--model=general", "--size=large", "--supervision=rules", "--curriculum=uniform"]
    with pytest.raises(UserError, match="use --supervision answers"):
        puzzle_command.plan("raven", flags, tmp_path).make_task()


@pytest.mark.parametrize(
    ("size", "key", "cause"),
    [("medium", "feature_dim=96", "divide the 48"), ("compact", "comparisons=views", "needs size")],
)
def test_a_design_that_the_size_cannot_take_is_the_users_mistake(size, key, cause, tmp_path):
    flags = ["--model=general", f"--size={size}", f"--set={key}", "--curriculum=uniform"]
    with pytest.raises(UserError, match=f"--size {size} does not fit.*{cause}"):
        puzzle_command.plan("raven", flags, tmp_path).make_task().build_model()


def test_a_fault_of_our_own_is_not_blamed_on_the_user(tmp_path, monkeypatch):
    monkeypatch.setattr("keras_relational.models.build", Mock(side_effect=ValueError("our fault")))
    flags = ["--model=general", "--curriculum=uniform"]
    with pytest.raises(ValueError, match=r"^our fault"):
        puzzle_command.plan("raven", flags, tmp_path).make_task().build_model()
