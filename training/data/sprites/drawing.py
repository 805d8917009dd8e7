"""Draws dSprites from geometry fitted to its images. A pixel is on if its centre is inside."""

import numpy as np

from training.data.sprites.latents import SIDE, values_of

#: Part of a dataset's fingerprint. Raise it when any picture changes.
VERSION = 1

#: The heart's edge, from a point 2 pixels above its origin, every 5 degrees from straight up.
_HEART = (
    *(2.85, 4.19, 5.25, 6.25, 7.10, 7.82, 8.43, 8.94, 9.31, 9.62, 9.84, 9.99, 10.06),
    *(10.08, 10.03, 9.91, 9.72, 9.49, 9.21, 8.91, 8.60, 8.31, 8.04, 7.81, 7.64),
    *(7.49, 7.40, 7.37, 7.37, 7.43, 7.56, 7.76, 8.06, 8.45, 9.00, 9.86, 11.62),
)
#: Every sprite fits a window of this side around its origin.
_WINDOW = 30


def draw(classes: np.ndarray) -> np.ndarray:
    """Returns uint8 `(n, 64, 64)`, 1 for the sprite, from classes `(n, 5)`."""
    shape, scale, angle, x, y = values_of(np.asarray(classes)).T[..., None, None]
    x, y, steps = 16 + 32 * x, 16 + 32 * y, np.arange(_WINDOW) - _WINDOW // 2
    columns, rows = np.rint(x).astype(int) + steps, np.rint(y).astype(int) + steps[:, None]
    dx, dy, cos, sin = columns + 0.5 - x, rows + 0.5 - y, np.cos(angle), np.sin(angle)
    u, v = np.abs(dx * cos - dy * sin) / scale, (dx * sin + dy * cos) / scale
    inside = np.empty(u.shape, bool)
    for value, contains in enumerate((_in_square, _in_ellipse, _in_heart), 1):
        chosen = shape.ravel() == value
        inside[chosen] = contains(u[chosen], v[chosen])
    images = np.zeros((len(inside), SIDE, SIDE), np.uint8)
    images[np.arange(len(inside))[:, None, None], rows, columns] = inside
    return images


def _in_square(u: np.ndarray, v: np.ndarray) -> np.ndarray:
    return np.maximum(u, np.abs(v)) <= 9.6


def _in_ellipse(u: np.ndarray, v: np.ndarray) -> np.ndarray:
    return (u / 12.8) ** 2 + (v / 7.21) ** 2 <= 1


def _in_heart(u: np.ndarray, v: np.ndarray) -> np.ndarray:
    edge = np.interp(np.arctan2(u, -(v + 2)), np.linspace(0, np.pi, len(_HEART)), _HEART)
    return np.hypot(u, v + 2) <= edge
