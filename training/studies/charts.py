"""The plots that several studies draw from their cells."""

from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure

from training.data.sprites.pairs import ATTRIBUTES
from training.studies.cells import Cell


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


def dimension_chart(cells: list[Cell], panels: dict[str, str], label: str) -> Figure:
    """Draws a curve for each attribute. `panels` has each title, and what ends its rows' names."""
    from keras_relational import analysis

    figure = Figure(figsize=(9, 3.6), layout="constrained")
    row_of_axes = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (title, suffix) in zip(row_of_axes, panels.items(), strict=True):
        curves = {
            name: {int(x.column): x.known for x in cells if x.row == name + suffix and x.known}
            for name in ATTRIBUTES
        }
        analysis.plot_hausdorff(curves, axes)
        axes.set(title=title, ylabel=label)
    return figure
