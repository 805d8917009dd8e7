"""The data of `training.sets` and `training.sprites`."""

import numpy as np
import pytest

from training.data.number_sets import number_sets
from training.data.unlabelled import TintedSprites
from training.settings import SpriteSettings
from training.sprites import open_gallery
from training.tasks.sprites import SpriteTask


@pytest.mark.parametrize(
    "split, low, high, sizes",
    [
        ("train", 0, 100, range(2, 21)),
        ("val", 0, 100, range(2, 21)),
        ("test", 100, 200, range(2, 41)),
        ("far", 1000, 2000, range(2, 41)),
        ("wide", 100, 200, [400]),
    ],
)
def test_sets_have_their_range_their_sizes_and_their_maximum(split, low, high, sizes):
    inputs, maxima = number_sets(split, 500)
    sets = [values[mask] for values, mask in zip(inputs["values"], inputs["mask"], strict=True)]
    assert set(map(len, sets)) == set(sizes)
    assert list(map(max, sets)) == maxima.tolist()
    members = np.concatenate(sets)
    assert low <= members.min() < low + 1 and high - 1 < members.max() <= high


def test_validation_sets_are_not_training_sets():
    assert not set(number_sets("train", 100)[1]) & set(number_sets("val", 100)[1])


def task(attribute):
    gallery = open_gallery("generated")
    return SpriteTask("comparator", attribute, gallery, gallery, SpriteSettings())


@pytest.mark.parametrize(
    "attribute, cut, count", [("size", 4, 6), ("x", 20, 32), ("colour", 6, 10)]
)
def test_training_and_test_pairs_share_no_value(attribute, cut, count):
    pairs = task(attribute)._pairs
    assert (len(pairs["train"]), len(pairs["test"])) == (60_000, 20_000)
    assert set(pairs["train"].values.flat) == set(pairs["val"].values.flat) == set(range(cut))
    assert set(pairs["test"].values.flat) == set(range(cut, count))


def centre(pictures):
    return pictures.sum(axis=(1, 3)) @ np.arange(64) / pictures.sum(axis=(1, 2, 3))


@pytest.mark.parametrize(
    "attribute, measure, agreement",
    [
        ("colour", lambda x: x.max(axis=(1, 2, 3)), 1),
        ("x", centre, 0.9),
        ("size", lambda x: (x > 0).sum(axis=(1, 2, 3)), 0.7),
    ],
)
def test_answers_say_how_the_second_picture_differs(attribute, measure, agreement):
    """Shapes differ in their area and centre, so only colour is read off exactly."""
    batch = task(attribute).held_out("train", range(400))
    signs = np.sign(measure(batch.inputs["second"]) - measure(batch.inputs["first"]))
    unequal = batch.labels["answers"] != 1
    assert np.mean((signs + 1 == batch.labels["answers"])[unequal]) >= agreement


def test_the_vae_sees_every_colour():
    pictures = TintedSprites(open_gallery("generated").sprites).draw(200, np.random.default_rng(0))
    assert len(set(pictures.min(axis=(1, 2)))) == 10 and (pictures[:, 0, 0] == 255).all()
