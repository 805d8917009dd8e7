"""The variant `wide` of the drawn puzzles, and its mix with RAVEN and PGM-like ones."""

import hashlib
from functools import cache

import numpy as np
import pytest

from serving.formats import read_puzzles
from serving.formats.fitting import to_grey
from serving.formats.rules import PLAIN_ATTRIBUTES, PLAIN_RELATIONS
from tests.data.test_drawn_rich import regular, values_of
from training.data import pgm
from training.data.__main__ import main
from training.data.dice import Dice
from training.data.drawn.laws import Attribute
from training.data.drawn.rich.composing import HELD_OUT
from training.data.drawn.wide.colours import palette
from training.data.drawn.wide.generator import CATEGORIES, WideGenerator
from training.data.drawn.wide.labels import Rule, Series, rule_label, rules_of, value_label
from training.data.mixed_wide import WideMixGenerator
from training.data.opening import open_source


@cache
def scenes():
    return [WideGenerator().scene("train", index) for index in range(500)]


def follows_a_rule(attribute, rows):
    diagonal = rows.shape == (3, 3) and (rows[1:, 1:] == rows[:-1, :-1]).all()
    for lines in (rows, rows.T):
        agreed = (2**attribute.size - 1) ^ lines[:, 0] ^ lines[:, 1]
        if attribute.kind == "parts" and lines.shape[1] == 3 and (lines[:, 2] == agreed).all():
            return True
    return diagonal or regular(attribute, rows) or regular(attribute, rows.T)


def test_the_answer_completes_a_rule_and_hardly_any_other_candidate_does():
    rivals = 0
    for scene in scenes():
        attributes = scene.figure.attributes.items()
        fits = [
            all(follows_a_rule(kind, values_of(scene, name, x)) for name, kind in attributes)
            for x in scene.candidates
        ]
        assert fits[scene.answer]
        rivals += sum(fits) > 1
    assert rivals <= 0.02 * len(scenes())


def test_training_has_every_attribute_and_relation_and_no_held_out_figure():
    rules = set().union(*(scene.rules for scene in scenes()))
    assert {x.attribute for x in rules} == set(PLAIN_ATTRIBUTES)
    assert {x.relation for x in rules} == set(PLAIN_RELATIONS)
    assert set().union(*(scene.categories for scene in scenes())) <= set(CATEGORIES)
    assert WideGenerator().scene("val", 0, "new figure").categories <= set(HELD_OUT)


@pytest.mark.parametrize(
    "word, attribute, rows, relation, columns",
    [
        ("parts", ("parts", 3), [(3, 5, 1), (1, 2, 4), (6, 4, 5)], "XNOR", False),
        ("parts", ("parts", 4), [(3, 1), (14, 12)], "difference", False),
        ("orientation", ("level", 5), [(0, 2, 1), (1, 3, 2), (2, 4, 3)], "rotation", True),
        ("colour", ("name", 4), [(0, 1, 2), (3, 0, 1), (2, 3, 0)], "diagonal", False),
    ],
)
def test_what_a_matrix_of_values_is_called(word, attribute, rows, relation, columns):
    found = rules_of(word, Attribute(*attribute, wide=True), rows)
    assert Rule(word, relation, columns) in found
    assert not any(x.columns == columns for x in found - {Rule(word, relation, columns)})


def test_a_label_has_a_place_for_each_rule():
    label = rule_label([Rule("fill", "progression", True)], [Rule("colour", "constancy", False)])
    assert {int(x): label[x] for x in np.flatnonzero(label)} == {0: -1, 8 * 14 + 14 + 1: 1}


def test_some_palettes_are_one_grey_and_all_have_distinct_colours():
    palettes = np.uint8([palette(Dice(seed), 4) for seed in range(300)])
    greys = to_grey(palettes[:, None])[:, 0]
    assert 0.25 < np.mean(np.ptp(greys, axis=1) <= 1) < 0.42
    gaps = np.abs(palettes[:, :, None].astype(int) - palettes[:, None]).sum(axis=-1)
    assert np.sort(gaps, axis=-1)[..., 1].min() > 25


def test_pgms_rules_are_put_in_the_same_words():
    mixed = WideMixGenerator().scene("train", 3, "PGM-like line type")
    assert "parts" in {rule.attribute for rule in mixed.rules}
    own, mixed = pgm.PgmGenerator().scene("test", 2), WideMixGenerator().scene("test", 2)
    assert mixed.answer == own.answer
    assert {x.columns for x in mixed.rules} == {x.columns for x in own.rules}


def test_every_category_of_the_mix_can_be_drawn():
    source = open_source("mixed", variant="wide", side=80, colour=None)
    count = len(source.categories)
    batch = source.draw(range(count), np.random.default_rng(0))
    assert batch.inputs["context"].shape == (count, 8, 80, 80, 3)
    assert batch.membership.diagonal().all() and (batch.labels["rules"] == 1).any(axis=1).all()


def test_version_4_never_changes():
    told = [(x.context, x.candidates, x.answer, sorted(x.rules)) for x in scenes()[:200]]
    assert hashlib.sha256(repr(told).encode()).hexdigest()[:16] == "3093770cf520be62"


def test_written_files_keep_their_colours(tmp_path):
    main(["generate", "drawn", "--variant=wide", "--count=3", "--split=test", f"--out={tmp_path}"])
    for index, puzzle in enumerate(read_puzzles(tmp_path)):
        drawn = np.concatenate(WideGenerator().scene("test", index).draw())
        assert (puzzle.panels.reshape(len(drawn), 80, 80, -1) == drawn).all()


def test_the_label_of_values_numbers_what_agrees_and_keeps_the_levels():
    series = [
        Series("size", [2, 2, 0, 2, None], evenly_spaced=True),
        Series("size", [1, 0, 1, 1, 1]),
        Series("number", [3] * 5, evenly_spaced=True),
    ]
    label = value_label(series, context_panels=3)
    size, number = (label[[0, 1, 2, 8, 9], PLAIN_ATTRIBUTES.index(x)].T for x in ("size", "number"))
    assert size.tolist() == [[0, 1, 2, 0, -1], [2, 2, 0, 2, -1], [-1] * 5]
    assert number.tolist() == [[0] * 5, [-1] * 5, [-1] * 5]
    assert (label >= 0).sum() == 4 + 4 + 5


def test_the_answer_breaks_nothing_and_what_a_candidate_breaks_differs_from_the_answers():
    labels = open_source("mixed", variant="wide", side=80).take("test", range(100)).labels
    unbroken = 0
    for breaks, values, answer, count in zip(
        *(labels[x] for x in ("breaks", "values", "answers", "candidate_count")), strict=True
    ):
        codes = values[8:, :, 0]
        assert not breaks[answer].any() and not breaks[count:].any()
        assert not (breaks * (codes == codes[answer]) * (codes >= 0)).any()
        unbroken += count - 1 - breaks.any(axis=1).sum()
    assert unbroken == 0
