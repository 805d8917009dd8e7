"""The symmetries that the layers claim, Keras's conventions, and their errors."""

import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes

from keras_relational import layers
from tests.helpers import succeed
from tests.library.cases import CASES, assert_close, randomize

seeds = st.integers(0, 2**16)


def normal(seed, *shapes):
    rng = np.random.default_rng(seed)
    return [rng.normal(size=shape).astype("float32") for shape in shapes]


@given(seeds, st.sampled_from(["difference", "absolute"]), st.floats(-50, 50))
def test_shifting_both_objects_changes_nothing(seed, comparison, scale):
    layer = layers.LowDimComparator(4, 2, comparison, (3,), combiner_units=(5, 2))
    a, b, shift = normal(seed, (3, 6), (3, 6), (6,))
    assert_close(layer([a + scale * shift, b + scale * shift]), layer([a, b]), 1e-3)


@given(seeds)
def test_difference_is_antisymmetric_and_absolute_symmetric(seed):
    a, b = normal(seed, (3, 6), (3, 6))
    signed, absolute = layers.LowDimComparator(), layers.LowDimComparator(comparison="absolute")
    assert_close(signed([a, b]), -signed([b, a]))
    assert_close(absolute([a, b]), absolute([b, a]))


@given(
    mutually_broadcastable_shapes(num_shapes=2, max_dims=3),
    st.sampled_from(["difference", "concat"]),
)
def test_leading_axes_broadcast(shapes, comparison):
    layer = layers.LowDimComparator(3, 2, comparison, (4, 2))
    inputs = normal(0, *((*shape, 5) for shape in shapes.input_shapes))
    full = (*shapes.result_shape, 5)
    flat = layer([np.broadcast_to(x, full).reshape(-1, 5) for x in inputs])
    assert_close(layer(inputs), np.reshape(flat, (*shapes.result_shape, 6)))
    assert layer.compute_output_shape([x.shape for x in inputs]) == (*shapes.result_shape, 6)


@given(seeds, st.integers(1, 5), st.sampled_from([0.0, 1e30, np.nan]))
def test_a_set_ignores_its_order_and_its_padding(seed, size, padding):
    layer, (x,) = layers.PairwiseRelation((6, 3), pooling="mean"), normal(seed, (1, size, 4))
    order = np.random.default_rng(seed).permutation(size + 2)
    padded = np.concatenate([x, np.full((1, 2, 4), padding, "float32")], axis=1)[:, order]
    assert_close(layer(padded, mask=order[None] < size), layer(x))


@given(seeds, st.sampled_from(["difference", "concat"]), st.integers(1, 40))
def test_swapping_the_objects_changes_the_sign_exactly(seed, comparison, count):
    layer = layers.LowDimComparator(4, 2, comparison, (3,), False, (9, 2), antisymmetric=True)
    layer.build([(None, 6)] * 2)
    a, b = normal(seed, (count, 6), (count, 6))
    result = randomize(layer, seed)([a, b]).numpy()
    np.testing.assert_array_equal(layer([b, a]), -result)
    np.testing.assert_array_equal(layer([a, a]), 0)
    assert result.any()


def test_a_compiled_comparator_is_exactly_antisymmetric_too():
    model = randomize(CASES["comparator_antisymmetric"].model())
    model.compile(jit_compile=True)
    a, b = normal(0, (203, 1, 5), (203, 1, 5))
    np.testing.assert_array_equal(model.predict_on_batch([b, a]), -model.predict_on_batch([a, b]))


@pytest.mark.parametrize("name", ["attention", "context_normalization"])
@given(seeds, st.integers(1, 5), st.sampled_from([0.0, 1e30, np.nan]), st.floats(-20, 20))
def test_an_object_is_described_by_its_place_in_its_set(name, seed, size, padding, scale):
    """Neither the order, nor padding, nor a shift of all the objects matters."""
    layer, (x, shift) = CASES[name].layer(), normal(seed, (1, size, 5), (5,))
    layer.build(x.shape)
    expected = np.pad(randomize(layer)(x), [(0, 0), (0, 2), (0, 0)])
    order = np.random.default_rng(seed).permutation(size + 2)
    padded = np.concatenate([x + scale * shift, np.full((1, 2, 5), padding, "float32")], axis=1)
    assert_close(layer(padded[:, order], mask=order[None] < size), expected[:, order], 1e-3)


