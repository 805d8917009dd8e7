"""Moves cells onto their frames or dividers, to a fraction of a pixel."""

import math
import statistics

import numpy as np

from serving.formats.pictures.finding.detector import DIVIDER, Seen
from serving.formats.pictures.geometry import (
    Cell,
    Span,
    bands,
    crossing,
    find_line,
    nearest,
    quantile,
    runs,
)
from serving.formats.puzzle import PANEL_SIDE

#: How far the detector's edges are likely to be off, as a share of a cell.
_ERROR = 0.035
#: RAVEN's own sheets put the matrix's dividers at 33% and 67%, so they are this many cells apart.
_RAVEN_STEP = 1.02


def by_lines(grey: np.ndarray, seen: Seen, is_slanted: bool) -> list[Cell] | None:
    """Returns the insides of the frames, or else the cells between dividers, or None."""
    size = np.median(seen.sizes, axis=0)
    rough = seen.middles.T[..., None] + np.outer(size, (-0.5, 0.5))[:, None]  # (axis, cell, end)
    edges = np.empty((3, *rough.shape))
    for axis, index in np.ndindex(rough.shape[:2]):
        edges[:, axis, index] = _edges(grey, seen.middles[index], size, axis, _ERROR)
    places, cleans, is_there = edges
    lengths = places[..., 1] - places[..., 0]
    size = _usual_size(lengths, size)
    slack = 1 + size * (0.035 if is_slanted else 0.008)
    # A square figure may have passed for its frame, whose size is now known.
    for axis, index in np.argwhere(abs(lengths - size[:, None]) > slack[:, None]):
        edges[:, axis, index] = _edges(grey, seen.middles[index], size, axis, _ERROR / 2.5)
    # A table's outer sides tell whether it has frames, where the picture shows them.
    outward, whole = rough * (-1, 1), np.reshape(grey.shape[::-1], (2, 1, 1))
    is_outer = outward > outward.max(axis=1, keepdims=True) - 0.4 * seen.side
    may_be_there = np.maximum(is_there, np.minimum(rough, whole - rough) < 0.06 * seen.side)
    found, allowed = (np.average(x, 1, is_outer) >= 0.5 for x in (is_there, may_be_there))
    are_apart = np.median(nearest(seen.middles / size)) > 1.06
    is_closed = allowed.all() and (found.any() or are_apart or seen.kind != DIVIDER)
    if not is_closed or np.isnan(places).mean() > 0.75:
        return None if are_apart else _between_dividers(grey, seen, is_slanted)
    x, y = (_agreed(places[i], cleans[i], seen.middles[:, i], size[i], slack[i]) for i in (0, 1))
    middles = np.array([[span.middle for span in spans] for spans in (x, y)]).T
    return list(map(Cell, y, x)) if nearest(middles / size).min() > 0.96 else None


def _usual_size(lengths: np.ndarray, rough: np.ndarray) -> np.ndarray:
    """Takes `(axis, cell)`. The picture's edge may have hidden one side of every frame."""
    widths, heights = (x[np.isfinite(x)] for x in lengths)
    is_square, size = abs(np.log(rough[0] / rough[1])) < 0.1, []
    for own, other, guess in ((widths, heights, rough[:1]), (heights, widths, rough[1:])):
        other = other if is_square else other[:0]
        agreed = own[2 * (abs(own[:, None] - other) < 1).sum(axis=1) > len(other)]
        # Figures at their frames make some seem smaller.
        size.append(quantile(next(filter(len, (agreed, own, other, guess))), 0.75))
    return np.array(size)


def _edges(
    grey: np.ndarray, middle: np.ndarray, size: np.ndarray, axis: int, error: float
) -> np.ndarray:
    """Returns `_inner_edge` at both ends of a cell, as `(3, 2)`."""
    rows = _strip(grey if axis else grey.T, middle[1 - axis], 0.38 * size[1 - axis])
    start = _inner_edge(rows, middle[axis] - size[axis] / 2, size[axis], error)
    stop = _inner_edge(rows[::-1], len(rows) - middle[axis] - size[axis] / 2, size[axis], error)
    return np.stack([start, (len(rows), len(rows), 0) + stop * (-1, -1, 1)], axis=1)


