"""The five factors of dSprites, and the order of its rows."""

import math

import numpy as np

from serving.common.errors import UserError

SIDE = 64
#: The value of each class of each factor. The last orientation repeats the first.
LATENTS = {
    "shape": np.array([1.0, 2.0, 3.0]),
    "scale": np.linspace(0.5, 1, 6),
    "orientation": np.linspace(0, 2 * math.pi, 40),
    "x": np.linspace(0, 1, 32),
    "y": np.linspace(0, 1, 32),
}
SIZES = tuple(len(values) for values in LATENTS.values())
COUNT = math.prod(SIZES)


def classes_of_rows(rows: np.ndarray) -> np.ndarray:
    """Returns the classes `(n, 5)` of these rows of the whole dataset."""
    return np.stack(np.unravel_index(rows, SIZES), axis=-1)


def rows_of(classes: np.ndarray) -> np.ndarray:
    return np.ravel_multi_index(tuple(classes.T), SIZES)


def values_of(classes: np.ndarray) -> np.ndarray:
    return np.stack([v[c] for v, c in zip(LATENTS.values(), classes.T, strict=True)], axis=-1)


def classes_of_values(values: np.ndarray, source: str) -> np.ndarray:
    """Returns the official classes, which some subsets have renumbered, from `(n, 5)` values."""
    columns = []
    for (name, grid), given in zip(LATENTS.items(), values.T, strict=True):
        places = (given - grid[0]) / (grid[1] - grid[0])
        nearest = np.clip(np.rint(places), 0, len(grid) - 1)
        if not (fits := np.abs(places - nearest) < 0.05).all():
            raise UserError(
                f"{source}: has the {name} {given[~fits][0]:g}, which dSprites does not; "
                f"the columns must be {', '.join(LATENTS)}, after an optional color"
            )
        columns.append(nearest.astype(np.int64))
    return np.stack(columns, axis=-1)
