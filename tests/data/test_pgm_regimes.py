"""What a regime holds out is read off the objects in each scene, not from its labels."""

import hashlib
from functools import cache
from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from serving import UserError
from serving.formats.rules import PGM_RULES
from tests.data.plain_labels import pgm_bits
from training.data.opening import open_source
from training.data.pgm import PgmGenerator, find_rules, fitting_candidates
from training.data.pgm.generator import count_weights, spread_limits
from training.data.pgm.regimes import REGIMES


@cache
def scenes(regime, test):
    """Training scenes are those of every way in: plain, validation, and each category."""
    generator = PgmGenerator(regime=regime)
    if test:
        return [generator.scene("test", index) for index in range(600)]
    asked = [*generator.rules_in("train") * 15, *[None] * 400]
    return [generator.scene(["train", "val"][i % 2], i, rule) for i, rule in enumerate(asked)]


@cache
def rules_found(regime, test):
    return [find_rules(scene) for scene in scenes(regime, test)]


def combos(regime, test, size, part="name"):
    """For each scene, the combinations of `size` triples or dimensions that it shows."""
    shown = (sorted({getattr(r, part) for r in rules}) for rules in rules_found(regime, test))
    return [set(combinations(names, size)) for names in shown]


def never_trained(regime, size, part="name"):
    """Returns the combinations that are held out, after checking that they are."""
    held = {tuple(sorted(names)) for names in REGIMES[regime].held_out}
    assert all(found.isdisjoint(held) for found in combos(regime, False, size, part))
    assert all(found & held for found in combos(regime, True, size, part))
    assert held <= set.union(*combos(regime, True, size, part))
    return held


@pytest.mark.parametrize("regime", REGIMES)
def test_exactly_one_candidate_fits(regime):
    for test in (False, True):
        for scene, found in zip(scenes(regime, test), rules_found(regime, test), strict=True):
            assert fitting_candidates(scene) == [scene.answer]
            assert {rule.name for rule in found} == {rule.name for rule in scene.rules}


def test_a_generator_version_always_gives_the_same_regimes():
    """If this fails after a deliberate change, raise `generator.VERSION` too."""
    digest = hashlib.sha256()
    for regime, test in product(REGIMES, (False, True)):
        for scene in scenes(regime, test):
            digest.update(scene.shapes.tobytes() + scene.lines.tobytes())
    assert digest.hexdigest()[:16] == "cfef81567e909287"


def levels(regime, test):
    found = scenes(regime, test)
    shapes, lines = np.array([x.shapes for x in found]), np.array([x.lines for x in found])
    return [sorted(set(np.unique(x)) - {-1}) for x in (shapes[..., 1], shapes[..., 2], lines)]


@pytest.mark.parametrize(
    "regime, train, test",
    [
        ("neutral", list(range(10)), list(range(10))),
        ("interpolation", [0, 2, 4, 6, 8], [1, 3, 5, 7, 9]),
        ("extrapolation", [0, 1, 2, 3, 4], [5, 6, 7, 8, 9]),
    ],
)
def test_sizes_and_colours(regime, train, test):
    assert (levels(regime, False), levels(regime, True)) == ([train] * 3, [test] * 3)
    graded = {("shape size",), ("shape color",), ("line color",)}
    found = [*combos(regime, False, 1, "dimension"), *combos(regime, True, 1, "dimension")]
    assert all(names & graded for names in found) == (regime != "neutral")


def test_held_out_triples():
    held = never_trained("attr.rels", 1)
    assert len(held) == len({name.rsplit(" ", 1)[0] for (name,) in held}) == 7
    assert len(set.union(*combos("attr.rels", False, 1))) == 22


def test_held_out_pairs_of_triples():
    assert len(never_trained("attr.rel.pairs", 2)) == 40
    assert all(combos("attr.rel.pairs", False, 2))
    assert len(set.union(*combos("attr.rel.pairs", False, 1))) == 29


def test_held_out_pairs_of_attributes():
    assert len(never_trained("attrs.pairs", 2, "dimension")) == 4
    assert len(set.union(*combos("attrs.pairs", False, 2, "dimension"))) == 16
    assert all(combos("attrs.pairs", False, 2, "dimension"))