@pytest.mark.parametrize("name", ["attention", "context_normalization"])
def test_a_sets_mask_is_passed_on_and_an_empty_set_gives_zeros(name):
    x = np.float32([np.arange(15).reshape(3, 5) * [[1], [0], [1]], np.zeros((3, 5))])
    outputs = CASES[name].layer()(keras.layers.Masking()(x))
    assert outputs._keras_mask.numpy().tolist() == [[True, False, True], [False] * 3]
    np.testing.assert_array_equal(outputs[1], 0)


@pytest.mark.parametrize("dtype", ["float32", "mixed_bfloat16"])
def test_context_normalization_keeps_small_differences_and_invents_none(dtype):
    close = 1000 + np.arange(7) / 8
    x = np.float32(np.stack([close, np.full(7, 123456.7)], axis=1))[None]
    expected = np.stack([(close - close.mean()) / close.std(), np.zeros(7)], axis=1)[None]
    assert_close(layers.ContextNormalization(dtype=dtype)(x), expected, 0.01)


def test_the_mean_of_no_pairs_is_zero():
    layer = layers.PairwiseRelation((3,), pooling="mean", bias_initializer="ones")
    np.testing.assert_array_equal(layer(np.ones((1, 2, 4)), mask=np.zeros((1, 2), bool)), 0)


@pytest.mark.parametrize(
    "name", ["row_column", "row_column_per_projection", "triples", "triples_per_feature", "lines"]
)
def test_a_candidate_is_scored_alone(name):
    model = randomize(CASES[name].model())
    context, candidates, *rest = CASES[name].data(free=6)
    together, alone = (
        keras.tree.flatten(model([context, chosen, *rest]))[0]
        for chosen in (candidates, candidates[:, [4, 1]])
    )
    assert_close(alone, together.numpy()[:, [4, 1]])


@pytest.mark.parametrize("absolute", [False, True])
def test_a_rule_on_low_values_reads_the_same_on_high_ones(absolute):
    low = np.zeros((25, 11, 2, 14), "float32")
    low[..., 2:7] = np.random.default_rng(0).random((25, 11, 2, 5)) < 0.4
    high = np.stack([np.roll(puzzle, 1 + index % 5, axis=-1) for index, puzzle in enumerate(low)])
    layer = layers.RuleComparator(3, 4, 16, columns=True, absolute=absolute)
    layer.build([(None, 8, 2, 14), (None, None, 2, 14)])
    first, second = (randomize(layer)([x[:, :8], x[:, 8:]])[1] for x in (low, high))
    same = np.isclose(first, second, atol=1e-3).all(axis=(1, 2))
    assert same.tolist() == [not absolute] * 25


def test_a_comparison_is_masked_where_either_object_is():
    a, b = np.float32([[[1], [0], [3]]]), np.float32([[[5], [4], [0]]])
    inputs = [keras.Input((3, 1)), keras.Input((3, 1))]
    masked = [keras.layers.Masking()(x) for x in inputs]
    layer = layers.LowDimComparator(1, kernel_initializer="ones")
    for pair, mean in [(masked, -4), ([masked[0], inputs[1]], -0.5), (inputs, -5 / 3)]:
        model = keras.Model(inputs, keras.layers.GlobalAveragePooling1D()(layer(pair)))
        np.testing.assert_allclose(model([a, b]), [[mean]], rtol=1e-6)


@pytest.mark.parametrize("share", [False, True])
def test_regularizers_reach_every_weight(share):
    layer = layers.LowDimComparator(
        3,
        1,
        "difference",
        (4, 2),
        share,
        (5,),
        kernel_regularizer=keras.regularizers.L2(0.5),
        bias_regularizer=keras.regularizers.L1(2.0),
    )
    layer.build([(None, 6)] * 2)
    expected = sum(
        0.5 * np.sum(w.numpy() ** 2) if "kernel" in w.name else 2 * np.abs(w.numpy()).sum()
        for w in randomize(layer).weights
    )
    assert float(sum(layer.losses)) == pytest.approx(expected, rel=1e-5)


