from functools import cache

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from keras_relational import models
from keras_relational.models.sets import ComparatorPooling, SetAttention
from tests.library import literal
from tests.library.cases import assert_close
from tests.library.test_equations import assert_same_function, normal


@cache
def untrained(name):
    keras.utils.set_random_seed(0)
    spec = {"values": tf.TensorSpec((1, None)), "mask": tf.TensorSpec((1, None), "bool")}
    model = models.build_set_model(name)
    traced = tf.function(lambda x: model(x), input_signature=[spec], autograph=False)
    return lambda values, mask: traced({"values": np.float32([values]), "mask": np.array([mask])})


def test_comparator_pooling_is_equation_2():
    layer, (x,) = ComparatorPooling(), normal((2, 4, 1))

    def slow():
        members = tf.unstack(x, axis=1)
        sums = [sum(literal.comparator(layer.comparator, a, b) for b in members) for a in members]
        weights = [tf.exp(literal.mlp(layer.summariser, total)) for total in sums]
        kernel = layer.comparator.projection.dense.kernel
        return sum(w * (a @ kernel) for w, a in zip(weights, members, strict=True)) / sum(weights)

    assert_same_function(layer, [x], lambda: layer([x, tf.ones((2, 4, 1), "bool")]), slow)


@pytest.mark.parametrize("pool", [False, True])
def test_set_attention(pool):
    layer, (x,) = SetAttention(6, 2, pool), normal((1, 4, 3))

    def slow():
        queries = literal.mlp(layer.query, layer.seed.value if pool else x[0])
        keys, values = literal.mlp(layer.key, x[0]), literal.mlp(layer.value, x[0])
        heads = [
            tf.nn.softmax(queries[:, h] @ tf.transpose(keys[:, h]) / 6**0.5) @ values[:, h]
            for h in (slice(0, 3), slice(3, 6))
        ]
        y = queries + tf.concat(heads, 1)
        return (y + tf.nn.relu(literal.mlp(layer.feed_forward, y)))[None]

    assert_same_function(layer, [x], lambda: layer([x, tf.ones((1, 4, 1), "bool")]), slow)


@pytest.mark.parametrize("name", models.SET_NAMES)
@given(
    values=st.lists(st.floats(-3, 3, width=32), min_size=1, max_size=9),
    padding=st.lists(st.floats(width=32), max_size=4),
    random=st.randoms(),
)
def test_neither_order_nor_padding_matters(name, values, padding, random):
    mixed = [*((x, True) for x in values), *((x, False) for x in padding)]
    random.shuffle(mixed)
    model = untrained(name)
    assert_close(model(*zip(*mixed, strict=True)), model(values, [True] * len(values)))


@pytest.mark.parametrize("name", models.SET_NAMES)
def test_members_matter_and_an_empty_set_is_finite(name):
    model = untrained(name)
    assert abs(model([1, 5], [True, True]) - model([1, 5], [True, False])) > 1e-4
    assert np.isfinite(model([1, 5], [False, False]))
