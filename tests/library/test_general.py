"""The solver that takes any shape of matrix."""

from functools import cache

import keras
import numpy as np
import pytest
import tensorflow as tf

from keras_relational import models
from keras_relational.models.general import FullGrid, SetHeads, TurnedViews, head_names
from tests.helpers import succeed
from tests.library.cases import assert_close
from tests.xla import UNOPTIMISED
from training.common.precision import architecture_of, from_architecture

SIDE = models.GENERAL_SIDE

NAMES = {"attributes": ["size", "colour"], "relations": ["grows", "stays", "adds up"]}


@cache
def solver(colour=False, named=False):
    keras.utils.set_random_seed(0)
    return models.build("general", colour=colour, **(NAMES if named else {}))


def logits_of(x):
    return np.array(solver()(x))


def boxes(*shape, seed=0, side=SIDE):
    """Panels of white paper, each with one black box."""
    rng, panels = np.random.default_rng(seed), np.full((*shape, side, side), 255, np.uint8)
    for index in np.ndindex(shape):
        top, left, height, width = rng.integers(8, 28, size=4)
        panels[index][top : top + height, left : left + width] = 0
    return panels


def puzzles(context, candidates, batch=2):
    return {"context": boxes(batch, context), "candidates": boxes(batch, candidates, seed=1)}


def test_a_smaller_matrix_repeats_its_first_row_and_column():
    context = np.tile(np.arange(1, 9, dtype="uint8")[:, None], (3, 1, 1))
    cells = FullGrid()([context, np.full((3, 1, 1), 9, "uint8"), np.array([3, 5, 8], "int32")])
    assert np.array(cells)[:, :, 0].tolist() == [
        [1, 1, 2, 1, 1, 2, 3, 3, 9],
        [1, 2, 3, 1, 2, 3, 4, 5, 9],
        [1, 2, 3, 4, 5, 6, 7, 8, 9],
    ]


def test_an_objection_lowers_the_logit_and_the_temperature_divides_it():
    x, model = puzzles(8, 3), models.build("general", fit=True)
    judge = model.get_layer("judge")
    judge.objection.kernel.assign(0 * judge.objection.kernel)
    judge.objection.bias.assign([-40.0])
    unopposed = np.array(model(x)["logits"])
    judge.objection.bias.assign([-1.0])
    judge.temperature, odds = 2.0, 2 * 10 * np.exp(-1)  # of 10 heads, in two directions
    assert_close(model(x)["fit"], np.full((2, 3), -np.log(odds)))
    assert_close(model(x)["logits"], (unopposed - np.log1p(odds)) / 2)


def test_a_silhouette_shows_where_there_is_ink():
    ink = np.zeros((1, 9, 8, 8, 1), "float32")
    ink[:, :, 0, 7] = 0.5
    _, pixels = TurnedViews(patch=1, silhouette=2)(ink)
    assert_close(pixels[0, 0, 0], np.array([0, np.tanh(2 * 0.5 * 0.625**2), 0, 0]))


def test_a_transposed_matrix_swaps_the_directions_and_changes_nothing_else():
    x, model = puzzles(8, 3), solver(named=True)
    gates = model.get_layer("judge").gates
    gates.assign(np.where(np.arange(gates.shape[1]) == gates.shape[1] - 1, -30.0, 0 * gates))
    plain = model(x)  # without the views, which tell the left neighbour from the upper one
    transposed = model({**x, "context": x["context"][:, [0, 3, 6, 1, 4, 7, 2, 5]]})
    assert_close(transposed["logits"], plain["logits"])
    assert_close(transposed["relations"], plain["relations"][:, :, ::-1])
    assert np.ptp(plain["relations"], axis=2).max() > 0.01


def test_the_likeness_of_views_follows_its_formula():
    ink = np.random.default_rng(0).random((10, 6, 6)).astype("float32") ** 4
    found = np.array(TurnedViews(patch=1, floor=0.0)(ink[None, ..., None]))[0, 0, :, 0]
    for panel, neighbours in ((4, (3, 1)), (9, (7, 5))):
        a = ink[panel]
        views = [np.rot90(x, k) for i in neighbours for x in (ink[i], ink[i].T) for k in range(4)]
        apart = [np.sqrt(((a - b) ** 2).sum() / (a**2 + b**2).sum()) for b in views]
        assert_close(found[panel], np.exp(-3 * np.array(apart)))


def test_the_bins_move_with_the_puzzles_own_values():
    heads = SetHeads(heads=1, categories=1, regions=1, least_variance=1e-7)
    heads.build((None, None, 4, 2))
    heads.projection.kernel.assign(np.eye(2, 3))  # presence and value are the two features
    places = np.random.default_rng(0).normal(2, 1, (1, 10, 4, 2)).astype("float32")
    far = places * np.float32([1, 3]) + np.float32([0, 10])
    assert_close(heads(far), heads(places), 1e-3)
    assert np.ptp(heads(places)[0][-1], axis=1).max() > 0.5


@pytest.mark.parametrize("context", [3, 5, 8])
def test_a_logit_depends_on_every_context_panel_and_no_other_candidate(context):
    x = puzzles(context, 6)
    logits = logits_of(x)
    assert np.ptp(logits, axis=1).min() > 0.01
    fewer = logits_of({**x, "candidates": x["candidates"][:, [5, 2]]})
    assert_close(fewer, logits[:, [5, 2]], 1e-5)
    changed = np.repeat(x["context"][:1], context, axis=0)
    changed[range(context), range(context)] = boxes(seed=2)
    others = logits_of({"context": changed, "candidates": x["candidates"][[0] * context]})
    assert np.abs(others - logits[0]).max(axis=1).min() > 1e-3


