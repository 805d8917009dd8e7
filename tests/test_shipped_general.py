"""The shipped `general`, and the choice between it and the specialists."""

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
from serving import Scorer, ShippedScorer
from serving.formats import Puzzle, read_puzzles
from tests.test_shipped import fresh, photographs, whole


def test_answers_warnings_and_reasons_on_fresh_drawings():
    scorer, cases = Scorer.load("general", threads=1), generated("drawn", 300)
    shares = shares_of(scorer, [puzzle for puzzle, _ in cases])
    assert shares.right >= 0.81 and shares.unwarned <= 0.02 and shares.no_answer >= 0.85
    assert true_reasons(scorer, cases[:100]) >= 0.85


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


@pytest.mark.parametrize("family, other", [("raven", "pgm"), ("pgm", "raven")])
def test_a_specialist_takes_only_its_own_datasets_files(family, other):
    shipped = ShippedScorer(threads=1)
    for panels in whole(fresh(family, 4)):
        said = [Puzzle(panels[:8], panels[8:], family=x) for x in (family, None, other)]
        assert [shipped.score(x).model for x in said] == [family, "general", "general"]
        assert "unlike their dataset's" in shipped.score(said[2]).warnings[0]
    assert shipped.score(Puzzle(panels[:3], panels[8:], family=family)).model == "general"


@pytest.mark.slow
@pytest.mark.parametrize("name, least", [(COURSE, 0.77), (I_RAVEN, 0.96), (PGM_LIKE, 0.77)])
def test_general_on_outside_files(reference, name, least):
    puzzles = list(read_puzzles(reference / name))
    assert shares_of(Scorer.load("general", threads=1), puzzles).right >= least


@pytest.mark.slow
def test_general_answers_every_item_of_the_banks(reference):
    shipped, banks = ShippedScorer(threads=1), read_banks(reference / "item-banks.tar.gz")
    items = [puzzle for puzzles in banks.values() for puzzle in puzzles]
    assert {shipped.score(x).model for x in items} == {"general"}
    shares = shares_of(shipped.scorer("general"), items)
    assert shares.right >= 0.7 and shares.unwarned <= 0.03


@pytest.mark.slow
def test_rules_that_no_model_knows_get_no_confident_wrong_answers(reference):
    shipped, puzzles = ShippedScorer(threads=1), list(read_puzzles(reference / "mesh.tar.gz"))
    results = [(shipped.score(x), x.answer) for x in puzzles]
    assert np.mean([x.answer != answer and not x.warnings for x, answer in results]) <= 0.02
