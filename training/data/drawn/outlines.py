"""The outlines of shapes, as corners `(count, 2)` within about 1 of the origin. y points down."""

from collections.abc import Sequence

import numpy as np

from training.data.dice import Dice

Outline = np.ndarray


def around(radii: Sequence[float] | np.ndarray) -> Outline:
    """Returns corners at even angles, clockwise from the top."""
    angles = np.arange(len(radii)) * 2 * np.pi / len(radii)
    return np.stack([np.sin(angles), -np.cos(angles)], axis=1) * np.array(radii)[:, None]


def turned(outline: Outline, eighths: float) -> Outline:
    """Turns clockwise about the origin."""
    cos, sin = np.cos(eighths * np.pi / 4), np.sin(eighths * np.pi / 4)
    return outline @ np.array([[cos, sin], [-sin, cos]])


def posed(outline: Outline, pose: int) -> Outline:
    mirrored, quarters = divmod(pose, 4)
    return turned(outline * (-1, 1) if mirrored else outline, 2 * quarters)


def corners(*numbers: float) -> Outline:
    return np.array(numbers, float).reshape(-1, 2)


def symmetric(*numbers: float) -> Outline:
    """Completes the right half of an outline, given from top to bottom."""
    half = corners(*numbers)
    return np.concatenate([half, half[::-1] * (-1, 1)])


CIRCLE = around([0.95] * 40)
SQUARE = symmetric(0.85, -0.85, 0.85, 0.85)
DIAMOND = around([1] * 4)
HEXAGON = around([1] * 6)
TRIANGLE = corners(0, -0.95, 0.95, 0.8, -0.95, 0.8)
_CROSS = symmetric(0.33, -1, 0.33, -0.33, 1, -0.33, 1, 0.33, 0.33, 0.33, 0.33, 1)
_STAR = around([1.05, 0.5] * 5)
_HOURGLASS = symmetric(0.85, -0.9, 0.2, 0, 0.85, 0.9)
_TRAPEZIUM = symmetric(0.45, -0.65, 1, 0.65)
_HEART = symmetric(0, -0.45, 0.25, -0.85, 0.65, -0.9, 0.95, -0.55, 0.9, -0.05, 0, 0.95)

#: Shapes that stay distinct when they are small.
BOLD = (CIRCLE, SQUARE, DIAMOND, TRIANGLE, _CROSS, _STAR, _HOURGLASS)
SHAPES = (*BOLD, HEXAGON, _TRAPEZIUM, _HEART)
#: Shapes with room for another inside.
ROOMY = (CIRCLE, SQUARE, DIAMOND, HEXAGON)
#: Shapes that point up.
POINTERS = (
    symmetric(0, -1, 0.6, -0.2, 0.22, -0.2, 0.22, 0.95),
    symmetric(0, -1, 0.45, 0.85),
    symmetric(0, -1, 0.6, 0.75, 0, 0.3),
    symmetric(0, -1, 0.4, -0.3, 0.4, 0.9),
)
NOTCHED_DISC = np.concatenate([[[0, 0]], CIRCLE[4:-3]])
#: Shapes that look different in each of the eight poses.
_LOPSIDED = (
    corners(-0.6, -0.9, -0.1, -0.9, -0.1, 0.4, 0.6, 0.4, 0.6, 0.9, -0.6, 0.9),
    corners(-0.55, -0.9, 0.55, 0.9, -0.55, 0.9),
    corners(-0.6, -0.9, 0.8, -0.4, -0.2, 0.1, -0.2, 0.9, -0.6, 0.9),
    corners(-0.9, -0.5, 0, -0.5, 0.9, 0.5, -0.9, 0.5),
    corners(-0.6, -0.9, 0.6, -0.9, 0.6, 0.1, -0.1, 0.1, -0.1, 0.9, -0.6, 0.9),
)
_SPOKES_BY_POSE = np.array(
    [(way * np.arange(8) + start) % 8 for way in (1, -1) for start in (0, 2, 4, 6)]
)
_LEAST_DIFFERENCE = 4


def lopsided(dice: Dice, count: int) -> list[Outline]:
    """Returns outlines of which no two are alike in any pose, and none has a symmetry."""
    if dice.chance(0.5):
        return dice.sample(_LOPSIDED, count)
    while True:
        # Eight spokes of three lengths. A pose only changes their order.
        spokes = np.array([dice.picks((0, 1, 2), 8) for _ in range(count)])
        poses = spokes[:, _SPOKES_BY_POSE].reshape(-1, 8)
        differences = np.abs(spokes[:, None] - poses).sum(axis=-1)
        # Each outline matches its own first pose, and must be far from all the rest.
        if (differences < _LEAST_DIFFERENCE).sum() == count:
            return [around(0.35 + 0.325 * lengths) for lengths in spokes]
