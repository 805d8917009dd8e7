"""The teacher that goes from one student to the next."""

import sys

import numpy as np
import pytest

from keras_relational.teacher import policy
from serving import UserError
from tests.helpers import FIXTURES
from tests.training.toy import ToyTask, toy_config, train
from training import curricula
from training.commands.puzzle_command import plan
from training.curricula import Feedback, practice, saved_teachers
from training.runs import checkpoint
from training.settings import SHARED_TEACHER, LoopSettings, Settings

LEARNING = str(FIXTURES / "teacher-v1.npz")


def build(categories, **settings):
    settings = {"teacher": "practised", **SHARED_TEACHER, **settings}
    return curricula.build("ddpg", categories, Settings(**settings), 0)


def test_a_lesson_is_a_transition_for_each_category_rewarded_by_the_surprise_in_loss():
    teacher, rng = build(3, teacher=LEARNING, teacher_updates=0), np.random.default_rng(0)
    stored = len(teacher.get_state()["replay/rewards"])
    for loss in (2.0, 1.9, 1.6):
        before = teacher.get_state()
        logged = teacher.observe(Feedback(0.5, *rng.random((3, 3)), np.full(3, loss), np.ones(3)))
    after = teacher.get_state()
    after |= {name: after[name][stored:] for name in after if name.startswith("replay/")}
    assert logged["reward"] == pytest.approx(0.3)
    surprise = (0.3 - 0.1) / np.sqrt((0.1**2 + 0.2**2) / 2)
    np.testing.assert_allclose(after["replay/rewards"], [surprise] * 3, rtol=1e-6)
    np.testing.assert_array_equal(after["replay/states"], before["state"])
    np.testing.assert_array_equal(after["replay/actions"][:, 0], before["action"])
    np.testing.assert_array_equal(after["replay/next_states"], after["state"])


def test_a_runs_teacher_takes_on_other_categories(tmp_path):
    trained = train(ToyTask(), toy_config({"teacher": LEARNING}, curriculum="ddpg", steps=25))
    checkpoint.save(tmp_path / "checkpoints", trained.checkpoint())
    saved, teacher = trained.checkpoint().curriculum, build(7, teacher=str(tmp_path))
    state = teacher.get_state()
    assert state["agent/updates/0"] > build(7, teacher=LEARNING).get_state()["agent/updates/0"]
    kept = [name for name in saved if name.startswith(("agent/", "replay/"))]
    np.testing.assert_equal(*([x[name] for name in kept] for x in (state, saved)))
    np.testing.assert_allclose(teacher.mixture(), [1 / 7] * 7)


def test_practice_saves_a_teacher_in_a_versioned_file(tmp_path, monkeypatch):
    path, practised = tmp_path / "own.npz", practice.practise(students=1, seed=0)
    monkeypatch.setattr(practice, "practise", lambda students, seed: practised)
    assert practice.main([f"--out={path}"]) == 0
    assert practised.get_weights()["updates/0"] > 0
    loaded = build(5, teacher=str(path))
    np.testing.assert_equal(loaded.policy, practised.get_weights("actor/") | {"dead_zone": 0.4})
    np.testing.assert_equal(*(x.get_weights("actor/") for x in (loaded.agent, practised)))
    monkeypatch.setattr(saved_teachers, "FORMAT_VERSION", 1)
    with pytest.raises(UserError, match="newer release"):
        build(5, teacher=str(path))


def test_a_teacher_that_learns_needs_the_history_that_it_was_saved_with():
    with pytest.raises(UserError, match="needs teacher_history=4"):
        build(5, teacher=LEARNING, teacher_history=2)


@pytest.mark.parametrize(
    "name, begun_with", [("bold", "practised"), ("new", LEARNING), ("practised", LEARNING)], ids=len
)
def test_a_resumed_run_has_the_kind_of_teacher_that_its_checkpoint_holds(name, begun_with):
    """Earlier releases had more names, and their `practised` was of version 1."""
    unbroken, rng = build(3, teacher=begun_with, teacher_updates=0), np.random.default_rng(0)
    unbroken.observe(Feedback(0.1, *rng.random((5, 3))))
    settings = Settings(**SHARED_TEACHER, teacher=name, teacher_updates=0)
    resumed = curricula.build("ddpg", 3, settings, 0, unbroken.get_state())
    feedback = Feedback(0.2, *rng.random((5, 3)))
    for teacher in (unbroken, resumed):
        teacher.observe(feedback)
    assert resumed.revises == unbroken.revises == (begun_with == "practised")
    np.testing.assert_equal(resumed.get_state(), unbroken.get_state())


@pytest.mark.parametrize("stays_uniform", [True, False])
def test_a_checkpoint_from_before_the_dead_zone_resumes_without_one(stays_uniform):
    state = build(2).get_state()
    if not stays_uniform:
        del state["dead_zone"]
    resumed = curricula.build("ddpg", 2, Settings(), 0, state)
    losses, scores = np.array([1.0, 1.05]), np.array([0.5, 0.48])
    resumed.observe(Feedback(0.5, np.full(2, 400), losses, scores, losses, scores))
    assert (np.ptp(resumed.mixture()) == 0) == stays_uniform


def test_what_holds_no_teacher_is_refused_unless_the_run_has_its_own(tmp_path):
    (tmp_path / "cut.npz").write_bytes(policy.WEIGHTS.read_bytes()[:999])
    checkpoint.save(tmp_path / "checkpoints", train(ToyTask(), toy_config(steps=1)).checkpoint())
    for name, cause in (("cut.npz", "damaged"), ("gone", "no such run"), ("", "no teacher to")):
        with pytest.raises(UserError, match=cause):
            build(2, teacher=str(tmp_path / name))
    gone = Settings(teacher=str(tmp_path / "gone"))
    resumed = curricula.build("ddpg", 2, gone, 0, build(2).get_state())
    assert resumed.mixture().tolist() == [0.5, 0.5]


def test_a_teacher_needs_no_settings_but_the_loops():
    teacher = curricula.build("ddpg", 10, LoopSettings(), 0)
    np.testing.assert_allclose(teacher.mixture(), [0.1] * 10)
    assert not teacher.weighs


@pytest.mark.parametrize("name", [LEARNING, "paper"], ids=len)
def test_without_tf_agents_a_teacher_that_learns_cannot_resume(name, monkeypatch):
    state = build(3, teacher=name).get_state()
    monkeypatch.setitem(sys.modules, "tf_agents", None)
    with pytest.raises(UserError, match="needs tf-agents; install it"):
        curricula.build("ddpg", 3, Settings(teacher=name), 0, state)


def test_without_tf_agents_the_paper_size_has_the_default_teacher(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "tf_agents", None)
    flags = ["--model=len", "--size=paper"]
    assert plan("pgm", flags, tmp_path).config.settings.teacher == "practised"
    assert "needs tf-agents" in capsys.readouterr().err
    with pytest.raises(UserError, match="pip install"):
        plan("pgm", [*flags, "--set=teacher=paper"], tmp_path)
    # Such runs have also been stored under the other name.
    assert curricula.build("ddpg", 3, Settings(teacher="paper"), 0, build(3).get_state()).revises


def test_a_saved_practised_teacher_needs_no_tf_agents(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tf_agents", None)
    job = plan("pgm", [f"--set=teacher={policy.WEIGHTS}"], tmp_path)
    assert curricula.build("ddpg", 2, job.config.settings, 0).agent is None
