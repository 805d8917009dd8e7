"""Scores each puzzle with the shipped model of its family."""

from collections.abc import Sequence
from functools import cache

from serving.formats import Puzzle
from serving.scorer import Result, Scorer

FAMILIES = ("raven", "pgm")


class ShippedScorer:
    """Picks `raven` or `pgm` by how familiar each finds the panels. They load on first use."""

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
    return sorted(FAMILIES, key=lambda family: family != puzzle.family)


def is_at_home(result: Result) -> bool:
    """Whether a model knows every panel so well that no other need be asked."""
    return bool(result.outputs["familiarity"].min() > 0.9)


def most_at_home(results: Sequence[Result]) -> Result:
    """Where none knows more of the panels than another, the first stands."""
    return max(results, key=lambda x: (is_at_home(x), (x.outputs["familiarity"] > 0.5).sum()))
