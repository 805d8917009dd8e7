"""T-LEN and the FRAR paper's baselines."""

from itertools import pairwise

import keras
import numpy as np
import pytest

import training
from keras_relational import models
from keras_relational.models.baselines import drt, stacking
from tests.library.cases import assert_close
from tests.library.test_models import puzzles
from training.data.generated import LAYOUT_NAMES
from training.data.raven.layouts import LAYOUTS


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def dense(*widths, norm=False):
    """The weights of a stack of dense layers. A batch norm has two for each unit."""
    return sum((a + 1 + 2 * norm) * b for a, b in pairwise(widths))


def convolutions(*channels, bias):
    """The weights of 3 x 3 convolutions with batch norm."""
    return sum((9 * a + 2 + bias) * b for a, b in pairwise(channels))


def len_encoder(channels):
    return convolutions(channels, 32, 32, 32, 32, bias=True) + dense(32 * 9 * 9, 256, norm=True)


def len_scorer(inputs):
    return dense(inputs, 256, 256, norm=True) + dense(256, 1)


G = 2 * dense(1024, 1024, 768, 512, 512, norm=True)
STREAM = len_encoder(1) + len_encoder(8) + G
#: The trunks for 3 channels, as torchvision and Keras count them. A further channel adds `STEM`.
RESNET18, RESNET50, STEM = 11_176_512, 23_534_592, 7 * 7 * 64
TREE = 22 * 300 + dense(300, 300) + 4 * dense(300 + 512, 512)
LAYOUT_ENCODER = dense(5 * 5 * 8, 16) + dense(2 * 2 * 16, 32) + dense(8 * 8 * 32, 64, 7)


def weights_of(name):
    model = models.build(name, "paper", family="raven")
    return sum(np.prod(w.shape) for w in model.trainable_weights)


def test_paper_t_len_is_two_lens_and_differs_from_the_released_code_as_documented():
    """That has 7,410,113: one z, on 16 channels, and two encoders fused into one reasoner."""
    count = weights_of("t-len")
    assert count == 2 * STREAM + len_scorer(1024)
    added = len_encoder(8) + G + 512 * 256
    assert count == 7_410_113 + added - dense(512, 256, norm=True) - 8 * 3 * 3 * 32


@pytest.mark.parametrize(
    "name, expected",
    [
        ("cnn-mlp", convolutions(16, 64, 64, 64, 64, bias=False) + dense(4 * 4 * 64, 1500, 8)),
        ("lstm", convolutions(1, 8, 8, 8, 8, bias=False) + dense(137 + 96, 4 * 96) + dense(96, 8)),
        slow("resnet18", RESNET18 + 13 * STEM + dense(512, 512, 8)),
        slow("resnet-drt", RESNET18 + 13 * STEM + dense(512, 512, 8) + TREE + LAYOUT_ENCODER),
        slow("resnet50", RESNET50 + 13 * STEM + dense(2048, 512, 8)),
        slow("wild-resnet", RESNET50 + 6 * STEM + dense(2048, 512, 1)),
        slow("context-blind", RESNET50 + 5 * STEM + dense(2048, 512, 8)),
    ],
)
def test_paper_sizes_have_the_weights_of_their_descriptions(name, expected):
    assert weights_of(name) == expected


@pytest.mark.parametrize("name", [x for x in models.EIGHT_CANDIDATE_NAMES if x != "mxgnet"])
def test_eight_candidates_are_scored_together_and_only_the_blind_ignore_the_context(name):
    keras.utils.set_random_seed(0)
    model, x = models.build(name, rule_bits=9, attribute_bits=86, family="raven"), puzzles()
    outputs = model(x)
    shapes = {"logits": (2, 8), "rules": (2, 9), "attributes": (2, 16, 86)}
    shapes |= {"layouts": (2, 7)} if name == "resnet-drt" else {}
    assert {key: tuple(value.shape) for key, value in outputs.items()} == shapes
    # The second puzzle gets the first one's context.
    changed = model({**x, "context": x["context"][[0, 0]]})["logits"]
    assert np.any(changed != outputs["logits"], axis=1).tolist() == [False, name != "context-blind"]
    with pytest.raises(ValueError, match="candidates"):
        model({**x, "candidates": x["candidates"][:, :5]})


def test_t_lens_streams_meet_only_in_the_scorer():
    model, x = models.build("t-len"), puzzles()
    probe = keras.Model(model.input, model.get_layer("scorer").input)
    before = probe(x).numpy()
    kernel = model.get_layer("encoder_second").weights[0]
    kernel.assign(-kernel)
    first, second = np.split(probe(x).numpy() != before, 2, axis=-1)
    assert not first.any() and second.mean() > 0.2


def test_unfolding_restores_any_number_of_panels():
    panels = keras.Input((None, 2, 3))
    model = keras.Model(panels, stacking.unfold(stacking.fold(panels), panels))
    for shape in ((1, 1, 2, 3), (3, 5, 2, 3)):
        x = np.random.default_rng(0).normal(size=shape).astype("float32")
        assert_close(model(x), x, 0)


def test_drt_is_for_raven_alone():
    with pytest.raises(ValueError, match="family='raven'"):
        models.build("resnet-drt", family="pgm")


def test_drt_walks_the_tree_of_the_layout_that_it_is_sure_of():
    inputs = [keras.Input((5,)), keras.Input((7,))]
    model = keras.Model(inputs, drt.add_tree(*inputs, "compact"))
    features = np.random.default_rng(0).normal(size=(7, 5)).astype("float32")

    def node(kind, label, below):
        vector = model.get_layer("label_embeddings").kernel[drt.LABELS.index(label)]
        vector = model.get_layer("label_projection")(vector[None])
        return model.get_layer(f"tree_{kind}")(np.concatenate([vector, below], axis=1))

    def walk(layout, x):
        parts = (node("middle", c.name, node("leaf", c.arrangement, x)) for c in layout.components)
        return x + node("root", "Scene", node("merge", layout.structure, sum(parts)))

    expected = [walk(LAYOUTS[n], x[None]) for n, x in zip(LAYOUT_NAMES, features, strict=True)]
    assert_close(model([features, 50 * np.eye(7, dtype="float32")]), np.concatenate(expected))


@pytest.mark.slow
def test_drt_fits_without_layout_labels_under_xla():
    keras.utils.set_random_seed(0)
    model = models.build("resnet-drt", family="raven")
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile("adam", {"logits": loss}, jit_compile=True)
    dataset = training.data.load("raven", batch_size=4, count=4).map(
        lambda x, y: (x, {"logits": y})
    )
    losses = model.fit(dataset, epochs=6, verbose=0).history["loss"]
    assert losses[-1] < 0.9 * losses[0]
