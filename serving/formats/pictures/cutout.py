"""One panel as it was cut out of a picture, before it is scaled to 160 pixels."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from PIL import Image

from serving.formats.pictures.geometry import Cell, quantile
from serving.formats.pictures.picture import Picture
from serving.formats.puzzle import PANEL_SIDE

#: The index of a picture, and four `(x, y)` corners in it.
Outline = tuple[int, tuple[tuple[float, float], ...]]
#: Channels that differ by less than this are grey, with a JPEG's or a camera's noise.
_LEAST_COLOUR = 32


@dataclass(frozen=True, eq=False)
class Cutout:
    """The pixels of a cell that no frame stains, and where the panel lies among them.

    Attributes:
        grey: uint8 `(height, width)`.
        colour: The same in RGB, if the picture has colours.
        middle: The `(x, y)` of the panel's middle.
        size: The panel's width and height. It may reach beyond the pixels.
        to_given: The 3 x 3 matrix that takes `(x, y, 1)` here to the picture as given.
        index: That picture's place among the puzzle's pictures.
    """

    grey: np.ndarray
    colour: np.ndarray | None
    middle: np.ndarray
    size: np.ndarray
    to_given: np.ndarray
    index: int

    @classmethod
    def of(cls, picture: Picture, cell: Cell) -> Self:
        clean = cell.clean.within(picture.grey)
        to_picture = np.array([[1, 0, clean.left], [0, 1, clean.top], [0, 0, 1]])
        return cls(
            grey=clean.of(picture.grey),
            colour=None if picture.colour is None else clean.of(picture.colour),
            middle=np.array([cell.x.middle - clean.left, cell.y.middle - clean.top]),
            size=np.array([cell.x.size, cell.y.size]),
            to_given=picture.to_given @ to_picture,
            index=picture.index,
        )

    def reframed(self, share: float) -> Self:
        """Returns it with a panel of this share of the size."""
        return replace(self, size=self.size * share)

    def outline(self) -> Outline:
        corners = self.middle + self.size / 2 * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
        x, y, depth = self.to_given @ np.vstack([corners.T, np.ones(4)])
        points = np.stack([x / depth, y / depth], axis=1).round(1).tolist()
        return self.index, tuple(map(tuple, points))

    def reach(self) -> float:
        """How many pixels from the middle there is ink, along whichever axis that is furthest."""
        ink = self.grey < 200
        columns, rows = (np.flatnonzero(ink.any(axis)) + 0.5 for axis in (0, 1))
        offsets = np.concatenate([columns - self.middle[0], rows - self.middle[1]])
        return float(abs(offsets).max(initial=0))

    def is_coloured(self) -> bool:
        if self.colour is None:
            return False
        red, green, blue = self.colour[2:-2:2, 2:-2:2].astype(np.int16).transpose(2, 0, 1)
        coloured = np.maximum(abs(red - green), abs(green - blue)) > _LEAST_COLOUR
        return bool(np.count_nonzero(coloured) > 0.002 * coloured.size)

    def panel(self) -> np.ndarray:
        """Returns uint8 `(160, 160)`."""
        return self._resampled(self.grey)

    def colour_panel(self) -> np.ndarray:
        """Returns uint8 `(160, 160, 3)`."""
        if self.colour is None:
            return np.repeat(self.panel()[..., None], 3, axis=-1)
        return self._resampled(self.colour)

    def _resampled(self, pixels: np.ndarray) -> np.ndarray:
        """The nearest pixels stand in for those under a line, and paper for any further out."""
        (columns, left, right), (rows, top, bottom) = map(_samples, self.middle, self.size)
        height, width = self.grey.shape
        if rows[0] >= 0 and columns[0] >= 0 and rows[-1] < height and columns[-1] < width:
            part = pixels[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        else:
            part = pixels[rows.clip(0, height - 1)][:, columns.clip(0, width - 1)]
        beyond = max(-rows[0], -columns[0], rows[-1] + 1 - height, columns[-1] + 1 - width)
        if beyond > 1 + 0.025 * self.size.max():
            paper = quantile(rim_of(pixels), 0.5)
            part[(rows < 0) | (rows >= height)] = paper
            part[:, (columns < 0) | (columns >= width)] = paper
        if part.shape[:2] == (PANEL_SIDE, PANEL_SIDE) and self.size.min() > PANEL_SIDE - 1:
            return part
        size, box = (PANEL_SIDE, PANEL_SIDE), (left, top, right, bottom)
        return np.asarray(Image.fromarray(part).resize(size, Image.Resampling.LANCZOS, box))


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
