"""The studies' plots: every seed, the mean and the paper's figure."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from training.studies.cells import Cell


def dot_chart(
    cells: Sequence[Cell], label: str, *, floor: float | None = None, chance: float | None = None
) -> Figure:
    """Draws a panel for each column.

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


def draw_curve(axes: Axes, cells: Mapping[Any, Cell], marker: str = "o", **style: Any) -> None:
    """Joins the cells' means, with bars of one standard deviation."""
    means = [math.nan if cell.mean is None else cell.mean for cell in cells.values()]
    bars = [cell.deviation or 0 for cell in cells.values()]
    axes.errorbar(list(cells), means, bars, marker=marker, capsize=3, **style)
