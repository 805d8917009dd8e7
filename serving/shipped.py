"""Scores PGM's and RAVEN's own files with their specialists, and all else with `general`."""

from functools import cache

from serving.formats import Puzzle
from serving.formats.puzzle import CONTEXT_PANELS
from serving.scorer import Result, Scorer

GENERAL = "general"
#: The warning on a puzzle that a specialist has passed on.
PASSED_ON = ["the panels are unlike their dataset's, so the rules may be unknown too"]


class ShippedScorer:
    """Picks `general`, `raven` or `pgm` by the file. Each loads on first use."""

    def __init__(self, runtime: str = "onnx", *, threads: int | None = None) -> None:
        self.scorer = cache(lambda name: Scorer.load(name, runtime, threads=threads))

    def score(self, puzzle: Puzzle) -> Result:
        """The result's `model` says which answered."""
        for turn, name in enumerate(solvers_for(puzzle)):
            result = self.scorer(name).score_puzzle(puzzle).warned(PASSED_ON if turn else ())
            if knows_panels(result):
                break
        return result

    score_puzzle = score


def solvers_for(puzzle: Puzzle) -> list[str]:
    """Names the models to try in turn. A drawing may look like RAVEN's and follow other rules."""
    if puzzle.family and len(puzzle.context) == CONTEXT_PANELS:
        return [puzzle.family, GENERAL]
    return [GENERAL]


def knows_panels(result: Result) -> bool:
    """Other datasets, such as Mesh, borrow RAVEN's file layout for other pictures."""
    familiarity = result.outputs.get("familiarity")
    return familiarity is None or bool(familiarity.min() >= 0.5)
