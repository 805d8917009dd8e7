"""Places cells that have no lines, so that like marks stand at like places in all of them.

Every two marks vote for the move that would lay one on the other. The move with most votes wins.
"""

from typing import NamedTuple

import numpy as np

from serving.formats.pictures.finding.bare import Lattice

#: Moves are tried in steps of this share of a panel's side, so many to either side.
_STEP, _REACH = 0.005, 70
#: Marks this many steps apart still agree, and a move this far from the best is another one.
_TOLERANCE, _DISTINCT = 2.5, 7
_MOST_MARKS = 48
_MOVES = np.arange(-_REACH, _REACH + 1)


class Known(NamedTuple):
    """What the rest of the puzzle tells.

    Attributes:
        marks: As `with_hulls` returns them, each counted from the middle of its cell.
        steps: Between its rows and its columns. A sheet tends to use the same again.
        gap: The matrix's empty cell and its middle, if that has a frame.
    """

    marks: np.ndarray
    steps: list[float]
    gap: tuple[int, np.ndarray] | None = None


def aligned(lattices: list[Lattice], framed: Known, side: float) -> tuple[list[Lattice], float]:
    """Moves and stretches rough lattices. Also returns by what share the least sure move leads."""
    lattices = list(lattices)
    for turn in range(1 + (len(lattices) > 1)):
        leads = []
        for index, lattice in enumerate(lattices):
            others = lattices[:index] + lattices[index + 1 :] * turn
            marks = np.concatenate([framed.marks, *map(_from_middles, others)])
            steps = framed.steps + [step for other in others for step in other.steps]
            for axis in (1, 0):
                across = np.diff(lattice.middles[1][:2]).tolist() * (axis == 0)
                lattice, lead = _placed(
                    lattice, axis, Known(marks, steps + across, framed.gap), side
                )
                leads.append(lead)
            lattices[index] = lattice
    if not len(framed.marks):  # Then the ink of all cells together goes in their middle.
        marks = np.concatenate([_from_middles(x) for x in lattices])
        centre = (marks.min(axis=(0, 2)) + marks.max(axis=(0, 2))) / 2
        lattices = [x._replace(middles=tuple(map(np.add, x.middles, centre))) for x in lattices]
    return lattices, min(leads)


def tiled(lattice: Lattice, shape: tuple[int, ...]) -> Lattice:
    """If whole cells fill the picture, figures that are far off its middle were drawn so."""
    middles = []
    for own, length in zip(lattice.middles, shape, strict=True):
        step = length / len(own)
        even = step * (np.arange(len(own)) + 0.5)
        is_tiled = np.ptp(even - own) < 0.04 * step < abs(even - own).min()
        middles.append(even if is_tiled else own)
    even_lattice = lattice._replace(middles=tuple(middles))
    return even_lattice if reach(even_lattice) < min(lattice.steps) / 2 else lattice


def reach(lattice: Lattice) -> float:
    """Returns how far from its cell's middle any ink lies."""
    return float(abs(_from_middles(lattice)).max(initial=0))


def with_hulls(cells: list[np.ndarray]) -> np.ndarray:
    """Returns the cells' largest marks, and the box round each cell's, which counts for more."""
    marks: list[np.ndarray] = [np.empty((0, 2, 2))]
    for cell in filter(len, cells):
        marks.append(cell[np.argsort(-np.ptp(cell, axis=2).sum(axis=1))[:4]])
        hull = np.stack([cell[:, :, 0].min(axis=0), cell[:, :, 1].max(axis=0)], axis=1)
        marks += [hull[None]] * (len(marks[-1]) - 1)
    return np.concatenate(marks)


