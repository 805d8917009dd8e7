import io

import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_relational import analysis
from keras_relational.layers import LowDimComparator
from tests.library.cases import assert_close, randomize

A, B = np.random.default_rng(0).normal(size=(2, 30, 4)).astype("float32")


class Users(keras.Model):
    """A subclassed model, with layers on both sides of its comparator."""

    def __init__(self, dim=2):
        super().__init__()
        self.embed, self.out = keras.layers.Dense(5, "tanh"), keras.layers.Dense(1)
        self.comparator = LowDimComparator(2, dim, combiner_units=(6, 3), name="mine")

    def call(self, x):
        return self.out(self.comparator([self.embed(x["a"]), self.embed(x["b"])]))


def projected(dim=2):
    model = Users(dim)
    return model, analysis.project(model, {"a": A, "b": B}, batch_size=7)


def test_project_finds_what_the_comparator_was_given_and_leaves_the_model_as_it_was():
    model, found = projected()
    kernel = model.comparator.projection.dense.kernel.numpy()
    for points, x in ((found.a, A), (found.b, B)):
        assert_close(points, (model.embed(x).numpy() @ kernel).reshape(30, 2, 2))
    assert not {"compare", "compute_mask"} & set(vars(model.comparator))


def test_project_reaches_into_nested_models_and_leaves_out_masked_pairs():
    inputs = [keras.Input((None, 4)), keras.Input((1, 4))]
    layer = LowDimComparator(1)
    inner = keras.Model(inputs, layer([keras.layers.Masking()(inputs[0]), inputs[1]]))
    outer = [keras.Input((None, 4)), keras.Input((1, 4))]
    sets = A.reshape(10, 3, 4) * [[1], [1], [0]]
    found = analysis.project(keras.Model(outer, inner(outer)), [sets, B[:10, None]])
    assert_close(found.a, layer.project(sets[:, :2].reshape(20, 4)))
    assert_close(found.b, layer.project(B[:10].repeat(2, axis=0)))


def test_one_of_several_comparators_is_named():
    inputs = [keras.Input((4,)), keras.Input((4,))]
    model = keras.Model(inputs, [LowDimComparator(k, name=f"k{k}")(inputs) for k in (1, 3)])
    assert analysis.project(model, [A, B], "k3").a.shape == (30, 3, 1)
    with pytest.raises(ValueError, match="k1, k3"):
        analysis.project(model, [A, B])


def test_a_second_calls_pairs_follow_all_of_the_firsts():
    inputs, layer = [keras.Input((4,)), keras.Input((4,))], LowDimComparator(1)
    model = keras.Model(inputs, layer(inputs) + layer([2 * inputs[0], inputs[1]]))
    assert_close(analysis.project(model, [A, B], batch_size=7).a, layer.project(np.r_[A, 2 * A]))


def test_without_a_combiner_the_landscape_is_the_varied_projections_own():
    layer = LowDimComparator(3)
    found = analysis.landscape(layer, analysis.project(layer, [A, B]), projection=2)
    assert_close(found.values, found.axes[0])


def test_truncation_ignores_a_constant_column():
    assert analysis.truncate([[0.0, 7], [1, 7]], 0.5).tolist() == [True, False]


def test_the_landscape_is_the_layers_output_at_each_difference():
    layer = LowDimComparator(1, 2, combiner_units=(6, 3))
    layer([A[:, :2], B[:, :2]])
    randomize(layer).projection.dense.kernel.assign(np.eye(2))
    sample = analysis.project(layer, [A[:, :2], B[:, :2]])
    found = analysis.landscape(layer, sample, unit=2, steps=5)
    xs, ys = found.axes
    expected = [[layer([np.array([[x, y]]), np.zeros((1, 2))])[0, 2] for x in xs] for y in ys]
    assert_close(found.values, np.array(expected))
    assert (np.abs(sample.differences[:, 0]) < [xs[-1], ys[-1]]).all()


@given(st.integers(0, 1000), st.integers(1, 4))
def test_hausdorff_distance_against_every_pair(seed, dim):
    a, b = np.random.default_rng(seed).normal(3, 5, size=(2, 12, 1, dim))
    distances = np.linalg.norm((a - b[:, 0]) / a.std(axis=0), axis=-1)
    train, test = (analysis.Projections(x, np.zeros_like(x)) for x in (a, b))
    expected = max(distances.min(axis=0).max(), distances.min(axis=1).max())
    assert analysis.hausdorff_distance(train, test) == pytest.approx(expected)
    assert analysis.hausdorff_distance(train, train) == 0


