"""The outlines of RAVEN's shapes, in whole pixels."""

import math
from functools import cache

from training.data.raven.layouts import SIZES, TYPES

_CORNERS = {"triangle": 3, "pentagon": 5, "hexagon": 6}


@cache
def extent(unit: float, kind: int, size: int) -> int:
    """Returns a shape's circumradius or, for a square, half its side."""
    return int(unit * SIZES[size] / (math.sqrt(2) if TYPES[kind] == "square" else 1))


def corners(kind: int, reach: int) -> list[tuple[int, int]]:
    """Returns x and y of each corner of an upright polygon whose `extent` is `reach`."""
    if TYPES[kind] == "square":
        return [(-reach, -reach), (reach, -reach), (reach, reach), (-reach, reach)]
    count = _CORNERS[TYPES[kind]]
    turns = (-2 * math.pi * corner / count for corner in range(count))
    # Rounding first keeps a half radius from falling short by a rounding error.
    return [
        (int(round(reach * math.sin(turn), 9)), int(round(-reach * math.cos(turn), 9)))
        for turn in turns
    ]
