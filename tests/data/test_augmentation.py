"""Wear, foreign panels and random labels."""

import io

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from tests.data.augmenting import augmented
from training.data.augmentation import LOSSLESS, Augmentation, copied, worn
from training.data.opening import open_source
from training.settings import Settings
from training.tasks.general import GeneralTask
from training.tasks.slots import SlotTask

PANEL = open_source("pgm").take("val", [1]).inputs["context"][0, 0]


def copy_of(scale=1.0, nearest=False, quality=LOSSLESS, shifts=(0.0, 0.0)):
    def each(value):
        return tf.reshape(value, (1,) * 5)

    ink = tf.constant(255 - np.float32(PANEL))[None, None, None]
    found = copied(ink, each(scale), each(nearest), each(quality), [*map(each, shifts)])
    return np.rint(255 - found[0, 0, 0]).clip(0, 255)


@pytest.mark.parametrize("side", [53, 96, 160])
@pytest.mark.parametrize("nearest", [False, True])
def test_rescaling_is_pillows(side, nearest):
    filters = Image.Resampling
    small = Image.fromarray(PANEL).resize(
        (side, side), filters.NEAREST if nearest else filters.BILINEAR
    )
    restored = np.int16(small.resize((160, 160), filters.BILINEAR))
    assert np.abs(copy_of(side / 160, nearest) - restored).max() <= 2


@pytest.mark.parametrize("quality", [40, 95])
def test_compression_is_jpegs(quality):
    file = io.BytesIO()
    Image.fromarray(PANEL).save(file, "JPEG", quality=quality)
    expected = np.int16(Image.open(file))
    found = copy_of(quality=quality)
    # The JPEG library computes in integers, so now and then it rounds a frequency the other way.
    assert np.abs(found - expected).mean() < 0.4 * np.abs(expected - PANEL).mean()


def test_a_shift_brings_in_white():
    expected = np.pad(PANEL[:-2, 1:], ((2, 0), (0, 1)), constant_values=255)
    np.testing.assert_array_equal(copy_of(shifts=(2.0, -1.0)), expected)


def test_wear_hits_its_share_of_puzzles_as_hard_as_pillow_does():
    clean = np.tile(PANEL[40:88, 40:88], (600, 2, 1, 1))
    batch = Augmentation(worn, 0.5)({"context": clean, "candidates": clean}, tf.range(600), 0)
    found = np.abs(np.int16(batch["context"]) - clean).mean(axis=(1, 2, 3))
    assert 0.42 < (found > 0).mean() < 0.55
    # The mean error when Pillow rescales and compresses these panels, with the same odds.
    assert found[found > 0].mean() == pytest.approx(21.3, rel=0.15)


def test_a_share_of_less_than_one_puzzle_is_met_on_average():
    def blacken(panels, keys):
        return 0 * panels, {"known": 0.0}

    white = np.full((4, 1, 2, 2), 255, np.uint8)
    batch = {"context": white, "candidates": white, "known": np.ones(4, np.float32)}
    augment = tf.function(Augmentation(blacken, 0.1, start=0.2).__call__)
    found = [augment(batch, tf.range(4) + 4 * step, 0) for step in range(400)]
    known = np.array([x["known"] for x in found])
    assert 1 - known.mean(axis=0) == pytest.approx([0.2, 0.2, 0, 0], abs=0.06)
    np.testing.assert_array_equal([x["candidates"][:, 0, 0, 0] > 0 for x in found], known)


def test_foreign_panels_are_worn_as_often_as_others(monkeypatch):
    monkeypatch.setattr("training.tasks.slots.worn", lambda panels, keys: (0 * panels, {}))
    source, settings = open_source("raven", by_slot=True), Settings(outliers=0.3, wear=0.5)
    task = SlotTask(source, "slots", "compact", "attributes", settings, "raven")
    batches = [augmented(task, [0, 1, 2], step) for step in range(80)]
    is_worn = np.concatenate([~x.inputs["context"].any(axis=(1, 2, 3)) for x in batches])
    foreign = np.concatenate([x.labels["counted"] == 0 for x in batches])
    assert [is_worn[foreign].mean(), is_worn[~foreign].mean()] == pytest.approx([0.5] * 2, abs=0.15)


def test_disturbed_puzzles_are_worn_as_often_as_others(monkeypatch):
    monkeypatch.setattr("training.tasks.general.worn", lambda panels, keys: (0 * panels + 1, {}))
    monkeypatch.setattr("training.tasks.general.disturbed", lambda panels, keys: (panels // 2, {}))
    settings = Settings(wear=0.5, disturbance=0.4)
    task = GeneralTask(open_source("raven", side=80), "general", "compact", "answers", settings)
    paper = augmented(task, [0] * 10).inputs["context"].max(axis=(1, 2, 3))
    assert sorted(paper) == [0] * 2 + [1] * 3 + [127] * 2 + [255] * 3


def prepared(count, **settings):
    source = open_source("raven", by_slot=True)
    task = SlotTask(source, "slots", "compact", "attributes", Settings(**settings), "raven")
    task.choose_feeding(False, True, None, None)
    batch, keys = task.held_out("val", range(count)), np.arange(count, dtype=np.int32)
    labels = {**batch.labels, "category": keys % 2}
    compiled = tf.function(task.prepare, jit_compile=True)
    inputs, labels = compiled(batch.inputs, labels, keys)
    return source.take("val", range(count)), inputs, {k: x.numpy() for k, x in labels.items()}


def test_foreign_panels_and_random_answers_go_where_the_labels_say():
    clean, inputs, labels = prepared(60, outliers=0.5, random_labels="number/position constant")
    same = [(inputs[name].numpy() == x).all(axis=(2, 3)) for name, x in clean.inputs.items()]
    np.testing.assert_array_equal(np.concatenate(same, axis=1), labels["known"])
    foreign = 16 - labels["known"].sum(axis=1)
    assert set(foreign) == {0, 4, 16} and 0.3 < (foreign > 0).mean() < 0.7
    np.testing.assert_array_equal(labels["counted"], foreign == 0)
    changed = labels["answers"] != clean.labels["answers"]
    assert changed[::2].mean() > 0.6 and not changed[1::2].any()
    assert labels["answers"].min() == 0 and labels["answers"].max() == 7
    np.testing.assert_array_equal(labels["breaks"], clean.labels["breaks"])


@pytest.mark.slow
def test_wear_compiles_and_changes_no_label():
    clean, inputs, labels = prepared(4, wear=1)
    assert 0 < np.abs(np.int16(inputs["context"]) - clean.inputs["context"]).mean() < 20
    np.testing.assert_equal({name: labels[name] for name in clean.labels}, clean.labels)
    assert labels["known"].all()
