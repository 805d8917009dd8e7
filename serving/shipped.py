"""Scores each puzzle with the shipped model of its family."""

from dataclasses import replace
from functools import cache

from serving.formats import Puzzle
from serving.scorer import Result, Scorer

_FAMILIES = ("raven", "pgm")


class ShippedScorer:
    """Picks `raven` or `pgm` by how familiar each finds the panels. They load on first use."""

    def __init__(self, runtime: str = "onnx") -> None:
        self.scorer = cache(lambda name: Scorer.load(name, runtime))

    def score(self, puzzle: Puzzle) -> Result:
        """Tries the family that the file names first. The result's `model` says which answered."""
        results = []
        for name in sorted(_FAMILIES, key=lambda family: family != puzzle.family):
            result = self.scorer(name).score(puzzle.context, puzzle.candidates)
            results.append(replace(result, model=name))
            if result.outputs["familiarity"].min() > 0.9:
                return results[-1]
        # Where neither knows the panels, the file's word stands.
        return max(results, key=lambda result: (result.outputs["familiarity"] > 0.5).sum())
