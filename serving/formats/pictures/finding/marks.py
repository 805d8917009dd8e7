"""Takes a picture apart into marks of ink and closed outlines, and paints out what is no figure."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import cv2
import numpy as np

from serving.formats.pictures.cutout import rim_of
from serving.formats.pictures.geometry import MIN_SIDE, Block, Cell, Span, runs
from serving.formats.pictures.labels import are_unlike
from serving.formats.pictures.paper import DIMMEST_LIGHT
from serving.formats.pictures.picture import Picture

#: Noise or a pattern has more marks, or changes between ink and paper at more of its pixels.
_MOST_MARKS, _MOST_CHANGES = 6000, 0.08
#: What is darker than this share of the paper is ink. The palest line of PGM has 0.9.
_INK = 0.92
#: How much of its upright box a frame fills. A circle, which is more often a figure, fills 0.79.
_LEAST_FULLNESS = 0.82


class Outline(NamedTuple):
    """The inside of a closed line that is roughly a box: its convex hull, and the cell round it."""

    hull: np.ndarray
    cell: Cell


@dataclass(frozen=True)
class Page:
    """A picture, and what is drawn on it.

    Attributes:
        paper: How light each pixel would be without ink.
        counts: Tells which `(y, x)` places lie in the part of the picture that is searched.
        marks: `(marks, 2, 2)`: each connected mark's start and stop, down and then across.
    """

    picture: Picture
    counts: Callable[[np.ndarray], np.ndarray]
    paper: np.ndarray
    marks: np.ndarray
    outlines: list[Outline]

    @classmethod
    def of(cls, picture: Picture, counts: Callable, paper: np.ndarray | None = None) -> Self:
        paper = _paper_of(picture.grey) if paper is None else paper
        _, lit = cv2.threshold(paper, DIMMEST_LIGHT, 0, cv2.THRESH_TOZERO)
        ink = cv2.compare(picture.grey, cv2.convertScaleAbs(lit, alpha=_INK), cv2.CMP_LT)
        contours, spans, is_hole = _contours(ink)
        marks = spans[~is_hole & counts(spans.mean(axis=2))]
        if len(marks) and rim_of(ink).any():
            # The picture's edge closes the frames that it cuts through.
            cv2.rectangle(ink, (0, 0), (ink.shape[1] - 1, ink.shape[0] - 1), 255)
            contours, spans, is_hole = _contours(ink)
        sizes, outlines = np.ptp(spans, axis=2), []
        is_wanted = is_hole & (sizes.min(axis=1) >= MIN_SIDE) & counts(spans.mean(axis=2))
        for index in np.flatnonzero(is_wanted).tolist():
            hull = cv2.convexHull(contours[index])
            if cv2.contourArea(hull) > _LEAST_FULLNESS * np.prod(sizes[index] - 1):
                # A hole's contour runs along the ink round it.
                y, x = (Span.of(start + 1, stop - 1) for start, stop in spans[index].tolist())
                outlines.append(Outline(hull, Cell(y, x)))
        return cls(picture, counts, paper, marks, outlines)

    @property
    def figures(self) -> np.ndarray:
        """The marks that are too large to be letters or specks."""
        sizes = np.ptp(self.marks, axis=2).max(axis=1, initial=0)
        usual = np.median(np.sort(sizes)[-12:]) if len(sizes) else 0
        return self.marks[sizes > max(0.3 * min(usual, 0.06 * max(self.paper.shape)), 6)]

    def boxes(self) -> list[Outline]:
        """Returns the outlines that stand round several figures, as a matrix's box does."""
        figures, found = self.figures, []
        for outline in self.outlines:
            inside = within(figures, outline.cell)
            is_large = outline.cell.side > 0.25 * min(self.paper.shape)
            if is_large and len(inside) >= 3:
                spread = np.ptp(inside.mean(axis=2), axis=0).min()
                if spread > 0.25 * min(span.size for span in outline.cell):
                    found.append(outline)
        return found

    def without_outlines(self, outlines: list[Outline]) -> Self:
        """Paints out these lines, and leaves what is inside them."""
        if not outlines:
            return self
        erased = np.zeros(self.paper.shape, np.uint8)
        for hull, _ in outlines:
            cv2.polylines(erased, [hull], True, 255, 16)
            inside = np.zeros(cv2.boundingRect(hull)[:1:-1], np.uint8)
            left, top = hull.min(axis=(0, 1))
            cv2.fillConvexPoly(inside, hull - (left, top), 255)
            cv2.polylines(inside, [hull - (left, top)], True, 0, 5)
            erased[top : top + len(inside), left : left + inside.shape[1]][inside > 0] = 0
        return self._painted(erased)

    def without_marks(self, marks: np.ndarray) -> Self:
        """Paints out the boxes of these marks."""
        if not len(marks):
            return self
        erased = np.zeros(self.paper.shape, np.uint8)
        for (top, bottom), (left, right) in marks.astype(int).tolist():
            cv2.rectangle(erased, (left - 2, top - 2), (right + 1, bottom + 1), 255, cv2.FILLED)
        return self._painted(erased)

    def without_text(self, highest: float | None = None) -> Self:
        """Paints out titles and captions that have a line of the page to themselves.

        Such a line is lower than `highest`, or by default much lower than the figures.
        """
        inked = np.zeros(len(self.paper), bool)
        for top, bottom in self.marks[:, 0].astype(int):
            inked[top:bottom] = True
        tallest = np.ptp(self.marks[:, 0], axis=1).max(initial=0)
        highest = highest or min(0.5 * tallest, 0.05 * max(self.paper.shape))
        lines = [
            self.marks[(top <= self.marks[:, 0, 0]) & (self.marks[:, 0, 1] <= bottom)]
            for top, bottom in runs(inked)
            if bottom - top < highest
        ]
        text = [line for line in lines if self._is_text(line)]
        # A lone label over a short last row is known by being as high as the others.
        heights = np.array([np.ptp(line[:, 0]) for line in text])
        text += [x for x in lines if len(x) == 1 and (abs(heights - np.ptp(x[:, 0])) < 2).any()]
        return self.without_marks(np.concatenate(text)) if text else self

    def _is_text(self, line: np.ndarray) -> bool:
        """Letters differ from each other, and are narrow or stand close together."""
        height = np.ptp(line[:, 0])
        letters = line[np.ptp(line[:, 0], axis=1) > 0.4 * height]
        if len(letters) < 2:
            return False
        heights, widths = np.ptp(letters, axis=2).T
        are_close = np.ptp(letters[:, 1]) < 1.5 * widths.sum() > 4 * height
        are_narrow = np.median(widths / heights) < 0.87
        pixels = [Block(*mark.ravel()).of(self.picture.grey) for mark in letters.astype(int)]
        return bool(are_close or are_narrow) and are_unlike(pixels)

    def _painted(self, erased: np.ndarray) -> Self:
        grey, colour = cv2.copyTo(self.paper, erased, self.picture.grey.copy()), self.picture.colour
        if colour is not None:
            tint = np.median(colour[::16, ::16] / self.paper[::16, ::16, None].clip(1), axis=(0, 1))
            colour = colour.copy()
            colour[erased > 0] = (self.paper[erased > 0, None] * tint).round().clip(max=255)
        return self.of(replace(self.picture, grey=grey, colour=colour), self.counts, self.paper)


