"""Finds the panels that have a frame of their own, or that stand on a darker page."""

import math
from typing import NamedTuple

import numpy as np

from serving.formats.pictures.finding.edges import SHORTEST, Edges, meet
from serving.formats.pictures.geometry import Cell, Span, crossing, find_line

#: How much of a panel's side the picture's edge may cut off.
_MOST_CUT = 0.13
#: More corners or boxes than this are a pattern, such as squared paper, and no puzzle.
_MOST_CORNERS, _MOST_BOXES = 1200, 600
_MOST_CUT_TWICE = 40
_INWARD = np.array([1, -1, 1, -1])


class Square(NamedTuple):
    """A panel's rough place. A side is not `seen` if it is cut off, or hidden by a dark shape."""

    sides: np.ndarray  # top, bottom, left, right
    seen: np.ndarray

    @property
    def side(self) -> float:
        top, bottom, left, right = self.sides
        return (bottom - top + right - left) / 2

    def cell(self, scale: int) -> Cell:
        top, bottom, left, right = (self.sides * scale).tolist()
        return Cell(Span.of(top, bottom, scale), Span.of(left, right, scale))


def find_squares(edges: Edges, shape: tuple[int, ...], stretch: float) -> list[list[Square]]:
    """Returns groups of squares that have one size and do not overlap.

    Args:
        edges: Those of the picture.
        shape: Its height and width.
        stretch: By what share a square's height and width may differ.
    """
    height, width = shape
    borders = [(0, 0, width), (height, 0, width), (0, 0, height), (width, 0, height)]
    bordered = Edges(*(np.vstack([x, border]) for x, border in zip(edges, borders, strict=True)))
    boxes = _boxes(bordered, stretch + _MOST_CUT)
    seen = boxes != [0, height, 0, width]
    whole = seen.all(axis=1)
    inner = boxes[whole & _is_square(boxes, stretch)]
    # A dark shape that touches its frame hides the frame's inner edge, but not its outer one.
    outer = _boxes(Edges(edges.bottoms, edges.tops, edges.rights, edges.lefts), stretch)
    squares = [Square(box, np.ones(4, bool)) for box in inner]
    squares += [Square(box, np.zeros(4, bool)) for box in _within_frames(outer, inner)]
    in_corners = []
    for box, sides_seen in zip(boxes[~whole], seen[~whole], strict=True):
        known_sides = (box[1::2] - box[::2])[sides_seen[::2] & sides_seen[1::2]]
        if known_sides.size:
            squares += filter(None, [_completed(Square(box, sides_seen), known_sides[0])])
        else:
            in_corners.append(Square(box, sides_seen))
    groups = _by_size(squares)
    for group in groups:
        side = float(np.median([square.side for square in group]))
        group += filter(None, (_completed(square, side) for square in in_corners[:_MOST_CUT_TWICE]))
    return list(map(_without_overlaps, groups))


def measured(square: Square, grey: np.ndarray, scale: int) -> Cell:
    """Places a square's edges to a fraction of a pixel, in a picture `scale` times as large."""
    rough = square.cell(scale)
    clean = rough.clean.within(grey)
    views = (grey[:, clean.left : clean.right], grey[clean.top : clean.bottom].T)
    spans = []
    for rows, span, seen in zip(views, rough, square.seen.reshape(2, 2), strict=True):
        start, first, stop, last = span.start, span.first, span.stop, span.last
        if seen[0]:
            start, first = _inner_edge(rows, start, scale)
        if seen[1]:
            from_end, clean_from_end = _inner_edge(rows[::-1], len(rows) - stop, scale)
            stop, last = len(rows) - from_end, len(rows) - clean_from_end
        spans.append(Span(start, stop, first, last))
    return Cell(*spans)


