"""What a study found, as a table, a JSON file and a plot."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from training.common.writing import replacing, write_json
from training.studies.lab import Run

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Cell:
    """One figure of a table.

    Attributes:
        values: One for each seed; None where there is none.
        runs: What was measured.
        paper: The paper's figure, in the same unit.
    """

    row: str
    column: str
    values: Sequence[float | None]
    runs: Sequence[Run]
    paper: float | None = None

    @classmethod
    def of(
        cls, row: str, column: str, runs: Sequence[Run], key: str, paper: float | None = None
    ) -> "Cell":
        """Takes an entry of each run's results. Accuracies become percentages."""
        scale = 100 if key.endswith("accuracy") else 1
        values = [None if run.diverged else scale * run.results[key] for run in runs]
        return cls(row, column, values, runs, paper)

    @property
    def known(self) -> list[float]:
        return [value for value in self.values if value is not None and math.isfinite(value)]

    @property
    def mean(self) -> float | None:
        return statistics.fmean(self.known) if self.known else None

    @property
    def deviation(self) -> float | None:
        return statistics.stdev(self.known) if len(self.known) > 1 else None

    def text(self, style: str) -> str:
        parts = [format(x, style) for x in (self.mean, self.deviation) if x is not None]
        text = " ± ".join(parts) or "none"
        if 0 < len(self.known) < len(self.values):
            text += f" in {len(self.known)} of {len(self.values)}"
        if diverged := sum(run.diverged for run in self.runs):
            text += f", {diverged} diverged"
        return text if self.paper is None else f"{text} (paper: {self.paper:g})"

    def record(self) -> dict[str, Any]:
        names = ("row", "column", "mean", "deviation", "paper")
        return {
            **{name: getattr(self, name) for name in names},
            "values": [value if value in self.known else None for value in self.values],
            "runs": [run.job.folder.path.name for run in self.runs],
        }


@dataclass(frozen=True)
class Findings:
    """A table and its plot.

    Attributes:
        title: What the cells hold, with the unit.
        style: How a number is formatted.
    """

    title: str
    cells: Sequence[Cell]
    figure: Figure
    style: str = ".1f"

    def table(self) -> str:
        """Returns Markdown: the mean and the standard deviation over the seeds."""
        columns = list(dict.fromkeys(cell.column for cell in self.cells))
        lines = [["", "seeds", *columns], ["---"] * (2 + len(columns))]
        for row in dict.fromkeys(cell.row for cell in self.cells):
            own = {cell.column: cell for cell in self.cells if cell.row == row}
            seeds = ", ".join(dict.fromkeys(str(len(cell.values)) for cell in own.values()))
            texts = [own[name].text(self.style) if name in own else "" for name in columns]
            lines.append([row, seeds, *texts])
        return "\n".join([self.title, "", *(f"| {' | '.join(line)} |" for line in lines), ""])

    def write(self, stem: Path, command: str) -> tuple[Path, Path]:
        """Writes `stem.json` and `stem.png`."""
        record, plot = (stem.with_name(f"{stem.name}.{suffix}") for suffix in ("json", "png"))
        runs = {run.job.folder.path.name: run for cell in self.cells for run in cell.runs}
        content = {
            "format_version": FORMAT_VERSION,
            "title": self.title,
            "command": command,
            "cells": [cell.record() for cell in self.cells],
            "runs": {name: _provenance(run) for name, run in runs.items()},
        }
        write_json(record, content)
        with replacing(plot) as file:
            self.figure.savefig(file, format="png", dpi=110)
        return record, plot


def _provenance(run: Run) -> dict[str, Any]:
    config = run.job.config
    kept = ("supervision", "training_examples", "training_seconds", "hardware")
    return {
        "command": config.command,
        "data": config.data,
        "seed": config.seed,
        "pretraining": run.job.pretraining.folder.path.name if run.job.pretraining else None,
        **(run.results if run.diverged else {key: run.results[key] for key in kept}),
    }
