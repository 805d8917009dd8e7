"""What a study found, as tables in several formats and as a plot."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from filelock import FileLock
from matplotlib.figure import Figure

from serving.common.csv_output import as_row
from training.common.writing import replacing, write_json, write_text
from training.studies.cells import Cell, breakdowns
from training.studies.lab import Run
from training.studies.markup import Line, Table, latex, markdown

FORMAT_VERSION = 1
_LEGEND = "Each cell gives the seeds' mean ± their standard deviation, and the 95% interval."
_OTHER_SETTING = (
    " A paper's figure is for its own data, model size and length of training, so it is context "
    "and no like-for-like comparison."
)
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
            main, details = self._main_table(), list(self._detail_tables())
            write_text(paths["md"], "\n".join(map(markdown, [main, *details])))
            long_tables = [latex(table, long=True) for table in details]
            write_text(paths["tex"], "\n".join([_LATEX_START, latex(main), *long_tables]))
            write_text(paths["csv"], "".join(map(as_row, [_CSV_HEADINGS, *self._csv_rows()])))
        return list(paths.values())

    def _main_table(self) -> Table:
        columns = list(dict.fromkeys(cell.column for cell in self.cells))
        lines = []
        for row in dict.fromkeys(cell.row for cell in self.cells):
            own = {cell.column: cell for cell in self.cells if cell.row == row}
            supervision = _supervision([run for cell in own.values() for run in cell.runs])
            seeds = ", ".join(dict.fromkeys(str(len(cell.values)) for cell in own.values()))
            texts = [own[name].text(self.style) if name in own else "" for name in columns]
            lines.append(Line([row, supervision], [seeds, *texts]))
        quotes = any(cell.paper is not None for cell in self.cells)
        caption = f"{self.title}. {_LEGEND}{_OTHER_SETTING if quotes else ''}"
        return Table(caption, ["", "supervision", "seeds", *columns], lines)

    def _detail_tables(self) -> Iterator[Table]:
        for grouping, parts in breakdowns(self.cells).items():
            lines = []
            for part in parts:
                figures = []
                for cell in (part.validation, part.test):
                    figures += [cell.text(".1f"), str(cell.examples or 0)]
                lines.append(Line([part.setting, part.group], figures))
            headings = ["", grouping, "validation", "puzzles", "test", "puzzles"]
            yield Table(f"Accuracy by {grouping}, %", headings, lines)

    def _csv_rows(self) -> Iterator[list[object]]:
        for cell in self.cells:
            yield _csv_row(cell)
        for grouping, parts in breakdowns(self.cells).items():
            for part in parts:
                for cell in (part.validation, part.test):
                    yield _csv_row(cell, grouping, part.group)

    def _record(self, command: str) -> dict[str, Any]:
        runs = {run.job.folder.path.name: run for cell in self.cells for run in cell.runs}
        return {
            "format_version": FORMAT_VERSION,
            "title": self.title,
            "command": command,
            "cells": [cell.record() for cell in self.cells],
            "runs": {name: _provenance(run) for name, run in runs.items()},
        }


def _csv_row(cell: Cell, grouping: str = "", group: str = "") -> list[object]:
    measure = (cell.key or "").removesuffix(f"_by_{grouping}")
    regimes = " ".join(dict.fromkeys(run.regime or "" for run in cell.runs))
    return [
        *(cell.row, cell.column, measure, grouping, group, regimes, _supervision(cell.runs)),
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


def dot_chart(
    cells: Sequence[Cell], label: str, *, floor: float | None = None, chance: float | None = None
) -> Figure:
    """Draws every seed, the mean and the paper's figure, in a panel for each column.

    Args:
        cells: The table.
        label: The unit.
        floor: If given, the scale is logarithmic, and smaller values are drawn at this one.
        chance: Where to draw a dotted line.
    """
    rows, columns = (list(dict.fromkeys(getattr(x, k) for x in cells)) for k in ("row", "column"))
    names = max(2.4, 0.085 * max(map(len, rows)))  # inches
    size = (names + 2.4 * max(len(columns), 2), 1.5 + 0.36 * len(rows))
    figure = Figure(figsize=size, layout="constrained")
    panels = figure.subplots(1, len(columns), sharex=True, sharey=True, squeeze=False)[0]
    marks = {}
    for cell in cells:
        axes, row = panels[columns.index(cell.column)], rows.index(cell.row)
        series: dict[str, Any] = {
            "a seed": (cell.known, {"marker": "o", "ms": 5, "alpha": 0.45, "color": "C0"}),
            "mean": ([cell.mean], {"marker": "|", "ms": 15, "mew": 2, "color": "navy"}),
            "paper": ([cell.paper], {"marker": "D", "ms": 6, "mfc": "none", "color": "C3"}),
        }
        for name, (values, style) in series.items():
            if shown := [max(x, floor) if floor else x for x in values if x is not None]:
                (marks[name],) = axes.plot(shown, [row] * len(shown), ls="", **style)
    for axes, column in zip(panels, columns, strict=True):
        axes.set(title=column, xlabel=label, xscale="log" if floor else "linear")
        axes.grid(axis="y", color="0.92")
        if chance:
            marks["chance"] = axes.axvline(chance, color="grey", ls=":")
    panels[0].set_yticks(range(len(rows)), rows, parse_math=False)
    panels[0].set_ylim(len(rows) - 0.5, -0.5)
    figure.legend(marks.values(), marks, loc="outside lower center", ncols=4, frameon=False)
    return figure