def goes_on(grey: np.ndarray, seen: Seen) -> bool:
    """Whether the cells' lines run into the picture's edge, where no cell ends."""
    reach, corners = round(0.05 * seen.side), (seen.middles - seen.sizes / 2).astype(int).T
    for axis, rows in enumerate((grey.T, grey)):
        own, starts = seen.middles[:, axis], corners[1 - axis]
        starts = starts[(reach < starts) & (starts < rows.shape[1])]
        for strip, rooms in ((rows[:3], own), (rows[-3:], len(rows) - own)):
            room, profile = rooms.min() / np.median(seen.sizes[:, axis]), strip.max(axis=0)
            lines = [np.ptp(profile[x - reach : x + reach]) > 8 for x in starts]
            if lines and np.mean(lines) > 0.7 and (room < 0.38 or 0.62 < room < 1.5):
                return True
    return False


def _agreed(
    places: np.ndarray, cleans: np.ndarray, middles: np.ndarray, size: float, slack: float
) -> list[Span]:
    """Where a figure hides an edge or passes for one, the cell's row or column decides."""
    starts, numbers, spans = places - (0, size), bands(middles, 0.1 * size), []
    rim = np.nanmedian([*abs(cleans - places).ravel(), 1]) + 0.49
    for index, own in enumerate(starts):
        votes = starts[(numbers == numbers[index])[:, None] & np.isfinite(starts)].tolist()
        usual = statistics.median(votes if len(votes) > 2 else [*votes, middles[index] - size / 2])
        is_sound = (abs(own - usual) < slack) | (abs(own[0] - own[1]) < slack)
        if len(votes) == 1:  # One edge is better than none.
            is_sound = np.isfinite(own)
        ends = np.where(is_sound, own, own[is_sound].mean() if is_sound.any() else usual)
        ends[1] += size
        clean = np.rint(np.where(is_sound, cleans[index], np.add(ends, (rim, -rim)))).astype(int)
        spans.append(Span(*ends.tolist(), *clean.tolist()))
    return spans


def _inner_edge(rows: np.ndarray, near: float, side: float, error: float) -> np.ndarray:
    """Returns the edge's place, the first row that is clear of it, and whether there is a frame.

    A dark figure may hide a frame's inner edge. Then the first two are NaN.
    """
    origin = max(round(near - 3 * _ERROR * side), 0)
    samples = rows[origin : max(round(near + 3 * _ERROR * side), 0)]
    profile, blur = quantile(samples.T, 0.8).astype(float), 1 + int(side / 200)
    rises = profile[1:] - profile[:-1]
    distances = (origin + 1 + np.arange(len(rises)) - near) / (error * side)
    likely = rises.clip(-60, 60) * np.exp(-(distances**2) / 2)
    is_there = abs(likely).max(initial=0) > 2.5
    # A neighbour's frame may be very near, so the innermost of the clear steps is taken.
    beside = np.concatenate([[0], rises, [0]])
    likely *= rises >= np.maximum(beside[2:], beside[:-2])
    if likely.max(initial=0) < 2.5:
        return np.array([np.nan, np.nan, is_there])
    steepest = int(np.flatnonzero(likely >= (0.6 if error == _ERROR else 1) * likely.max())[-1])
    dark = profile[max(steepest - blur, 0) : steepest + 1].min()
    inside = profile[steepest + 1 : steepest + 4 + 2 * blur]
    light = inside.max()
    first = steepest + 1 + int((inside >= light - 3 - (light - dark) / 30).argmax())
    # A thin frame that was scaled down has spread, and is better measured by all its ink.
    frame = find_line(light - profile, steepest, steepest + 1)
    is_thin = frame and frame.first > 0 and frame.last - frame.first < 5
    edge = frame.stop if frame and is_thin else crossing(profile, first, -1, (dark + light) / 2)
    return np.array([origin + edge, origin + first, True])


