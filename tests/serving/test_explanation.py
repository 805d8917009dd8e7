"""From outputs to words and warnings, without a model."""

import numpy as np
import pytest

from serving import Scorer, doubts
from serving.evaluation import calibration_error
from serving.explanation import FoundRule, explain, explain_general, explain_heads
from serving.formats.rules import PLAIN_ATTRIBUTES, PLAIN_RELATIONS
from tests.helpers import FIXTURES, panels

NAMES = {
    "attributes": [["number", "size", "color"], ["left number", "left size", "left color"]],
    "directions": ["rows", "columns"],
    "relations": ["constant", "progression", "consistent_union"],
}


def explained(rules, breaks, arrangement=(0.9, 0.1)):
    chances = np.zeros((2, 3, 3))
    for place, chance in rules.items():
        chances[place] = chance
    outputs = {"rule_probabilities": chances, "break_probabilities": np.array(breaks)}
    outputs |= {"arrangement_probabilities": np.array(arrangement)}
    return explain(NAMES, outputs | {"logits": np.log1p(-np.array(breaks)).sum(axis=1)})


def test_rules_and_reasons_are_read_from_the_outputs():
    rules = {(0, 0, 0): 0.9, (0, 1, 1): 0.8, (0, 2, 1): 0.3, (1, 2, 2): 0.4}
    found = explained(rules, [[0.6, 0.9, 0], [0, 0.01, 0], [0, 0.1, 0.3], [0, 0.02, 0]])
    assert found.rule_lines() == [
        "size: progression along rows",
        "color: consistent union down columns",
        "number: constant along rows",
    ]
    assert found.broken == (("size", "number"), (), ("color",), ())
    assert found.to_dict()["rules"][1]["probability"] == 0.8
    assert doubts.unsolved(found, 1) == []


def test_an_answer_without_good_reasons_is_doubted():
    assert doubts.unsolved(explained({(0, 1, 1): 0.4}, [[0, 0, 0]]), 0) == ["no rule was found"]
    found = explained({(0, 1, 1): 1}, [[0, 0.7, 0], [0, 0.9, 0]], arrangement=(0.2, 0.8))
    assert doubts.unsolved(found, 0) == ["no candidate fits: even the best breaks left size"]


def test_general_names_the_answers_rules_and_where_the_others_go_wrong():
    faults = np.eye(25)[[0, 12, 22, 9]]
    rules = np.array([[1, 1, 1, 1], [0.7, 0.5, 0.1, 0.9], [0, 0, 0, 0], [0, 0, 0, 0]])
    outputs = {
        "logits": np.array([-1, 3, -2, 2]),
        "fit_probabilities": np.array([0.3, 1, 0.1, 0.9]),
    }
    outputs |= {"fault_probabilities": faults, "candidate_rule_probabilities": rules}
    found = explain_general(["rotation", "progression"], outputs)
    assert found.rule_lines() == [
        "something: progression down columns",
        "something: rotation along rows",
    ]
    # The last candidate fits too, so nothing is said against it.
    assert found.to_dict()["places"] == ["top left", None, "bottom", None]
    assert found.objection(2) == "goes wrong at the bottom"
    assert explain_general([], outputs).rules == ()


@pytest.mark.parametrize(
    "probabilities, expected",
    [
        ([1.0], []),
        ([0.1, 0.8, 0.1], []),
        ([0.4, 0.05, 0.55], ["a near tie between candidates A and C"]),
        ([0.2, 0.6, 0.2], ["unsure: the best candidate has a probability of only 60%"]),
    ],
)
def test_a_near_tie_or_a_low_probability_is_said_in_words(probabilities, expected):
    assert doubts.undecided(np.array(probabilities)) == expected


def test_blank_and_foreign_panels_are_named():
    puzzle, white = panels(), np.full((8, 160, 160), 255, np.uint8)
    white[:, -1, 0] = 44
    assert doubts.blank(puzzle[:8], puzzle[8:]) == doubts.blank(puzzle[:8], white[:1]) == []
    assert doubts.blank(white, white) == [
        "every context panel is blank",
        "every candidate is blank",
    ]
    assert doubts.unfamiliar("pgm", np.array([0.1] * 8 + [1, 0.2, 0.3])) == [
        "no context panel looks like a PGM panel",
        "candidates B and C: unlike any PGM panel",
    ]


