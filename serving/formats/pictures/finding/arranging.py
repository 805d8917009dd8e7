"""Makes a matrix and rows of candidates out of the cells that the detector saw."""

from collections.abc import Iterator
from itertools import compress
from typing import NamedTuple

import numpy as np

from serving.formats.pictures.cutout import Wanted
from serving.formats.pictures.finding.detector import BARE, CANDIDATE, GAP, Seen
from serving.formats.pictures.geometry import bands, nearest
from serving.formats.puzzle import MATRIX_SHAPES, MAX_CANDIDATES

#: In log odds: a matrix below the first is none, and one that leads by less than the second is
#: in doubt.
_HOPELESS, _CLEAR_LEAD = -4, 2
_AROUND = np.array([[1, 0], [-1, 0], [0, 1], [0, -1]])


class Arrangement(NamedTuple):
    """Both halves in reading order. One that was not wanted, or not found, has no cells."""

    matrix: Seen
    candidates: Seen
    doubt: str | None = None
    has_several: bool = False


def arranged(seen: Seen, grey: np.ndarray, wanted: Wanted) -> Arrangement:
    """Takes the likeliest matrix, and the cells near it as its candidates.

    `grey` is what the detector looked at.
    """
    none, doubt = seen.take([]), None
    matrix, rest = none, seen
    if wanted != "candidates":
        ranked = sorted(_matrices(seen, wanted), key=lambda x: -x[0])
        if not ranked or ranked[0][0] < _HOPELESS:
            return Arrangement(none, none)
        score, chosen, places = ranked[0]
        if any(score - x[0] < _CLEAR_LEAD and set(x[1]) != set(chosen) for x in ranked):
            doubt = "the picture could also be read as another matrix or other candidates"
        matrix, is_unseen = seen.take(chosen), chosen < 0
        matrix.middles[is_unseen], matrix.roles[is_unseen] = places[is_unseen], np.eye(3)[GAP]
        matrix.sizes[is_unseen] = np.median(matrix.sizes, axis=0)
        rest = seen.take(np.setdiff1d(np.arange(len(seen.middles)), chosen))
        others = (set(x[1]) for x in ranked if x[0] > 0.7 * score and len(x[1]) == len(chosen))
        is_crowded = len(rest.middles) > len(chosen) + 3 and np.median(rest.beliefs) > 0.99
        if is_crowded and any(x.isdisjoint(chosen[~is_unseen]) for x in others):
            return Arrangement(matrix, none, has_several=True)
    if wanted == "matrix":
        return Arrangement(matrix if np.sum(rest.beliefs) < 1.5 else none, none, doubt)
    rest = _retiled(rest, grey)
    chosen = np.flatnonzero(_offered(rest, matrix))
    chosen = chosen[np.argsort(-rest.beliefs[chosen])]
    # Things beside the puzzle may have passed for cells, and then the rows do not come out.
    while not _in_order(rest.take(chosen), matrix) and (rest.beliefs[chosen] < 0.97).any():
        chosen = chosen[:-1]
    offered = rest.take(chosen[_in_order(rest.take(chosen), matrix)])
    if np.delete(rest.beliefs, chosen).max(initial=0) > 0.3:
        doubt = "some figures beside the panels were left out, and may be candidates"
    has_other_role = wanted == "puzzle" and (offered.roles[:, CANDIDATE] < 0.5).any()
    if has_other_role or (offered.beliefs < 0.85).any():
        doubt = "some of what was taken for candidates may be something else"
    return Arrangement(matrix, offered, doubt)


def _matrices(seen: Seen, wanted: Wanted) -> Iterator[tuple[float, np.ndarray, np.ndarray]]:
    """Yields log odds, cells and their places. A gap that was not seen is the cell -1."""
    offered = seen.roles[:, CANDIDATE].clip(0.002, 0.998)
    odds = np.log((1 - offered) / offered * seen.beliefs) + 3 * (wanted == "matrix")
    gaps = np.log(seen.roles[:, GAP] + 1e-3)
    likely = np.argsort(-odds)[:20]
    middles, size = seen.middles[likely], np.median(seen.sizes[likely[:4]], axis=0)
    # Every two cells may be opposite corners.
    first, second = np.nonzero(middles[:, None, 1] < middles[:, 1])
    low, span = np.minimum(middles[first], middles[second]), abs(middles[first] - middles[second])
    for rows, columns in MATRIX_SHAPES.values():
        steps = span / (columns - 1, rows - 1)
        fits = ((steps > 0.75 * size) & (steps < 2 * size)).all(axis=1)
        lattice = np.indices((rows, columns))[::-1].reshape(2, -1).T
        places = low[fits, None] + lattice * steps[fits, None]  # (matrix, cell, x or y)
        distances = _distances(places, seen.middles, size)
        chosen = np.where(distances.min(axis=2) < 0.3, distances.argmin(axis=2), -1)
        unseen = np.sum(chosen < 0, axis=1)
        scores = odds[chosen].sum(axis=1, where=chosen >= 0)
        scores += np.where(unseen, -7, gaps[chosen].max(axis=1))
        scores -= 3 * (wanted == "puzzle" and len(odds) - len(lattice) < 4)  # Few candidates.
        if len(lattice) < 9:  # A small matrix does not go on into more cells at just its own step.
            further = places + steps[fits, None] * _AROUND[:, None, None]
            is_cell = _distances(further, seen.middles, size).min(axis=3) < 0.12
            scores -= 14 * is_cell.all(axis=2).any(axis=0)
        yield from compress(zip(scores, chosen, places, strict=True), unseen <= 1)
    for middle in middles:  # "A is to B as C is to ?"
        row = likely[abs(middles[:, 1] - middle[1]) < 0.3 * size[1]][:4]
        row = row[np.argsort(seen.middles[row, 0])]
        steps = np.diff(seen.middles[row, 0]) / size[0]
        if len(row) == 4 and abs(steps[0] - steps[2]) < 0.3 and seen.roles[row[3], GAP] > 0.5:
            yield odds[row].sum() + gaps[row[3]], row, seen.middles[row]


