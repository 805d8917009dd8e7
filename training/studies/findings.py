"""What a study found, as tables in several formats and as a plot."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, Self

from filelock import FileLock
from matplotlib.figure import Figure

from serving.common.csv_output import as_row
from training.common.writing import replacing, write_json, write_text
from training.studies.cells import Cell
from training.studies.charts import dot_chart
from training.studies.lab import Run
from training.studies.markup import Table, latex, markdown

FORMAT_VERSION = 1
_LEGEND = "Each cell gives the seeds' mean ± their standard deviation, and the 95% interval."
_OTHER_SETTING = (
    " A paper's figure is for its own data, model size and length of training, so it is context "
    "and no like-for-like comparison."
)
_GROUPINGS = ("layout", "rule")
_LATEX_START = "% Needs \\usepackage{booktabs,longtable}\n"
_CSV_HEADINGS = (
    *("row", "column", "measure", "by", "group", "regime", "supervision", "seeds", "diverged"),
    *("examples", "mean", "deviation", "low", "high", "paper"),
)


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

    @classmethod
    def of_accuracy(cls, title: str, cells: Sequence[Cell], chance: float | None = None) -> Self:
        return cls(title, cells, dot_chart(cells, "accuracy, %", chance=chance))

    def table(self) -> str:
        """Returns the main table as Markdown."""
        return markdown(self._main_table())

    def write(self, stem: Path, command: str) -> list[Path]:
        """Writes `stem.json`, `.png`, `.md`, `.tex` and `.csv`, and returns their paths."""
        paths = {x: stem.with_name(f"{stem.name}.{x}") for x in ("json", "png", "md", "tex", "csv")}
        # Processes that share a study end together, and would write to the same partial files.
        with FileLock(stem.with_name(f".{stem.name}.lock")):
            write_json(paths["json"], self._record(command))
            with replacing(paths["png"]) as file:
                self.figure.savefig(file, format="png", dpi=110)
            main = self._main_table()
            details = [table for table in map(self._table_by, _GROUPINGS) if table.rows]
            write_text(paths["md"], "\n".join(map(markdown, [main, *details])))
            long_tables = [latex(table, long=True) for table in details]
            write_text(paths["tex"], "\n".join([_LATEX_START, latex(main), *long_tables]))
            write_text(paths["csv"], self._csv())
        return list(paths.values())

    def _main_table(self) -> Table:
        columns = list(dict.fromkeys(cell.column for cell in self.cells))
        lines = []
        for row in dict.fromkeys(cell.row for cell in self.cells):
            own = {cell.column: cell for cell in self.cells if cell.row == row}
            supervision = _supervision([run for cell in own.values() for run in cell.runs])
            seeds = ", ".join(dict.fromkeys(str(len(cell.values)) for cell in own.values()))
            texts = [own[name].text(self.style) if name in own else "" for name in columns]
            lines.append([row, supervision, seeds, *texts])
        quotes = any(cell.paper is not None for cell in self.cells)
        caption = f"{self.title}. {_LEGEND}{_OTHER_SETTING if quotes else ''}"
        return Table(caption, ["", "supervision", "seeds", *columns], lines)

    def _table_by(self, grouping: str) -> Table:
        tested, lines = [cell.row for cell in self.cells if cell.key == "test_accuracy"], []
        for cell in self.cells:
            setting = cell.row if tested.count(cell.row) == 1 else f"{cell.row}, {cell.column}"
            for pair in cell.parts(grouping):
                figures = [x for part in pair for x in (part.text(".1f"), str(part.examples or 0))]
                lines.append([setting, str(pair[0].group), *figures])
        headings = ["", grouping, "validation", "puzzles", "test", "puzzles"]
        return Table(f"Accuracy by {grouping}, %", headings, lines)

    def _csv(self) -> str:
        pairs = [pair for by in _GROUPINGS for cell in self.cells for pair in cell.parts(by)]
        return "".join(map(as_row, [_CSV_HEADINGS, *map(_csv_row, chain(self.cells, *pairs))]))

    def _record(self, command: str) -> dict[str, Any]:
        runs = {run.job.folder.path.name: run for cell in self.cells for run in cell.runs}
        return {
            "format_version": FORMAT_VERSION,
            "title": self.title,
            "command": command,
            "cells": [cell.record() for cell in self.cells],
            "runs": {name: _provenance(run) for name, run in runs.items()},
        }


def _csv_row(cell: Cell) -> list[object]:
    measure, _, by = cell.key.partition("_by_")
    regimes = " ".join(dict.fromkeys(run.regime or "" for run in cell.runs))
    return [
        *(cell.row, cell.column, measure, by, cell.group, regimes, _supervision(cell.runs)),
        *(len(cell.values), cell.diverged, cell.examples, cell.mean, cell.deviation),
        *(cell.interval or (None, None)),
        cell.paper,
    ]


def _supervision(runs: Sequence[Run]) -> str:
    return ", ".join(dict.fromkeys(filter(None, (run.results.get("supervision") for run in runs))))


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
