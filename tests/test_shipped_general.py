"""The shipped `general`, and the choice between it and the specialists."""

import numpy as np
import pytest

from benchmarks.general import COURSE, I_RAVEN
from serving import Result, Scorer, ShippedScorer
from serving.formats import Puzzle, read_puzzles
from serving.shipped import best_of, is_confident
from tests.test_shipped import fresh, photographs, whole
from training.data.mixed import MixedGenerator


def right_and_misleading(results, answers):
    right = np.array([x.answer for x in results]) == answers
    sure = np.array([x.probabilities.max() > 0.9 and not x.warnings for x in results])
    return right.mean(), (sure & ~right).mean()


def test_accuracy_and_reasons_on_fresh_drawings():
    scorer = Scorer.load("general")
    pictures = [MixedGenerator(seed=77).scene("test", index, "drawn") for index in range(200)]
    results = [scorer.score(x.context, x.candidates) for x in pictures]
    right, misleading = right_and_misleading(results, [x.answer for x in pictures])
    assert right >= 0.75 and misleading <= 0.02
    named = [
        (rule.relation, rule.direction == "columns") in picture.rules
        for picture, result in zip(pictures, results, strict=True)
        for rule in (result.explanation.rules if result.explanation else ())
    ]
    assert len(named) > 150 and np.mean(named) >= 0.8


def test_blank_panels_noise_and_photographs_are_warned_of():
    shipped, shape = ShippedScorer(), (16, 160, 160)
    general = shipped.scorer("general")
    noise = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    cases = [np.full(shape, grey, np.uint8) for grey in (0, 128, 255)] + [noise, photographs()]
    for panels, words in zip(cases, ["blank"] * 3 + ["do not look like drawings"] * 2, strict=True):
        for context in (3, 8):
            puzzle = Puzzle(panels[:context], panels[8:])
            result = general.score_puzzle(puzzle)
            assert words in result.warnings[0] and result.explanation is None
            assert words in shipped.score(puzzle).warnings[0]


@pytest.mark.parametrize(
    "known, specialist_doubts, general_doubts, likelier, family, expected",
    [
        (16, False, False, "general", None, "raven"),
        (16, True, False, "raven", None, "general"),
        (16, True, False, "general", "raven", "raven"),
        (16, True, True, "general", None, "raven"),
        (12, True, False, "raven", "raven", "general"),
        (12, True, True, "raven", None, "raven"),
        (12, True, True, "general", None, "general"),
        (11, True, True, "raven", "raven", "general"),
    ],
)
def test_who_answers(known, specialist_doubts, general_doubts, likelier, family, expected):
    panels = np.zeros((8, 160, 160), np.uint8)
    puzzle = Puzzle(panels, panels, family=family, warnings=("the picture was straightened",))

    def result(model, doubts, **outputs):
        warnings = ("unsure",) if doubts else ()
        chances = np.array([0.9, 0.1] if model == likelier else [0.6, 0.4])
        return Result(0, chances, np.log(chances), None, warnings, outputs).of(puzzle, model)

    specialist = result("raven", specialist_doubts, familiarity=1.0 * (np.arange(16) < known))
    assert best_of([specialist, result("general", general_doubts)], puzzle).model == expected


@pytest.mark.parametrize("lowest, expected", [(0.85, True), (0.75, False)])
def test_one_fairly_familiar_panel_does_not_load_the_other_solvers(lowest, expected):
    panels, chances = np.zeros((8, 160, 160), np.uint8), np.array([0.99, 0.01])
    puzzle, outputs = Puzzle(panels, panels), {"familiarity": np.array([*[1.0] * 15, lowest])}
    result = Result(0, chances, np.log(chances), None, (), outputs).of(puzzle, "raven")
    assert is_confident(result, puzzle) == expected


def test_a_specialist_answers_its_own_family_and_general_the_rest():
    shipped = ShippedScorer()
    for name in ("raven", "pgm"):
        for panels in whole(fresh(name, 7)):
            assert shipped.score(Puzzle(panels[:8], panels[8:])).model == name
    pictures = [MixedGenerator(seed=77).scene("test", index, "drawn") for index in range(60)]
    results = [(shipped.score(Puzzle(x.context, x.candidates)), x.answer) for x in pictures]
    # A few drawings are of a specialist's own shapes and rules. It may take those, but no others.
    taken = [result.answer == answer for result, answer in results if result.model != "general"]
    assert len(taken) <= 2 and all(taken)


@pytest.mark.slow
@pytest.mark.parametrize("name, least", [(COURSE, 0.75), (I_RAVEN, 0.7)])
def test_general_on_outside_files(reference, name, least):
    scorer, puzzles = Scorer.load("general"), list(read_puzzles(reference / name))
    results = [scorer.score_puzzle(x) for x in puzzles]
    right, misleading = right_and_misleading(results, [x.answer for x in puzzles])
    assert right >= least and misleading <= 0.02


@pytest.mark.slow
def test_rules_that_no_model_knows_get_no_confident_wrong_answers(reference):
    shipped, puzzles = ShippedScorer(), list(read_puzzles(reference / "mesh.tar.gz"))
    _, misleading = right_and_misleading(
        list(map(shipped.score, puzzles)), [x.answer for x in puzzles]
    )
    assert misleading <= 0.02