def test_each_comparator_network_is_initialized_and_constrained_like_a_dense_layer():
    layer = layers.LowDimComparator(16, 4, comparator_units=(50,), kernel_constraint="unit_norm")
    layer.build([(None, 6)] * 2)
    kernel = layer.comparator.kernels[0]
    assert np.abs(kernel.numpy()).max() == pytest.approx(np.sqrt(6 / (4 + 50)), rel=0.02)
    assert len({each.tobytes() for each in kernel.numpy()}) == 16
    np.testing.assert_allclose(np.linalg.norm(kernel.constraint(kernel), axis=1), 1, rtol=1e-4)


def test_a_users_own_initializers_work_as_in_dense():
    class Halves(keras.Initializer):
        def __call__(self, shape, dtype=None):
            return keras.ops.full(shape, 0.5, dtype)

    layer = layers.LowDimComparator(
        2,
        comparator_units=(3,),
        kernel_initializer=Halves(),
        bias_initializer=lambda shape, dtype=None: keras.ops.full(shape, 0.5, dtype),
    )
    layer.build([(None, 6)] * 2)
    assert all((weight == 0.5).all() for weight in layer.get_weights())


def test_a_seed_repeats_but_gives_each_comparator_network_its_own_weights():
    seeded = keras.initializers.GlorotUniform(seed=0)
    pair = [
        layers.LowDimComparator(4, comparator_units=(3,), kernel_initializer=seeded) for _ in "ab"
    ]
    for layer in pair:
        layer.build([(None, 6)] * 2)
    np.testing.assert_equal(*(layer.get_weights() for layer in pair))
    assert len({each.tobytes() for each in pair[0].comparator.kernels[0].numpy()}) == 4


def test_padding_stays_out_of_batch_statistics():
    layer, (x,) = layers.MLP((4, 2), normalization="batch"), normal(0, (2, 3, 5))
    padded = keras.layers.Masking()(np.pad(x, [(0, 0), (0, 4), (0, 0)]))
    assert_close(layer(padded, training=True)[:, :3], layer(x, training=True))


def test_dropout_acts_in_training_only():
    layer, inputs = layers.TripleRelation((16,), dropout=0.5), CASES["triples"].data()
    assert_close(layer(inputs), layer(inputs), 0)
    assert not np.allclose(layer(inputs, training=True), layer(inputs))


def test_the_comparator_learns_an_order_that_holds_far_outside_its_training_range():
    keras.utils.set_random_seed(0)
    rng = np.random.default_rng(0)
    inputs = [keras.Input((3,)), keras.Input((3,))]
    model = keras.Model(inputs, layers.LowDimComparator(2, combiner_units=(8, 1))(inputs))
    model.compile(keras.optimizers.Adam(0.03), keras.losses.BinaryCrossentropy(from_logits=True))
    a, b = rng.uniform(0, 1, (2, 2000, 3))
    model.fit([a, b], a[:, 0] > b[:, 0], epochs=5, verbose=0)
    a, b = rng.uniform(100, 101, (2, 1000, 3))
    assert np.mean((model([a, b])[:, 0] > 0) == (a[:, 0] > b[:, 0])) > 0.95


