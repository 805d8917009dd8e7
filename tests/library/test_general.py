"""The solver that takes any shape of matrix."""

from functools import cache

import keras
import numpy as np
import pytest
import tensorflow as tf

from keras_relational import models
from keras_relational.models.general import SIDES, grid
from keras_relational.models.general.reader import InkReader
from tests.helpers import succeed
from tests.library.cases import assert_close
from tests.xla import UNOPTIMISED
from training.common.precision import architecture_of, from_architecture

SIDE = models.GENERAL_SIDE


both_sizes = pytest.mark.parametrize("size", ["compact", "medium"])


@cache
def solver(size="compact", colour=False):
    keras.utils.set_random_seed(0)
    return models.build("general", size, colour=colour, rule_bits=4 if size == "medium" else 0)


def logits_of(size, x):
    outputs = solver(size)(x)
    return np.array(outputs["logits"] if size == "medium" else outputs)


def boxes(*shape, seed=0, side=SIDE):
    """Panels of white paper, each with one black box."""
    rng, panels = np.random.default_rng(seed), np.full((*shape, side, side), 255, np.uint8)
    for index in np.ndindex(shape):
        top, left, height, width = rng.integers(8, 28, size=4)
        panels[index][top : top + height, left : left + width] = 0
    return panels


def puzzles(context, candidates, batch=2, size="compact"):
    side = SIDES[size]
    return {
        "context": boxes(batch, context, side=side),
        "candidates": boxes(batch, candidates, seed=1, side=side),
    }


def test_every_matrix_lies_in_the_corner_of_the_grid():
    context = np.tile(np.arange(1, 9, dtype="float32")[:, None], (3, 1, 1))
    candidates = np.full((3, 1, 1), 9, "float32")
    placed = grid.panels_in_cells(np.array([3, 5, 8]))
    cells = np.array(grid.completed([context, candidates], placed))[:, :, 0]
    assert cells.tolist() == [
        [0, 0, 0, 0, 1, 2, 0, 3, 9],
        [0, 0, 0, 1, 2, 3, 4, 5, 9],
        [1, 2, 3, 4, 5, 6, 7, 8, 9],
    ]
    np.testing.assert_array_equal(grid.filled_cells(placed, candidates), cells > 0)


def test_the_plain_measures_of_a_box():
    panels = np.full((1, 3, SIDE, SIDE), 255, np.uint8)
    panels[:, :, 8:24, 16:48] = 0
    (features, _), (thumbnails, _) = InkReader(faint=1e-9)([panels, panels])
    places = np.linspace(-1, 1, SIDE)
    across, down = places[16:48], places[8:24]
    expected = [1 / 8, 8**-0.5, across.mean(), across.std(), down.mean(), down.std()]
    assert_close(features[0, 0, -6:], np.array(expected), 1e-5)
    assert_close(thumbnails[0, 0], (panels[0, 0, ::4, ::4] == 0).ravel())


@pytest.mark.parametrize("size, context", [*[("compact", c) for c in (3, 5, 8)], ("medium", 5)])
def test_a_logit_depends_on_every_context_panel_and_no_other_candidate(size, context):
    x = puzzles(context, 6, size=size)
    logits = logits_of(size, x)
    assert np.ptp(logits, axis=1).min() > 0.01
    fewer = logits_of(size, {**x, "candidates": x["candidates"][:, [5, 2]]})
    assert_close(fewer, logits[:, [5, 2]], 1e-5)
    changed = np.repeat(x["context"][:1], context, axis=0)
    changed[range(context), range(context)] = boxes(seed=2, side=SIDES[size])
    others = logits_of(size, {"context": changed, "candidates": x["candidates"][[0] * context]})
    assert np.abs(others - logits[0]).max(axis=1).min() > 1e-3


@both_sizes
def test_padding_changes_nothing(size):
    x, counts = puzzles(8, 4, batch=3, size=size), np.array([5, 3, 8], "int32")
    alone = [
        logits_of(size, {"context": x["context"][[i], :count], "candidates": x["candidates"][[i]]})
        for i, count in enumerate(counts)
    ]
    assert_close(logits_of(size, {**x, "context_count": counts}), np.concatenate(alone), 1e-5)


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


@both_sizes
def test_blank_panels_give_finite_logits_and_gradients(size):
    blank = {name: np.full_like(value, 255) for name, value in puzzles(3, 2, size=size).items()}
    with tf.GradientTape() as tape:
        outputs = keras.tree.flatten(solver(size)(blank))
    gradients = tape.gradient(outputs, solver(size).trainable_weights)
    assert all(np.isfinite(tf.convert_to_tensor(x)).all() for x in (*outputs, *gradients))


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
    assert shapes == {"logits": (2, 4), "rules": (2, 12), "attributes": (2, 9, 7)}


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