def test_correlation_is_pearsons():
    found = analysis.correlation(np.c_[A, np.ones(30)], B[:, 0])
    np.testing.assert_allclose(found[:4], np.corrcoef(A.T, B[:, 0])[-1, :4], atol=1e-6)
    assert np.isnan(found[4])


@pytest.mark.parametrize("classes, kept", [(6, 4), (32, 20), (10, 6)])
def test_truncation_keeps_appendix_bs_classes(classes, kept):
    assert analysis.truncate(np.arange(classes), 0.6).tolist() == [i < kept for i in range(classes)]


@given(st.floats(0.05, 0.95))
def test_truncation_cuts_the_chosen_dimension_of_every_object(ratio):
    objects = np.random.default_rng(0).uniform(10, 20, (50, 2, 3))
    expected = [all(x[1] < 10 + 10 * ratio for x in example) for example in objects]
    assert analysis.truncate(objects, ratio, [1], np.array([10, 20])).tolist() == expected


def test_a_line_needs_two_examples_and_a_lookup_never_extrapolates():
    x = np.random.default_rng(0).uniform(0, 10, 800)

    def line(inputs, targets):
        assert inputs.max() < 6.01
        weights = np.linalg.lstsq(np.c_[inputs, inputs**0], targets)[0]
        return lambda new: np.c_[new, new**0] @ weights

    def lookup(inputs, targets):
        return lambda new: targets[np.abs(new[:, None] - inputs).argmin(axis=1)]

    fitted, stored = (
        analysis.learning_curve(learn, x, 9 - 4 * x, x, (1, 2, 300)) for learn in (line, lookup)
    )
    assert fitted.sample_complexity(0.05) == 2
    assert stored.within[-1] == 1 and stored.beyond[-1] < 0.1
    assert stored.sample_complexity(0.05) is None and stored.sample_complexity(0.5) == 300


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: analysis.truncate([1, 2], 1), "ratio=1"),
        (lambda: analysis.truncate([1, np.nan], 0.5), "finite"),
        (lambda: analysis.correlation(A, B), "one value for each"),
        (lambda: analysis.project(keras.layers.Dense(1), A), "which has: none"),
        (lambda: analysis.project(LowDimComparator(), [A, B[:3]]), "one length"),
        (lambda: analysis.landscape(*projected(), unit=3), "from 0 to 2"),
        (lambda: analysis.learning_curve(None, A, A, A[:, 0], [99]), "`sizes` must be from 1"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("dim", [1, 2, 5])
def test_every_plot_draws_and_shows_names_as_text(dim):
    (model, sample), name = projected(dim), r"_$\nothing$"
    curve = analysis.LearningCurve([1, 10], [0.5, 1], [0.2, 0.4], [0.3, 0.6])
    figures = [
        analysis.plot_projections({name: (sample.a, A[:, 0])}),
        analysis.plot_landscape(analysis.landscape(model, sample, steps=9), {name: sample}),
        analysis.plot_hausdorff({name: {1: [0.1, 0.2], 2: 0.4}}),
        analysis.plot_learning_curves({name: curve}),
    ]
    for figure in figures:
        figure.savefig(io.BytesIO(), dpi=30)
        assert "nothing" in figure.axes[0].get_legend().get_texts()[0].get_text()
    (dots,) = analysis.plot_correlation(sample.a, A[:, 0], projection=1).axes[0].lines
    np.testing.assert_allclose(dots.get_xydata(), np.c_[A[:, 0], sample.a[:, 1, 0]])


def test_plot_feature_puts_the_projection_that_follows_the_feature_first():
    layer = LowDimComparator(3, projection_initializer="identity")
    layer.build([(None, 4)] * 2)
    figure = analysis.plot_feature(layer, A, -5 * A[:, 2], name=r"$\nothing$")
    figure.savefig(io.BytesIO(), dpi=30)
    assert len(figure.axes) == 3 and figure.axes[0].get_title() == "projection 2: r = -1.00"
    assert_close(figure.axes[0].lines[0].get_xydata(), np.c_[-5 * A[:, 2], A[:, 2]])


def test_plot_feature_takes_what_project_found_behind_an_encoder():
    model, sample = projected()
    figure = analysis.plot_feature(model, sample.a, sample.a[:, 1, 0], most=2)
    assert len(figure.axes) == 2 and figure.axes[0].get_title() == "projection 1, axis 0: r = 1.00"
    with pytest.raises(ValueError, match=r"must be \(objects, 5\)"):
        analysis.plot_feature(model, A, A[:, 0])