@pytest.mark.parametrize("name", ["shape color", "line type"])
def test_a_held_out_attribute(name):
    assert never_trained(f"attrs.{name.replace(' ', '.')}", 1, "dimension") == {(name,)}


def test_the_curriculum_cannot_draw_what_is_held_out():
    source = open_source("pgm", regime="attrs.line.type")
    assert source.categories == tuple(x for x in PGM_RULES if not x.startswith("line type"))
    with pytest.raises(UserError, match="rule cannot be 'line type OR'"):
        source.generator.scene("train", 0, "line type OR")
    drawn = open_source("pgm", regime="extrapolation").draw(range(29), np.random.default_rng(0))
    upper = [*range(12, 17), *range(22, 27), *range(57, 62)]
    assert not drawn.labels["attributes"][..., upper].any()


def varying(scene):
    """The attributes without a rule that differ between panels."""
    bits = np.split(pgm_bits(scene.shapes, scene.lines), np.cumsum([7, 10, 10, 10, 9, 6]), 1)
    names = [f"shape {x}" for x in ("type", "size", "color", "number", "position")]
    changed = (len(np.unique(x[x.any(axis=1)], axis=0)) > 1 for x in bits)
    found = {n for n, c in zip([*names, "line type", "line color"], changed, strict=True) if c}
    return found - {rule.dimension for rule in scene.rules}


@pytest.mark.parametrize(
    "triple, distractors",
    [("type", []), ("size", []), ("type", ["shape size"]), ("size", ["shape type"])],
    ids=["D1", "D2", "D3", "D4"],
)
def test_the_datasets_of_frar(triple, distractors):
    generator = PgmGenerator(
        triples=[f"shape {triple} AND"], distractors=distractors, distraction=1
    )
    for scene in (generator.scene("train", index) for index in range(50)):
        assert [rule.name for rule in scene.rules] == [f"shape {triple} AND"]
        assert varying(scene) == set(distractors)
        assert fitting_candidates(scene) == [scene.answer]


@pytest.mark.parametrize("mean, spread", [(0, 0), (2, 0), (1, 0.5), (1, 1.5), (2.5, 1), (5, 0)])
def test_the_mean_and_spread_of_the_distractors(mean, spread):
    """A varying number moves shapes too, so it could not be counted from the objects."""
    generator = PgmGenerator(
        triples=["shape type AND"],
        distractors=["shape size", "shape color", "shape position", "line type", "line color"],
        distractor_mean=mean,
        distractor_spread=spread,
    )
    counts = [len(varying(generator.scene("train", index))) for index in range(500)]
    assert (np.mean(counts), np.std(counts)) == pytest.approx((mean, spread), abs=0.15)


@given(st.integers(0, 6), st.floats(0, 1), st.floats(0, 1))
def test_every_reachable_mean_and_spread_is_exact(most, share, between):
    least, greatest = spread_limits(most, mean := most * share)
    weights = np.array(count_weights(most, mean, spread := least + between * (greatest - least)))
    counts = np.arange(most + 1)
    assert weights.min() >= 0
    moments = (weights.sum(), weights @ counts, weights @ (counts - mean) ** 2)
    assert moments == pytest.approx((1, mean, spread**2), abs=1e-6)


def test_most_rules():
    counts = {len(PgmGenerator(most_rules=2).scene("train", index).rules) for index in range(200)}
    assert counts == {1, 2}


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"regime": "attr.pairs"}, "regime cannot be 'attr.pairs'; choose from neutral"),
        ({"triples": ["shape number AND"]}, "triples cannot be 'shape number AND'"),
        ({"triples": []}, "has no train puzzle"),
        ({"regime": "attrs.pairs", "most_rules": 1}, "has no train puzzle"),
        ({"regime": "attrs.line.type", "triples": ["shape size OR"]}, "has no test puzzle"),
        ({"distractor_mean": 7}, "from 0 to 6"),
        ({"distractor_mean": 1, "distractor_spread": 3}, "from 0 to 2.236"),
        ({"distractor_spread": 1}, "needs a distractor_mean"),
    ],
)
def test_impossible_settings_are_refused(settings, message):
    with pytest.raises(UserError, match=message):
        PgmGenerator(**settings)