def _from_middles(lattice: Lattice, chosen: np.ndarray | None = None) -> np.ndarray:
    """Returns the marks of all cells, or of the chosen ones, counted from their cells' middles."""
    places = np.unique(lattice.places if chosen is None else lattice.places[chosen])
    rows, columns = divmod(places, len(lattice.middles[1]))
    middles = np.stack([lattice.middles[0][rows], lattice.middles[1][columns]], axis=1)
    pairs = zip(places, middles, strict=True)
    return with_hulls([lattice.marks[lattice.places == x] - middle[:, None] for x, middle in pairs])


def _placed(lattice: Lattice, axis: int, known: Known, side: float) -> tuple[Lattice, float]:
    """Tries every move of the first band with every move of the last."""
    middles, unit = lattice.middles[axis], _STEP * side
    band_of = divmod(lattice.places, len(lattice.middles[1]))[axis]
    bands = [_from_middles(lattice, band_of == x) for x in range(len(middles))]
    shifts = _MOVES[:, None] if len(known.marks) else np.zeros((1, 1), int)
    stretches = _MOVES if sum(map(len, bands)) > max(map(len, bands)) else np.zeros(1, int)
    places = np.arange(len(middles)) - (len(middles) - 1) / 2
    moves = np.rint(shifts + stretches * places[:, None, None] / max(places[-1], 1)).astype(int)

    def votes_for(marks: np.ndarray, others: np.ndarray, moves: np.ndarray) -> np.ndarray:
        return _votes(marks, others, axis, side)[(moves + 2 * _REACH).clip(0, 4 * _REACH)]

    votes = np.zeros(moves.shape[1:])
    for index, band in enumerate(bands):
        votes += votes_for(band, known.marks, moves[index])
        for other in range(index):
            votes += votes_for(band, bands[other], moves[index, 0] - moves[other, 0])
    if len(stretches) > 1 and known.steps:
        steps = middles[1] - middles[0] + stretches * unit / max(places[-1], 1)
        off = abs(steps[:, None] - known.steps).min(axis=1) / unit
        votes *= 1 + 0.6 * np.exp(-((off / 1.5) ** 2))
    if known.gap and lattice.size > 2:
        at = divmod(known.gap[0], len(lattice.middles[1]))[axis]
        votes *= abs(middles[at] + moves[at] * unit - known.gap[1][axis]) < unit
    votes *= 1 - 0.25 * abs(moves).max(axis=0) / _REACH  # The rough place counts for something.
    if not votes.any():
        return lattice, float(votes.size == 1)
    best = moves.reshape(len(middles), -1)[:, votes.argmax()]
    rival = votes[abs(moves - best[:, None, None]).max(axis=0) > _DISTINCT].max(initial=0)
    middles = middles + unit * np.linspace(best[0], best[-1], len(middles))
    both = (middles, lattice.middles[1]) if axis == 0 else (lattice.middles[0], middles)
    return lattice._replace(middles=both), 1 - rival / votes.max()


def _votes(marks: np.ndarray, others: np.ndarray, axis: int, side: float) -> np.ndarray:
    """Returns the votes for each move, up to twice `_REACH` to either side."""
    differences = (marks[:_MOST_MARKS, None] - others[: 2 * _MOST_MARKS]).reshape(-1, 2, 2) / side
    unlike = ((differences[..., 1] - differences[..., 0]) / 0.02) ** 2
    # Marks of one size say more than others, whose middles or ends may agree.
    likeness = np.exp(-unlike[:, axis]) * (0.5 + np.exp(-unlike[:, 1 - axis]))
    starts, stops = differences[:, axis].T / _STEP
    places = np.concatenate([(starts + stops) / 2, starts, stops])
    weights = np.concatenate([0.4 + likeness, np.full(2 * len(starts), 0.25)])
    bins = (np.rint(places).astype(int) + 2 * _REACH).clip(0, 4 * _REACH)
    votes = np.bincount(bins, weights, 4 * _REACH + 1).astype(float)
    votes[[0, -1]] = 0
    return np.convolve(votes, np.exp(-((np.arange(-6, 7) / _TOLERANCE) ** 2)), "same")
