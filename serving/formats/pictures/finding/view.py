"""A picture as the finders see it: smaller, with the part to search and the test for a gap."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Literal

import cv2
import numpy as np

from serving.formats.pictures.empty_cell import Sign, find_gap, sign_of
from serving.formats.pictures.finding.marks import Page
from serving.formats.pictures.finding.ranking import (
    DOUBTFUL,
    HOPELESS,
    Fault,
    Reading,
    faults_of_place,
)
from serving.formats.pictures.geometry import Cell, middles_of, square
from serving.formats.pictures.picture import Picture
from serving.formats.puzzle import MATRIX_SHAPES, PANEL_SIDE

Wanted = Literal["puzzle", "matrix", "candidates"]
#: The left, top, right and bottom of a part of the picture as it was given.
Box = tuple[int, ...]

#: A larger picture is searched at a half or a third of its size, and then measured in full.
_SEARCHED_PIXELS = 2_400_000


class View:
    """One picture that is searched: the given one, or that straightened or cut out.

    Attributes:
        scale: How many times smaller than `picture` it is searched.
        panels: Those that were tested for being the gap.
        matrices: The readings of a matrix alone that were met, whatever is wanted.
    """

    def __init__(self, picture: Picture, wanted: Wanted, box: Box, rough: bool = False) -> None:
        self.picture, self.wanted, self.box, self.rough = picture, wanted, box, rough
        shape = picture.grey.shape
        self.scale = min(math.ceil(math.sqrt(math.prod(shape) / _SEARCHED_PIXELS)), *shape)
        self.grey = self._reduced(picture.grey)
        self.panels: list[np.ndarray] = []
        self.matrices: list[Reading] = []
        self._signs: dict[tuple, Sign] = {}

    @cached_property
    def page(self) -> Page:
        colour = None if self.picture.colour is None else self._reduced(self.picture.colour)
        to_given = self.picture.to_given @ np.diag([self.scale, self.scale, 1])
        small = replace(self.picture, grey=self.grey, colour=colour, to_given=to_given)
        return Page.of(small, counts=lambda places: are_in(self.box, small, places))

    def sign(self, picture: Picture, cell: Cell) -> Sign:
        if (key := (picture, cell.clean)) not in self._signs:
            inside = Cell(*(x._replace(first=x.first + 2, last=x.last - 2) for x in cell))
            pixels = inside.clean.within(picture.grey).of(picture.grey)
            how = cv2.INTER_AREA if cell.side > 2 * PANEL_SIDE else cv2.INTER_LINEAR
            self.panels.append(cv2.resize(pixels, (PANEL_SIDE, PANEL_SIDE), interpolation=how))
            self._signs[key] = sign_of(self.panels[-1])
        return self._signs[key]

    def matrix(self, picture: Picture, cells: list[Cell]) -> Reading | None:
        """Reads cells as a matrix, if one of them is empty."""
        last = len(cells) - 1
        is_usual = self.sign(picture, cells[last]) == Sign.QUESTION_MARK
        gap = last if is_usual else find_gap([self.sign(picture, cell) for cell in cells])
        if gap is None and not (self.box and self.wanted == "matrix"):
            return None
        # Where the user says that it is a matrix, anything may mark its gap.
        gap = last if gap is None else gap
        sign = self.sign(picture, cells[gap])
        is_row = cells[0].y.stop > cells[-1].y.middle
        if is_row and (gap != last or sign < Sign.QUESTION_MARK):
            return None  # More likely it is a row of candidates, one of which is blank.
        first, right, below = cells[0], cells[1], cells[MATRIX_SHAPES[last][1]]
        # The space between a matrix's rows is mostly that between its columns.
        uneven = abs(right.x.start - first.x.stop - below.y.start + first.y.stop) / first.side
        oddness = min(4 * uneven, 1) * (not is_row) + 1.5 * (sign < Sign.BLANK)
        reading = Reading(picture, cells, [], gap, sign, rough=self.rough, oddness=oddness)
        is_unclear = sign < Sign.BLANK and any(self.sign(picture, x) == Sign.BLANK for x in cells)
        return reading.with_faults(Fault(DOUBTFUL * is_unclear, "two cells could be the empty one"))

    def joined(self, matrix: Reading | None, picture: Picture, candidates: list[Cell]) -> Reading:
        """Adds candidates to a matrix, or reads them alone, and notes the faults of their place."""
        reading = matrix or Reading(picture, [], [], rough=self.rough)
        reading = replace(reading, picture=picture, candidates=candidates)
        reading = reading.with_faults(*faults_of_place(reading))
        inner = (square(x.y.middle, x.x.middle, 0.85 * x.side).clean for x in candidates)
        blank = sum(int(np.ptp(x.within(picture.grey).of(picture.grey)[::2])) < 40 for x in inner)
        are_blank = blank > 0.4 * len(candidates)
        reading = reading.with_faults(Fault(5 * are_blank, "many candidates are blank"))
        if matrix and matrix.matrix and candidates:
            sizes = abs(math.log(candidates[0].side / matrix.matrix[0].side))
            # A matrix's gap is blank too, so the halves may have been taken for each other.
            is_swapped = blank == 1 and matrix.sign < Sign.QUESTION_MARK
            reading = replace(reading, oddness=matrix.oddness + 4 * sizes + is_swapped)
        if matrix and matrix.sign < Sign.QUESTION_MARK:
            asks = any(self.sign(picture, x) == Sign.QUESTION_MARK for x in candidates)
            reading = reading.with_faults(Fault(HOPELESS * asks, "a candidate is a question mark"))
        return reading

    def _reduced(self, pixels: np.ndarray) -> np.ndarray:
        if self.scale == 1:
            return pixels
        height, width = (length // self.scale for length in pixels.shape[:2])
        whole = pixels[: height * self.scale, : width * self.scale]
        return cv2.resize(whole, (width, height), interpolation=cv2.INTER_AREA)


def are_in(box: Box, picture: Picture, places: np.ndarray) -> np.ndarray:
    """Tells which of a picture's `(y, x)` places lie in the box, if there is one."""
    if not box:
        return np.ones(len(places), bool)
    x, y, depth = picture.to_given @ np.vstack([places.T[::-1], np.ones(len(places))])
    x, y = x / depth, y / depth
    return (box[0] < x) & (x < box[2]) & (box[1] < y) & (y < box[3])


def those_in(box: Box, picture: Picture, cells: list[Cell]) -> list[Cell]:
    inside = are_in(box, picture, middles_of(cells))
    return [cell for cell, is_in in zip(cells, inside, strict=True) if is_in]
