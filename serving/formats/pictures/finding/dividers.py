"""Places the cells of tables that have dividers but no whole frame, like the sign #."""

import math

import numpy as np

from serving.formats.pictures.finding.arranging import bands
from serving.formats.pictures.finding.detector import Seen
from serving.formats.pictures.geometry import Cell, Span, crossing, find_line, quantile, runs
from serving.formats.puzzle import PANEL_SIDE

#: RAVEN's own sheets put the matrix's dividers at 33% and 67%, so they are this many cells apart.
_RAVEN_STEP = 1.02


def between_dividers(grey: np.ndarray, seen: Seen, is_slanted: bool) -> list[Cell] | None:
    """Returns None unless evenly spaced lines run between the cells."""
    views, side = (grey.T, grey), seen.side
    numbers = [bands(places, 0.4 * side) for places in seen.middles.T]
    middles = [np.bincount(x, seen.middles[:, i]) / np.bincount(x) for i, x in enumerate(numbers)]
    dividers: list[list[Span]] = []
    for rows, own, other in zip(views, middles, middles[::-1], strict=True):
        strip = strip_of(rows, other.mean(), (np.ptp(other) + 0.9 * side) / 2)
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


def strip_of(rows: np.ndarray, middle: float, reach: float) -> np.ndarray:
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
