"""The cells of a table whose dividers hold it together as one block of ink."""

from itertools import pairwise

import numpy as np

from serving.formats.pictures.sheet_geometry import (
    Block,
    Cell,
    Span,
    between,
    crossing,
    find_line,
    line_profile,
)


def dividers_cover(lines: list[Span]) -> bool:
    """Whether dividers are drawn over panels that touch, and so narrow the middle cells most."""
    widths = [between(*pair).size for pair in pairwise(lines)]
    return bool(lines[0].size == 0 and np.ptp(widths) > lines[1].size / 4)


def find_table(
    dark: np.ndarray, block: Block, rows: int, columns: int
) -> tuple[list[Span], list[Span]] | None:
    """Returns the lines round a table's rows and columns. Absent outer ones have no width."""
    sides = ((dark, block, rows), (dark.T, block.transposed(), columns))
    found = []
    for array, part, count in sides:
        profile, pitch = line_profile(array, part), part.height / count
        places, reach = part.top + pitch * np.arange(count + 1), 2 + pitch / 25
        lines = [find_line(profile, place - reach, place + reach) for place in places]
        if any(line is None or line.size > pitch / 6 for line in lines[1:-1]):
            return None
        found.append(lines)
    tables = []
    for (array, part, _), lines, across in zip(sides, found, found[::-1], strict=True):
        if lines[0] is None or lines[-1] is None:
            # Without a frame, the table ends where the dividers across it do.
            dividers = [int(line.middle) for line in across[1:-1] if line]
            if not dividers:
                return None
            along = array[:, dividers].mean(axis=1)
            level = float(np.median(along[part.top : part.bottom]) + part.of(array).min()) / 2
            inked = part.top + np.flatnonzero(along[part.top : part.bottom] > level)
            if not inked.size:
                return None
            for end, step in ((0, -1), (-1, 1)):
                edge = crossing(along, int(inked[end]), step, level)
                lines[end] = Span(edge, edge, round(edge), round(edge))
        tables.append([line for line in lines if line])
    return (tables[0], tables[1]) if all(map(_evenly_spaced, tables)) else None


def _evenly_spaced(lines: list[Span]) -> bool:
    """Whether the lines part equal cells, which those of a cropped table do not."""
    middles = np.array([line.middle for line in lines])
    even, pitch = np.linspace(middles[0], middles[-1], len(lines), retstep=True)
    return bool(abs(middles - even).max() < 0.7 + 0.015 * pitch + lines[1].size / 4)


def table_cells(rows: list[Span], columns: list[Span], drawn_over: bool) -> list[Cell]:
    def spans(lines: list[Span]) -> list[Span]:
        gaps = [between(*pair) for pair in pairwise(lines)]
        if not drawn_over:
            return gaps
        # RAVEN's own sheets put the dividers at 33% and 67%, two pixels off the panels' edges.
        edges = np.linspace(lines[0].middle, lines[-1].middle, len(lines)).tolist()
        return [gap._replace(start=edges[k], stop=edges[k + 1]) for k, gap in enumerate(gaps)]

    return [Cell(y, x) for y in spans(rows) for x in spans(columns)]
