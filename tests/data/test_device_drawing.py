"""Scenes drawn and labelled in `keras.ops`, against the host's NumPy."""

import numpy as np
import pytest
import tensorflow as tf

from tests.data.plain_labels import plain_labels
from tests.helpers import succeed
from tests.xla import UNOPTIMISED
from training.data import pgm, raven
from training.data.opening import open_source
from training.data.pgm.regimes import REGIMES
from training.data.raven import packing
from training.data.raven.layouts import LAYOUTS
from training.data.raven.scene import Entity
from training.settings import Settings
from training.tasks.puzzles import PuzzleTask

BATCH = 14
GENERATORS = {
    "pgm": [{"regime": name, "readings": "all"} for name in REGIMES] + [{}],
    "raven": [{"variant": name} for name in ("i-raven", "raven", "raven-fair")],
}


def scene_task(source):
    task = PuzzleTask(source, "len", "compact", "answers", Settings(drawing="device"))
    task.choose_feeding(gpu=False, xla=False, examples=None, earlier_size=None)
    return task


@pytest.mark.parametrize("by_slot", [False, True])
@pytest.mark.parametrize("family", GENERATORS)
def test_xla_makes_the_hosts_pixels_and_labels(family, by_slot):
    task = scene_task(open_source(family, by_slot=by_slot))
    prepare = tf.function(lambda *batch: task.prepare(*batch, None), jit_compile=True)
    for seed, settings in enumerate(GENERATORS[family]):
        source = open_source(family, by_slot=by_slot, seed=seed + 10 * by_slot, **settings)
        for split in ("val", "test"):
            expected = source.take(split, range(BATCH))
            scenes = scene_task(source).held_out(split, range(BATCH))
            inputs, labels = prepare(scenes.inputs, scenes.labels)
            np.testing.assert_array_equal(scenes.membership, expected.membership)
            assert (set(inputs), set(labels)) == (set(expected.inputs), set(expected.labels))
            for name, pixels in expected.inputs.items():
                assert (inputs[name].dtype, inputs[name].shape) == (tf.uint8, pixels.shape)
                assert np.abs(np.int16(inputs[name]) - pixels).max() <= (family == "pgm")
            for name, values in expected.labels.items():
                np.testing.assert_allclose(labels[name].numpy(), values, atol=1e-6, strict=True)
            told = [source.generator.scene(split, index) for index in range(BATCH)]
            for name, values in plain_labels(family, told, by_slot).items():
                np.testing.assert_array_equal(expected.labels[name], values)


def test_every_raven_sprite_is_exact_in_every_layout():
    """All slots are full, so a sprite that reached into its neighbour's pixels would show."""
    from training.data.raven.device import draw

    compiled = tf.function(draw, jit_compile=True)
    for layout in LAYOUTS.values():
        panels = [
            tuple(
                tuple(
                    Entity(slot, kind, size, (slot + size + angle + 3 * part) % 10, angle)
                    for slot in range(len(component.boxes))
                )
                for part, component in enumerate(layout.components)
            )
            for kind, size, angle in np.ndindex(5, 6, 8)
        ]
        plans = raven.RavenGenerator().scene("val", 3).plans
        scenes = [raven.Scene(layout, plans, panels[i : i + 16], 0) for i in range(0, 240, 16)]
        drawn = compiled({name: np.int32(x) for name, x in packing.pack(scenes).items()})
        assert (drawn.numpy().reshape(-1, 160, 160) == raven.draw(layout, panels)).all()


def test_every_pgm_sprite_is_within_a_grey_level_over_any_lines():
    from training.data.pgm.device import draw
    from training.data.pgm.packing import pack

    rng, every = np.random.default_rng(0), np.array(list(np.ndindex(7, 11, 10)), np.int8)
    scenes = [
        pgm.Scene(
            shapes, rng.integers(-1, 10, (16, 6), np.int8), (), 0, 1, tuple(rng.permutation(6))
        )
        for shapes in np.resize(rng.permutation(every), (6, 16, 9, 3))
    ]
    drawn = draw({name: tf.constant(np.int32(x)) for name, x in pack(scenes).items()})
    expected = np.array([pgm.draw(x.shapes, x.lines, x.line_order) for x in scenes])
    assert np.abs(np.int16(drawn) - expected).max() <= 1


@pytest.mark.parametrize("family", GENERATORS)
def test_pgms_whole_training_set_would_fit_in_a_gigabyte(family):
    batch = scene_task(open_source(family)).held_out("val", [0])
    arrays = [*batch.inputs.values(), *batch.labels.values(), batch.membership]
    assert 1_200_000 * sum(array.nbytes for array in arrays) < 0.55e9


ON_JAX = """
import os
os.environ["KERAS_BACKEND"] = "jax"
import jax, numpy as np
from training.data.opening import open_source
from training.settings import Settings
from training.tasks.slots import SlotTask

for family, by_slot in [("pgm", True), ("pgm", False), ("raven", True), ("raven", False)]:
    source = open_source(family, by_slot=by_slot)
    settings = Settings(wear=0.5, outliers=0.5, random_labels="all")
    task = SlotTask(source, "slots", "compact", "answers", settings, family)
    task.choose_feeding(gpu=False, xla=True, examples=None, earlier_size=None)
    scenes, expected = task.held_out("val", range(7)), source.take("val", range(7))
    inputs, labels = jax.jit(task.prepare)(scenes.inputs, scenes.labels, None)
    for name, pixels in expected.inputs.items():
        assert inputs[name].dtype == np.uint8 and np.abs(np.int16(inputs[name]) - pixels).max() <= 1
    for name, values in expected.labels.items():
        np.testing.assert_allclose(np.array(labels[name]), values, atol=1e-6, strict=True)
keys = np.arange(7, dtype=np.int32)
damaged, labels = jax.jit(task.prepare)(scenes.inputs, {**scenes.labels, "category": keys}, keys)
assert damaged["context"].dtype == np.uint8 and 0 < labels["known"].mean() < 1
assert (damaged["context"] != inputs["context"]).any()
"""


@pytest.mark.slow
def test_jax_makes_them_too(tmp_path):
    pytest.importorskip("jax")
    (tmp_path / "script.py").write_text(ON_JAX)
    succeed(tmp_path / "script.py", XLA_FLAGS=UNOPTIMISED)
