"""What the slot models train on: labels by slot, other readings, wear and foreign panels."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_relational.layers import WindowSampler
from keras_relational.models.slots.families import FAMILIES
from serving.formats.rules import PGM_RULES
from tests.data.augmenting import augmented
from tests.helpers import panels
from training.data.augmentation import worn
from training.data.opening import open_source
from training.data.outliers import with_outliers
from training.data.pgm import PgmGenerator
from training.data.pgm.scene import DIMENSIONS
from training.data.raven.layouts import ALL_SLOTS, FIRST_SLOTS, centre
from training.data.source import INPUTS
from training.settings import Settings
from training.tasks.slots import SlotTask

seeds = st.integers(0, 2**31 - 1)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_labelled_object_has_its_grey_in_the_middle_of_its_window(family):
    batch = open_source(family, by_slot=True).take("val", range(28))
    middles = [(row, column, 1) for row, column, _ in FAMILIES[family].windows]
    pixels = np.float32(batch.inputs["context"]).reshape(-1, 160, 160)
    seen = WindowSampler(middles, 1)(pixels).numpy().reshape(28, 8, -1)
    colors = batch.labels["objects"][:, :8, : len(middles), 2]
    if family == "raven":
        assert (colors >= 0).any(axis=(0, 1)).all()
        colors[(colors[..., 18:] >= 0).any(axis=-1), 0] = -1  # inner shapes hide the outer's middle
    assert abs(np.corrcoef(colors[colors >= 0], seen[colors >= 0])[0, 1]) > 0.99


@pytest.mark.parametrize("family", FAMILIES)
def test_every_wrong_candidate_and_no_answer_breaks_a_rule(family):
    labels = open_source(family, by_slot=True).take("val", range(140)).labels
    right = np.eye(8, dtype=bool)[labels["answers"]]
    breaks, ruled = labels["breaks"].astype(bool), labels["relations"].any(axis=(1, 3))
    assert not breaks[right].any() and not (breaks & ~ruled[:, None]).any()
    # RAVEN now and then changes an attribute whose rule the pictures do not show.
    assert breaks[~right].any(axis=-1).mean() >= (1 if family == "pgm" else 0.97)


def test_pgms_relation_labels_carry_the_names_that_the_models_use():
    source, names = open_source("pgm", by_slot=True), FAMILIES["pgm"]
    for index, marks in enumerate(source.take("val", range(30)).labels["relations"]):
        named = {(names.attributes[0][a], names.relations[r], d) for d, a, r in np.argwhere(marks)}
        assert named == set(map(tuple, source.generator.scene("val", index).rules))


def shown(scene, dimension):
    """The set of values in each of the 16 panels."""
    sets = []
    for shapes, lines in zip(scene.shapes, scene.lines, strict=True):
        slots, kinds = np.flatnonzero(shapes[:, 0] >= 0), np.flatnonzero(lines >= 0)
        values = [*shapes[slots].T, [len(slots)], slots, kinds, lines[kinds]]
        sets.append(frozenset(map(int, values[list(DIMENSIONS).index(dimension)])))
    return sets


@pytest.mark.parametrize("name", [name for name in PGM_RULES if "progression" not in name])
def test_under_every_reading_the_answer_completes_the_rule_and_no_wrong_candidate_does(name):
    generator = PgmGenerator(readings="all", most_rules=1)
    for index in range(25):
        scene = generator.scene("train", index, name)
        ((dimension, relation, columns),) = scene.rules
        sets = shown(scene, dimension)

        def holds(last, sets=sets, relation=relation, columns=columns):
            cells = [*sets[:8], last]
            lines = [cells[i::3] if columns else cells[3 * i : 3 * i + 3] for i in range(3)]
            if relation == "consistent_union":
                return len(set(map(frozenset, lines))) == 1
            return all(
                {"XOR": a ^ b, "OR": a | b, "AND": a & b}[relation] == c for a, b, c in lines
            )

        assert [i for i in range(8) if holds(sets[8 + i])] == [scene.answer]


@pytest.mark.parametrize("readings, steps", [("likeliest", {1}), ("all", {-2, -1, 1, 2})])
def test_other_readings_bring_other_steps(readings, steps):
    generator, found = PgmGenerator(readings=readings, most_rules=1), set()
    for index in range(150):
        scene = generator.scene("train", index, "shape color progression")
        line = shown(scene, "shape color")[:: 3 if scene.rules[0].columns else 1][:3]
        first, second = np.diff(list(map(min, line)))
        found |= {first} if first == second and abs(first) < 3 else set()
    assert found == steps


@pytest.mark.parametrize("readings", ["likeliest", "all"])
def test_extrapolation_trains_on_no_label_of_the_upper_half(readings):
    source = open_source("pgm", by_slot=True, regime="extrapolation", readings=readings)
    task = SlotTask(source, "scale-free", "compact", "attributes", Settings(outliers=0.1))
    drawn = task.draw(list(range(len(task.categories))) * 4, np.random.default_rng(0))
    for batch in (drawn, task.held_out("val", range(60))):
        assert batch.labels["objects"][..., 1:].max() == 4
    tested = task.held_out("test", range(60)).labels["objects"][..., 1:]
    assert tested[tested >= 0].min() == 5


@given(seeds)
def test_wear_keeps_each_panel_in_its_place(seed):
    clean = np.stack([panels(index)[0] for index in range(6)])
    damaged = np.array(worn(clean[None], np.int32([seed]))[0][0])
    assert (damaged.shape, damaged.dtype) == (clean.shape, np.uint8)
    coarse = [x.reshape(6, 8, 20, 8, 20).mean(axis=(2, 4)) for x in (clean, damaged)]
    distances = np.abs(coarse[0][:, None] - coarse[1]).sum(axis=(2, 3))
    assert distances.argmin(axis=0).tolist() == list(range(6))


def test_wear_and_outliers_repeat_with_the_seed_and_spare_held_out_puzzles():
    def task(**settings):
        source = open_source("raven", by_slot=True)
        return SlotTask(source, "slots", "compact", "attributes", Settings(**settings), "raven")

    def drawn(**settings):
        batch = augmented(task(**settings), range(12))
        return np.concatenate([batch.inputs[x] for x in INPUTS[:2]], axis=1), batch.labels["known"]

    clean = drawn()[0]
    np.testing.assert_array_equal(drawn(wear=1)[0], drawn(wear=1)[0])
    assert (drawn(wear=1)[0] != clean).any(axis=(1, 2, 3)).mean() > 0.8
    mixed, known = drawn(outliers=0.5)
    np.testing.assert_array_equal((mixed == clean).all(axis=(2, 3)), known)
    assert 0 < known.mean() < 1
    tests = [x.held_out("test", range(4)).inputs["context"] for x in (task(), task(wear=1))]
    np.testing.assert_array_equal(*tests)


def foreign_on(grey, family):
    clean = np.full((20, 16, 160, 160), grey, np.uint8)
    panels, labels = with_outliers(clean, np.arange(20, dtype=np.int32), family)
    assert (panels.shape, panels.dtype) == (clean.shape, np.uint8)
    return panels.numpy()[labels["known"].numpy() == 0]


def test_the_labels_number_ravens_slots_as_the_models_number_their_windows():
    windows = FAMILIES["raven"].windows
    assert len(windows) == ALL_SLOTS
    for component, first in FIRST_SLOTS.items():
        for window, box in zip(windows[first:], component.boxes, strict=False):
            assert window == pytest.approx((*centre(box), 2 * component.unit), abs=2.01)


@pytest.mark.parametrize("family, overlays", [("raven", True), ("pgm", False)])
def test_strokes_are_drawn_over_only_the_family_that_has_no_lines(family, overlays):
    assert (foreign_on(0, family) != foreign_on(255, family)).any() == overlays
