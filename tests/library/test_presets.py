"""`from_preset`: the shipped solvers, and users' own exports, as Keras models."""

import shutil

import keras
import numpy as np
import pytest

from keras_relational.models import from_preset, presets
from serving import model_folder
from tests.helpers import FIXTURES, panels, succeed
from tests.library.cases import assert_close
from tests.xla import UNOPTIMISED


def puzzle_for(model):
    side = model.input["context"].shape[2]
    cut = panels()[None, :, :side, :side]
    if len(model.input["context"].shape) == 5:
        cut = np.stack([cut] * 3, axis=-1)
    return {"context": cut[:, :8], "candidates": cut[:, 8:11]}


@pytest.mark.parametrize("name", ["general", "raven"])
def test_a_preset_scores_as_its_file_does_and_embeds_any_number_of_panels(name):
    whole, model = from_preset(name, outputs="all"), from_preset(name)
    puzzle = puzzle_for(model)
    assert_close(model(puzzle), whole(puzzle)["logits"])
    encoder = from_preset(name, outputs="embeddings")
    embeddings = encoder(puzzle["context"])
    assert embeddings.shape == (1, 8, encoder.output_shape[-1])
    assert_close(encoder(puzzle["context"][:, :4]), embeddings[:, :4], 1e-3)
    assert not np.allclose(embeddings[:, 0], embeddings[:, 1])
    assert encoder(puzzle["context"][:, :1]).shape[1] == 1
    assert_close(encoder.get_weights(), whole.get_layer("reader").get_weights(), 0)


def test_a_runs_model_trains_on_answers_alone_and_is_saved(tmp_path):
    shutil.copytree(FIXTURES / "export-v1", tmp_path / "run/export/1")
    model = from_preset(tmp_path / "run")
    puzzle = puzzle_for(model)
    before = model(puzzle)
    model.compile("sgd", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    model.fit(puzzle, np.array([1]), verbose=0)
    model.save(tmp_path / "tuned.keras")
    assert not np.array_equal(model(puzzle), before)
    assert_close(keras.saving.load_model(tmp_path / "tuned.keras")(puzzle), model(puzzle))


def test_names_mean_what_they_do_to_the_scorer(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("raven/9", "raven/10", "raven/old"):
        (tmp_path / folder).mkdir(parents=True)
        for file in ("card.json", "model.keras"):
            (tmp_path / folder / file).touch()
    for name in (*model_folder.SHIPPED_NAMES, "pgm:2", "./raven", "./raven:9", "raven/old"):
        assert presets._find(name).parent == model_folder.find(name)
    for name, cause in (("ravn", "solvers are: general, pgm"), ("./raven:3", r"only \[9, 10\]")):
        with pytest.raises(ValueError, match=cause):
            from_preset(name)


@pytest.mark.slow
@pytest.mark.parametrize("backend, name", [("torch", "general"), ("jax", "pgm-extrapolation")])
def test_a_preset_predicts_trains_and_is_saved_without_tensorflow(backend, name, tmp_path):
    model = from_preset(name)
    np.savez(tmp_path / "puzzle.npz", **puzzle_for(model))
    code = f"""
import sys; sys.modules["tensorflow"] = None
import keras, numpy as np
from keras_relational.models import from_preset
model, puzzle = from_preset({name!r}), dict(np.load("puzzle.npz"))
logits = model.predict(puzzle, verbose=0)
np.save("logits.npy", logits)
model.compile("sgd", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
model.fit(puzzle, logits.argmin(axis=1), verbose=0)
model.save("tuned.keras")
"""
    succeed("-c", code, cwd=tmp_path, KERAS_BACKEND=backend, XLA_FLAGS=UNOPTIMISED)
    before = model(puzzle_for(model))
    assert_close(np.load(tmp_path / "logits.npy"), before, 1e-3)
    after = keras.saving.load_model(tmp_path / "tuned.keras", compile=False)(puzzle_for(model))
    assert np.isfinite(after).all() and not np.allclose(after, before, atol=1e-3)
