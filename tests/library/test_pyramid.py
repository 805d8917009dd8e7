"""The model `pyramid`, and the rings that it shares with `latent`."""

import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_relational import models
from keras_relational.models.pyramid import RowJudge
from keras_relational.models.pyramid.reader import sliding_windows
from keras_relational.models.rings import Rings
from tests.helpers import panels
from tests.library.cases import assert_close


def through(network, values):
    for index, dense in enumerate(network.dense_layers):
        values = values.clip(0) if index else values
        values = values @ np.array(dense.kernel) + np.array(dense.bias)
    return values


def test_the_windows_overlap_by_half_and_end_at_the_edges():
    assert sliding_windows(160, 1) == [(80, 80, 160)]
    assert sliding_windows(60, 2) == [(y, x, 30) for y in (15, 30, 45) for x in (15, 30, 45)]


@given(seed=st.integers(0, 2**32), turns=st.integers(1, 3))
def test_rings_do_not_change_when_a_window_turns(seed, turns):
    window = np.random.default_rng(seed).random((20, 20), np.float32)
    both = np.stack([window, np.rot90(window, turns)]).reshape(2, -1)
    upright, turned = np.array(Rings().measure(keras.ops.convert_to_tensor(both)))
    np.testing.assert_allclose(turned, upright, atol=1e-4)


@pytest.mark.parametrize("lobes", [3, 5])
def test_the_strongest_harmonic_counts_the_lobes_of_a_shape(lobes):
    y, x = np.mgrid[:20, :20] - 9.5
    shape = np.cos(lobes * np.arctan2(y, x) + 1) > 0
    rings = Rings(mean_radii=(1,), wave_radii=(7,), harmonics=(1, 2, 3, 4, 5, 6))
    _, *strengths = np.array(rings.measure(keras.ops.cast(shape.reshape(1, -1), "float32")))[0]
    assert np.argmax(strengths) + 1 == lobes


def test_the_judge_against_a_literal_formula():
    rng, judge = np.random.default_rng(0), RowJudge(projections=2, units=6)
    context, candidates = rng.random((8, 3), np.float32), rng.random((4, 3), np.float32)
    found = judge([context[None], candidates[None]])[0]

    def point(row):
        return np.ravel(judge.comparator.project(np.array([row], np.float32)))

    summary = np.concatenate([context.mean(axis=0), np.sqrt(context.var(axis=0) + 0.01)])
    weights, expected = 2 / (1 + np.exp(-through(judge.weigher, summary))), np.zeros(4)
    for index, feature in np.ndindex(4, 3):
        values = [*context[:, feature], candidates[index, feature]]
        top, middle, bottom = point(values[:3]), point(values[3:6]), point(values[6:])
        gap = (abs(bottom - top) + abs(bottom - middle)) / 2
        seen = np.array([*values[:8], *abs(top - middle), values[8], *gap])
        expected[index] += 0.25 * weights[feature] * through(judge.judge, seen)[0]
    assert_close(found, expected)


def test_no_logit_depends_on_another_candidate():
    model, context = models.build("pyramid", family="raven"), panels()[None, :8]
    together = model({"context": context, "candidates": panels()[None, 8:13]})
    alone = model({"context": context, "candidates": panels()[None, 10:11]})
    assert np.ptp(together) > 1e-3
    assert_close(alone, together[:, 2:3])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({}, "needs family='raven'"), ({"family": "raven", "rule_bits": 9}, "no head for rules")],
)
def test_what_it_cannot_do_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        models.build("pyramid", **arguments)
