"""A study's figures, each with its spread and its interval, also by layout and by rule."""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from scipy.special import stdtrit

from serving.evaluation import wilson_interval
from training.studies.lab import Run


@dataclass(frozen=True)
class Cell:
    """One figure of a table.

    Attributes:
        values: One for each seed; None where there is none.
        runs: What was measured.
        paper: The paper's figure, in the same unit.
        examples: For an accuracy in percent, on how many examples each seed was measured.
        key: The entry of the runs' results that the values are, if they are one.
        group: The layout or the rule, if that entry has a figure for each.
    """

    row: str
    column: str
    values: Sequence[float | None]
    runs: Sequence[Run]
    paper: float | None = None
    examples: int | None = None
    key: str = ""
    group: str | None = None

    @classmethod
    def of(
        cls,
        row: str,
        column: str,
        runs: Sequence[Run],
        key: str = "test_accuracy",
        paper: float | None = None,
        group: str | None = None,
    ) -> "Cell":
        """Takes an entry of each run's results. Accuracies become percentages."""

        def entries(name: str) -> list[Any]:
            if group is None:
                return [run.results.get(name) for run in runs]
            return [run.results.get(name, {}).get(group) for run in runs]

        if "accuracy" not in key:
            return cls(row, column, entries(key), runs, paper, key=key)
        values = [None if share is None else 100 * share for share in entries(key)]
        counts = filter(None, entries(key.replace("accuracy", "count")))
        return cls(row, column, values, runs, paper, min(counts, default=None), key, group)

    @classmethod
    def measured(cls, row: str, column: str, values: Iterable[Any], runs: Sequence[Run]) -> "Cell":
        """Takes a value for each of `sound(runs)`, and leaves a gap for those that diverged."""
        remaining = iter(values)
        return cls(row, column, [None if x.diverged else next(remaining) for x in runs], runs)

    def parts(self, grouping: str) -> list[list["Cell"]]:
        """Returns a test accuracy by `layout` or by `rule`, each after its validation accuracy."""
        if self.key != "test_accuracy":
            return []
        keys = (f"val_accuracy_by_{grouping}", f"test_accuracy_by_{grouping}")
        groups = {name for run in self.runs for key in keys for name in run.results.get(key, ())}
        return [
            [Cell.of(self.row, self.column, self.runs, key, group=group) for key in keys]
            for group in sorted(groups)
        ]

    @property
    def known(self) -> list[float]:
        return [value for value in self.values if value is not None and math.isfinite(value)]

    @property
    def mean(self) -> float | None:
        return statistics.fmean(self.known) if self.known else None

    @property
    def deviation(self) -> float | None:
        return statistics.stdev(self.known) if len(self.known) > 1 else None

    @property
    def diverged(self) -> int:
        return sum(run.diverged for run in self.runs)

    @property
    def interval(self) -> tuple[float, float] | None:
        """The 95% interval of the mean, unless there is only one seed and no count of examples.

        Student's t gives the luck of the seeds. All seeds are measured on the same examples, so
        it misses the luck of those, which Wilson's interval gives. The two add as variances do.
        """
        mean, seeds = self.mean, len(self.known)
        if mean is None or (seeds == 1 and not self.examples):
            return None
        by_seeds = 0.0
        if self.deviation:
            by_seeds = float(stdtrit(seeds - 1, 0.975)) * self.deviation / math.sqrt(seeds)
        if not self.examples:
            return mean - by_seeds, mean + by_seeds
        low, high = wilson_interval(mean / 100, self.examples)
        below, above = (math.hypot(by_seeds, 100 * end - mean) for end in (low, high))
        return max(0.0, mean - below), min(100.0, mean + above)

    def text(self, style: str) -> str:
        parts = [format(x, style) for x in (self.mean, self.deviation) if x is not None]
        text = " ± ".join(parts) or "none"
        if self.interval:
            low, high = self.interval
            text += f" [{low:{style}}, {high:{style}}]"
        if 0 < len(self.known) < len(self.values):
            text += f" in {len(self.known)} of {len(self.values)}"
        if self.diverged:
            text += f", {self.diverged} diverged"
        return text if self.paper is None else f"{text} (paper: {self.paper:g})"

    def record(self) -> dict[str, Any]:
        names = ("row", "column", "mean", "deviation", "interval", "examples", "paper")
        return {
            **{name: getattr(self, name) for name in names},
            "values": [value if value in self.known else None for value in self.values],
            "runs": [run.job.folder.path.name for run in self.runs],
        }
