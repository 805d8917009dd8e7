"""Finds the cells of tables that have dividers but no whole frame, like the sign #.

A table's cells are placed by its dividers. Its outer ends only tell how many cells there are,
because a crop may have shortened them.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from serving.formats.pictures.finding.edges import SHORTEST, Edges, meet
from serving.formats.pictures.geometry import Cell, Span, crossing, find_line, quantile, runs
from serving.formats.puzzle import MAX_CANDIDATES, PANEL_SIDE

_THICKEST_LINE = 14
#: How far a table reaches beyond its last divider, in cells: from a hard crop to a little over.
_OVERHANG = (0.84, 1.1)
#: RAVEN's own sheets put the matrix's dividers at 33% and 67%, so they are this many cells apart.
_RAVEN_STEP = 1.02
_MOST_TABLES, _MOST_LINES = 12, 24


class _Axis(NamedTuple):
    """A table along one axis: its dividers, its ends, which of those are cropped, and frames."""

    dividers: list[Span]
    ends: np.ndarray
    cropped: np.ndarray
    middles: np.ndarray
    frames: list[Span | None]

    @property
    def overhangs(self) -> np.ndarray:
        return abs(self.ends - self.middles[[0, -1]])

    @property
    def step(self) -> float | None:
        """The distance between dividers, if there are several."""
        between = len(self.dividers) - 1
        return float(self.middles[-1] - self.middles[0]) / between if between else None


def find_tables(edges: Edges, grey: np.ndarray, scale: int, stretch: float) -> list[list[Cell]]:
    """Returns each table's cells in `grey`, which is `scale` times as large as what has `edges`.

    Lines within the panels may fit a finer table too. Then both are returned.
    """
    level = _lines(edges.bottoms, edges.tops) * scale
    upright = _lines(edges.rights, edges.lefts) * scale
    if not meet(level, upright, -SHORTEST * scale / 2).any():
        return []
    level = _trimmed(level[:_MOST_LINES], grey, scale)
    upright = _trimmed(upright[:_MOST_LINES], grey.T, scale)
    crossed = meet(level, upright, -SHORTEST * scale / 2)
    tables: list[list[Cell]] = []
    for _ in range(_MOST_TABLES):
        if not crossed.any():
            break
        row, column = np.argwhere(crossed)[0]
        rows = _like(level, level[row], upright[column])
        columns = _like(upright, upright[column], level[row])
        crossed[np.ix_(rows, columns)] = False
        down = _axes(grey, level[rows], quantile(upright[columns, 1:], 0.5))
        across = _axes(grey.T, upright[columns], quantile(level[rows, 1:], 0.5)) if down else []
        tables += filter(None, (_cells(y, x, stretch) for y, x in product(down, across)))
    return tables


def _lines(darkening: np.ndarray, lightening: np.ndarray) -> np.ndarray:
    """Pairs edges into thin dark lines, the longest first: `(lines, 3)`, as the edges are."""
    before, after = darkening[:, None], lightening[None]
    width = after[..., 0] - before[..., 0]
    starts, stops = (np.stack(np.broadcast_arrays(before[..., i], after[..., i])) for i in (1, 2))
    shared, length = stops.min(0) - starts.max(0), stops.max(0) - starts.min(0)
    paired = (width > 0) & (width < _THICKEST_LINE) & (shared > 0.6 * length)
    lines = np.stack([before[..., 0] + width / 2, starts.min(0), stops.max(0)], axis=-1)
    lines = lines[paired & (length > 2 * SHORTEST)]
    return lines[np.argsort(lines[:, 1] - lines[:, 2])]


def _trimmed(lines: np.ndarray, grey: np.ndarray, scale: int) -> np.ndarray:
    """Measures where lines end. Text or a dark page beyond an end may have seemed to prolong it."""
    lines = lines.copy()
    for line in lines:
        place, start, stop = np.add(line, (0, -2, 2)).astype(int).clip(0)
        rows = grey[max(place - 6 * scale, 0) : place + 6 * scale, start:stop]
        middle = grey[max(place - scale, 0) : place + scale + 1, start:stop]
        contrast = rows.max(axis=0) - middle.min(axis=0)
        half = float(quantile(contrast, 0.5)) / 2
        pieces: list[list[int]] = []
        for piece in runs(contrast > half):
            if pieces and piece[0] - pieces[-1][1] < 7 * scale:
                pieces[-1][1] = piece[1]
            else:
                pieces.append(piece)
        if long := [piece for piece in pieces if piece[1] - piece[0] > SHORTEST * scale]:
            line[1] = start + crossing(contrast, long[0][0], -1, half)
            line[2] = start + crossing(contrast, long[-1][1] - 1, 1, half)
    return lines


def _like(lines: np.ndarray, model: np.ndarray, across: np.ndarray) -> np.ndarray:
    """Returns the indices of the lines that end as `model` does, along the line `across` them."""
    slack = 4 + 0.025 * (model[2] - model[1])
    same_ends = abs(lines[:, 1:] - model[1:]).max(axis=1) < slack
    return np.flatnonzero(same_ends & (lines[:, 0] > across[1] - 4) & (lines[:, 0] < across[2] + 4))


def _axes(grey: np.ndarray, lines: np.ndarray, ends: np.ndarray) -> list[_Axis]:
    """Returns every even division of the stretch between `ends` whose dividers are in `lines`."""
    places, (left, right) = lines[:, 0], lines[0, 1:].astype(int)
    samples = grey[:, left : right : 1 + (right - left) // 48]
    cropped = np.array([ends[0] < 3, ends[1] > len(grey) - 3])
    axes = []
    for count in range(2, min(len(lines) + 2, 17)):
        step = (ends[1] - ends[0]) / count
        even = ends[0] + step * np.arange(count + 1)
        nearest = places[abs(places - even[:, None]).argmin(axis=1)]
        near = abs(nearest - even) < 0.14 * step
        if step < SHORTEST or not near[1:-1].all():
            continue
        if abs(np.diff(nearest[1:-1], 2)).max(initial=0) > 2 + 0.03 * step:
            continue
        reach = 2 + step / 60
        found = [
            _measured_line(samples, place, reach) if is_near else None
            for place, is_near in zip(nearest, near, strict=True)
        ]
        dividers = [line for line in found[1:-1] if line]
        if len(dividers) == count - 1:
            middles = np.array([line.middle for line in dividers])
            axes.append(_Axis(dividers, ends, cropped, middles, [found[0], found[-1]]))
    return axes


def _measured_line(rows: np.ndarray, place: float, reach: float) -> Span | None:
    """Finds the line within `reach` of a place, by the darkness that most of each row has."""
    near = slice(max(int(place - 6 * reach), 0), int(place + 6 * reach))
    profile = np.zeros(len(rows))
    profile[near] = 255 - quantile(rows[near].T, 0.75)
    return find_line(profile, place - reach, place + reach)


def _cells(y: _Axis, x: _Axis, stretch: float) -> list[Cell] | None:
    if all(y.frames + x.frames):  # Its cells are whole squares, and are found as such.
        return None
    steps = [_step(y, x, stretch), _step(x, y, stretch)]
    shares = np.concatenate([y.overhangs / steps[0], x.overhangs / steps[1]])
    square = abs(steps[0] - steps[1]) < 1.5 + stretch * max(steps)
    if not square or shares.min() < _OVERHANG[0] or shares.max() > _OVERHANG[1]:
        return None
    intact = shares[~np.concatenate([y.cropped, x.cropped])]
    if intact.size:
        falls_short = abs(np.median(intact) - (1.5 / _RAVEN_STEP - 0.5)) < 0.012
    else:
        is_thin = y.dividers[0].size < 0.015 * steps[0]
        falls_short = is_thin and 0.955 < shares.max() < 0.978
    framed = any(y.frames + x.frames)
    if len(y.dividers) == len(x.dividers) == 2 and falls_short and not framed:
        spans = [_as_raven_draws(axis, step) for axis, step in zip((y, x), steps, strict=True)]
    else:
        spans = [_even(axis, step, framed) for axis, step in zip((y, x), steps, strict=True)]
    cells = [Cell(*pair) for pair in product(*spans)]
    return cells if len(cells) <= MAX_CANDIDATES else None


def _step(axis: _Axis, other: _Axis, stretch: float) -> float:
    """One divider gives no step. The cells are then square, unless the picture may be stretched."""
    if axis.step:
        return axis.step
    if other.step and (stretch < 0.1 or axis.cropped.all()):
        return other.step
    if stretch < 0.1:
        return float(max(*axis.overhangs, *other.overhangs))
    return float(axis.overhangs.max())


def _as_raven_draws(axis: _Axis, step: float) -> list[Span]:
    length = 3 * step / _RAVEN_STEP
    start, stop = axis.middles.mean() + np.array([-length, length]) / 2
    if abs(axis.ends - [start, stop]).max() < 0.5 + step / 120:
        start, stop = axis.ends
    return _spans(axis, np.linspace(start, stop, 4), 0)


def _even(axis: _Axis, step: float, framed: bool) -> list[Span]:
    count = len(axis.dividers) + 1
    bounds = axis.middles.mean() + step * (np.arange(count + 1) - count / 2)
    thickness = float(np.median([line.size for line in axis.dividers]))
    # Thin dividers are mostly drawn over panels that touch. Others take room between them.
    fits_between = abs(step - thickness - PANEL_SIDE) < 0.5
    take_room = framed or fits_between or thickness > 0.02 * step
    return _spans(axis, bounds, thickness / 2 if take_room else 0)


def _spans(axis: _Axis, bounds: np.ndarray, inset: float) -> list[Span]:
    before, after = axis.frames
    # Beyond a table's ends there may be a dark page, which stains the last pixel.
    rims = np.where(axis.cropped, 0, 1)
    firsts = [before.last if before else int(max(bounds[0] + inset, axis.ends[0]) + rims[0] + 0.5)]
    firsts += [line.last for line in axis.dividers]
    lasts = [line.first for line in axis.dividers]
    lasts += [after.first if after else int(min(bounds[-1] - inset, axis.ends[1]) - rims[1] + 0.5)]
    starts, stops = (bounds[:-1] + inset).tolist(), (bounds[1:] - inset).tolist()
    return list(map(Span, starts, stops, firsts, lasts))