def test_padding_changes_nothing():
    x, counts = puzzles(8, 4, batch=3), np.array([5, 3, 8], "int32")
    alone = [
        logits_of({"context": x["context"][[i], :count], "candidates": x["candidates"][[i]]})
        for i, count in enumerate(counts)
    ]
    assert_close(logits_of({**x, "context_count": counts}), np.concatenate(alone), 1e-5)


@pytest.mark.parametrize("paper, ink", [(200, 0), (0, 255), (40, 255)])
def test_the_paper_changes_nothing(paper, ink):
    x = puzzles(3, 4)
    repainted = {name: np.where(value, paper, ink).astype("uint8") for name, value in x.items()}
    assert_close(solver()(repainted), solver()(x))


def test_colours_of_one_brightness_are_told_apart():
    x = {name: np.stack([value] * 3, axis=-1) for name, value in puzzles(3, 1).items()}
    x["candidates"] = np.repeat(x["candidates"], 2, axis=1)
    x["candidates"][:, 0, ..., 0] = x["candidates"][:, 1, ..., 2] = 255
    assert np.ptp(solver(colour=True)(x), axis=1).min() > 1e-3


def test_blank_panels_give_finite_logits_and_gradients():
    blank = {name: np.full_like(value, 255) for name, value in puzzles(3, 2).items()}
    with tf.GradientTape() as tape:
        outputs = keras.tree.flatten(solver()(blank))
    gradients = tape.gradient(outputs, solver().trainable_weights)
    assert all(np.isfinite(tf.convert_to_tensor(x)).all() for x in (*outputs, *gradients))


def test_names_go_to_the_heads_and_come_in_pairs():
    assert head_names(solver(named=True)) == NAMES and head_names(solver()) is None
    assert solver(named=True)(puzzles(3, 4))["relations"].shape == (2, 4, 2, 2, 3)
    with pytest.raises(ValueError, match="both `attributes` and `relations`"):
        models.build("general", attributes=["size"])


@pytest.mark.parametrize("bins, dimensions, things", [(0, 1, [8, 16]), (5, 2, [8, 16, 25])])
def test_the_histogram_can_be_left_out_or_have_more_dimensions(bins, dimensions, things):
    model = models.build("general", bins=bins, projection_dim=dimensions)
    assert [x.shape[-1] for x in model.get_layer("heads").output[:-2]] == things
    assert np.ptp(model(puzzles(3, 4)), axis=1).min() > 1e-3


def test_a_context_of_four_panels_is_refused():
    with pytest.raises(ValueError, match="3, 5 or 8 panels"):
        solver()(puzzles(4, 2))


def test_mixed_precision_stays_close():
    mixed = from_architecture(architecture_of(solver()), "mixed_bfloat16")
    mixed.set_weights(solver().get_weights())
    assert_close(mixed(puzzles(5, 3)), solver()(puzzles(5, 3)), 0.1)


def test_the_heads():
    outputs = models.build("general", rule_bits=12, attribute_bits=7)(puzzles(5, 4))
    shapes = {name: tuple(value.shape) for name, value in outputs.items()}
    assert shapes == {"logits": (2, 4), "rules": (2, 12), "attributes": (2, 12, 7)}


def test_one_xla_trace_serves_every_shape():
    spec = tf.TensorSpec((None, None, SIDE, SIDE), tf.uint8)
    signature = [{"context": spec, "candidates": spec}]
    traced = tf.function(lambda x: solver()(x), input_signature=signature, jit_compile=True)
    for x in (puzzles(3, 5), puzzles(8, 2, batch=1)):
        assert_close(traced(x), solver()(x))


_FIT = """
import sys, keras, numpy as np, keras_relational
model, x = keras.saving.load_model(sys.argv[1]), dict(np.load(sys.argv[2]))
np.testing.assert_allclose(model.predict(x, verbose=0), np.load(sys.argv[3]), atol=1e-4)
loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
model.compile("adam", loss, jit_compile=True)
x["context_count"] = np.array([3, 5], "int32")
losses = model.fit(x, np.array([0, 2]), epochs=15, verbose=0).history["loss"]
assert losses[-1] < losses[0] / 2, losses
"""


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["tensorflow", "jax"])
def test_reload_and_compiled_fit_in_a_fresh_process(backend, tmp_path):
    files = [tmp_path / name for name in ("model.keras", "inputs.npz", "logits.npy")]
    solver().save(files[0])
    np.savez(files[1], **puzzles(5, 3))
    np.save(files[2], solver()(puzzles(5, 3)))
    succeed("-c", _FIT, *files, KERAS_BACKEND=backend, XLA_FLAGS=UNOPTIMISED)


@pytest.mark.parametrize("colours", [1, 3])
def test_training_and_inference_make_the_same_first_convolution(colours):
    reader = solver(colour=colours == 3).get_layer("reader")
    ink = np.random.default_rng(0).normal(0, 0.2, (2, SIDE, SIDE, colours)).astype("float32")
    assert_close(reader._by_windows(ink), reader._by_patches(ink))
