"""ADO and Aioli, against their definitions and where the best mixture is known."""

import numpy as np
import pytest

from tests.training.toy import ToyTask, toy_config, train
from training.curricula import Feedback
from training.curricula.revising import Ado, Aioli, reducible_slope


def turn(progress, train_loss, val_loss=np.nan):
    ones = np.ones(len(train_loss))
    return Feedback(progress, 100 * ones, np.array(train_loss), ones, val_loss * ones, ones)


def test_ado_recovers_a_power_law_and_gives_a_rising_loss_no_slope():
    seen = 100.0 * np.arange(1, 31)
    losses = np.column_stack([0.3 + 9 * seen**-0.5, 1 + 2 * seen**-0.2, 1 + seen / 9000, 0 * seen])
    counts = np.tile([5, 7, 9, 0], (30, 1))
    expected = [0.5 * 9 * 3000**-0.5, 0.2 * 2 * 3000**-0.2, 0, 0]
    np.testing.assert_allclose(reducible_slope(seen, losses, counts), expected, atol=1e-6)


def test_ado_starts_uniformly_and_then_leaves_the_flat_loss():
    ado, shares = Ado(2), []
    for number in range(1, 101):
        ado.observe(turn(number / 100, [2.0, 0.1 + 2 * number**-0.5]))
        shares.append(ado.mixture()[0])
    assert shares[:9] == [0.5] * 9 and shares[9] == pytest.approx(0.45)
    assert shares[-1] == pytest.approx(0.01, abs=1e-3)


def test_aioli_finds_the_effects_that_the_papers_linear_system_does():
    effects = np.array([[3, 0, -1], [1, 2, -2], [0, 0, 0.5]]) / 100  # (losses, categories)
    aioli, loss, mixtures, validated = Aioli(3, seed=0), np.ones(3), [], []
    for _ in range(13):
        mixtures.append(aioli.mixture())
        validated.append(aioli.validates_turn)
        loss = loss - effects @ mixtures[-1]
        aioli.observe(turn(0.5, loss, loss if validated[-1] else np.nan))
    assert validated == [True] * 4 + [False] * 8 + [True]
    bursts = np.array(mixtures[1:4])
    np.testing.assert_allclose(bursts[bursts.argmax(axis=1).argsort()], 0.125 + 0.625 * np.eye(3))
    gains = effects.sum(axis=0) - effects.sum() / 3
    weights = np.exp(gains / np.abs(gains).max())
    np.testing.assert_allclose(mixtures[4:], np.tile(weights / weights.sum(), (9, 1)))


def test_aioli_steers_a_real_student_away_from_wrong_labels():
    config = toy_config({"lesson_steps": 40}, curriculum="aioli", steps=480, batch_size=64)
    mixture = train(ToyTask(misleading=[1]), config).history[-1]["mixture"]
    assert mixture["b"] < 0.05
