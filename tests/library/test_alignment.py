"""Windows that follow a puzzle's pose, the layer that finds it, and what teaches that layer."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from benchmarks.disturbances import tinted, warped
from keras_relational import models
from keras_relational.layers import WindowSampler
from keras_relational.models.slots import aligner_of
from keras_relational.models.slots.aligner import Aligner
from keras_relational.models.slots.families import RAVEN
from keras_relational.models.slots.pose import LIMITS, PosedPanels
from tests.library.cases import assert_close, randomize
from training.data.augmentation import disturbed
from training.data.opening import open_source
from training.settings import Settings
from training.tasks.aligning import train_aligner
from training.tasks.slots import SlotTask

SOURCE = open_source("raven", by_slot=True)
PUZZLES = SOURCE.take("val", range(3)).inputs


@pytest.mark.parametrize("corner", [0, 1])
def test_posed_windows_are_fixed_windows_in_the_moved_places(corner):
    down, _, log_scale, log_contrast = LIMITS[corner]
    right, scale, paper = -down / 3, np.exp(log_scale), 230
    # Pixels come in squares of four, so that halving a panel loses nothing.
    pixels = np.random.default_rng(0).integers(256, size=(1, 2, 80, 80)).repeat(2, 2).repeat(2, 3)
    pose = tf.constant([[down, right, log_scale, log_contrast, paper]], "float32")
    found = PosedPanels(np.uint8(pixels), pose, 1.0, "float32").sample(RAVEN.windows, 22)
    moved = [
        (80 + down + scale * (row - 80), 80 + right + scale * (column - 80), scale * width)
        for row, column, width in RAVEN.windows
    ]
    ink = (paper - pixels[0]) / (paper * np.exp(log_contrast))
    assert_close(found, WindowSampler(moved, 22)(np.float32(ink)))


def test_a_disturbed_puzzle_is_what_its_pose_says():
    clean = np.concatenate([x[:1, :1] for x in PUZZLES.values()], axis=1).repeat(40, axis=0)
    panels, labels = disturbed(clean, tf.range(40), 0.75)
    touched, poses = (panels.numpy() != clean).any(axis=(1, 2, 3)), labels["poses"]
    assert 0.6 < touched.mean() < 0.9 and not poses.numpy()[~touched].any()
    assert (poses > LIMITS[0]).numpy().all() and (poses <= LIMITS[1]).numpy().all()
    assert np.ptp(poses, axis=0).min() > 0.15
    for place in (slice(0, 1), slice(1, 2)):
        for after, pose in zip(panels.numpy()[:, place], poses.numpy(), strict=True):
            paper = after.max()
            expected = warped(clean[0, place], pose[:2], np.exp(pose[2]))
            expected = tinted(expected, paper, paper * (1 - np.exp(pose[3])))
            assert np.abs(np.int16(after) - expected).mean() < 1.5


@pytest.mark.parametrize("paper, expected", [(255, 255), (220, 220), (100, 190)])
@pytest.mark.parametrize("noise", [0, 6])
def test_the_paper_is_measured_through_noise(paper, expected, noise):
    context = tinted(PUZZLES["context"], paper)
    context = context + np.random.default_rng(0).normal(0, noise, context.shape)
    pose, _ = Aligner()(np.float32(context))
    np.testing.assert_allclose(pose, [[0, 0, 0, 0, expected]] * 3, atol=0.7)


def test_a_pose_stays_within_its_limits_and_depends_on_no_other_puzzle():
    aligner = Aligner(samples=8, units=(4,), step_sizes=(400, 10, 10))
    aligner.build(PUZZLES["context"].shape)
    pose, estimates = randomize(aligner)(PUZZLES["context"])
    assert np.abs(estimates).max() > LIMITS.max()
    rounding = np.abs(pose[:, :4] - np.clip(estimates[:, -1], *LIMITS))
    assert (rounding <= np.array([1 / 16, 1 / 16, 1 / 1024, 1 / 256]) + 1e-6).all()
    assert_close(aligner(PUZZLES["context"][2:])[1], estimates[2:], 1e-3)


def test_disturbance_brings_an_aligner_which_fine_tuning_keeps():
    def task(**settings):
        return SlotTask(SOURCE, "slots", "compact", "attributes", Settings(**settings), "raven")

    disturbing, plain = task(disturbance=1, aligner_steps=0), task()
    model = disturbing.build_model()
    assert aligner_of(plain.build_model(model)) and not aligner_of(models.build("slots"))

    batch = disturbing.draw([0, 1], np.random.default_rng(0))
    np.testing.assert_equal(disturbing.prepare(batch.inputs, batch.labels, None)[0], batch.inputs)
    inputs, labels = disturbing.prepare(batch.inputs, batch.labels, tf.range(2))
    outputs = model(inputs)

    def objective(pose_error, **changed):
        poses = tf.stack([labels["poses"] + pose_error] * 3, axis=1)
        return disturbing.measure({**outputs, "poses": poses, **changed}, labels).objective.numpy()

    right, moved, too_pale = [0, 0, 0, 0], [2, 0, 0, 0], [0, 0, 0, -0.1]
    np.testing.assert_allclose(objective(moved) - objective(right), 0.2, atol=1e-3)
    # What was read counts only where the contrast was found.
    misread = -outputs["objects"]
    assert (objective(right, objects=misread) != objective(right)).all()
    assert (objective(too_pale, objects=misread) == objective(too_pale)).all()


@pytest.mark.slow
def test_an_aligner_trained_alone_finds_the_shifts_of_new_puzzles():
    keras.utils.set_random_seed(0)
    aligner, context = Aligner(), SOURCE.take("val", range(28)).inputs["context"]
    aligner.build(context.shape)
    train_aligner(aligner, SOURCE, Settings(disturbance=1, aligner_steps=300))
    found, _ = aligner(np.stack([warped(panels, (5, -4)) for panels in context]))
    assert np.median(np.abs(found[:, :2] - [5, -4])) < 1.5
