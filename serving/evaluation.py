"""Accuracy over labelled puzzles: overall, and by rule, layout and category."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from serving.common.errors import UserError
from serving.formats import Puzzle
from serving.scorer import Result, Scorer, pinned_name

#: A report has a table `by_NAME` for each.
GROUPINGS = ("rule", "layout", "category")


class Solver(Protocol):
    """A scorer, or a model from elsewhere. It raises `UserError` for a puzzle it cannot take."""

    def score_puzzle(self, puzzle: Puzzle) -> Result: ...


class Outcome(NamedTuple):
    """What a report needs of one scored puzzle. `confidence` is NaN if the solver gives none."""

    right: bool
    confidence: float
    warned: bool
    model: str | None
    version: str | None
    rules: tuple[str, ...]
    layout: str | None
    category: str | None
    trained_on: bool = False

    @classmethod
    def of(cls, puzzle: Puzzle, result: Result, trained_on: bool = False) -> Self:
        right, confidence = bool(result.answer == puzzle.answer), float(result.probabilities.max())
        answered = (right, confidence, bool(result.warnings), result.model, result.version)
        return cls(*answered, puzzle.rules, puzzle.layout, puzzle.category, trained_on)


def wilson_interval(accuracy: float, count: int) -> tuple[float, float]:
    """Returns the 95% Wilson score interval of an accuracy over `count` puzzles."""
    spread = 1.96**2 / count
    middle = accuracy + spread / 2
    radius = math.sqrt(spread * accuracy * (1 - accuracy) + spread**2 / 4)
    return max(0.0, (middle - radius) / (1 + spread)), min(1.0, (middle + radius) / (1 + spread))


def calibration_error(confidences: Sequence[float], outcomes: Sequence[bool]) -> float:
    """Returns the expected calibration error over ten bins of equal width."""
    bins = np.minimum(np.multiply(confidences, 10).astype(int), 9)
    gaps = np.bincount(bins, np.subtract(confidences, outcomes, dtype=float))
    return float(np.abs(gaps).sum() / len(outcomes))


def is_trained_on(puzzle: Puzzle, *scorers: Solver) -> bool:
    return any(isinstance(x, Scorer) and x.was_trained_on(puzzle) for x in scorers)


def evaluate(scorer: Solver, puzzles: Iterable[Puzzle]) -> dict[str, Any] | None:
    """Scores puzzles that have answers, and summarises them. Returns None if there are none."""
    outcomes = [Outcome.of(x, scorer.score_puzzle(x), is_trained_on(x, scorer)) for x in puzzles]
    return summarise(scorer, outcomes) if outcomes else None


def summarise(scorer: Solver, outcomes: Sequence[Outcome]) -> dict[str, Any]:
    """Returns what `evaluate --json` prints. A puzzle counts towards each of its rules.

    Puzzles that the model was trained on count only under `trained_on`.
    """
    learned = [x.right for x in outcomes if x.trained_on]
    outcomes = [x for x in outcomes if not x.trained_on]
    if not outcomes:
        raise UserError(
            f"the model was trained on all {len(learned)} puzzles, so its "
            f"{np.mean(learned):.1%} on them measures nothing; give puzzles that are new to it"
        )
    rights, confidences = [x.right for x in outcomes], [x.confidence for x in outcomes]
    overall = _accuracy(rights)
    models = {pinned_name(x.model, x.version) for x in outcomes}
    calibration = None if np.isnan(confidences).any() else calibration_error(confidences, rights)
    return {
        **overall,
        "interval": wilson_interval(overall["accuracy"], len(outcomes)),
        "model": ", ".join(sorted(models)),
        "supervision": scorer.card.get("supervision") if isinstance(scorer, Scorer) else None,
        "calibration_error": calibration,
        "warned": sum(x.warned for x in outcomes),
        "trained_on": _accuracy(learned) if learned else None,
        "by_rule": _by_group((rule, x.right) for x in outcomes for rule in x.rules),
        "by_layout": _by_group((x.layout, x.right) for x in outcomes),
        "by_category": _by_group((x.category, x.right) for x in outcomes),
    }


def _by_group(members: Iterable[tuple[str | None, bool]]) -> dict[str, dict[str, Any]]:
    groups = defaultdict(list)
    for name, right in members:
        if name:
            groups[name].append(right)
    return {name: _accuracy(groups[name]) for name in sorted(groups)}


def _accuracy(rights: Sequence[bool]) -> dict[str, Any]:
    return {"count": len(rights), "accuracy": sum(rights) / len(rights)}
