import hashlib
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from serving.formats.rules import PGM_RULES
from tests.data.plain_labels import pgm_bits
from training.data.pgm import (
    PgmGenerator,
    Scene,
    draw,
    find_rules,
    fitting_candidates,
    generator,
    packing,
)
from training.data.pgm.scene import DIMENSIONS

BOUNDS = np.cumsum([7, 10, 10, 10, 9, 6])


@pytest.fixture(scope="module")
def scenes():
    return [PgmGenerator().scene("train", index) for index in range(4000)]


def assert_well_posed(scene):
    assert fitting_candidates(scene) == [scene.answer]
    found = find_rules(scene)
    assert set(scene.rules) <= set(found)
    assert {rule.name for rule in found} == {rule.name for rule in scene.rules}


def test_exactly_one_candidate_fits_and_no_rule_holds_by_accident(scenes):
    for scene in scenes:
        assert_well_posed(scene)


@settings(max_examples=300)
@given(st.integers(0, 99), st.integers(0, 2**62), st.sampled_from(PGM_RULES), st.floats(0, 1))
def test_any_triple_can_be_asked_for(seed, index, rule, distraction):
    scene = PgmGenerator(seed, distraction).scene("test", index, rule)
    assert scene.rules[0].name == rule
    assert_well_posed(scene)


def test_puzzles_with_three_and_four_rules_are_well_posed_too(monkeypatch):
    monkeypatch.setattr(generator, "RULE_COUNT_WEIGHTS", (0, 0, 1, 1))
    scenes = [PgmGenerator().scene("train", index) for index in range(1000)]
    assert {len(scene.rules) for scene in scenes} == {3, 4}
    for scene in scenes:
        assert_well_posed(scene)


def test_rules_directions_and_answers_are_spread_as_documented(scenes):
    counts = Counter(len(scene.rules) for scene in scenes)
    shares = [counts[n] / len(scenes) for n in (1, 2, 3, 4)]
    np.testing.assert_allclose(shares, np.array([3426, 1355, 213, 6]) / 5000, atol=0.02)
    rules = Counter((rule.name, rule.columns) for scene in scenes for rule in scene.rules)
    assert len(rules) == 29 * 2 and min(rules.values()) > 50
    np.testing.assert_allclose(np.bincount([scene.answer for scene in scenes]), 500, atol=75)
    for scene in scenes:
        dimensions = [rule.dimension.replace("number", "position") for rule in scene.rules]
        assert len(set(dimensions)) == len(dimensions)


@pytest.mark.parametrize("pick", [np.argmax, np.argmin], ids=["most typical", "least typical"])
def test_the_candidates_alone_do_not_give_the_answer_away(scenes, pick):
    right = 0
    for scene in scenes:
        bits = pgm_bits(scene.shapes[8:], scene.lines[8:])
        right += pick((bits[:, None] == bits[None]).sum(axis=(1, 2))) == scene.answer
    assert right / len(scenes) < 0.16


@pytest.mark.parametrize("rule", PGM_RULES)
def test_the_answers_value_is_one_of_at_least_five_that_do_not_repeat(rule):
    """Six types of line among eight candidates allow no more."""
    for scene in (PgmGenerator().scene("val", index, rule) for index in range(30)):
        if len(scene.rules) == 1:
            groups = np.split(pgm_bits(scene.shapes, scene.lines)[8:], BOUNDS, axis=1)
            values = groups[list(DIMENSIONS).index(scene.rules[0].dimension)]
            single = np.sum(np.unique(values, axis=0, return_counts=True)[1] == 1)
            assert single >= {"line type consistent_union": 5}.get(rule, 6)


@pytest.mark.parametrize("distraction, low, high", [(0, 0, 0), (0.5, 0.4, 0.6), (1, 1, 1)])
def test_distraction_is_the_share_of_free_attributes_that_vary(distraction, low, high):
    scenes = [PgmGenerator(0, distraction).scene("val", i, "line type OR") for i in range(400)]
    colors = [scene.shapes[..., 2] for scene in scenes if len(scene.rules) == 1]
    assert low <= np.mean([len(set(c[c >= 0])) > 1 for c in colors]) <= high


def test_seeds_and_splits_give_different_puzzles():
    keys = [
        (seed, split, i)
        for seed in (0, 1)
        for split in ("train", "val", "test")
        for i in range(100)
    ]
    scenes = [PgmGenerator(seed).scene(split, index) for seed, split, index in keys]
    assert len({scene.shapes.tobytes() + scene.lines.tobytes() for scene in scenes}) == len(keys)


def test_a_generator_version_always_gives_the_same_pixels(scenes):
    """If this fails after a deliberate change, raise `generator.VERSION` too."""
    digest = hashlib.sha256()
    for scene in scenes[:200]:
        digest.update(draw(scene.shapes, scene.lines).tobytes() + bytes([scene.answer]))
    assert (generator.VERSION, digest.hexdigest()[:16]) == (1, "5c5ef362c0f9d965")


def line_scene(*panels):
    """A scene of black lines alone; each panel is a string of line types."""
    lines = np.array([[0 if str(kind) in panel else -1 for kind in range(6)] for panel in panels])
    return Scene(np.full((len(panels), 9, 3), -1), lines, rules=(), answer=-1)


@pytest.mark.parametrize(
    "context, relation, columns, fitting",
    [
        ("01 12 02 34 45 35 03 05", "XOR", False, [0]),
        ("01 12 012 34 45 345 03 05", "OR", False, [1]),
        ("01 12 1 34 45 4 03 05", "AND", False, [2]),
        ("01 23 05 12 34 03 012 234", "OR", True, [1]),
        ("1 5 0 0 1 5 5 1", "consistent_union", False, [2]),
        ("01 12 012 34 45 345 03 01", "OR", False, []),
    ],
)
def test_the_checker_on_puzzles_written_out(context, relation, columns, fitting):
    scene = line_scene(*context.split(), "35", "035", "0", "4")
    assert find_rules(scene) == [("line type", relation, columns)]
    assert fitting_candidates(scene) == fitting


def test_the_checker_on_real_pgms_number_progression():
    """Counts 4, 5, 6 and 0, 1, 2 and 2, 3, 4 down the columns, as in a published puzzle."""
    counts = [4, 0, 2, 5, 1, 3, 6, 2, 6, 8, 3, 6, 4, 8, 6, 2]
    shapes = np.array([[[0, 0, 0] if slot < n else [-1] * 3 for slot in range(9)] for n in counts])
    scene = Scene(shapes, np.zeros((16, 6), int), rules=(), answer=-1)
    assert ("shape number", "progression", True) in find_rules(scene)
    assert fitting_candidates(scene) == [4]


def test_the_checker_notices_a_second_right_answer(scenes):
    scene = scenes[0]
    order = [*range(16), 8 + scene.answer]
    twice = replace(scene, shapes=scene.shapes[order], lines=scene.lines[order])
    assert fitting_candidates(twice) == [scene.answer, 8]


def test_attribute_labels_of_one_panel():
    shapes = np.full((9, 3), -1, np.int8)
    shapes[[0, 8]] = (6, 9, 2), (1, 9, 0)
    scene = Scene(shapes, np.array([-1, 9, -1, -1, -1, 3], np.int8), (), 0)
    (labels,) = packing.attribute_labels(np, packing.pack([scene]))
    groups = np.split(labels, BOUNDS)
    expected = [[1, 6], [9], [0, 2], [2], [0, 8], [1, 5], [3, 9]]
    assert [np.flatnonzero(group).tolist() for group in groups] == expected
