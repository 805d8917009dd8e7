import hashlib
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from serving import UserError
from serving.formats.rules import RAVEN_LAYOUTS, RAVEN_RULES
from tests.data import raven_atlas
from tests.data.raven_rules import fitting
from training.data.raven import RavenGenerator, Scene, draw, drawing, generator, packing, parse_xml
from training.data.raven.files import to_xml
from training.data.raven.layouts import LAYOUTS
from training.data.raven.scene import Entity

VARIANTS = ("i-raven", "raven", "raven-fair")


@pytest.fixture(scope="module", params=VARIANTS)
def variant(request):
    return request.param


@pytest.fixture(scope="module")
def scenes(variant):
    return [RavenGenerator(0, variant).scene("train", index) for index in range(2100)]


def test_exactly_one_candidate_fits_and_no_two_look_alike(scenes):
    for scene in scenes:
        assert fitting(scene) == [scene.answer]
        assert len({x.tobytes() for x in draw(scene.layout, scene.panels[8:])}) == 8


def test_every_layout_rule_and_answer_occurs(scenes):
    assert Counter(x.layout.name for x in scenes) == dict.fromkeys(RAVEN_LAYOUTS.values(), 300)
    assert {name for scene in scenes for name in scene.rule_names} == set(RAVEN_RULES)
    np.testing.assert_allclose(np.bincount([scene.answer for scene in scenes]), 262, atol=50)
    uniform = [plan.uniform for scene in scenes for plan in scene.plans]
    assert np.mean(uniform) == pytest.approx(0.25, abs=0.03)


def test_entities_keep_to_their_components_limits(scenes):
    for scene in scenes:
        for panel in scene.panels:
            for component, group in zip(scene.layout.components, panel, strict=True):
                assert 1 <= len({entity.slot for entity in group}) == len(group)
                least = {"Out_Center_Single": 3, "In_Distribute_Four": 2}
                assert all(least.get(component.arrangement, 0) <= e.size <= 5 for e in group)
                assert all(0 <= e.color <= 9 * (component.name != "Out") for e in group)


def test_how_far_the_wrong_candidates_are_from_the_answer(variant, scenes):
    """In `center_single`, a candidate is one entity with three attributes."""
    spreads = Counter()
    for scene in scenes[::7]:
        values = np.array([panel[0][0][1:4] for panel in scene.panels[8:]])
        spreads[tuple(np.bincount((values != values[scene.answer]).sum(1), minlength=4))] += 1
    if variant == "raven-fair":
        assert len(spreads) > 10
    else:
        assert list(spreads) == [{"i-raven": (1, 3, 3, 1), "raven": (1, 7, 0, 0)}[variant]]


@settings(max_examples=200)
@given(st.integers(0, 2**62), st.sampled_from(RAVEN_RULES), st.sampled_from(VARIANTS))
def test_any_rule_can_be_asked_for(index, rule, name):
    scene = RavenGenerator(3, name).scene("val", index, rule)
    assert rule in scene.rule_names and fitting(scene) == [scene.answer]


def test_seeds_and_splits_give_different_puzzles():
    keys = [(s, split, i) for s in (0, 1) for split in ("train", "val", "test") for i in range(200)]
    assert len({RavenGenerator(s).scene(*key).panels[:8] for s, *key in keys}) == len(keys)


def test_a_generator_version_always_gives_the_same_pixels(variant, scenes):
    """If this fails after a deliberate change, raise `generator.VERSION` too."""
    digest = hashlib.sha256()
    for scene in scenes[:210]:
        digest.update(draw(scene.layout, scene.panels).tobytes() + bytes([scene.answer]))
    expected = {
        "i-raven": "1e539ea656e22d2f",
        "raven": "89e4b00075fb363a",
        "raven-fair": "ca1f4d9d968c1ee3",
    }
    assert (generator.VERSION, digest.hexdigest()[:16]) == (1, expected[variant])


def test_the_xml_holds_the_whole_scene(scenes):
    for scene in scenes[:35]:
        again = parse_xml(to_xml(scene), scene.answer)
        for name in ("layout", "panels", "changes", "rule_names"):
            assert getattr(again, name) == getattr(scene, name)


def test_the_atlas_is_what_opencv_draws():
    with np.load(drawing.ATLAS_PATH) as stored:
        np.testing.assert_array_equal(stored["shapes"], raven_atlas.build_atlas())


def test_an_upright_square_and_the_divider():
    square = (Entity(slot=0, type=1, size=1, color=4, angle=3),)
    (panel,) = draw(LAYOUTS["left_center_single_right_center_single"], [(square, ())])
    # Half its side is 40 * 0.5 / sqrt(2) = 14 pixels, and the outline is 3 wide.
    row = [255] * 25 + [0] * 3 + [140] * 25 + [0] * 3 + [255] * 24 + [0] + [255] * 79
    assert panel[80].tolist() == row


def test_attribute_labels_of_one_panel():
    panel, plans = (
        ((Entity(0, 4, 5, 0, 0), Entity(8, 0, 5, 9, 0)),),
        RavenGenerator().scene("val", 2).plans,
    )
    packed = packing.pack([Scene(LAYOUTS["distribute_nine"], plans, (panel,) * 16, 0)])
    labels = packing.attribute_labels(np, packed)[0, 0]
    groups = np.split(labels[:43], np.cumsum([5, 6, 10, 9, 9]))
    assert [np.flatnonzero(x).tolist() for x in groups[:5]] == [[0, 4], [5], [0, 9], [1], [0, 8]]
    np.testing.assert_allclose(groups[5], [0.5, 1, 0.5, 2 / 9])
    assert not labels[43:].any()


def test_unknown_names_are_refused():
    with pytest.raises(UserError, match="choose from i-raven, raven, raven-fair"):
        RavenGenerator(variant="fair")
    with pytest.raises(UserError, match="rule cannot be 'type arithmetic'"):
        RavenGenerator().scene("test", 0, "type arithmetic")
