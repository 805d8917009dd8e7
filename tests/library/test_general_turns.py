"""The parts of `general` that measure turns, and that compare panels pair by pair."""

import numpy as np
import pytest

from keras_relational import models
from keras_relational.models.general.heads import PairHead
from keras_relational.models.general.turns import PartTurns, RingTurns
from tests.library.cases import assert_close
from training.common.precision import architecture_of, from_architecture


def dot(radius, eighths):
    y, x = np.mgrid[:80, :80] - 39.5
    centre = radius * np.exp(1j * np.pi * eighths / 4)
    return np.float32(abs(x + 1j * y - centre) < 4)


@pytest.mark.parametrize("inner, outer", [(1, 0), (2, 7), (5, 3)])
def test_each_ring_finds_its_own_turn(inner, outer):
    ink = np.tile(dot(15, 0) + dot(35, 1), (9, 1, 1))
    ink[7] = dot(15, inner) + dot(35, 1 + outer)  # the candidate's left neighbour
    alike = np.array(RingTurns()(ink[None, ..., None]))[0, 8, 0].reshape(4, 2, 8, 2)
    of_left, of_upper = alike[[1, 3], 0, :, 0], alike[[1, 3], 0, :, 1]
    assert of_left.argmax(axis=1).tolist() == [inner, outer] and of_left.max(axis=1).min() > 0.7
    assert of_upper.argmax(axis=1).tolist() == [0, 0]


def test_a_circle_shows_no_turn():
    y, x = np.mgrid[:80, :80] - 39.5
    ink = np.tile(np.float32(np.hypot(y, x) < 60)[..., None], (1, 9, 1, 1, 1))
    assert np.max(RingTurns()(ink)) < 1e-3


def test_the_arrows_and_their_turns_follow_their_formula():
    layer, places = PartTurns(heads=1), np.random.default_rng(0).normal(size=(1, 10, 4, 4))
    layer.build(places.shape)
    layer.projection.kernel.assign(np.eye(4))
    between, turns = (np.array(x)[0, :, 0] for x in layer(np.float32(places)))
    tip, tail = (
        np.exp(x) / np.exp(x).sum(1, keepdims=True) for x in places[0].T.swapaxes(1, 2)[:2]
    )
    first = (tip - tail) @ np.array([-1 - 1j, 1 - 1j, -1 + 1j, 1 + 1j])
    second = (tip * (places[0, ..., 2] + 1j * places[0, ..., 3])).sum(axis=1)
    assert_close(between, 2 * np.column_stack([first.real, first.imag]))
    arrows = np.column_stack([first, second])
    arrows /= np.sqrt(abs(arrows) ** 2 + 0.01)
    for panel, neighbours in ((4, (3, 1)), (3, (3, 0)), (9, (7, 5))):
        ratios = [arrows[panel] * arrows[x].conj() for x in neighbours]
        assert_close(turns[panel], np.ravel([(x.real, x.imag) for x in ratios]))


def test_panels_differ_by_the_distances_of_any_head_of_that_name():
    rng = np.random.default_rng(0)
    sets, numbers = rng.random((1, 3, 4, 5), "float32"), rng.random((1, 3, 4, 1), "float32")
    found = PairHead(attributes=2)([sets], [numbers])
    logits = [
        sum(
            0.2 * np.log(((x[0, 0, head] - x[0, 2, head]) ** 2).sum() + 0.01)
            for x in (sets, numbers)
        )
        for head in (1, 3)
    ]
    assert float(found["differences"][0, 1, 0, 2]) == pytest.approx(np.logaddexp(*logits), 1e-4)
    assert_close(found["numbers"][0, 1], numbers[0, :, 1::2, 0])


def test_the_pair_head_stays_in_float32_when_a_run_sets_mixed_precision():
    model = models.build(
        "general", attributes=["size"], relations=["same"], fit=True, attribute_bits=3
    )
    mixed = from_architecture(architecture_of(model), "mixed_bfloat16")
    assert mixed.get_layer("reader").compute_dtype == "bfloat16"
    assert mixed.get_layer("pair_head").compute_dtype == "float32"


def test_only_a_model_that_names_orientation_measures_turns():
    for attribute, measures in (("size", False), ("orientation", True)):
        model = models.build("general", attributes=[attribute], relations=["same"])
        assert any(isinstance(x, PartTurns | RingTurns) for x in model.layers) == measures
