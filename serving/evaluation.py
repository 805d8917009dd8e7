"""Accuracy over labelled puzzles: overall, by rule and by layout."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from serving.formats import Puzzle
from serving.scorer import Result, Scorer
from serving.shipped import ShippedScorer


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


def score_puzzle(scorer: Scorer | ShippedScorer, puzzle: Puzzle) -> Result:
    if isinstance(scorer, ShippedScorer):
        return scorer.score(puzzle)
    return scorer.score_puzzle(puzzle)


def evaluate(scorer: Scorer | ShippedScorer, puzzles: Iterable[Puzzle]) -> dict[str, Any] | None:
    """Scores puzzles that have answers. A puzzle counts towards each of its rules.

    Returns:
        What `evaluate --json` prints, or None if there were no puzzles.
    """
    outcomes, confidences, models, warned = [], [], set(), 0
    by_rule, by_layout = defaultdict(list), defaultdict(list)
    for puzzle in puzzles:
        result = score_puzzle(scorer, puzzle)
        right = bool(result.answer == puzzle.answer)
        confidences.append(float(result.probabilities.max()))
        models.add(result.model)
        warned += bool(result.warnings)
        outcomes.append(right)
        for rule in puzzle.rules:
            by_rule[rule].append(right)
        if puzzle.layout:
            by_layout[puzzle.layout].append(right)
    if not outcomes:
        return None
    overall = _summary(outcomes)
    used = map(scorer.scorer, models) if isinstance(scorer, ShippedScorer) else [scorer]
    supervision = ", ".join(sorted({each.card.get("supervision") or "" for each in used}))
    return {
        **overall,
        "interval": wilson_interval(overall["accuracy"], len(outcomes)),
        "supervision": supervision or None,
        "calibration_error": calibration_error(confidences, outcomes),
        "warned": warned,
        "by_rule": {name: _summary(by_rule[name]) for name in sorted(by_rule)},
        "by_layout": {name: _summary(by_layout[name]) for name in sorted(by_layout)},
    }


def as_text(report: dict[str, Any]) -> str:
    """Lays out the result of `evaluate` for a terminal."""
    low, high = report["interval"]
    lines = [
        f"accuracy {report['accuracy']:.1%} on {report['count']} puzzles (95% interval {low:.1%} "
        f"to {high:.1%}); supervision: {report['supervision'] or 'not recorded'}"
    ]
    if report["warned"]:
        lines.append(f"{report['warned']} got a warning; the score command shows which")
    for title in ("rule", "layout"):
        if groups := report[f"by_{title}"]:
            width = max(map(len, [title, *groups]))
            lines += ["", f"{title:<{width}}  accuracy  puzzles"]
            lines += [
                f"{name:<{width}}  {group['accuracy']:>8.1%}  {group['count']:>7}"
                for name, group in groups.items()
            ]
    return "\n".join(lines)


def _summary(outcomes: Sequence[bool]) -> dict[str, Any]:
    return {"count": len(outcomes), "accuracy": sum(outcomes) / len(outcomes)}
