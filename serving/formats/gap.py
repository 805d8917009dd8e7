"""Moves a matrix's gap to its last cell, which is the only one that the solvers complete."""

from dataclasses import replace

import numpy as np

from serving.formats.puzzle import MATRIX_SHAPES, Puzzle

REORDERED = (
    "the gap is in a middle row or column, so the solver saw them in another order; "
    "it may have missed a rule that goes step by step"
)


def with_gap(puzzle: Puzzle, gap: int | None) -> Puzzle:
    """Says which cell is empty, and warns if moving it would break the order of the others."""
    count = len(puzzle.context)
    if gap in (None, count):
        return puzzle
    shape = MATRIX_SHAPES[count]
    places = zip(divmod(gap or 0, shape[1]), shape, strict=True)
    is_inner = any(0 < place < length - 1 for place, length in places)
    return replace(puzzle, gap=gap, warnings=puzzle.warnings + (REORDERED,) * is_inner)


def gap_last(puzzle: Puzzle) -> Puzzle:
    """Reorders whole rows and columns, so that each keeps its panels. No panel is mirrored."""
    if puzzle.gap is None:
        return puzzle
    (rows, columns), count = puzzle.matrix_shape, len(puzzle.context)
    row, column = divmod(puzzle.gap, columns)
    cells = np.add.outer(columns * _ending_with(row, rows), _ending_with(column, columns)).ravel()
    order = (cells - (cells > puzzle.gap))[:-1]
    colours = puzzle.colours
    if colours is not None:
        colours = np.concatenate([colours[order], colours[count:]])
    return replace(puzzle, context=puzzle.context[order], colours=colours, gap=None, outlines=None)


def _ending_with(place: int, length: int) -> np.ndarray:
    """Backwards, a progression is still one. From the middle, only one that wraps round is."""
    return np.roll(np.arange(length), -1 - place) if place else np.arange(length)[::-1]
