"""Where the panels lie, in the user's words, for a picture whose grid cannot be found."""

import math
import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from serving.common.errors import UserError
from serving.formats.pictures.cutout import Cutout
from serving.formats.pictures.geometry import rectangle
from serving.formats.pictures.loose_panels import unframed
from serving.formats.pictures.paper import evenly_lit
from serving.formats.pictures.picture import Picture
from serving.formats.puzzle import MATRIX_SHAPES, MAX_CANDIDATES

EXAMPLE = "context=80,0,560,480 candidates=0,500,640,820 rows=2 columns=4"
#: How many numbers each key may have.
_KEYS = {"context": (4,), "candidates": (4,), "side": (1, 2), "matrix": (2,)}
_KEYS |= dict.fromkeys(("rows", "columns", "count"), (1,))
_LEAST_SIDE = 16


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
        text = " ".join(text.lower().replace(";", " ").split())
        for pair in re.sub(" ?([=,]) ?", r"\1", text).split():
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


class StatedBox:
    """What a grid says of the matrix, or of the candidates, in one picture."""

    def __init__(self, grid: Grid, is_matrix: bool, picture: Picture, source: str) -> None:
        self._grid, self._is_matrix, self._picture = grid, is_matrix, picture
        self._name = source + (": the context's box" if is_matrix else ": the candidates' box")
        box, (width, height) = grid.context if is_matrix else grid.candidates, picture.given_size
        #: The top left and the bottom right, as x and y.
        self.corners = start, stop = np.reshape(box or (0, 0, width, height), (2, 2))
        if not ((start >= 0) & (start < stop) & (stop <= (width, height))).all():
            raise UserError(
                f"{self._name} is not within the picture's {width} x {height} pixels; "
                "give its left, top, right and bottom"
            )

    def holds(self, found: list[Cutout]) -> bool:
        """Whether these are as many as stated, lie in the box, and take up much of it."""
        grid, (start, stop) = self._grid, self.corners
        if self._is_matrix:
            is_stated = not grid.matrix or len(found) == math.prod(grid.matrix)
        else:  # The default of 2 x 4 gives way to what is found. The user's own numbers do not.
            is_default = (grid.rows, grid.columns, grid.count) == (Grid.rows, Grid.columns, None)
            is_stated = is_default or len(found) in (grid.count, grid.rows * grid.columns)
        corners = _corners(found)
        middles, area = corners.mean(axis=1), np.ptp(corners, axis=1).prod(axis=1).sum()
        are_within = ((start < middles) & (middles < stop)).all()
        return bool(is_stated and are_within and area > 0.3 * np.prod(stop - start))

    def divided(self, bare: list[Cutout]) -> list[Cutout]:
        """Divides the box evenly, unless that misses the `bare` cells that were found in it."""
        grid, (start, stop), lengths = self._grid, self.corners, np.ptp(self.corners, axis=0)
        rows, columns, side = grid.rows, grid.columns, grid.side[-1:]
        if self._is_matrix:
            usual = (2, 3) if lengths[0] > 1.3 * lengths[1] else (3, 3)
            rows, columns = grid.matrix or MATRIX_SHAPES.get(len(bare) - 1, usual)
            side = grid.side[:1]
        size = np.array(side * 2 or lengths / (columns, rows))
        if (size > lengths / (columns, rows)).any():
            raise UserError(
                f"{self._name} has no room for {rows} x {columns} such panels; correct the grid"
            )
        if size.min() < _LEAST_SIDE or size.max() > 1.25 * size.min():
            raise UserError(
                f"{self._name} gives panels of {size[0]:.0f} x {size[1]:.0f} pixels, not squares "
                f"of {_LEAST_SIDE} or more; correct the box, the rows and columns, or the side"
            )
        xs, ys = map(np.linspace, start + size / 2, stop - size / 2, (columns, rows))
        scale = self._picture.to_given[0, 0]  # A large picture was scaled down.
        cells = [rectangle(x / scale, y / scale, *size / scale) for y in ys for x in xs]
        lit = evenly_lit(self._picture, cells)
        crops = [lit.cropped(cell.clean(lit.grey)) for cell in cells]
        even = [replace(unframed(x, x.grey.shape), size=size / scale) for x in crops]
        even = even if self._is_matrix else even[: grid.count]
        if len(bare) != len(even):
            return even
        apart = abs((_corners(even) - _corners(bare)).mean(axis=1)).max()
        return bare if apart > 0.08 * size[0] else even


def _corners(cutouts: list[Cutout]) -> np.ndarray:
    return np.array([x.outline()[1] for x in cutouts]).reshape(-1, 4, 2)
