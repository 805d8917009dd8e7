"""The solver that answers when no other is named."""

from serving.formats import Puzzle
from serving.scorer import Result, Scorer

GENERAL = "general"


class ShippedScorer:
    """Scores puzzles from files with the shipped `general`. The arguments are `Scorer.load`'s."""

    def __init__(self, runtime: str = "onnx", *, threads: int | None = None) -> None:
        self._scorer = Scorer.load(GENERAL, runtime, threads=threads)

    def score(self, puzzle: Puzzle) -> Result:
        return self._scorer.score_puzzle(puzzle)