@pytest.mark.parametrize(
    "make, message",
    [
        (lambda: layers.LowDimComparator(0), "num_projections=0"),
        (lambda: layers.LowDimComparator(projection_dim=1.5), "projection_dim=1.5"),
        (lambda: layers.LowDimComparator(comparison="sum"), "'difference'.*comparison='sum'"),
        (lambda: layers.LowDimComparator(comparator_units=4), "sequence.*comparator_units=4"),
        (lambda: layers.LowDimComparator(combiner_units=(4, -1)), r"combiner_units\[1\]=-1"),
        (lambda: layers.WindowSampler([(1, 2)], 4), r"triples.*windows=\[\(1, 2"),
        (lambda: layers.LowDimComparator(comparison="absolute", antisymmetric=True), "be 0"),
        (lambda: layers.ComparatorAttention(0), "units=0"),
        (lambda: layers.ContextNormalization(epsilon=0), "epsilon=0"),
        (lambda: layers.MLP(()), "must not be empty"),
        (lambda: layers.MLP((2,), dropout=1), "dropout=1"),
        (lambda: layers.PairwiseRelation((2,), pooling="max"), "pooling='max'"),
        (lambda: layers.PanelEncoder((4, 4), (2,), strides=(2,)), "each of the 2 convolutions"),
        (lambda: layers.PanelEncoder((4,), (2,), spatial_channels=5), "spatial_channels=5"),
    ],
)
def test_bad_settings_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize(
    "name, shapes, message",
    [
        ("comparator", [(2, 5)], r"list of tensors, \[a, b\]"),
        ("comparator", [(2, 5), (2, 6)], "same number of features"),
        ("comparator", [(2, 5), (3, 5)], "must broadcast"),
        ("attention", [(2, 5)], "must have 3 axes"),
        ("context_normalization", [(2, 5)], "must have 3 axes"),
        ("pairwise", [(2, 5)], "must have 3 axes"),
        ("row_column", [(2, 9, 5), (2, 8, 5)], r"context.shape=\(2, 9, 5\)"),
        ("triples", [(2, 8, 5), (2, 8, 5)], r"\[context, candidates, z\]"),
        ("triples_per_feature", [(2, 8, 5), (2, 8, 5), (2, 4, 2)], r"z.shape=\(2, 4, 2\)"),
        ("rules", [(2, 8, 2, 7), (2, 8, 3, 7)], r"candidates.shape=\(2, 8, 3, 7\)"),
        ("windows", [(2, 16)], r"\(batch, height, width\)"),
        ("encoder", [(2, 16, 16)], r"\(batch, panels, height, width\)"),
    ],
)
def test_bad_shapes_are_named(name, shapes, message):
    with pytest.raises(ValueError, match=message):
        CASES[name].layer()(CASES[name].pack(normal(0, *shapes)))


@given(seeds, st.sampled_from([{}, {"combiner_units": (8, 1)}, {"comparator_units": (4, 1)}]))
def test_an_untrained_comparison_by_distance_is_a_multiple_of_the_plain_one(seed, options):
    a, b = normal(seed, (5, 6), (5, 6))
    found = np.array(layers.LowDimComparator(comparison="distance", **options)([a, b]))
    factors = found[:, 0] / np.linalg.norm(a - b, axis=1)
    assert factors[0] > 0
    np.testing.assert_allclose(factors, factors[0] if options else 1, rtol=1e-4)


def test_a_comparison_by_distance_trains_on_equal_objects_and_is_saved(tmp_path):
    inputs, (a, b) = [keras.Input((6,)), keras.Input((6,))], normal(0, (5, 6), (5, 6))
    model = keras.Model(inputs, layers.LowDimComparator(comparison="distance")(inputs))
    model.compile("sgd", "mse")
    model.train_on_batch([np.vstack([a, a]), np.vstack([a, b])], np.ones(10))
    model.save(tmp_path / "model.keras")
    expected = np.linalg.norm((a - b) @ model.get_weights()[0], axis=1, keepdims=True)
    assert_close(keras.saving.load_model(tmp_path / "model.keras")([a, b]), expected)


def test_a_softmax_over_attentions_logits_gives_padding_nothing_and_trains():
    rows, (x,) = keras.Input((None, 3)), normal(0, (2, 5, 3))
    logits = layers.ComparatorAttention()(keras.layers.Masking()(rows))
    model = keras.Model(rows, keras.layers.Softmax(axis=1)(logits))
    x[:, 3:] = 0
    alone = np.array(model(x[:, :3]))
    assert_close(model(x), np.pad(alone, [(0, 0), (0, 2)]))
    model.compile("sgd", "sparse_categorical_crossentropy")
    loss = model.train_on_batch(x, np.array([0, 2]))
    assert loss == pytest.approx(-np.log(alone[[0, 1], [0, 2]]).mean(), rel=1e-4)


@pytest.mark.slow
def test_replicas_whiten_by_the_statistics_of_the_whole_batch():
    code = """
import keras, numpy as np, tensorflow as tf
from keras_relational.layers.moment_encoder import Whitening
cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
with strategy.scope():
    model = keras.Sequential([keras.Input((3,)), layer := Whitening(), keras.layers.Dense(1)])
    model.compile("sgd", "mse")
x = np.random.default_rng(0).normal(size=(16, 3)).astype("float32")
model.fit(x, x[:, 0], batch_size=16, verbose=0)
for matrix in strategy.experimental_local_results(layer.matrix.value):
    white = (x - x.mean(axis=0)) @ matrix.numpy()
    np.testing.assert_allclose(white.T @ white / 16, np.eye(3), atol=1e-3)
"""
    succeed("-c", code)
