"""The variant `rich` of the drawn puzzles, and the source that mixes all our families."""

import hashlib
from collections import Counter
from functools import cache

import numpy as np
import pytest

from serving.formats import read_puzzles
from serving.formats.fitting import fit_panels
from tests.data.test_drawn import SHAPES, obeys
from training.data import raven
from training.data.__main__ import main
from training.data.drawn.laws import Attribute
from training.data.drawn.rich.composing import HELD_OUT
from training.data.drawn.rich.generator import CATEGORIES, HELD_OUT_PAIRS, RichGenerator
from training.data.drawn.rules import obeyed
from training.data.families.drawn import DIRECTED_RULES
from training.data.mixed import MixedGenerator
from training.data.opening import open_source


@cache
def scenes():
    return [RichGenerator().scene("train", index) for index in range(900)]


def values_of(scene, name, candidate):
    values = [panel[name] for panel in (*scene.context, candidate)]
    return np.reshape(values, SHAPES[len(scene.context)])


def regular(attribute, lines):
    """Whether a person could state a rule for these lines, in the words of `obeys` or others."""
    kind, pairs = attribute.kind, lines.shape[1] == 2
    stepping = {"level": ["progression"], "place": ["progression"], "number": ["progression"]}
    stepping |= dict.fromkeys(("angle", "pose"), ("rotation", "reflection"))
    rules = ["constancy", "distribution", *stepping.get(kind, [])]
    if kind == "parts" or (kind == "number" and not pairs):
        rules.append("set operation" if kind == "parts" else "arithmetic")
    first, second, last = lines[:, 0], lines[:, 1], lines[:, -1]
    others = {
        "name": not pairs and ((last == first).all() or (last == second).all()),
        "order": (lines[:, 1:] == lines[:, :-1] ^ 1).all(),
        "parts": pairs and (first + last == 2**attribute.size - 1).all(),
        "balance": not pairs and (last - 3 == first - 3 + second - 3).all(),
        "number": (lines * lines[0, 0] == np.outer(first, lines[0])).all(),
    }
    return others.get(kind, False) or any(obeys(rule, kind, lines) for rule in rules)


def test_the_answer_completes_a_rule_and_hardly_any_other_candidate_does():
    rivals = 0
    for scene in scenes():
        fits = [
            all(
                regular(attribute, rows := values_of(scene, name, x)) or regular(attribute, rows.T)
                for name, attribute in scene.figure.attributes.items()
            )
            for x in scene.candidates
        ]
        assert fits[scene.answer], scene
        rivals += sum(fits) > 1
    # The rules above are looser than the generator's: they take any one row for a table.
    assert rivals <= 0.01 * len(scenes())


@pytest.mark.parametrize(
    "kind, lines, expected",
    [
        ("number", [(1, 2, 3), (2, 3, 4), (3, 4, 5)], {"progression"}),
        ("number", [(1, 2, 3)] * 3, {"progression"}),  # and no sum, though 1 + 2 is 3
        ("name", [(0, 1, 2), (1, 2, 0), (2, 0, 1)], {"distribution"}),
        ("name", [(0, 1, 0), (2, 3, 2), (1, 0, 1)], {"repetition"}),
        ("name", [(0, 1), (1, 0)], {"exchange"}),
        ("angle", [(2, 6), (6, 2)], {"rotation", "reflection"}),
    ],
)
def test_the_label_has_every_rule_that_holds(kind, lines, expected):
    assert obeyed(Attribute(kind, 8, rich=True), lines) == expected


def test_the_answer_is_no_more_or_less_typical_than_the_rest():
    right = Counter()
    for scene in scenes():
        values = np.array([list(candidate.values()) for candidate in scene.candidates])
        shared = (values[:, None] == values).sum(axis=(1, 2))
        for extreme in (np.min, np.max):
            tied = shared == extreme(shared)
            right[extreme] += tied[scene.answer] / tied.sum() / len(scenes())
    chance = np.mean([1 / len(scene.candidates) for scene in scenes()])
    assert list(right.values()) == pytest.approx([chance] * 2, abs=0.03)


def test_training_has_every_category_and_nothing_that_is_held_out():
    def novelties(scene):
        found = {
            "new figure": bool(set(scene.kinds) & set(HELD_OUT)),
            "new style": scene.style.strokes == "sketched",
            "new rule pair": any(pair <= scene.categories for pair in HELD_OUT_PAIRS),
        }
        return [name for name, is_there in found.items() if is_there]

    assert set().union(*(scene.categories for scene in scenes())) == set(CATEGORIES)
    assert not any(map(novelties, scenes()))
    for name in ("new figure", "new style", "new rule pair"):
        assert novelties(RichGenerator().scene("val", 0, name)) == [name]


def test_version_2_never_changes():
    told = [(x.kinds, x.context, x.candidates, x.answer, x.rules) for x in scenes()[:300]]
    assert hashlib.sha256(repr(told).encode()).hexdigest()[:16] == "48fd210096a508e3"
    brightness = np.mean([np.concatenate(scene.draw()).mean() for scene in scenes()[:100]])
    assert brightness == pytest.approx(224.95, abs=0.01)


def test_written_files_match_the_batches(tmp_path):
    flags = ["--variant=rich", "--count=3", "--split=test", f"--out={tmp_path}"]
    assert main(["generate", "drawn", *flags]) == 0
    batch = open_source("drawn", variant="rich", side=96).take("test", range(3))
    for row, puzzle in enumerate(read_puzzles(tmp_path)):
        np.testing.assert_array_equal(
            batch.inputs["context"][row, : len(puzzle.context)], puzzle.context
        )
        first_rules = {DIRECTED_RULES[bit][0] for bit in np.flatnonzero(batch.labels["rules"][row])}
        assert puzzle.category in first_rules and puzzle.answer == batch.labels["answers"][row]


def test_the_mixture_has_every_category_and_shrinks_as_the_scorer_does():
    source = open_source("mixed", side=80)
    drawn = source.draw(range(len(source.categories)), np.random.default_rng(0))
    assert drawn.membership.diagonal().all() and drawn.labels["rules"].any(axis=1).all()

    picture, scene = (
        MixedGenerator().scene("val", 4, "RAVEN"),
        raven.RavenGenerator().scene("val", 4),
    )
    fitted = fit_panels(raven.draw(scene.layout, scene.panels[8:]), 80)
    assert np.abs(picture.candidates.astype(int) - fitted).max() <= 1
    assert picture.answer == scene.answer
