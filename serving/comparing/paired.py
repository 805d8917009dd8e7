"""Compares two models on the same puzzles. Only those on which they differ tell them apart."""

import math
from collections.abc import Sequence
from typing import Any


def compare(first: Sequence[bool], second: Sequence[bool]) -> dict[str, Any]:
    """Takes whether each model was right on each puzzle.

    Returns:
        On how many only the first or only the second is right, the first's lead in accuracy
        with its 95% interval, and the two-sided p-value of McNemar's exact test.
    """
    pairs = list(zip(first, second, strict=True))
    only_first, only_second = pairs.count((True, False)), pairs.count((False, True))
    return {
        "only_first": only_first,
        "only_second": only_second,
        "difference": (only_first - only_second) / len(pairs),
        "interval": _interval(only_first, only_second, len(pairs)),
        "p_value": _p_value(only_first, only_second),
    }


def _interval(only_first: int, only_second: int, count: int) -> tuple[float, float]:
    """Agresti and Min's (2005): Wald's interval, with half a puzzle added to each outcome."""
    lead, differing, total = only_first - only_second, only_first + only_second + 1, count + 2
    radius = 1.96 * math.sqrt(differing - lead**2 / total) / total
    return max(-1.0, lead / total - radius), min(1.0, lead / total + radius)


def _p_value(only_first: int, only_second: int) -> float:
    """The chance that a fair coin shares out the differing puzzles at least as unevenly."""
    tosses = only_first + only_second

    def chance(heads: int) -> float:
        ways = math.lgamma(tosses + 1) - math.lgamma(heads + 1) - math.lgamma(tosses - heads + 1)
        return math.exp(ways - tosses * math.log(2))

    return min(1.0, 2 * math.fsum(map(chance, range(min(only_first, only_second) + 1))))