def test_the_calibration_error_weighs_each_bins_gap_by_its_share():
    error = calibration_error([1.0, 0.9, 0.95, 0.35], [True, False, True, True])
    assert error == pytest.approx(3 / 4 * (0.95 - 2 / 3) + 1 / 4 * 0.65)


def test_named_heads_give_the_answers_rules_and_what_the_others_break():
    names = {"attributes": ["size", "colour"], "relations": ["XOR", "OR"]}
    chances = np.full((3, 2, 2, 2), 0.1)
    chances[:, 1, 0, 1], chances[:, 0, 1, 0] = [0.2, 0.8, 0.7], [0.3, 0.9, 0.4]
    chances[0, 0, 0, 0] = 0.99  # a rule that only a losing candidate would make
    found = explain_heads(names, {"relation_probabilities": chances, "logits": np.array([1, 5, 2])})
    assert found.rule_lines() == ["colour: XOR along rows", "size: OR down columns"]
    assert found.broken == (("colour", "size"), (), ("colour",))


def test_reasons_in_plain_words_leave_out_what_never_changes():
    chances = np.zeros((2, 2, len(PLAIN_ATTRIBUTES), len(PLAIN_RELATIONS)))
    chances[0, 0, 4, 1], chances[:, 1, 0, 0] = 0.9, 0.8
    chances[0, :, 3, 0] = 1
    names = {"attributes": PLAIN_ATTRIBUTES, "relations": PLAIN_RELATIONS}
    found = explain_heads(names, {"relation_probabilities": chances, "logits": np.array([1, 0])})
    assert found.rule_lines() == [
        "the number of shapes changes in equal steps along each row",
        "the colour stays the same down each column",
    ]
    assert found.broken == ((), ("shape", "number"))
    assert list(found.to_dict()["rules"][0]) == [
        *("attribute", "relation", "direction", "probability", "text")
    ]


def test_every_relation_has_a_sentence_of_its_own():
    said = {str(FoundRule("size", x, "rows", 1, in_plain_words=True)) for x in PLAIN_RELATIONS}
    assert len(said) == len(PLAIN_RELATIONS)


@pytest.mark.parametrize(
    "paper, inks, is_warned",
    [
        ((255, 255, 255), [(240, 80, 80), (40, 180, 90)], True),
        ((255, 255, 255), [(200, 0, 0), (255, 150, 150)], False),
        ((255, 240, 190), [(0, 0, 0), (120, 113, 90)], False),
    ],
)
def test_a_grey_solver_says_when_hues_differ(paper, inks, is_warned):
    pictures = np.full((7, 64, 64, 3), paper, np.uint8)
    pictures[::2, 20:40, 20:40], pictures[1::2, 20:40, 20:40] = inks
    warnings = (
        Scorer.load(FIXTURES / "export-general-v1").score(pictures[:3], pictures[3:]).warnings
    )
    assert any("sees only greys" in x for x in warnings) == is_warned


def test_what_changes_is_named_first_and_a_constant_only_if_a_candidate_breaks_it():
    names = {"attributes": ["size", "fill", "shape"], "relations": ["constancy", "progression"]}
    chances = np.zeros((2, 2, 3, 2))
    chances[0, 0] = [[0.99, 0], [0.9, 0], [0, 0.7]]
    outputs = {"logits": np.array([1, 0]), "relation_probabilities": chances}
    breaks = np.array([[0, 0, 0], [0.1, 0.6, 0.8]])
    found = explain_heads(names, outputs | {"break_probabilities": breaks})
    assert [rule.attribute for rule in found.rules] == ["shape", "fill"]
    assert found.broken == ((), ("shape", "fill"))


def test_a_strict_solver_is_unsure_sooner():
    chances = np.array([0.85, 0.15])
    assert not doubts.undecided(chances) and "unsure" in doubts.undecided(chances, strict=True)[0]
