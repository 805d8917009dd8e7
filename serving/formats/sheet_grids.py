"""Finds the cells of a sheet, whether dividers part them or each stands alone."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from serving.formats.puzzle import MAX_CANDIDATES
from serving.formats.sheet_geometry import (
    MIN_SIDE,
    Block,
    Cell,
    Span,
    alike,
    between,
    crossing,
    find_line,
    inside_frame,
    line_profile,
    split,
)

# Faint frames need a low contrast to count as ink, and JPEG noise needs a high one.
_CONTRASTS = (12, 20, 32, 48, 72)


class Layout(NamedTuple):
    """The nine cells of the matrix and those of the candidates, in reading order."""

    matrix: list[Cell]
    candidates: list[Cell]


def find_layout(grey: np.ndarray) -> Layout | None:
    """Returns the cells, if the picture's large blocks make exactly one puzzle."""
    dark = 255 - grey
    for blocks in _readings(grey, dark):
        if layout := _ruled(dark, blocks) or _apart(dark, blocks):
            return layout
    return None


def _readings(grey: np.ndarray, dark: np.ndarray) -> Iterator[list[Block]]:
    """Yields the picture's blocks under each guess at what is page and what is ink."""
    rim = int(np.median(np.concatenate([grey[0], grey[-1], grey[:, 0], grey[:, -1]])))
    for page in (255, rim) if rim < 250 else (255,):
        for contrast in _CONTRASTS:
            ink = (grey < max(page - contrast, 0)) | (grey > min(page + contrast, 255))
            blocks = split(ink, Block(0, grey.shape[0], 0, grey.shape[1]))
            for _ in range(3):  # A border may run round the page, and another round each grid.
                yield blocks
                opened = [part for block in blocks for part in _opened(dark, ink, block)]
                if opened == blocks:
                    break
                blocks = opened


def _opened(dark: np.ndarray, ink: np.ndarray, block: Block) -> list[Block]:
    large = min(block.height, block.width) >= MIN_SIDE and block.width > dark.shape[1] / 3
    inside = inside_frame(dark, block) if large else None
    return split(ink, inside.clean) if inside else [block]


def _ruled(dark: np.ndarray, blocks: list[Block]) -> Layout | None:
    """Reads two blocks that dividers hold together: the matrix, and the candidates."""
    side = max((min(block.height, block.width) for block in blocks), default=0) / 3
    large = [block for block in blocks if min(block.height, block.width) > side / 2]
    if len(large) != 2 or side < MIN_SIDE:
        return None
    first, second = sorted(large, key=lambda block: block.top + block.left)
    if second.bottom <= first.top or second.right <= first.left:
        return None
    if (matrix := _table(dark, first, 3, 3)) is None:
        return None
    # Dividers are either drawn over panels that touch, or take room of their own. Only in the
    # second case is the middle cell as wide between them as the outer ones.
    rules = matrix[1]
    widths = [between(*pair).size for pair in pairwise(rules)]
    drawn_over = rules[0].size == 0 and np.ptp(widths) > rules[1].size / 4
    # Lines within the panels also fit a finer table, so the size nearest the matrix's wins.
    ratios = {rows: second.height / rows / (first.height / 3) for rows in range(1, 9)}
    for rows in sorted(ratios, key=lambda rows: abs(math.log(ratios[rows]))):
        columns = round(second.width / second.height * rows)
        plausible = 0.6 < ratios[rows] < 1.4 and 2 <= rows * columns <= MAX_CANDIDATES
        if plausible and (options := _table(dark, second, rows, columns)):
            layout = Layout(_cells(*matrix, drawn_over), _cells(*options, drawn_over))
            return layout if all(map(_equal_squares, layout)) else None
    return None


