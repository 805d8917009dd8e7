"""`SoftHistogram` and `GridComparator`, against their literal formulas."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keras_relational.layers import GridComparator, SoftHistogram
from tests.library.cases import assert_close, randomize


@pytest.mark.parametrize("dimensions, gain", [(1, 2.0), (2, 0.5), (3, None)])
def test_the_histogram_follows_its_formula(dimensions, gain):
    rng = np.random.default_rng(0)
    values, weights = rng.normal(1, 1.5, (2, 5, dimensions)), rng.random((2, 5))
    expected = np.zeros((2, 3**dimensions))
    for place, centre in enumerate(product([0, 1.5, 3], repeat=dimensions)):
        squares = np.square(values.clip(0, 3) - centre).sum(axis=-1)
        expected[:, place] = (weights * np.exp(-squares / (2 * (0.6 * 1.5) ** 2))).sum(axis=1)
    found = SoftHistogram(3, (0, 3), 0.6, gain)([values, weights])
    assert_close(found, expected if gain is None else np.tanh(gain * expected))


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.lists(st.floats(-5, 5), min_size=1, max_size=6), st.floats(-1e6, 1e6))
def test_the_histogram_ignores_order_and_items_without_weight(values, padding):
    layer, weights = SoftHistogram(), np.ones((1, len(values)))
    padded = [np.array([[padding, *values[::-1]]])[..., None], np.pad(weights, ((0, 0), (1, 0)))]
    assert_close(layer(padded), layer([np.array([values])[..., None], weights]))


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ({"bins": 1}, "at least 2"),
        ({"value_range": (1, 1)}, "low, high"),
        ({"gain": 0}, "positive"),
    ],
)
def test_the_histogram_refuses_bad_settings(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        SoftHistogram(**arguments)


def test_shapes_that_do_not_fit_are_named():
    with pytest.raises(ValueError, match=r"weights.shape=\(2, 4\)"):
        SoftHistogram()([np.ones((2, 5, 1)), np.ones((2, 4))])
    with pytest.raises(ValueError, match=r"context.shape=\(2, 5, 1, 3\)"):
        GridComparator()([np.ones((2, 5, 1, 3)), np.ones((2, 4, 1, 3))])


@pytest.mark.parametrize("products", [False, True])
def test_the_grid_comparator_follows_its_formula(products):
    rng, layer = np.random.default_rng(0), GridComparator(4, products=products)
    context, candidates = rng.random((2, 8, 2, 3)), rng.random((2, 5, 2, 3))
    layer.build([context.shape, candidates.shape])
    projection, kernel, bias = randomize(layer).get_weights()

    def line(a, b, c):
        return [a, b, c, *([a * b, a * c, b * c, a * b * c] if products else [])]

    def d(first, second):
        return np.abs((first - second) @ projection)

    expected = np.zeros((2, 5, 2, 2, 4))
    for puzzle, candidate, group, thing in np.ndindex(2, 5, 2, 3):
        cells = [*context[puzzle, :, group, thing], candidates[puzzle, candidate, group, thing]]
        grid = np.reshape(cells, (3, 3))
        for direction, (a, b, c) in enumerate([grid, grid.T]):
            seen = np.concatenate([line(*a), line(*b), d(a, b), line(*c), (d(c, a) + d(c, b)) / 2])
            found = np.maximum(seen @ kernel + bias, 0) - np.maximum(bias, 0)
            expected[puzzle, candidate, direction, group] += found
    assert_close(layer([context, candidates]), expected)
    absent = [np.pad(x, ((0, 0), (0, 0), (0, 0), (2, 0))) for x in (context, candidates)]
    assert_close(layer(absent), expected)
