import keras
import numpy as np
import pytest

import training
from keras_relational import models
from tests.helpers import panels
from tests.library.cases import assert_close
from training.solvers.table import SOLVERS

ALL = [(name, size) for name in models.NAMES for size in models.SIZES]
#: The other models are made of the same parts as one of these, or are fitted in the quick suite.
SLOWLY_FITTED = ("len", "wren", "vae-wren", "mlrn", "mlrn-p", "mxgnet", "lstm", "wild-resnet")


def puzzles():
    both = np.stack([panels(0), panels(1)])
    return {"context": both[:, :8], "candidates": both[:, 8:]}


def test_every_model_has_a_recipe():
    recipes = {(name, size) for name, solver in SOLVERS.items() for size in solver.recipes}
    assert recipes >= {*ALL, *((name, "compact") for name in models.SLOT_NAMES)}


@pytest.mark.parametrize(
    "name, size",
    [
        pytest.param(*key, marks=[pytest.mark.slow] * (key == ("wild-resnet", "paper")))
        for key in ALL
        if key[0] not in models.EIGHT_CANDIDATE_NAMES
    ],
)
def test_a_logit_depends_on_the_context_and_its_own_candidate_only(name, size):
    keras.utils.set_random_seed(0)
    model, x = models.build(name, size, rule_bits=12, attribute_bits=62), puzzles()
    outputs = model(x)
    shapes = {key: tuple(value.shape) for key, value in outputs.items()}
    assert shapes == {"logits": (2, 8), "rules": (2, 12), "attributes": (2, 16, 62)}
    logits = outputs["logits"].numpy()
    noticeable = np.ptp(logits, axis=1).min() / 20
    fewer = model({**x, "candidates": x["candidates"][:, [5, 2, 2]]})["logits"]
    assert np.abs(fewer - logits[:, [5, 2, 2]]).max() < noticeable
    assert np.abs(model({**x, "context": x["context"][::-1]})["logits"] - logits).max() > noticeable


@pytest.mark.parametrize("name", [x for x in models.NAMES if x != "resnet-drt"])  # it has layouts
def test_without_heads_a_model_returns_bare_logits(name):
    candidates = 8 if name in models.EIGHT_CANDIDATE_NAMES else None
    assert models.build(name, "compact").output_shape == (None, candidates)


def test_paper_len_has_the_released_codes_weights():
    """That has 6,585,633, with 8 more input channels for z: it also sees the candidates."""
    model = models.build("len", "paper")
    assert sum(np.prod(w.shape) for w in model.trainable_weights) == 6_585_633 - 8 * 3 * 3 * 32


def test_paper_comparator_has_the_widths_of_appendix_e():
    model = models.build("comparator", "paper", rule_bits=12)
    assert [tuple(w.shape[-2:]) for w in model.weights if w.name == "kernel"] == [
        *[(1, 32), (32, 32), (32, 64), (64, 64), (5 * 5 * 64, 256), (256, 128)],
        *[(128 + 9, 512), (512, 2048), (2048, 2048), (2048, 2048), (2048, 796)],
        *[(3 * 796, 512), (512, 1024), (1024, 512), (512, 1)],
        *[(3 * 796, 1024), (1024, 512), (512, 12)],
    ]


@pytest.mark.parametrize(
    "name",
    ["comparator", *(pytest.param(x, marks=pytest.mark.slow) for x in SLOWLY_FITTED)],
)
def test_plain_fit_on_the_loaded_dataset_then_reload(name, tmp_path):
    keras.utils.set_random_seed(0)
    model = models.build(name, size="compact")
    model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    dataset = training.data.load("pgm", split="train", batch_size=4, count=4)
    losses = model.fit(dataset, epochs=12, verbose=0).history["loss"]
    assert losses[-1] < 0.9 * losses[0]
    model.save(tmp_path / "model.keras")
    assert_close(keras.saving.load_model(tmp_path / "model.keras")(puzzles()), model(puzzles()), 0)


@pytest.mark.slow
def test_plain_fit_with_every_head():
    model = models.build("comparator", rule_bits=12, attribute_bits=62)
    bits = keras.losses.BinaryCrossentropy(from_logits=True)
    answer = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile("adam", {"logits": answer, "rules": bits, "attributes": bits})
    dataset = training.data.load("pgm", supervision="attributes", batch_size=4, count=6)
    history = model.fit(dataset, epochs=2, verbose=0).history
    assert set(history) == {"loss", "logits_loss", "rules_loss", "attributes_loss"}
    assert history["loss"][1] < history["loss"][0]


@pytest.mark.parametrize(
    "arguments, message",
    [(("lark",), "name='lark'"), (("len", "big"), "size='big'"), (("slots", "paper"), "'paper'")],
)
def test_unknown_names_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        models.build(*arguments)
