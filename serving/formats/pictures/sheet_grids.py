"""Finds the cells of a sheet, whether dividers part them or each stands alone."""

import math
from collections.abc import Iterator
from itertools import chain

import numpy as np

from serving.formats.pictures.sheet_arranging import (
    Layout,
    equal_squares,
    holds,
    matrix_among,
    rows_of,
    with_candidates,
)
from serving.formats.pictures.sheet_edges import Edges, edge_readings
from serving.formats.pictures.sheet_geometry import (
    MIN_SIDE,
    Block,
    Cell,
    Span,
    alike,
    inside_frame,
    split,
)
from serving.formats.pictures.sheet_tables import dividers_cover, find_table, table_cells
from serving.formats.puzzle import MAX_CANDIDATES

# Faint frames need a low contrast to count as ink, and JPEG noise needs a high one.
_CONTRASTS = (12, 20, 32, 48, 72)
USUAL_COUNT = 8


def find_layout(grey: np.ndarray) -> Layout | None:
    """Returns the cells, if the picture's large blocks make exactly one puzzle."""
    layout = _search(grey)
    if layout or grey[0, 0] >= 243:
        return layout
    # An image viewer or a dark page may surround the picture.
    inner = abs(grey.astype(np.int16) - grey[0, 0]) > 12
    ys, xs = (np.flatnonzero(inner.mean(axis=axis) > 0.3).tolist() for axis in (1, 0))
    if ys and xs and (layout := _search(grey[ys[0] : ys[-1] + 1, xs[0] : xs[-1] + 1])):
        return Layout(*([Cell(y.moved(ys[0]), x.moved(xs[0])) for y, x in part] for part in layout))
    return None


def _search(grey: np.ndarray) -> Layout | None:
    dark, fullest = 255 - grey, None
    by_blocks = (
        _ruled(dark, blocks) or _apart(dark, blocks) for blocks in block_readings(grey, dark)
    )
    for layout in filter(None, chain(by_blocks, map(_by_edges, edge_readings(grey)))):
        if len(layout.candidates) >= USUAL_COUNT:
            return layout
        # At the wrong contrast only some candidates show.
        fullest = max(fullest or layout, layout, key=lambda x: len(x.candidates))
    return fullest


def block_readings(grey: np.ndarray, dark: np.ndarray) -> Iterator[list[Block]]:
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
    """Reads a matrix that dividers hold together. Logos and title bars are passed over."""
    side = max((min(block.height, block.width) for block in blocks), default=0) / 3
    large = [block for block in blocks if min(block.height, block.width) > side / 2]
    if side < MIN_SIDE or len(large) > MAX_CANDIDATES:
        return None
    square = (x for x in large if alike(x.height, x.width) and x.height > 1.9 * side)
    tables = [(x, table) for x in square if (table := find_table(dark, x, 3, 3))]
    if not tables:
        return None
    first, matrix = min(tables, key=lambda found: found[0].top + found[0].left)
    later = [x for x in large if x.top >= first.bottom or x.left >= first.right]
    found = [layout for second in later if (layout := _two_tables(dark, first, matrix, second))]
    if found:
        # What else is as large as a row of candidates may be one, or another puzzle.
        return found[0] if sum(min(x.height, x.width) > 0.8 * side for x in later) < 2 else None
    cells = table_cells(*matrix, dividers_cover(matrix[1]))
    framed = [cell for block in later if (cell := inside_frame(dark, block))]
    return with_candidates(cells, framed) if len(framed) == len(later) else None


def _two_tables(
    dark: np.ndarray, first: Block, matrix: tuple[list[Span], list[Span]], second: Block
) -> Layout | None:
    drawn_over = dividers_cover(matrix[1])
    # Lines within the panels also fit a finer table, so the size nearest the matrix's wins.
    ratios = {rows: second.height / rows / (first.height / 3) for rows in range(1, 9)}
    for rows in sorted(ratios, key=lambda rows: abs(math.log(ratios[rows]))):
        columns = round(second.width / second.height * rows)
        plausible = 0.6 < ratios[rows] < 1.4 and 2 <= rows * columns <= MAX_CANDIDATES
        if plausible and (options := find_table(dark, second, rows, columns)):
            layout = Layout(table_cells(*matrix, drawn_over), table_cells(*options, drawn_over))
            return layout if all(map(equal_squares, layout)) else None
    return None


def _by_edges(edges: Edges) -> Layout | None:
    """Takes the largest squares that make a matrix, and the most that lie outside it."""
    groups = edges.squares()
    matrix = next(filter(None, (matrix_among(group) for group in groups if len(group) >= 8)), None)
    if matrix is None:
        return None
    large = (group for group in groups if group[0].y.size > 0.35 * matrix[0].y.size)
    rest = max((_outside(matrix, group) for group in large), key=len)
    if len({len(row) for row in rows_of(rest)}) != 1 or edges.go_on(rest):
        return None
    # A few that stand far apart are more likely what is left of a full row.
    spread = np.ptp([cell.x.middle for cell in rest]) / rest[0].x.size
    return (
        with_candidates(matrix, rest)
        if len(rest) >= USUAL_COUNT or spread < 2 * len(rows_of(rest)[0]) - 2
        else None
    )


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
    matrix = matrix_among(cells) if len(cells) >= 10 else None
    if matrix is None or not all(holds(matrix[8], *stray) for stray in strays):
        return None
    return with_candidates(matrix, _outside(matrix, cells))


def _outside(matrix: list[Cell], cells: list[Cell]) -> list[Cell]:
    return [c for c in cells if not any(holds(m, c.y.middle, c.x.middle) for m in matrix)]
