"""Finds the cells of a sheet, whether dividers part them or each stands alone."""

import math
from collections.abc import Iterator
from itertools import chain

import numpy as np

from serving.formats.puzzle import MAX_CANDIDATES
from serving.formats.sheet_arranging import (
    Layout,
    equal_squares,
    holds,
    matrix_among,
    rows_of,
    with_candidates,
)
from serving.formats.sheet_edges import Edges, edge_readings
from serving.formats.sheet_geometry import (
    MIN_SIDE,
    Block,
    alike,
    inside_frame,
    split,
)
from serving.formats.sheet_tables import dividers_cover, find_table, table_cells

# Faint frames need a low contrast to count as ink, and JPEG noise needs a high one.
_CONTRASTS = (12, 20, 32, 48, 72)
USUAL_COUNT = 8


def find_layout(grey: np.ndarray) -> Layout | None:
    """Returns the cells, if the picture's large blocks make exactly one puzzle."""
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
    """Reads two blocks that dividers hold together: the matrix, and the candidates."""
    side = max((min(block.height, block.width) for block in blocks), default=0) / 3
    large = [block for block in blocks if min(block.height, block.width) > side / 2]
    if len(large) != 2 or side < MIN_SIDE:
        return None
    first, second = sorted(large, key=lambda block: block.top + block.left)
    if second.bottom <= first.top or second.right <= first.left:
        return None
    if (matrix := find_table(dark, first, 3, 3)) is None:
        return None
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
    outside = [
        [c for c in group if not any(holds(m, c.y.middle, c.x.middle) for m in matrix)]
        for group in groups
        if group[0].y.size > 0.35 * matrix[0].y.size
    ]
    rest = max(outside, key=len)
    whole = len({len(row) for row in rows_of(rest)}) == 1 and not edges.go_on(rest)
    return with_candidates(matrix, rest) if whole else None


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
    rest = [c for c in cells if not any(holds(m, c.y.middle, c.x.middle) for m in matrix)]
    return with_candidates(matrix, rest)