def _inner_edge(rows: np.ndarray, near: float, scale: int) -> tuple[float, int]:
    """Returns where the grey is halfway up its step, and the first row that is clear of it."""
    reach = 3 + 2 * scale
    origin = max(round(near) - reach, 0)
    samples = np.sort(rows[origin : round(near) + reach + 2, :: 1 + rows.shape[1] // 64], axis=1)
    profile = samples[:, samples.shape[1] * 2 // 3].astype(float)
    if len(profile) < 3:
        return near, math.ceil(near)
    distance = abs(origin + np.arange(1, len(profile)) - near)
    steepest = int((np.diff(profile) / (1 + (distance / scale) ** 2 / 3)).argmax())
    dark = profile[max(steepest - scale, 0) : steepest + 1].min()
    inside = profile[steepest + 1 :]
    light = inside.max()
    if light <= dark:
        return near, math.ceil(near)
    first = steepest + 1 + int((inside >= light - 3 - (light - dark) / 30).argmax())
    # A thin frame that was scaled down has spread, and is better measured by all its ink.
    frame = find_line(light - profile, steepest, steepest + 1)
    if frame and frame.first > 0 and frame.last - frame.first < 5:
        return origin + frame.stop, origin + first
    return origin + crossing(profile, first, -1, (dark + light) / 2), origin + first


def _boxes(edges: Edges, stretch: float) -> np.ndarray:
    """Returns `(boxes, 4)`: the top, bottom, left and right of what four edges enclose."""
    tops, bottoms, lefts, rights = edges

    def corners(level: np.ndarray, upright: np.ndarray) -> np.ndarray:
        shorter = np.minimum.outer(level[:, 2] - level[:, 1], upright[:, 2] - upright[:, 1])
        return meet(level, upright, 3 + np.minimum(shorter / 8, 20))  # Corners may be rounded.

    (top, left), (bottom, right) = (
        corners(tops, lefts).nonzero(),
        corners(bottoms, rights).nonzero(),
    )
    if max(len(top), len(bottom)) > _MOST_CORNERS:
        return np.empty((0, 4))
    closed = (
        corners(tops, rights)[np.ix_(top, right)] & corners(bottoms, lefts).T[np.ix_(left, bottom)]
    )
    first, second = closed.nonzero()
    if len(first) > 30 * _MOST_BOXES:
        return np.empty((0, 4))
    # (box, side, 3)
    sides = np.stack(
        [tops[top[first]], bottoms[bottom[second]], lefts[left[first]], rights[right[second]]], 1
    )
    boxes = sides[:, :, 0]
    starts, stops = boxes[:, [2, 2, 0, 0]], boxes[:, [3, 3, 1, 1]]
    drawn = np.minimum(sides[:, :, 2], stops) - np.maximum(sides[:, :, 1], starts)
    solid = ((drawn > 0.74 * (stops - starts)) & (stops - starts > SHORTEST)).all(axis=1)
    kept = np.flatnonzero(solid & _is_square(boxes, stretch))[:_MOST_BOXES]
    boxes, openings = boxes[kept], (stops - starts - drawn)[kept].max(axis=1)
    is_open = openings > 4.5
    # The frames of a panel's neighbours enclose it too, but leave the corners open.
    insets = (boxes[None] - boxes[is_open, None]) * _INWARD  # (open box, box, side)
    reach = 0.2 * (boxes[is_open, 1] - boxes[is_open, 0])[:, None]
    encloses = (insets.min(2) > -1.5) & (insets.max(2) > 2.5) & (insets.max(2) < reach)
    encloses &= (openings < openings[is_open, None] - 2) | (insets.min(2) > 2.5)
    return np.delete(boxes, np.flatnonzero(is_open)[encloses.any(axis=1)], axis=0)


def _is_square(boxes: np.ndarray, stretch: float) -> np.ndarray:
    heights, widths = boxes[:, 1] - boxes[:, 0], boxes[:, 3] - boxes[:, 2]
    return abs(heights - widths) <= 1.5 + stretch * np.maximum(heights, widths)


def _within_frames(outer: np.ndarray, inner: np.ndarray) -> np.ndarray:
    """Returns the insides of frames seen only from outside. They are as thick as the others."""
    sides = outer[:, 1] - outer[:, 0]
    insets = (inner[None] - outer[:, None]) * _INWARD  # (outer, inner, 4)
    paired = (insets.min(2) > 0) & (insets.max(2) < 3 + sides[:, None] / 30)
    known, partners = paired.nonzero()
    boxes = []
    for index in np.flatnonzero(~paired.any(axis=1)):
        same_size = abs(sides[known] - sides[index]) < 2 + sides[index] / 50
        if same_size.any():
            boxes.append(outer[index] + _INWARD * np.median(insets[known, partners][same_size]))
    return np.array(boxes).reshape(-1, 4)


def _by_size(squares: list[Square]) -> list[list[Square]]:
    groups: list[list[Square]] = []
    for square in sorted(squares, key=lambda square: -square.side):
        # Sizes in a group follow each other closely, and stay near the first.
        if (
            not groups
            or square.side < max(0.98 * groups[-1][-1].side, 0.95 * groups[-1][0].side) - 1
        ):
            groups.append([])
        groups[-1].append(square)
    return groups


def _completed(square: Square, size: float) -> Square | None:
    """Returns a square that the picture's edge cuts off at its full size, if it can have that."""
    (starts, stops), (has_start, has_stop) = (x.reshape(2, 2).T for x in square)
    missing = size - (stops - starts)
    allowed = np.where(has_start & has_stop, 0.03, _MOST_CUT) * size
    if ((missing < -0.03 * size) | (missing > allowed)).any():
        return None
    # What is missing lies beyond the side that is not seen, or beyond both alike.
    before = np.where(has_start, 0, np.where(has_stop, missing, missing / 2))
    after = np.where(has_stop, 0, missing - before)
    return Square(np.stack([starts - before, stops + after], axis=1).ravel(), square.seen)


def _without_overlaps(squares: list[Square]) -> list[Square]:
    """Lines through two neighbours make a square between them, but the true one starts first."""

    def rank(square: Square) -> float:
        top, _, left, _ = square.sides
        # Of two that nearly coincide, the larger takes in a neighbour's frame.
        return top + left + 4 * square.side + np.sum(~square.seen) * square.side / 8

    ordered = sorted(squares, key=rank)
    boxes = np.array([square.sides for square in ordered])
    starts, stops = boxes[:, ::2], boxes[:, 1::2]
    shared = np.minimum(stops[:, None], stops) - np.maximum(starts[:, None], starts)
    overlap = shared.min(axis=2) > 0.6
    kept: list[int] = []
    for index in range(len(ordered)):
        if not overlap[index, kept].any():
            kept.append(index)
    return [ordered[index] for index in kept]
