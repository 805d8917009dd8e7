"""The teacher that goes from one student to the next."""

import numpy as np
import pytest

from serving import UserError
from tests.training.toy import ToyTask, toy_config, train
from training import curricula
from training.curricula import Feedback, practice, saved_teachers
from training.runs import checkpoint
from training.settings import SHARED_TEACHER, LoopSettings, Settings


def build(categories, **settings):
    settings = {"teacher": "practised", **SHARED_TEACHER, **settings}
    return curricula.build("ddpg", categories, Settings(**settings), 0)


def test_a_lesson_is_a_transition_for_each_category_rewarded_by_the_surprise_in_loss():
    teacher, rng = build(3, teacher="new"), np.random.default_rng(0)
    for loss in (2.0, 1.9, 1.6):
        before = teacher.get_state()
        logged = teacher.observe(Feedback(0.5, *rng.random((3, 3)), np.full(3, loss), np.ones(3)))
    after = teacher.get_state()
    assert logged["reward"] == pytest.approx(0.3)
    surprise = (0.3 - 0.1) / np.sqrt((0.1**2 + 0.2**2) / 2)
    np.testing.assert_allclose(after["replay/rewards"], [surprise] * 3, rtol=1e-6)
    np.testing.assert_array_equal(after["replay/states"], before["state"])
    np.testing.assert_array_equal(after["replay/actions"][:, 0], before["action"])
    np.testing.assert_array_equal(after["replay/next_states"], after["state"])


def test_the_practised_teacher_avoids_random_labels_of_students_that_it_never_met():
    teacher, gains, shares = build(2, teacher_updates=0), [], []
    for seed in range(16):
        taught, control = (practice.LinearStudent(np.random.default_rng([7, seed])) for _ in "ab")
        if taught.corrupted.any():
            teacher.meet(taught.categories, seed)
            uniform = practice.teach(curricula.Uniform(control.categories), control)
            gains.append((uniform.val_loss - practice.teach(teacher, taught).val_loss).mean())
            shares.append(teacher.mixture()[taught.corrupted].sum() / taught.corrupted.mean())
    assert np.mean(gains) > 0.05 and np.mean(shares) < 0.6


def test_a_runs_teacher_takes_on_other_categories(tmp_path):
    trained = train(ToyTask(), toy_config({"teacher": "new"}, curriculum="ddpg", steps=25))
    checkpoint.save(tmp_path / "checkpoints", trained.checkpoint())
    saved, teacher = trained.checkpoint().curriculum, build(7, teacher=str(tmp_path))
    state = teacher.get_state()
    assert len(state["replay/rewards"]) == 12 and state["agent/updates/0"] > 0
    kept = [name for name in saved if name.startswith(("agent/", "replay/"))]
    np.testing.assert_equal(*([x[name] for name in kept] for x in (state, saved)))
    np.testing.assert_allclose(teacher.mixture(), [1 / 7] * 7)


def test_practice_saves_a_teacher_in_a_versioned_file(tmp_path, monkeypatch):
    path = tmp_path / "own.npz"
    assert practice.main(["--students=1", f"--out={path}"]) == 0
    assert build(5, teacher=str(path)).get_state()["agent/updates/0"] > 0
    with pytest.raises(UserError, match="needs teacher_history=4"):
        build(5, teacher=str(path), teacher_history=2)
    monkeypatch.setattr(saved_teachers, "FORMAT_VERSION", 0)
    with pytest.raises(UserError, match="newer release"):
        build(5, teacher=str(path))


def test_what_holds_no_teacher_is_refused_unless_the_run_has_its_own(tmp_path):
    (tmp_path / "cut.npz").write_bytes(saved_teachers.PRACTISED.read_bytes()[:999])
    checkpoint.save(tmp_path / "checkpoints", train(ToyTask(), toy_config(steps=1)).checkpoint())
    for name, cause in (("cut.npz", "damaged"), ("gone", "no such run"), ("", "no teacher to")):
        with pytest.raises(UserError, match=cause):
            build(2, teacher=str(tmp_path / name))
    resumed = curricula.build("ddpg", 2, Settings(teacher=str(tmp_path / "gone")), 0, True)
    assert resumed.mixture().tolist() == [0.5, 0.5]


def test_a_teacher_needs_no_settings_but_the_loops():
    teacher = curricula.build("ddpg", 10, LoopSettings(), 0)
    np.testing.assert_allclose(teacher.mixture(), [0.1] * 10)
    assert not teacher.weighs
