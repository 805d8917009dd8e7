"""Scores each puzzle with the shipped specialist that knows its panels, or else with `general`."""

from collections.abc import Sequence
from functools import cache

from serving.formats import Puzzle
from serving.formats.puzzle import CONTEXT_PANELS
from serving.scorer import Result, Scorer

FAMILIES = ("raven", "pgm")
GENERAL = "general"
#: A specialist that knows this share of the panels answers, and warns of the others.
_MOST_PANELS = 0.75


class ShippedScorer:
    """Picks `raven`, `pgm` or `general` by the panels. Each loads on first use."""

    def __init__(self, runtime: str = "onnx", *, threads: int | None = None) -> None:
        self.scorer = cache(lambda name: Scorer.load(name, runtime, threads=threads))

    def score(self, puzzle: Puzzle) -> Result:
        """Tries the family that the file names first. The result's `model` says which answered."""
        results = []
        for name in likeliest_first(puzzle):
            result = self.scorer(name).score_puzzle(puzzle)
            results.append(result)
            if is_at_home(result):
                break
        return most_at_home(results)


def likeliest_first(puzzle: Puzzle) -> list[str]:
    """Names the models to try in turn. The specialists take only 3 x 3 matrices."""
    specialists = FAMILIES if len(puzzle.context) == CONTEXT_PANELS else ()
    return [*sorted(specialists, key=lambda family: family != puzzle.family), GENERAL]


def is_at_home(result: Result) -> bool:
    """Whether a specialist knows every panel so well that no other model need be asked."""
    return "familiarity" in result.outputs and bool(result.outputs["familiarity"].min() > 0.9)


def most_at_home(results: Sequence[Result]) -> Result:
    """Where none knows more of the panels than another, the first stands."""

    def known_share(result: Result) -> float:
        if "familiarity" not in result.outputs:
            return _MOST_PANELS
        return float((result.outputs["familiarity"] > 0.5).mean())

    return max(results, key=lambda result: (is_at_home(result), known_share(result)))
