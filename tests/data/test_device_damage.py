"""Wear, foreign panels and random labels inside the step."""

import io

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from training.data import device_wear
from training.data.generated import open_generated
from training.data.wear import worn
from training.settings import Settings
from training.tasks.slots import SlotTask

PANEL = open_generated("pgm").take("val", [1]).inputs["context"][0, 0]
AS_BATCH = tf.constant(np.float32(PANEL)[None, None])


@pytest.mark.parametrize("side", [53, 96, 160])
@pytest.mark.parametrize("nearest", [False, True])
def test_rescaling_is_pillows(side, nearest):
    scale, filters = tf.constant([side / 160]), Image.Resampling
    small = device_wear.shrunk(AS_BATCH, scale, tf.constant([nearest]))
    expected = Image.fromarray(PANEL).resize(
        (side, side), filters.NEAREST if nearest else filters.BILINEAR
    )
    restored = np.int16(expected.resize((160, 160), filters.BILINEAR))
    assert np.abs(small[0, 0, :side, :side] - np.int16(expected)).max() <= 1
    assert np.abs(device_wear.enlarged(small, scale)[0, 0] - restored).max() <= 2


@pytest.mark.parametrize("quality", [40, 95])
def test_compression_is_jpegs(quality):
    file = io.BytesIO()
    Image.fromarray(PANEL).save(file, "JPEG", quality=quality)
    expected = np.int16(Image.open(file))
    found = device_wear.compressed(AS_BATCH, tf.constant([quality]))[0, 0].numpy()
    # The JPEG library computes in integers, so now and then it rounds a frequency the other way.
    assert np.abs(found - expected).mean() < 0.4 * np.abs(expected - PANEL).mean()


def test_wear_hits_its_share_of_puzzles_as_hard_as_on_the_host():
    clean, rng = np.tile(PANEL[40:88, 40:88], (600, 2, 1, 1)), np.random.default_rng(0)
    damaged = device_wear.worn(tf.constant(clean), tf.range(600), 0.5).numpy()
    on_host = np.array([worn(x, rng) if rng.random() < 0.5 else x for x in clean])
    found, expected = (np.abs(np.int16(x) - clean).mean(axis=(1, 2, 3)) for x in (damaged, on_host))
    assert 0.42 < (found > 0).mean() < 0.55
    assert found[found > 0].mean() == pytest.approx(expected[expected > 0].mean(), rel=0.15)


def prepared(count, **settings):
    source = open_generated("raven", by_slot=True)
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
