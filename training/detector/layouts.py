"""Chooses where the cells of a training sheet stand, and which lines go round them.

Lengths are in heights of a cell of the matrix.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

PLACES = ("below", "right", "above", "left", "two groups", "both sides", "under an analogy")
#: What is drawn round the matrix's cells and round the candidates. Other pairs are rarer.
_PAIRS = (
    *((x, x) for x in ("frame", "table", "card", "white")),
    *(("divider", "frame"), (None, "frame"), ("frame", None), (None, None)),
)
_LINES = (None, None, "frame", "table", "card", "white", "divider", "outline")
_Lines = tuple[str | None, str | None]


class Block(NamedTuple):
    """The matrix or the candidates: the `(cells, 2)` middles and the size, as x and y."""

    middles: np.ndarray
    size: np.ndarray
    lines: str | None


def is_kept_out(place: str, lines: _Lines) -> bool:
    """Whether a layout is one of those that `benchmarks.cuts --kept-out` measures."""
    return lines in _PAIRS and (PLACES.index(place) + _PAIRS.index(lines)) % 3 == 1


def random_layout(rng: Generator) -> tuple[str, _Lines]:
    while True:
        place = PLACES[rng.choice(7, p=[0.32, 0.2, 0.1, 0.09, 0.1, 0.08, 0.11])]
        lines: _Lines = _PAIRS[rng.choice(8, p=[0.13, 0.08, 0.06, 0.07, 0.1, 0.16, 0.15, 0.25])]
        if (luck := rng.random()) < 0.2:
            lines = _LINES[rng.integers(8)], _LINES[rng.integers(8)]
        elif luck < 0.3:
            lines = "divider", "divider"
        elif luck < 0.35:
            lines = None, "outline"
        if not is_kept_out(place, lines):
            return place, lines


def arranged(place: str, lines: _Lines, caption: float, rng: Generator) -> tuple[Block, Block]:
    """Returns the matrix and the candidates, with `caption` more room between the latter's rows."""
    size = np.array([rng.uniform(1, 1.55) if rng.random() < 0.1 else 1, 1])
    size[0] = rng.uniform(1.2, 1.5) if "outline" in lines else size[0]
    small = size * (rng.uniform(0.55, 1.15) if rng.random() < 0.2 and all(lines) else 1)
    gutter = rng.uniform(0.03, 0.24 if rng.random() < 0.8 else 0.55)
    rows, columns = ((3, 3), (3, 3), (3, 3), (2, 2), (2, 2), (2, 3))[rng.integers(6)]
    rows, columns = (1, 4) if place == "under an analogy" else (rows, columns)
    touch = [x in ("table", "divider") for x in lines]
    matrix = _grid(rows * columns, columns, size + gutter * (not touch[0]))
    if rows == 1:
        matrix[2:, 0] += rng.uniform(0.15, 0.7)
        matrix[1::2, 0] += rng.uniform(0, 0.2) * (rng.random() < 0.3 and not touch[0])
    count = int(rng.choice([2, 3, 4, 4, 4, 5, 5, 6, 6, 6, 6, 7, 8, 8, 8, 8, 8, 8, 8, 9, 10, 12]))
    half = -(-count // 2)
    if place in ("left", "right"):
        columns = int(rng.choice([2, 2, 2, 2, 3, half, 1 + (count > 5)]))
    else:
        columns = int(rng.choice([half, half, half, count if count < 9 else 4, min(count, 5)]))
    columns = {"both sides": 1, "two groups": max(half, 2)}.get(place, columns)
    if rng.random() < 0.2:
        gutter = rng.uniform(0.03, 0.6)
    spaces = gutter + np.array([rng.uniform(0, 0.9) * (rng.random() < 0.06), caption])
    step = small + spaces * (not touch[1])
    offered = _grid(count, columns, step)
    if rng.random() < 0.25 and not touch[1]:  # A short last row may stand in the middle.
        offered[count - count % columns :, 0] += -count % columns * step[0] / 2
    reach = (size + small) / 2 + gutter * (not all(touch)) + rng.uniform(0.1, 0.8, 2)
    if place == "two groups":
        offered[offered[:, 0] > (columns // 2 - 0.25) * step[0], 0] += rng.uniform(0.25, 0.9)
    if place == "both sides":
        offered[half:] += (matrix[:, 0].max() + 2 * reach[0], -offered[half, 1])
    shift = matrix.max(axis=0) - offered.max(axis=0)
    shift *= 0.5 if place == "both sides" or rng.random() < 0.6 else rng.choice([0, rng.random()])
    axis = int(place not in ("left", "right"))
    if place in ("left", "above"):
        shift[axis] = -offered[:, axis].max() - reach[axis] - caption * axis
    elif place != "both sides":
        shift[axis] = matrix[:, axis].max() + reach[axis] + caption * axis * rng.random()
    return Block(matrix, size, lines[0]), Block(offered + shift, small, lines[1])


def _grid(count: int, columns: int, step: np.ndarray) -> np.ndarray:
    return np.stack(np.divmod(np.arange(count), columns)[::-1], axis=1) * step
