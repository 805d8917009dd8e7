"""The paper's teacher."""

import os
import sys

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from tests.training.toy import ToyTask, toy_config, train
from training.curricula import Feedback
from training.curricula.ddpg import Ddpg, Design
from training.curricula.teacher import Teacher, to_mixture
from training.settings import Settings


def feedback(accuracy, progress=0.5, categories=6):
    ones = np.ones(categories)
    return Feedback(progress, 10 * ones, ones, 0.3 * ones, ones, accuracy * ones)


def test_the_agent_is_tf_agents_own_and_leaves_the_process_on_keras_3():
    agent = Teacher(3, Settings(), 0)._agent.agent
    assert isinstance(agent, sys.modules["tf_agents.agents.ddpg.ddpg_agent"].DdpgAgent)
    assert "TF_USE_LEGACY_KERAS" not in os.environ
    assert tf.keras.layers.Dense.__module__.startswith("keras.")  # noqa: TID251


@given(arrays("float32", st.integers(1, 30), elements=st.floats(-1, 1, width=32)), st.floats(0, 1))
def test_a_mixture_sums_to_one_above_its_floor(action, floor):
    mixture = to_mixture(action, floor)
    assert mixture.sum() == pytest.approx(1) and mixture.min() >= floor / len(action)
    assert (np.diff(mixture[np.argsort(action)]) >= 0).all()


def test_the_state_holds_the_papers_features():
    teacher = Teacher(2, Settings(teacher_history=2), 0)
    teacher.observe(Feedback(0.1, *np.array([[5, 5], [3, 1], [0.1, 0.2], [2, 4], [0.3, 0.4]])))
    action = teacher.get_state()["action"]
    teacher.observe(
        Feedback(0.2, *np.array([[8, 0], [1, np.nan], [0.5, np.nan], [1, 3], [0.6, 0.7]]))
    )
    expected = [
        *np.tanh(np.array([2, 4, 1, 3]) / 2),  # loss over N steps
        *[0.3, 0.4, 0.6, 0.7],  # validation accuracy over N steps
        *[0.5, 0.5],  # predicted probability
        *np.tanh([0.5, 0.5]),  # loss
        *[0.6, 0.7],  # validation accuracy
        np.tanh(1.5 / 2),  # average historical training loss
        *[1, 0],  # the batches' categories
        *action,
        0.2,  # the time step
    ]
    np.testing.assert_allclose(teacher.get_state()["state"], expected, rtol=1e-6)


@pytest.mark.parametrize("reward, expected", [("accuracy", [0.5, 0.4]), ("gain", [0.3, -0.1])])
def test_a_transition_pairs_an_action_with_the_lesson_that_it_set(reward, expected):
    teacher, seen = Teacher(6, Settings(teacher_reward=reward), 0), []
    for accuracy in (0.2, 0.5, 0.4):
        teacher.observe(feedback(accuracy))
        seen.append(teacher.get_state())
    np.testing.assert_allclose(seen[2]["replay/rewards"], expected, rtol=1e-6)
    for index in (0, 1):
        np.testing.assert_array_equal(seen[2]["replay/states"][index], seen[index]["state"])
        np.testing.assert_array_equal(seen[2]["replay/actions"][index], seen[index]["action"])
        np.testing.assert_array_equal(
            seen[2]["replay/next_states"][index], seen[index + 1]["state"]
        )


def test_it_survives_a_validation_split_without_its_categories():
    teacher = Teacher(6, Settings(), 0)
    for _ in range(10):
        logged = teacher.observe(feedback(np.nan))
    assert np.isfinite([logged["critic_loss"], *teacher.mixture()]).all()


def test_its_action_changes_what_is_drawn():
    task = ToyTask()
    config = toy_config(
        {"teacher": "paper", "teacher_noise": 1.0}, curriculum="ddpg", batch_size=512
    )
    history = train(task, config).history
    mixtures = np.array([list(record["mixture"].values()) for record in history])
    drawn = [np.bincount(np.ravel(task.drawn[i : i + 5]), minlength=4) for i in range(0, 20, 5)]
    np.testing.assert_allclose(mixtures[0], 0.25)
    assert (np.ptp(mixtures[1:], axis=1) > 0.1).all()
    np.testing.assert_allclose(np.divide(drawn, 5 * 512), mixtures, atol=0.03)
    assert [list(record["drawn"].values()) for record in history] == np.array(drawn).tolist()


def useful_share(useful, reward, seed, lessons=60):
    """Teaches a made-up student who gains from `useful` categories alone.

    Returns their share in the teacher's last choice, less its exploration. Uniform gives 1/3.
    """
    settings = Settings(teacher_reward=reward)
    teacher, rng, accuracy = Teacher(6, settings, seed), np.random.default_rng(seed), 0.1
    for lesson in range(lessons):
        share = teacher.mixture()[useful].sum()
        # Under the paper's reward the student also forgets, or time alone would raise it.
        accuracy += 0.02 * share if reward == "gain" else 0.7 * (share - accuracy)
        teacher.observe(feedback(accuracy + rng.normal(0, 0.0005), lesson / lessons))
    action = teacher._agent.act(teacher.get_state()["state"])
    return to_mixture(action, settings.teacher_floor)[useful].sum()


@pytest.mark.slow
@pytest.mark.parametrize("reward", ["gain", "accuracy"])
@pytest.mark.parametrize("useful, seed", [([0, 1], 0), ([2, 5], 1)])
def test_it_learns_the_mixture_that_is_known_to_be_right(reward, useful, seed):
    """The bounds on an action allow at most 0.85."""
    assert useful_share(useful, reward, seed) > 0.7


@pytest.mark.parametrize("size", [1, 29])
def test_the_restraint_is_equally_strong_for_any_number_of_categories(size):
    """With a flat critic, the actor's loss is the restraint alone."""
    agent = Ddpg(1, size, 0, Design((1,), None, (1,), restraint=0.5))
    weights = {name: 0 * value for name, value in agent.get_weights().items()}
    agent.set_weights(weights | {"actor/3": np.full(size, 0.8, np.float32)})
    zeros = np.zeros((2, size), np.float32)
    actor_loss, _ = agent.learn(zeros[:, :1], zeros, zeros[:, 0], zeros[:, :1])
    assert actor_loss == pytest.approx(0.5 * 0.8**2, rel=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("misleading, seed", [((0, 1), 0), ((1, 3), 1)])
def test_it_steers_a_real_student_away_from_wrong_labels(misleading, seed):
    settings = {
        "teacher": "paper",
        "optimizer": "sgd",
        "momentum": 0.0,
        "learning_rate": 0.5,
        "teacher_reward": "accuracy",
        "schedule": "constant",
    }
    taught, uniform = (
        train(
            ToyTask(misleading),
            toy_config(settings, curriculum=name, steps=300, batch_size=128, seed=seed),
        ).history[-10:]
        for name in ("ddpg", "uniform")
    )
    assert np.mean([np.take(list(r["mixture"].values()), misleading).sum() for r in taught]) < 0.3
    accuracy = [np.mean([record["val_accuracy"] for record in run]) for run in (taught, uniform)]
    assert accuracy[0] > accuracy[1] + 0.1
