"""The A-I-RAVEN regimes, and the groups by which a run reports them."""

import io
from collections import Counter

import numpy as np
import pytest

from benchmarks import fidelity
from serving import UserError
from tests.data.raven_rules import fitting
from tests.helpers import raven_bytes, write_files
from training.data.fixed_set import FixedSet
from training.data.generated import LAYOUT_NAMES
from training.data.groups import groups_of
from training.data.opening import open_source
from training.data.raven import RavenGenerator
from training.data.raven.files import path_of, to_arrays
from training.data.raven.regimes import REGIMES

GRADED = {"constant", "progression", "arithmetic", "distribute_three"}
#: For each of a component's four rules: its relations, and the regimes that fix it in training.
PUBLISHED = [
    (GRADED, {"position": "constant"}),
    (GRADED - {"arithmetic"}, dict.fromkeys(["type", "color-type", "size-type"], "constant")),
    (GRADED, dict.fromkeys(["size", "color-size", "size-type"], "constant")),
    (
        GRADED,
        dict.fromkeys(["color", "color-size", "color-type"], "constant")
        | {"color-progression": "progression", "color-arithmetic": "arithmetic"}
        | {"color-distributethree": "distribute_three"},
    ),
]


def relations(scenes, place):
    """Collects one rule's relations, but not where the component leaves it no choice."""
    return {
        plan.rules[place].relation
        for scene in scenes
        for component, plan in zip(scene.layout.components, scene.plans, strict=True)
        if not (place == 0 and len(component.boxes) == 1)
        and not (place == 3 and component.name == "Out")
    }


@pytest.mark.parametrize("regime", REGIMES)
@pytest.mark.parametrize("split", ["train", "val", "test"])
def test_each_split_has_the_published_rules(regime, split):
    generator = RavenGenerator(regime=regime)
    scenes = [generator.scene(split, index) for index in range(105)]
    scenes += [generator.scene(split, 0, rule) for rule in generator.rules_in(split)]
    for place, (possible, fixed) in enumerate(PUBLISHED):
        expected = possible
        if trained := fixed.get(regime.removeprefix("attributeless-")):
            expected = possible - {trained} if split == "test" else {trained}
        assert relations(scenes, place) == expected
    assert {name for x in scenes for name in x.rule_names} == set(generator.rules_in(split))
    assert all(fitting(scene) == [scene.answer] for scene in scenes)


def test_categories_are_the_rules_of_training_and_groups_have_the_others():
    source = open_source("raven", regime="attributeless-color", workers=1)
    assert [x for x in source.categories if "color" in x] == ["color constant"]
    batch = source.for_training(None, as_scenes=True).draw(range(15), np.random.default_rng(0))
    assert batch.membership.diagonal().all() and not batch.inputs["ruled"][:, 0, 4].max() > 0
    with pytest.raises(UserError, match="rule cannot be 'color arithmetic'"):
        source.generator.scene("train", 0, "color arithmetic")
    groups = groups_of(source, "test", 21)
    assert groups["layout"] == {name: [i, i + 7, i + 14] for i, name in enumerate(LAYOUT_NAMES)}
    assert "color arithmetic" in groups["rule"]


def test_the_neutral_regime_keeps_its_fingerprint_and_its_cache():
    neutral, other = (open_source("raven", regime=x) for x in list(REGIMES)[:2])
    assert neutral.description["fingerprint"].startswith("50dee68edab02a66")
    assert FixedSet(neutral, 30).folder.name == "raven-4ba3f9b87279fc68"
    assert other.description["regime"] == "attributeless-color"
    assert FixedSet(other, 30).folder != FixedSet(neutral, 30).folder


def test_folders_tell_the_regime_and_two_are_never_mixed(tmp_path):
    files = {
        str(path_of("i-raven", split, 1, regime)): raven_bytes(answer)
        for answer, regime in enumerate(["neutral", "attributeless-size"])
        for split in ("train", "val", "test")
    }
    assert "I-RAVEN-attributeless-size/distribute_four/RAVEN_8_test.npz" in files
    folder = write_files(tmp_path, files)
    with pytest.raises(UserError, match="mixes the regimes attributeless-size and neutral"):
        open_source("raven", folder)
    source = open_source("raven", folder, "attributeless-size")
    assert source.take("test", [0]).labels["answers"].tolist() == [1]
    with pytest.raises(UserError, match="no puzzles of the regime attributeless-type"):
        open_source("raven", folder / "I-RAVEN-attributeless-size", "attributeless-type")


def test_official_files_have_the_rules_and_frequencies_of_our_regime(reference):
    puzzles = list(fidelity.read_official(reference / "a-i-raven.tar.gz"))
    generator = RavenGenerator(regime="attributeless-color")
    # The archive's own names say which puzzles are for the test.
    source = open_source("raven", reference / "a-i-raven.tar.gz")
    for split, count in {"train": 42, "val": 14, "test": 14}.items():
        groups = groups_of(source, split, source.size(split))
        assert set(groups["rule"]) <= set(generator.rules_in(split))
        colours = [
            {name for name in rules if "color" in name}
            for rules in (groups["rule"], generator.rules_in(split))
        ]
        assert colours[0] == colours[1]
        assert Counter(map(len, groups["layout"].values())) == {count // 7: 7}
    for scene, _, npz in puzzles:
        assert scene.answer in fitting(scene)
        stored = np.load(io.BytesIO(npz))["meta_matrix"]
        np.testing.assert_array_equal(to_arrays(scene)["meta_matrix"], stored[:8])

    def least_p(generator):
        ours = [generator.scene("train", index) for index in range(1400)]
        ours += [generator.scene("test", index) for index in range(350)]
        values = fidelity.compare_frequencies([puzzle.scene for puzzle in puzzles], ours)
        return min(values.values()) * len(values)  # Bonferroni's correction

    assert least_p(generator) > 0.01 > least_p(RavenGenerator())