def _between_dividers(grey: np.ndarray, seen: Seen, is_slanted: bool) -> list[Cell] | None:
    """Places a table with no whole frame, like the sign #, if its lines are evenly spaced."""
    views, side = (grey.T, grey), seen.side
    numbers = [bands(places, 0.4 * side) for places in seen.middles.T]
    middles = [np.bincount(x, seen.middles[:, i]) / np.bincount(x) for i, x in enumerate(numbers)]
    dividers: list[list[Span]] = []
    for rows, own, other in zip(views, middles, middles[::-1], strict=True):
        strip = _strip(rows, other.mean(), (np.ptp(other) + 0.9 * side) / 2)
        profile = 255.0 - quantile(strip.T, 0.7)
        places = ((own[1:] + own[:-1]) / 2).clip(0, len(rows) - 1)
        found = [find_line(profile, x - 0.07 * side, x + 0.07 * side) for x in places]
        if not all(found):
            return None
        dividers.append(list(filter(None, found)))
    steps = [np.diff([line.middle for line in lines]) for lines in dividers]
    if not any(dividers) or any(len(x) and np.ptp(x) > 2 + 0.04 * side for x in steps):
        return None
    spans = []
    for axis, (lines, crossed) in enumerate(zip(dividers, dividers[::-1], strict=True)):
        middle = float(np.mean([line.middle for line in lines] or middles[axis]))
        ends = _ends(views[axis], crossed[0], middle) if crossed else np.zeros(2)
        count, length = len(lines) + 1, ends[1] - ends[0]
        # One divider gives no step. The cells are then square, unless the picture may be stretched.
        step = next((x.mean() for x in (steps[axis], steps[1 - axis]) if len(x)), side)
        is_whole = abs(length / count / step - 1) < 0.1
        if is_whole and not lines:
            middle = ends.mean()
        elif is_whole and count == 2 and (is_slanted or not len(steps[1 - axis])):
            step = abs(ends - middle).max()
        bounds = middle + step * (np.arange(count + 1) - count / 2)
        if len(lines) == len(crossed) == 2 and abs(length / 3 * _RAVEN_STEP / step - 1) < 0.008:
            bounds = middle + (bounds - middle) / _RAVEN_STEP
            if abs(bounds[::3] - ends).max() < 0.5 + step / 120:
                bounds = np.linspace(ends[0], ends[1], 4)
        # Thin dividers are mostly drawn over panels that touch. Others take room between them.
        width = float(np.median([line.size for line in lines + crossed]))
        inset = width / 2 * (abs(step - width - PANEL_SIDE) < 0.5 or width > 0.02 * step)
        firsts = [math.ceil(bounds[0] + inset + 0.5), *(line.last for line in lines)]
        lasts = [*(line.first for line in lines), math.floor(bounds[-1] - inset - 0.5)]
        spans.append(list(map(Span, bounds[:-1] + inset, bounds[1:] - inset, firsts, lasts)))
    return [Cell(spans[1][row], spans[0][column]) for column, row in zip(*numbers, strict=True)]


def _strip(rows: np.ndarray, middle: float, reach: float) -> np.ndarray:
    """Returns up to about a hundred of the columns round a place, and at least one."""
    start = min(max(round(middle - reach), 0), rows.shape[1] - 1)
    return rows[:, start : max(round(middle + reach), start + 1) : 1 + int(reach) // 24]


def _ends(rows: np.ndarray, line: Span, middle: float) -> np.ndarray:
    """Measures where a line that runs down the rows begins and ends. Others may cross it."""
    around = rows[:, max(line.first - 3, 0) : line.last + 3]
    contrast = around.max(axis=1) - rows[:, line.first : line.last].min(axis=1).astype(float)
    half = contrast[max(round(middle) - 20, 0) : round(middle) + 20].max(initial=0) / 2
    is_line = np.convolve(contrast > half, np.ones(7 + line.last - line.first), "same") > 0
    start, stop = next((x for x in runs(is_line) if x[1] > middle), (0, 0))
    if not len(on := start + np.flatnonzero(contrast[start:stop] > half)):
        return np.zeros(2)
    return np.array([crossing(contrast, on[0], -1, half), crossing(contrast, on[-1], 1, half)])
