"""Where the panels lie, in the user's words, for a picture whose grid cannot be found."""

import math
import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from serving.common.errors import UserError
from serving.formats.pictures.geometry import Cell, Span
from serving.formats.pictures.picture import Picture
from serving.formats.puzzle import MATRIX_SHAPES, MAX_CANDIDATES

EXAMPLE = "context=80,0,560,480 candidates=0,500,640,820 rows=2 columns=4"
#: How many numbers each key may have.
_KEYS = {"context": (4,), "candidates": (4,), "side": (1, 2), "matrix": (2,)}
_KEYS |= dict.fromkeys(("rows", "columns", "count"), (1,))
_LEAST_SIDE = 16
#: The share of a panel's side that a frame or divider may cover.
_RIM = 0.04


@dataclass(frozen=True)
class Grid:
    """Two boxes of evenly spread panels, in the pixels of the upright picture.

    Attributes:
        context: The left, top, right and bottom of the matrix; empty for the whole picture.
        candidates: Likewise, of the candidates.
        rows: Of the candidates.
        columns: Of the candidates.
        count: How many candidates there are, if the last row is not full.
        side: A panel's side, where panels do not touch; or the context's, then the candidates'.
        matrix: The matrix's rows and columns, if they are not to be found from the picture.
    """

    context: tuple[int, ...] = ()
    candidates: tuple[int, ...] = ()
    rows: int = 2
    columns: int = 4
    count: int | None = None
    side: tuple[int, ...] = ()
    matrix: tuple[int, ...] = ()

    @classmethod
    def parse(cls, text: str) -> Self:
        """Reads `KEY=NUMBERS` pairs, parted by spaces or semicolons."""
        given: dict = {}
        for pair in re.sub(
            r" ?([=,]) ?", r"\1", " ".join(text.lower().replace(";", " ").split())
        ).split():
            key, _, value = pair.partition("=")
            numbers = value.split(",")
            whole = all(re.fullmatch("[0-9]{1,6}", number) for number in numbers)
            if not whole or key in given or len(numbers) not in _KEYS.get(key, ()):
                raise UserError(f'grid: cannot read {pair[:40]!r}; write it like "{EXAMPLE}"')
            given[key] = int(value) if _KEYS[key] == (1,) else tuple(map(int, numbers))
        return cls(**given)

    def __post_init__(self) -> None:
        cells = self.rows * self.columns
        if not 1 <= (cells if self.count is None else self.count) <= cells <= MAX_CANDIDATES:
            raise UserError(
                f"grid: rows times columns must be from 1 to {MAX_CANDIDATES}, and count no more; "
                "correct them"
            )
        if self.matrix and self.matrix not in MATRIX_SHAPES.values():
            raise UserError("grid: matrix must be 2,2 or 2,3 or 3,3; give its rows and columns")

    def scaled_to(self, picture: Picture) -> Self:
        """Returns the grid in the pixels of a picture that was scaled down as it was decoded."""
        scale = picture.to_given.diagonal()[:2].max()
        context, candidates, side = (
            tuple(int(length / scale) for length in lengths)
            for lengths in (self.context, self.candidates, self.side)
        )
        return replace(self, context=context, candidates=candidates, side=side)

    def context_cells(self, grey: np.ndarray, source: str) -> list[Cell]:
        left, top, right, bottom = self.context or (0, 0, *grey.shape[::-1])
        is_wide = 1.3 * (bottom - top) < right - left
        rows, columns = self.matrix or ((2, 3) if is_wide else (3, 3))
        name = f"{source}: the context's box"
        return _cells(grey, self.context, rows, columns, self.side[:1], name)

    def candidate_cells(self, grey: np.ndarray, source: str) -> list[Cell]:
        name = f"{source}: the candidates' box"
        cells = _cells(grey, self.candidates, self.rows, self.columns, self.side[-1:], name)
        return cells[: self.count]


def checked_box(box: tuple[int, ...], width: int, height: int, name: str) -> tuple[int, ...]:
    """Returns the box, or the whole picture if there is none."""
    left, top, right, bottom = box or (0, 0, width, height)
    if not (0 <= left < right <= width and 0 <= top < bottom <= height):
        raise UserError(
            f"{name} is not within the picture's {width} x {height} pixels; "
            "give its left, top, right and bottom"
        )
    return left, top, right, bottom


def _cells(
    grey: np.ndarray,
    box: tuple[int, ...],
    rows: int,
    columns: int,
    side: tuple[int, ...],
    name: str,
) -> list[Cell]:
    height, width = grey.shape
    left, top, right, bottom = checked_box(box, width, height, name)
    tall, wide = (bottom - top) / rows, (right - left) / columns
    if side and side[0] > min(tall, wide):
        raise UserError(f"{name} has no room for {rows} x {columns} such panels; correct the grid")
    tall, wide = side * 2 or (tall, wide)
    if min(tall, wide) < _LEAST_SIDE or max(tall, wide) > 1.25 * min(tall, wide):
        raise UserError(
            f"{name} gives panels of {wide:.0f} x {tall:.0f} pixels, not squares of "
            f"{_LEAST_SIDE} or more; correct the box, the rows and columns, or the side"
        )
    return [
        _clear_of_lines(grey, y, y + tall, x, x + wide)
        for y in np.linspace(top, bottom - tall, rows).tolist()
        for x in np.linspace(left, right - wide, columns).tolist()
    ]


def _clear_of_lines(grey: np.ndarray, top: float, bottom: float, left: float, right: float) -> Cell:
    """Returns this cell, whose clean pixels leave out any line along its edges."""
    rows, columns = slice(round(top), round(bottom)), slice(round(left), round(right))
    part = grey[rows, columns]

    def span(start: float, stop: float, pixels: slice, lines: np.ndarray) -> Span:
        reach, depths = math.ceil(_RIM * len(lines)), []
        for edge in (lines[:reach], lines[: -reach - 1 : -1]):
            greys = np.percentile(edge, 80, axis=1)
            depths.append(int(np.flatnonzero(greys < greys.max() - 24).max(initial=-1)) + 1)
        return Span(start, stop, pixels.start + depths[0], pixels.stop - depths[1])

    return Cell(span(top, bottom, rows, part), span(left, right, columns, part.T))
