"""Each fast layer against its literal equation, in values and in gradients."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from keras_relational import layers
from tests.library import literal
from tests.library.cases import CASES, assert_close, randomize


def normal(*shapes):
    rng = np.random.default_rng(1)
    return [tf.constant(rng.normal(size=shape), "float32") for shape in shapes]


def assert_same_function(layer, inputs, fast, slow):
    fast()
    randomize(layer)
    sources = [*inputs, *(weight.value for weight in layer.trainable_weights)]
    results = []
    for compute in (fast, slow):
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            outputs = keras.tree.flatten(compute())
            mixers = normal(*(output.shape for output in outputs))
            scalar = sum(tf.reduce_sum(a * b) for a, b in zip(outputs, mixers, strict=True))
        results.append([outputs, [tf.convert_to_tensor(g) for g in tape.gradient(scalar, sources)]])
    assert all(np.abs(gradient).max() > 0 for gradient in results[1][1][: len(inputs)])
    assert_close(*results)


@pytest.mark.parametrize("comparison", ["difference", "absolute", "concat"])
@pytest.mark.parametrize("units, share", [((), False), ((5, 2), False), ((5, 2), True)])
@pytest.mark.parametrize("combiner, residual", [((), False), ((7, 7, 3), False), ((7, 7, 3), True)])
def test_comparator(comparison, units, share, combiner, residual):
    layer = layers.LowDimComparator(
        3, 2, comparison, units, share, combiner, residual_combiner=residual
    )
    inputs = normal((4, 6), (4, 6))
    assert_same_function(
        layer, inputs, lambda: layer(inputs), lambda: literal.comparator(layer, *inputs)
    )


@pytest.mark.parametrize("comparison", ["difference", "concat"])
def test_antisymmetric_comparator(comparison):
    layer = layers.LowDimComparator(3, 2, comparison, (5, 2), False, (7, 3), antisymmetric=True)
    a, b = inputs = normal((4, 6), (4, 6))

    def both_orders():
        return (literal.comparator(layer, a, b) - literal.comparator(layer, b, a)) / 2

    assert_same_function(layer, inputs, lambda: layer(inputs), both_orders)


def on_padded_sets(layer, equation):
    """Checks a layer on two sets of 4 and 3 objects. The equation sees no padding."""
    (x,), sizes = normal((2, 4, 5)), [4, 3]

    def each_set():
        results = [equation(layer, x[i, :size]) for i, size in enumerate(sizes)]
        return tf.stack([tf.pad(rows, [(0, 4 - len(rows)), (0, 0)]) for rows in results])

    assert_same_function(layer, [x], lambda: layer(x, mask=tf.sequence_mask(sizes)), each_set)


@pytest.mark.parametrize("pooling", ["sum", "mean"])
def test_comparator_attention(pooling):
    layer = layers.ComparatorAttention(3, num_projections=2, pooling=pooling)
    on_padded_sets(layer, literal.comparator_attention)


def test_context_normalization():
    on_padded_sets(layers.ContextNormalization(epsilon=0.01), literal.context_normalization)


def test_comparator_by_hand():
    layer = layers.LowDimComparator(
        2, kernel_initializer=keras.initializers.Constant([[1, 0], [2, -1]])
    )
    a, b = np.array([[3.0, 4.0]]), np.array([[1.0, 9.0]])
    np.testing.assert_allclose(layer.project(a), [[[11], [-4]]])
    np.testing.assert_allclose(layer([a, b]), [[-8, 5]])


def test_projection():
    layer, (x,) = layers.LowDimProjection(3, 2, use_bias=True), normal((4, 5))

    def one_by_one():
        kernel, bias = layer.dense.kernel, layer.dense.bias
        return tf.stack([x @ kernel[:, k : k + 2] + bias[k : k + 2] for k in (0, 2, 4)], 1)

    assert_same_function(layer, [x], lambda: layer(x), one_by_one)


@pytest.mark.parametrize("cls", [layers.MLP, layers.ResidualMLP])
@pytest.mark.parametrize("normalization", ["none", "batch", "layer"])
@pytest.mark.parametrize("final", [False, True])
def test_mlp(cls, normalization, final):
    layer = cls((6, 6, 4, 4), activate_final=final, normalization=normalization, dropout=0.5)
    (x,) = normal((5, 6))
    residual = cls is layers.ResidualMLP
    assert_same_function(
        layer, [x], lambda: layer(x), lambda: literal.mlp(layer, x, final, residual)
    )


@pytest.mark.parametrize("pooling", ["sum", "mean"])
@pytest.mark.parametrize("per_object", [False, True])
@pytest.mark.parametrize("include_self", [False, True])
def test_pairwise_relation_on_padded_sets(pooling, per_object, include_self):
    layer = layers.PairwiseRelation(
        (6, 3), pooling=pooling, per_object=per_object, include_self=include_self
    )
    (x,), sizes = normal((2, 4, 5)), [4, 2]

    def each_set():
        results = [literal.pairwise(layer, x[i, :size]) for i, size in enumerate(sizes)]
        return tf.stack(
            [tf.pad(r, [(0, 4 - len(r)), (0, 0)]) if per_object else r for r in results]
        )

    assert_same_function(layer, [x], lambda: layer(x, mask=tf.sequence_mask(sizes)), each_set)


@pytest.mark.parametrize("per_projection", [False, True])
def test_row_column_comparator(per_projection):
    layer = layers.RowColumnComparator(
        4, (6, 6, 3), 5, (7,), per_projection=per_projection, return_lines=True
    )
    inputs = normal((2, 8, 5), (2, 3, 5))
    assert_same_function(
        layer, inputs, lambda: layer(inputs), lambda: literal.row_column(layer, *inputs)
    )


def test_triple_relation():
    layer = layers.TripleRelation((7, 4), normalization="batch", dropout=0.5)
    inputs = normal((2, 8, 5), (2, 3, 5), (2, 4))
    assert_same_function(
        layer, inputs, lambda: layer(inputs), lambda: literal.triples(layer, *inputs)
    )


def test_triple_relation_per_feature():
    layer = layers.TripleRelation((7, 4), per_feature=True, other_weight=0.25)
    context, candidates, z = inputs = normal((2, 8, 2), (2, 3, 2), (2, 2, 4))

    def each_feature():
        parts = [(context[..., f : f + 1], candidates[..., f : f + 1], z[:, f]) for f in range(2)]
        return tf.concat([literal.triples(layer, *part) for part in parts], -1)

    assert_same_function(layer, inputs, lambda: layer(inputs), each_feature)


@pytest.mark.parametrize("name", ["encoder", "encoder_stacked", "encoder_magnitudes"])
def test_panel_encoder(name):
    layer, x = CASES[name].layer(), tf.constant(CASES[name].data(), "float32")
    assert_same_function(layer, [x], lambda: layer(x), lambda: literal.encoder(layer, x))


def test_position_tags():
    context, candidates = normal((2, 8, 3), (2, 4, 3))
    tagged = np.concatenate(layers.PositionTags()([context, candidates]), axis=1)
    np.testing.assert_array_equal(tagged[..., :3], np.concatenate([context, candidates], axis=1))
    np.testing.assert_array_equal(tagged[1, :, 3:], np.eye(9)[[0, 1, 2, 3, 4, 5, 6, 7, 8, 8, 8, 8]])


@pytest.mark.parametrize(
    "make, shapes, expected",
    [
        (lambda act: layers.TripleRelation((11,), act), [(1, 8, 5), (1, 8, 5), (1, 4)], 280),
        (
            lambda act: layers.RowColumnComparator(4, (11, 3), 5, (), act),
            [(1, 8, 5), (1, 8, 5)],
            46,
        ),
    ],
    ids=["280 triples", "46 pairs"],
)
def test_what_candidates_share_is_computed_once(make, shapes, expected):
    rows = []

    def counting(x):
        rows.append(x.shape[0])
        return x

    make(counting)(normal(*shapes))
    assert sum(rows) == expected


@pytest.mark.parametrize(
    "name, equation", [("lines", literal.line_comparator), ("rules", literal.rule_comparator)]
)
def test_the_puzzle_comparators(name, equation):
    layer, inputs = CASES[name].layer(), list(map(tf.constant, CASES[name].data(2, free=2)))
    assert_same_function(layer, inputs, lambda: layer(inputs), lambda: equation(layer, *inputs))


def test_a_window_is_the_mean_over_each_samples_square():
    """On a picture enlarged eight times, every square here begins and ends on a pixel."""
    case = CASES["windows"]
    fine = np.pad(np.kron(case.data(), np.ones((8, 8))), ((0, 0), (40, 40), (40, 40)))
    expected = []
    for row, column, width in case.settings["windows"]:
        top, left = (int(40 + 8 * (x - width / 2)) for x in (row, column))
        window = fine[:, top : top + 8 * width, left : left + 8 * width]
        expected.append(window.reshape(4, 4, 2 * width, 4, 2 * width).mean((2, 4)).reshape(4, 16))
    assert_close(case.layer()(case.data()), np.stack(expected, axis=1))