def within(marks: np.ndarray, cell: Cell) -> np.ndarray:
    """Returns the marks that lie wholly in a cell."""
    starts, stops = np.array([(span.start, span.stop) for span in cell]).T
    return marks[((marks[:, :, 0] >= starts) & (marks[:, :, 1] <= stops)).all(axis=1)]


def _contours(ink: np.ndarray) -> tuple[Sequence[np.ndarray], np.ndarray, np.ndarray]:
    """Returns the contours, their `(contours, 2, 2)` spans, and which of them are of holes."""
    if np.mean(ink[::8, 1:] != ink[::8, :-1]) < _MOST_CHANGES:
        contours, tree = cv2.findContours(ink, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
        if 0 < len(contours) <= _MOST_MARKS:
            boxes = np.array([cv2.boundingRect(contour) for contour in contours], float)
            starts, sizes = boxes[:, 1::-1], boxes[:, :1:-1]
            return contours, np.stack([starts, starts + sizes], axis=2), tree[0, :, 3] >= 0
    return (), np.empty((0, 2, 2)), np.empty(0, bool)


def _paper_of(grey: np.ndarray) -> np.ndarray:
    """Wipes out everything dark that is smaller than a third of the picture's longer side."""
    step = max(grey.shape) // 96 + 1
    small = cv2.medianBlur(np.ascontiguousarray(grey[::step, ::step]), 3)
    wiped = cv2.morphologyEx(small, cv2.MORPH_CLOSE, np.ones((31, 31), np.uint8))
    return cv2.resize(wiped, grey.shape[::-1])
