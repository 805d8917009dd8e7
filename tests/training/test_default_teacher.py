"""The default teacher and its rivals, on simulated students and in the loop."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_relational.teacher.given_up import given_up
from keras_relational.teacher.policy import next_mixture, to_mixture
from keras_relational.teacher.state import TeacherState
from tests.training.simulated_controls import CATEGORIES, CONTROLS, DESERVING
from tests.training.toy import ToyTask, toy_config, train
from training import curricula
from training.curricula import Feedback, practice, practised_teacher
from training.curricula.practised_teacher import PractisedTeacher
from training.curricula.simulated.population import random_class
from training.curricula.simulated.students import Classroom, Students, errors_after, teach
from training.runs import report
from training.settings import LoopSettings

TROUBLES = [name for name in CONTROLS if name not in ("all alike", "locked")]


def build(categories):
    return curricula.build("ddpg", categories, LoopSettings(), 0)


@pytest.fixture(scope="module")
def teacher():
    return build(CATEGORIES)


def errors_with(students, deserving_share):
    mixture = np.where(DESERVING, deserving_share, 1 - deserving_share) / DESERVING.sum()
    return errors_after(students, np.broadcast_to(mixture, (40, *students.shape))).mean()


@pytest.mark.parametrize("name", TROUBLES)
def test_it_finds_the_half_that_is_known_to_deserve_the_lessons(name, teacher):
    control, rng = CONTROLS[name], np.random.default_rng(7)
    students = control.students(8, rng)
    assert errors_with(students, 0.7) < errors_with(students, 0.5) < errors_with(students, 0.3)
    mixtures = teach(students, teacher.shares, rng)
    assert control.share(mixtures).mean() > 0.7
    assert errors_after(students, mixtures).mean() < errors_with(students, 0.5) - 0.02


def test_it_does_no_harm_where_all_categories_are_alike(teacher):
    rng = np.random.default_rng(7)
    students = CONTROLS["all alike"].students(8, rng)
    mixtures = teach(students, teacher.shares, rng)
    assert errors_after(students, mixtures).mean() < errors_with(students, 0.5) + 0.005


@pytest.mark.parametrize("name", TROUBLES)
def test_the_librarys_teacher_chooses_the_mixtures_that_tf_agents_does(name, teacher):
    students = CONTROLS[name].students(2, np.random.default_rng(7))
    ours, theirs = (
        teach(students, shares, np.random.default_rng(1))
        for shares in (next_mixture, teacher.shares)
    )
    assert np.ptp(ours) > 0.02
    np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_a_run_resumes_with_or_without_tf_agents(monkeypatch):
    theirs, state = PractisedTeacher(CATEGORIES), TeacherState.zeros(CATEGORIES)
    monkeypatch.setattr(practised_teacher, "find_spec", lambda name: None)
    ours, resumed = PractisedTeacher(CATEGORIES), PractisedTeacher(CATEGORIES)
    assert theirs.agent and not ours.agent
    theirs.set_state(ours.get_state())
    resumed.set_state(theirs.get_state() | {"actor/5": np.float32([-99])})
    assert ours.get_state().keys() == theirs.get_state().keys()
    assert resumed.get_state()["actor/5"] == -99
    np.testing.assert_allclose(ours.shares(state), theirs.shares(state), atol=1e-5)


def test_a_logit_near_the_median_counts_as_the_median():
    logits = np.array([[-1.0, 0.2, 0.5, 0.8, 1.0], [0.3, 0.0, -0.3, 0.1, 0.0]])
    weights = np.exp([[-1.5, 0, 0, 0, 0.5], [0, 0, 0, 0, 0]])
    expected = 0.1 / 5 + 0.9 * weights / weights.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(to_mixture(logits / 2, dead_zone=0.4), expected)


def test_it_passes_the_control_with_a_student_of_another_make():
    """Skill rises along an exponential, and every figure comes from counting right answers."""
    teacher, rng = build(CATEGORIES), np.random.default_rng(0)
    seen, shares = np.zeros(CATEGORIES), []
    for lesson in range(1, 41):
        shares.append(teacher.mixture()[DESERVING].sum())
        drawn = rng.multinomial(800, teacher.mixture())
        seen += drawn
        accuracy = 1 - 7 / 8 * np.exp(-seen * DESERVING / 1500)
        trained = (rng.binomial(drawn, accuracy) + accuracy) / (drawn + 1)
        validated = rng.binomial(20, accuracy) / 20
        losses = -np.log([trained, (validated + accuracy) / 2])
        teacher.observe(Feedback(lesson / 40, drawn, losses[0], trained, losses[1], validated))
    assert np.mean(shares[20:]) > 0.7


@given(seed=st.integers(0, 2**32))
def test_any_student_gives_the_agent_a_bounded_state(seed):
    rng = np.random.default_rng(seed)
    students = random_class(2, rng)
    room, state = Classroom(students, rng), TeacherState.zeros(*students.shape)
    for _ in range(3):
        state.update(**vars(room.turn(rng.dirichlet(np.full(students.categories, 0.2), 2))))
        assert np.abs(state.features()).max() <= 2.5


@pytest.mark.parametrize("categories", [1, 300])
def test_it_survives_lessons_without_examples(categories):
    teacher, nothing = build(categories), np.full((4, categories), np.nan)
    teacher.observe(Feedback(0.5, np.zeros(categories, int), *nothing))
    np.testing.assert_allclose(teacher.mixture(), 1 / categories, rtol=1e-5)


def test_an_advantage_is_the_fall_in_errors_for_a_little_more_of_a_category():
    students = Students(1, 3, lessons=4, rate=np.array([1, 2, 6]), needs=np.eye(3, k=1)[None])
    mixtures, nudges = np.full((4, 1, 3), 1 / 3), 1e-6 * np.eye(12).reshape(12, 4, 1, 3)
    falls = [
        errors_after(students, mixtures) - errors_after(students, mixtures + x) for x in nudges
    ]
    worth = np.reshape(falls, (4, 1, 3))
    expected = (worth - worth.mean(axis=2, keepdims=True)) / np.abs(worth).mean()
    np.testing.assert_allclose(practice.advantages(students, mixtures), expected, atol=1e-4)


def test_a_warm_up_and_an_overlap_slow_a_student_as_stated():
    plain = {"returns": 1, "transfer": 0, "forgetting": 0, "steepness": 1, "rate": 3}
    students = Students(1, 2, lessons=2, warm_up=0.5, overlap=0.4, **plain)
    attention = np.array([0.6 * 2 * 0.9 + 0.4, 0.6 * 2 * 0.1 + 0.4])
    experience = 1e-3 + 3 * attention * (1 / 2 + 16 / 17) / 2
    errors = errors_after(students, np.tile([0.9, 0.1], (2, 1, 1)))
    np.testing.assert_allclose(errors, np.mean(1 / (1 + experience)))


def test_each_turn_of_a_lesson_counts_once():
    in_turns, in_lessons, unmeasured = build(2), build(2), np.full((2, 2), np.nan)
    first = Feedback(0.1, np.array([10, 30]), np.array([2.0, 1.0]), np.full(2, 0.5), *unmeasured)
    second = replace(first, progress=0.2, drawn=np.array([30, 10]), train_loss=np.array([1.0, 5.0]))
    both = replace(second, drawn=np.array([40, 40]), train_loss=np.array([1.25, 2.0]))
    in_turns.review(first)
    in_lessons.observe(first)
    np.testing.assert_allclose(in_turns.lesson_mixture(), (0.5 + in_lessons.mixture()) / 2)
    in_turns.observe(both)
    in_lessons.observe(second)
    assert in_turns.get_state()["drawn"].tolist() == [40, 40]
    for name, sums in in_lessons.get_state().items():
        np.testing.assert_allclose(in_turns.get_state()[name], sums)


def test_it_steers_a_real_student_away_from_wrong_labels_turn_by_turn(monkeypatch):
    task, shares, decided_at = ToyTask(misleading=[1]), PractisedTeacher.shares, []

    def noting_the_time(teacher, state):
        decided_at.append(state.progress[0])
        return shares(teacher, state)

    monkeypatch.setattr(PractisedTeacher, "shares", noting_the_time)
    config = toy_config({"lesson_steps": 25}, curriculum="ddpg", steps=200, batch_size=128)
    history = train(task, config).history
    mixtures = np.array([list(record["mixture"].values()) for record in history])
    assert [record["step"] for record in history] == list(range(25, 201, 25))
    assert len(set(decided_at)) == 16, "every lesson has two turns"
    assert mixtures[-1, 1] < 0.15
    assert sum(history[-1]["val_count_by_category"].values()) == task.held_out_size("val")
    drawn = [np.bincount(rows) / rows.size for rows in np.reshape(task.drawn, (8, -1))]
    np.testing.assert_allclose(mixtures, drawn, atol=0.03)


def test_the_report_names_what_was_given_up_on_and_not_what_was_mastered():
    names = ["taught", "mastered", "<b>random</b>", "memorised", "hard but taught"]
    record = {
        "mixture": dict(zip(names, [0.6, 0.04, 0.04, 0.04, 0.28], strict=True)),
        "train_accuracy_by_category": dict(zip(names, [0.8, 1, 0.1, 1, 0.3], strict=True)),
        "val_accuracy_by_category": {"taught": 0.8, "mastered": 1, "memorised": 0.2},
    }
    assert [x.name for x in given_up([record])] == ["<b>random</b>", "memorised"]
    row = "<th>&lt;b&gt;random&lt;/b&gt;</th><td>0.20 x</td><td>10.0%</td><td>none</td>"
    assert row in report._given_up([record])


@pytest.mark.parametrize("count, named", [(0, []), (3, []), (5, ["starved"]), (200, ["starved"])])
@pytest.mark.parametrize("split, key", [("train", "drawn"), ("val", "val_count_by_category")])
def test_bad_luck_on_a_few_examples_names_no_category(split, key, count, named):
    """The mixture scores 0.5, so the gap of 0.5 is two standard errors at 4 examples."""
    record = {
        "mixture": {"taught": 0.8, "starved": 0.2},
        f"{split}_accuracy_by_category": {"taught": 0.625} | ({"starved": 0.0} if count else {}),
        key: {"taught": 500, "starved": count},
    }
    assert [x.name for x in given_up([record])] == named


def test_lessons_add_up_their_training_examples_but_share_their_validation_examples():
    def named(split):
        record = {
            "mixture": {"taught": 0.8, "starved": 0.2},
            f"{split}_accuracy_by_category": {"taught": 0.625, "starved": 0.0},
            "drawn": {"taught": 500, "starved": 3},
            "val_count_by_category": {"taught": 500, "starved": 3},
        }
        return [x.name for x in given_up([record] * 9)]

    assert (named("train"), named("val")) == (["starved"], [])
