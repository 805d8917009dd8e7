"""Scores each puzzle with the shipped specialist that knows its panels, or else with `general`."""

from collections.abc import Sequence
from functools import cache

from serving.formats import Puzzle
from serving.formats.puzzle import CONTEXT_PANELS
from serving.scorer import Result, Scorer

FAMILIES = ("raven", "pgm")
GENERAL = "general"
#: Where every model has doubts, a specialist must know this share of the panels to answer.
_MOST_PANELS = 0.75
#: A specialist knows every panel if each has a higher familiarity. Its own are often below 0.9.
_IN_DISTRIBUTION = 0.8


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
            if is_confident(result, puzzle):
                break
        return best_of(results, puzzle)


def likeliest_first(puzzle: Puzzle) -> list[str]:
    """Names the models to try in turn. The specialists take only 3 x 3 matrices."""
    specialists = FAMILIES if len(puzzle.context) == CONTEXT_PANELS else ()
    return [*sorted(specialists, key=lambda family: family != puzzle.family), GENERAL]


def is_confident(result: Result, puzzle: Puzzle) -> bool:
    """Whether a specialist fits so well that no other model need be asked.

    Some drawings look like a specialist's panels and follow other rules, which shows as a doubt.
    """
    return _is_in_distribution(result) and (
        result.model == puzzle.family or _is_sure(result, puzzle)
    )


def best_of(results: Sequence[Result], puzzle: Puzzle) -> Result:
    """Prefers a model with no doubt, then one that knows the panels, then the likeliest answer."""

    def rank(result: Result) -> tuple[float, ...]:
        trust = is_confident(result, puzzle), _is_sure(result, puzzle)
        knowledge = _is_in_distribution(result), _knows_most_panels(result)
        return *trust, *knowledge, float(result.probabilities.max())

    return max(results, key=rank)


def _is_sure(result: Result, puzzle: Puzzle) -> bool:
    """Doubts about how a picture was read are the same for every model, and do not count."""
    return set(result.warnings) <= set(puzzle.warnings)


def _is_in_distribution(result: Result) -> bool:
    familiarity = result.outputs.get("familiarity")
    return familiarity is not None and bool(familiarity.min() > _IN_DISTRIBUTION)


def _knows_most_panels(result: Result) -> bool:
    if "familiarity" not in result.outputs:
        return True
    return bool((result.outputs["familiarity"] > 0.5).mean() >= _MOST_PANELS)