def _table(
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


def _cells(rows: list[Span], columns: list[Span], drawn_over: bool) -> list[Cell]:
    def spans(lines: list[Span]) -> list[Span]:
        gaps = [between(*pair) for pair in pairwise(lines)]
        if not drawn_over:
            return gaps
        # RAVEN's own sheets put the dividers at 33% and 67%, two pixels off the panels' edges.
        edges = np.linspace(lines[0].middle, lines[-1].middle, len(lines)).tolist()
        return [gap._replace(start=edges[k], stop=edges[k + 1]) for k, gap in enumerate(gaps)]

    return [Cell(y, x) for y in spans(rows) for x in spans(columns)]


def _equal_squares(cells: list[Cell]) -> bool:
    sizes = [span.size for cell in cells for span in cell]
    clean = min(span.last - span.first for cell in cells for span in cell)
    return min(sizes) >= MIN_SIDE and alike(min(sizes), max(sizes)) and clean > 0.8 * max(sizes)


def _apart(dark: np.ndarray, blocks: list[Block]) -> Layout | None:
    """Reads panels that are blocks of their own, each in a frame or on a darker page."""
    if len(blocks) < 10:
        return None
    side = sorted(min(block.height, block.width) for block in blocks)[-8]
    if side < MIN_SIDE:
        return None
    cells, strays = [], []
    for block in blocks:
        if min(block.height, block.width) < 0.3 * side:  # Text, or the last sliver of a panel.
            at_edge = block.bottom == dark.shape[0] or block.right == dark.shape[1]
            if at_edge and alike(max(block.height, block.width), side):
                return None
        elif cell := inside_frame(dark, block):
            cells.append(cell)
        else:
            strays.append(((block.top + block.bottom) / 2, (block.left + block.right) / 2))
    matrix = _matrix(cells) if len(cells) >= 10 else None
    if matrix is None or not all(_holds(matrix[8], *stray) for stray in strays):
        return None
    rest = [c for c in cells if not any(_holds(m, c.y.middle, c.x.middle) for m in matrix)]
    below = all(cell.y.start > matrix[8].y.stop for cell in rest)
    beside = all(cell.x.start > matrix[8].x.stop for cell in rest)
    if not (2 <= len(rest) <= MAX_CANDIDATES and (below or beside)):
        return None
    rows = _rows(rest)
    steps = [b.x.middle - a.x.middle for row in rows for a, b in pairwise(row)] or [0]
    full = all(len(row) == len(rows[0]) for row in rows[:-1]) and len(rows[-1]) <= len(rows[0])
    layout = Layout(matrix, [cell for row in rows for cell in row])
    even = alike(min(steps), max(steps))
    return layout if full and even and all(map(_equal_squares, layout)) else None


def _matrix(cells: list[Cell]) -> list[Cell] | None:
    """Returns the 3 x 3 cells at the top left. The last need not be drawn."""
    corner = min(cells, key=lambda cell: cell.y.start + cell.x.start)
    y, x = corner.y.middle, corner.x.middle
    top = sorted((c for c in cells if _holds(c, y, c.x.middle)), key=lambda c: c.x.start)[:3]
    left = sorted((c for c in cells if _holds(c, c.y.middle, x)), key=lambda c: c.y.start)[:3]
    for centres in ([c.x.middle for c in top], [c.y.middle for c in left]):
        if len(centres) < 3 or not alike(*np.diff(centres)):
            return None
    matrix: list[Cell] = []
    for place in (Cell(row.y, column.x) for row in left for column in top):
        there = [c for c in cells if max(abs(np.subtract(c, place)[:, 0])) < place.x.size / 10]
        if not there and len(matrix) < 8:
            return None
        matrix.append(there[0] if there else place)
    return matrix


def _holds(cell: Cell, y: float, x: float) -> bool:
    return cell.y.start < y < cell.y.stop and cell.x.start < x < cell.x.stop


def _rows(cells: list[Cell]) -> list[list[Cell]]:
    rows: list[list[Cell]] = []
    for cell in sorted(cells, key=lambda cell: cell.y.start):
        if not rows or cell.y.start > rows[-1][0].y.middle:
            rows.append([])
        rows[-1].append(cell)
    return [sorted(row, key=lambda cell: cell.x.start) for row in rows]
