"""The shipped `general`."""

import numpy as np
import pytest

from benchmarks.general import (
    COURSE,
    I_RAVEN,
    PGM_LIKE,
    generated,
    read_banks,
    shares_of,
    true_reasons,
)
from benchmarks.shipped import evaluate
from serving import Scorer, ShippedScorer
from serving.formats import Puzzle, read_puzzles
from tests.test_shipped import fresh, photographs, whole


def test_answers_warnings_and_reasons_on_fresh_drawings():
    scorer, cases = Scorer.load("general", threads=1), generated("drawn", 300)
    shares = shares_of(scorer, [puzzle for puzzle, _ in cases])
    assert shares.right >= 0.935 and shares.unwarned <= 0.015 and shares.no_answer >= 0.9
    assert true_reasons(scorer, cases[:100]) >= 0.9


def test_blank_panels_noise_and_photographs_are_warned_of():
    shipped, shape = ShippedScorer(), (16, 160, 160)
    noise = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    cases = [np.full(shape, grey, np.uint8) for grey in (0, 128, 255)] + [noise, photographs()]
    for panels, words in zip(cases, ["blank"] * 3 + ["do not look like drawings"] * 2, strict=True):
        for context in (3, 8):
            result = shipped.score(Puzzle(panels[:context], panels[8:]))
            assert words in result.warnings[0] and result.explanation is None


@pytest.mark.parametrize("family", ["raven", "pgm"])
def test_general_answers_the_datasets_own_files(family):
    shipped, batch = ShippedScorer(threads=1), fresh(family, 40)
    results = [shipped.score(Puzzle(x[:8], x[8:], family=family)) for x in whole(batch)]
    assert {x.model for x in results} == {"general"}
    assert np.mean([x.answer for x in results] == batch.labels["answers"]) >= 0.97


@pytest.mark.slow
@pytest.mark.parametrize("name, least", [(COURSE, 0.79), (I_RAVEN, 0.985), (PGM_LIKE, 0.965)])
def test_general_on_outside_files(reference, name, least):
    puzzles = list(read_puzzles(reference / name))
    assert evaluate(Scorer.load("general", threads=1), puzzles)["accuracy"] >= least


@pytest.mark.slow
def test_general_on_the_banks(reference):
    banks = read_banks(reference / "item-banks.tar.gz")
    items = [puzzle for puzzles in banks.values() for puzzle in puzzles]
    shares = shares_of(Scorer.load("general", threads=1), items)
    assert shares.right >= 0.815 and shares.unwarned <= 0.025


@pytest.mark.slow
def test_rules_that_no_model_knows_get_no_confident_wrong_answers(reference):
    shipped, puzzles = ShippedScorer(threads=1), list(read_puzzles(reference / "mesh.tar.gz"))
    results = [(shipped.score(x), x.answer) for x in puzzles]
    assert np.mean([x.answer != answer and not x.warnings for x, answer in results]) <= 0.02
