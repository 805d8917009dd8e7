"""Panels as they were cut out of pictures, before they are scaled to 160 pixels."""

import math
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np
from PIL import Image

from serving.formats.pictures.geometry import Cell, moved, quantile
from serving.formats.pictures.picture import Picture
from serving.formats.puzzle import PANEL_SIDE

#: The index of a picture, and four `(x, y)` corners in it.
Outline = tuple[int, tuple[tuple[float, float], ...]]
Wanted = Literal["puzzle", "matrix", "candidates"]
#: Channels that differ by less than this are grey, with a JPEG's or a camera's noise.
_LEAST_COLOUR = 32


@dataclass(frozen=True, eq=False)
class Cutout(Picture):
    """The pixels of a cell that no frame stains. The panel may reach beyond them."""

    #: The panel's middle among the pixels, and its size, as x and y.
    middle: np.ndarray
    size: np.ndarray

    @classmethod
    def of(cls, picture: Picture, cell: Cell) -> Self:
        rows, columns = area = cell.clean(picture.grey)
        middle = np.array([cell.x.middle - columns.start, cell.y.middle - rows.start])
        size = np.array([cell.x.size, cell.y.size])
        return cls(**vars(picture.cropped(area)), middle=middle, size=size)

    def reframed(self, share: float) -> Self:
        """Returns it with a panel of this share of the size."""
        return replace(self, size=self.size * share)

    def outline(self) -> Outline:
        corners = self.middle + self.size / 2 * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
        return self.index, tuple(map(tuple, moved(corners, self.to_given).round(1).tolist()))

    def reach(self) -> float:
        """How many pixels from the middle there is ink, along whichever axis that is furthest."""
        ink = self.grey < 200
        offsets = [np.flatnonzero(ink.any(axis)) + 0.5 - self.middle[axis] for axis in (0, 1)]
        return float(abs(np.concatenate(offsets)).max(initial=0))

    def is_coloured(self) -> bool:
        if self.colour is None:
            return False
        red, green, blue = self.colour[2:-2:2, 2:-2:2].astype(np.int16).transpose(2, 0, 1)
        coloured = np.maximum(abs(red - green), abs(green - blue)) > _LEAST_COLOUR
        return bool(np.count_nonzero(coloured) > 0.002 * coloured.size)

    def panel(self, in_colour: bool = False) -> np.ndarray:
        """Returns uint8 `(160, 160)`, or with 3 channels.

        The nearest pixels stand in for those under a line, and paper for any further out.
        """
        pixels = self.grey
        if in_colour:
            pixels = np.dstack([pixels] * 3) if self.colour is None else self.colour
        (columns, left, right), (rows, top, bottom) = map(_samples, self.middle, self.size)
        height, width = self.grey.shape
        part = pixels.take(rows, 0, mode="clip").take(columns, 1, mode="clip")
        beyond = max(-rows[0], -columns[0], rows[-1] + 1 - height, columns[-1] + 1 - width)
        if beyond > 1 + 0.025 * self.size.max():
            paper = quantile(rim_of(pixels), 0.5)
            part[(rows < 0) | (rows >= height)] = paper
            part[:, (columns < 0) | (columns >= width)] = paper
        size, box = (PANEL_SIDE, PANEL_SIDE), (left, top, right, bottom)
        return np.asarray(Image.fromarray(part).resize(size, Image.Resampling.LANCZOS, box))


@dataclass(frozen=True)
class Reading:
    """A puzzle's cutouts, in reading order. A half that was not wanted, or not found, is empty.

    Attributes:
        matrix: The gap is among them, if a picture shows it.
        gap: Which cell is empty; by default the last.
        warnings: Doubts about which panel is which.
        unsure: Why the panels' edges may be misplaced, if they may.
        bare: How many of the halves have no lines.
        is_slanted: Whether the picture was straightened, which puts the cells a little off.
        flaw: What no closer look would mend.
    """

    matrix: list[Cutout] = field(default_factory=list)
    candidates: list[Cutout] = field(default_factory=list)
    gap: int | None = None
    warnings: tuple[str, ...] = ()
    unsure: str | None = None
    bare: int = 0
    is_slanted: bool = False
    flaw: Literal["several puzzles", "candidates cut off"] | None = None

    def with_candidates(self, other: "Reading") -> Self:
        """Takes the other's candidates, and its doubts too."""
        return replace(
            self,
            candidates=other.candidates,
            warnings=tuple(dict.fromkeys(self.warnings + other.warnings)),
            unsure=self.unsure or other.unsure,
            bare=self.bare + other.bare,
            is_slanted=self.is_slanted or other.is_slanted,
        )


def rim_of(pixels: np.ndarray) -> np.ndarray:
    """Returns the pixels along all four edges."""
    return np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])


def _samples(middle: float, size: float) -> tuple[np.ndarray, float, float]:
    """Returns the pixels to read along one axis, and the panel's ends among them."""
    start = middle - size / 2
    if abs(size - PANEL_SIDE) < 1:  # The panel was never scaled, so it is copied exactly.
        start, size = round(middle - PANEL_SIDE / 2), PANEL_SIDE
    origin = math.floor(start)
    return np.arange(origin, math.ceil(start + size)), start - origin, start + size - origin
