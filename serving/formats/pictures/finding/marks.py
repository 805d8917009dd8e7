"""Takes a picture apart into marks of ink and closed outlines, and paints out what is no figure."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import cv2
import numpy as np

from serving.formats.pictures.cutout import rim_of
from serving.formats.pictures.geometry import (
    MIN_SIDE,
    Block,
    Cell,
    Span,
    middles_of,
    runs,
    spans_of,
)
from serving.formats.pictures.labels import are_unlike
from serving.formats.pictures.paper import DIMMEST_LIGHT
from serving.formats.pictures.picture import Picture

#: Noise or a pattern has more marks, or changes between ink and paper at more of its pixels.
_MOST_MARKS, _MOST_CHANGES = 6000, 0.08
_MOST_LETTERS = 200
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
        is_wanted = ~is_hole & (sizes.min(axis=1) >= MIN_SIDE) & counts(spans.mean(axis=2))
        for index in np.flatnonzero(is_wanted).tolist():
            if cv2.contourArea(contours[index]) > 0.97 * np.prod(sizes[index] - 1):
                outlines += _touched_frame(spans[index], spans[is_hole], outlines)
        return cls(picture, counts, paper, marks, outlines)

    @cached_property
    def figures(self) -> np.ndarray:
        """The marks that are too large to be letters or specks, and are no bars or rules."""
        marks = self.marks[~self._are_bars]
        sizes = np.ptp(marks, axis=2).max(axis=1, initial=0)
        usual = np.median(np.sort(sizes)[-12:]) if len(sizes) else 0
        return marks[sizes > max(0.3 * min(usual, 0.06 * max(self.paper.shape)), 4)]

    @property
    def _are_bars(self) -> np.ndarray:
        """Tells which marks are longer than any figure, as the remains of a box are."""
        sizes = np.ptp(self.marks, axis=2)
        return sizes.max(axis=1, initial=0) > 0.6 * max(self.paper.shape)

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
        """Paints out words, thin bars, and captions that have a line of the page to themselves.

        Text is lower than `highest`, or by default much lower than the figures.
        """
        marks, longest = self.marks[~self._are_bars], max(self.paper.shape)
        tallest = np.ptp(marks[:, 0], axis=1).max(initial=0)
        highest = highest or min(0.5 * tallest, 0.04 * longest)
        inked = np.zeros(len(self.paper), bool)
        for top, bottom in marks[:, 0].astype(int):
            inked[top:bottom] = True
        lines = [
            marks[(top <= marks[:, 0, 0]) & (marks[:, 0, 1] <= bottom)]
            for top, bottom in runs(inked)
            if bottom - top < highest
        ]
        text = [line for line in lines if self._is_text(line)]
        # A lone label over a short last row is known by being as high as the others.
        heights = np.array([np.ptp(line[:, 0]) for line in text])
        text += [x for x in lines if len(x) == 1 and (abs(heights - np.ptp(x[:, 0])) < 2).any()]
        bars = self.marks[self._are_bars]
        bars = bars[np.ptp(bars, axis=2).min(axis=1, initial=longest) < 0.05 * longest]
        return self.without_marks(np.concatenate([*text, bars, self._words(marks, highest)]))

    def labels(self, cells: list[Cell]) -> np.ndarray:
        """Returns small, narrow marks that differ, but stand at one place outside most figures."""
        if not cells:
            return self.marks[:0]
        side, sizes = cells[0].side, np.ptp(self.marks, axis=2)
        is_small = (sizes.max(axis=1) < 0.2 * side) & (sizes[:, 0] > 0.03 * side)
        offsets = (self.marks.mean(axis=2)[:, None] - middles_of(cells)) / side  # (mark, cell, 2)
        distances = abs(offsets).max(axis=2)
        marks, owners = np.nonzero((distances > 0.25) & (distances < 0.75) & is_small[:, None])
        if np.sum(distances[marks, owners] < 0.5) > 4 * len(cells):  # They are dashes or dots.
            return self.marks[:0]
        places, found = offsets[marks, owners][:_MOST_LETTERS], np.zeros(len(sizes), bool)
        for place in places:
            (alike,) = np.nonzero(abs(places - place).max(axis=1) < 0.05)
            series = marks[alike]
            if len(set(owners[alike])) > max(0.7 * len(cells), 2) and not found[series].all():
                heights, widths = sizes[series].T
                is_narrow = np.median(widths / heights) < 0.87 and np.ptp(heights) < 0.03 * side
                found[series] |= is_narrow and self._are_unlike(self.marks[series])
        return self.marks[found]

    def _words(self, marks: np.ndarray, highest: float) -> np.ndarray:
        """Returns the letters that stand close together in fours or more, and those beside them."""
        heights = np.ptp(marks[:, 0], axis=1)
        small = marks[(heights < highest) & (np.ptp(marks[:, 1], axis=1) < 3 * highest)]
        if len(small) < 4:
            return small[:0]
        # Each letter is widened until it touches the next.
        joined = np.zeros(self.paper.shape, np.uint8)
        for (top, bottom), (left, right) in small.astype(int).tolist():
            reach = (bottom - top) // 3
            cv2.rectangle(joined, (left - reach, top), (right + reach, bottom - 1), 1, cv2.FILLED)
        contours, _ = cv2.findContours(joined, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        y, x = small.mean(axis=2).T
        boxes = np.array(list(map(cv2.boundingRect, contours)))
        left, top, width, height = boxes.T[..., None]
        members = (left < x) & (x < left + width) & (top < y) & (y < top + height)  # (word, mark)
        counts, erased = members.sum(axis=1, keepdims=True), np.zeros(len(boxes), bool)
        for i in np.flatnonzero((counts > 3) & (height < 1.4 * highest) & (width > 2 * height)):
            if self._is_text(small[members[i]]):
                # Short words and dots of the same text stand just above, below or beside it.
                is_near = (left < left[i] + width[i] + height[i]) & (
                    left[i] - height[i] < left + width
                )
                is_near &= (abs(top - top[i]) < 2.6 * height[i]) & (height < 1.8 * height[i])
                erased |= (is_near & ((counts > 1) | (height < 0.6 * height[i])))[:, 0]
        return small[members[erased].any(axis=0)]

    def _is_text(self, line: np.ndarray) -> bool:
        """Letters differ from each other, and are narrow or stand close together."""
        height = np.ptp(line[:, 0])
        letters = line[np.ptp(line[:, 0], axis=1) > 0.4 * height]
        if len(letters) < 2:
            return False
        heights, widths = np.ptp(letters, axis=2).T
        are_close = np.ptp(letters[:, 1]) < 1.5 * widths.sum() > 4 * height
        are_close &= np.median(heights) > 0.55 * height  # Dashes on a curve are not in line.
        are_narrow = np.median(widths / heights) < 0.87
        return bool(are_close or are_narrow) and self._are_unlike(letters)

    def _are_unlike(self, marks: np.ndarray) -> bool:
        return are_unlike([Block(*x.ravel()).of(self.picture.grey) for x in marks[:8].astype(int)])

    def _painted(self, erased: np.ndarray) -> Self:
        grey, colour = cv2.copyTo(self.paper, erased, self.picture.grey.copy()), self.picture.colour
        if colour is not None:
            tint = np.median(colour[::16, ::16] / self.paper[::16, ::16, None].clip(1), axis=(0, 1))
            colour = colour.copy()
            colour[erased > 0] = (self.paper[erased > 0, None] * tint).round().clip(max=255)
        return self.of(replace(self.picture, grey=grey, colour=colour), self.counts, self.paper)


def _touched_frame(box: np.ndarray, holes: np.ndarray, outlines: list[Outline]) -> list[Outline]:
    """Returns the inside of a frame that dark shapes touch, so that no one hole shows all of it."""
    side = np.ptp(box, axis=1).min()
    if any(abs(spans_of([x.cell])[0] - box).max() < 0.07 * side for x in outlines):
        return []
    insets = (holes - box) * (1, -1)
    insets = insets[(insets >= 0).all(axis=(1, 2)) & (np.ptp(holes, axis=2).max(axis=1) > side / 2)]
    # A table has many holes, and a solid square none.
    if not 0 < len(insets) < 3 or (line := insets.min() + 1) > 0.04 * side:
        return []
    (top, bottom), (left, right) = (box + line * np.array([1, -1])).astype(int).tolist()
    corners = [[left - 1, top - 1]], [[right, top - 1]], [[right, bottom]], [[left - 1, bottom]]
    cell = Cell(Span.of(top, bottom, 1), Span.of(left, right, 1))
    return [Outline(np.array(corners, np.int32), cell)]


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
