"""Accuracy over labelled puzzles, overall and by group, and a paired test of two models."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from serving.common.errors import UserError
from serving.formats import Puzzle
from serving.scorer import Result

#: A report has a table `by_NAME` for each.
GROUPINGS = ("rule", "layout", "category")


class Evaluation:
    """Adds up one solver's results. A puzzle counts towards each of its rules.

    Attributes:
        rights: Whether each answer was right, without the puzzles that the model was trained on.
    """

    def __init__(self, supervision: str | None) -> None:
        self._supervision, self._model, self._warned = supervision, "", 0
        self.rights: list[bool] = []
        self._trained_on: list[bool] = []
        self._confidences: list[float] = []  # NaN if the solver gives none
        self._groups = {by: defaultdict[str, list[bool]](list) for by in GROUPINGS}

    def update(self, puzzle: Puzzle, result: Result, trained_on: bool = False) -> None:
        right, self._model = bool(result.answer == puzzle.answer), result.pinned_name
        if trained_on:
            self._trained_on.append(right)
            return
        self.rights.append(right)
        self._confidences.append(float(result.probabilities.max()))
        self._warned += bool(result.warnings)
        groups = {"rule": puzzle.rules, "layout": [puzzle.layout], "category": [puzzle.category]}
        for by, names in groups.items():
            for name in filter(None, names):
                self._groups[by][name].append(right)

    def report(self) -> dict[str, Any]:
        """Returns what `evaluate --json` prints, which is empty if there was no puzzle."""
        rights, confidences, learned = self.rights, self._confidences, self._trained_on
        if learned and not rights:
            raise UserError(
                f"the model was trained on all {len(learned)} puzzles, so its "
                f"{np.mean(learned):.1%} on them measures nothing; give puzzles that are new to it"
            )
        if not rights:
            return {}
        error = None if np.isnan(confidences).any() else calibration_error(confidences, rights)
        report = _accuracy(rights) | {
            "interval": wilson_interval(sum(rights) / len(rights), len(rights)),
            "model": self._model,
            "supervision": self._supervision,
            "calibration_error": error,
            "warned": self._warned,
            "trained_on": _accuracy(learned) if learned else None,
        }
        for by, groups in self._groups.items():
            report[f"by_{by}"] = {name: _accuracy(groups[name]) for name in sorted(groups)}
        return report


def _accuracy(rights: Sequence[bool]) -> dict[str, Any]:
    return {"count": len(rights), "accuracy": sum(rights) / len(rights)}


def headline(report: dict[str, Any]) -> str:
    low, high = report["interval"]
    return (
        f"accuracy {report['accuracy']:.1%} on {report['count']} puzzles (95% interval {low:.1%} "
        f"to {high:.1%}); supervision: {report['supervision'] or 'not recorded'}"
    )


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


def compare(first: Sequence[bool], second: Sequence[bool]) -> dict[str, Any]:
    """Takes whether each of two models was right on each puzzle.

    Returns:
        On how many only the first or only the second is right, the first's lead in accuracy
        with its 95% interval, and the two-sided p-value of McNemar's exact test.
    """
    pairs = list(zip(first, second, strict=True))
    only_first, only_second = pairs.count((True, False)), pairs.count((False, True))
    # Agresti and Min's (2005) interval is Wald's, with half a puzzle added to each outcome.
    lead, differing, total = only_first - only_second, only_first + only_second + 1, len(pairs) + 2
    radius = 1.96 * math.sqrt(differing - lead**2 / total) / total
    return {
        "only_first": only_first,
        "only_second": only_second,
        "difference": lead / len(pairs),
        "interval": (max(-1.0, lead / total - radius), min(1.0, lead / total + radius)),
        "p_value": _mcnemar_p_value(only_first, only_second),
    }


def _mcnemar_p_value(only_first: int, only_second: int) -> float:
    """The chance that a fair coin shares out the differing puzzles at least as unevenly."""
    tosses = only_first + only_second

    def chance(heads: int) -> float:
        ways = math.lgamma(tosses + 1) - math.lgamma(heads + 1) - math.lgamma(tosses - heads + 1)
        return math.exp(ways - tosses * math.log(2))

    return min(1.0, 2 * math.fsum(map(chance, range(min(only_first, only_second) + 1))))