def _distances(places: np.ndarray, middles: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Returns how many cells lie between each place and each middle, along the further axis."""
    return np.maximum(*(abs(places[..., i, None] - middles[:, i]) / size[i] for i in (0, 1)))


def _retiled(seen: Seen, grey: np.ndarray) -> Seen:
    """Divides a table anew if its cells overlap, as lines within the panels make them do."""
    sure = seen.take(seen.beliefs > 0.5)
    if len(sure.middles) < 4 or sure.kind == BARE:
        return seen
    if not 0.4 < np.sort(nearest(seen.middles))[1] / sure.side < 0.85:
        return seen
    axes = map(_divided, (grey.mean(axis=0), grey.mean(axis=1)), sure.middles.T, [sure.side] * 2)
    places = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
    distances = abs(places[:, None] - sure.middles).max(axis=2)
    is_table = distances.min(axis=1).max() < 0.75 * sure.side
    return sure.take(distances.argmin(axis=1))._replace(middles=places) if is_table else seen


def _divided(greys: np.ndarray, middles: np.ndarray, side: float) -> np.ndarray:
    """Returns the middles of the even division, near the cells' ends, whose bounds are darkest."""
    if np.ptp(middles) < side / 2:
        return np.median(middles, keepdims=True)
    moves = side * np.linspace(-0.35, 0.35, 41)
    starts, stops = np.meshgrid(middles.min() - side / 2 + moves, middles.max() + side / 2 + moves)
    best = []
    for count in {max(round(np.ptp(middles) / side) + x, 1) for x in (0, 1, 2)}:
        bounds = np.linspace(starts.ravel(), stops.ravel(), count + 1, axis=1)
        lightness = np.interp(bounds, np.arange(len(greys)) + 0.5, greys).mean(axis=1)
        costs = lightness + 200 * abs(np.log(abs(bounds[:, 1] - bounds[:, 0]) / side + 1e-6))
        best.append((costs.min(), count, bounds[costs.argmin()]))
    return np.convolve(min(best)[2], (0.5, 0.5), "valid")


def _offered(rest: Seen, matrix: Seen) -> np.ndarray:
    """Tells which cells have one size, and hang together with the matrix or the surest cell."""
    is_like = rest.beliefs > 0.5
    if not is_like.any():
        return is_like
    size = np.median(rest.sizes[is_like], axis=0)
    is_like &= abs(np.log(rest.sizes / size)).max(axis=1) < 0.35
    reached = matrix.middles if len(matrix.middles) else rest.middles[[rest.beliefs.argmax()]]
    for _ in rest.middles:
        is_near = is_like & (abs(rest.middles[:, None] - reached) < 4 * size).all(2).any(1)
        reached = np.vstack([matrix.middles, rest.middles[is_near]])
    return is_near


def _in_order(offered: Seen, matrix: Seen) -> list[int]:
    """Counts along the rows, and first before the matrix. Rows with holes are no candidates."""
    if not 2 <= len(offered.middles) <= MAX_CANDIDATES:
        return []
    (x, y), (width, height) = offered.middles.T, np.median(offered.sizes, axis=0)
    is_after = np.zeros(len(x), bool)
    for own, places in zip((x, y), matrix.middles.T, strict=True):
        if len(places) and not ((own > places.min() - width / 2) & (own < places.max())).any():
            is_after |= (own > places.max()) & (own < places.min()).any()
    order: list[int] = []
    for group in filter(len, (np.flatnonzero(~is_after), np.flatnonzero(is_after))):
        numbers = bands(y[group], 0.4 * height)
        rows = [sorted(group[numbers == i], key=x.__getitem__) for i in range(numbers.max() + 1)]
        if any(len(row) < len(rows[0]) for row in rows[:-1]) or len(rows[-1]) > len(rows[0]):
            return []
        order += [cell for row in rows for cell in row]
    return order


def has_hole(offered: Seen) -> bool:
    """Whether one candidate seems to be missing between two others."""
    steps = np.diff(offered.middles[:, 0])
    steps = steps[steps > offered.sizes[:, 0].mean() / 2]
    return len(steps) > 1 and bool((abs(steps / steps.min() - 2) < 0.06).any())
