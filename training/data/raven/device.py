"""Draws packed RAVEN scenes in `keras.ops`, to the same pixels as the host.

Each pixel belongs to the nearest slot. It finds that slot's entity, turns its own position back
by the entity's angle, and blends the four pixels of the upright sprite around that point. So
the program holds only the upright sprites, and not one for every angle and colour.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
from keras import ops

from serving.formats.puzzle import PANEL_SIDE
from training.data.lookups import Tensor, Tensors
from training.data.raven import drawing
from training.data.raven.drawing import FILL, MIDDLE, OUTLINE, STEPS, UNITS
from training.data.raven.layouts import ANGLES, GREYS, LAYOUTS, SIZES, TYPES, Layout, centre
from training.data.raven.packing import ABSENT, PLACES

_PIXELS = PANEL_SIDE**2
#: Inner entities stay this many pixels away from the panel's edge.
_INNER_MARGIN = 52
#: The corners of a square of four pixels, as steps down and to the right.
_CORNERS = ((0, 0), (0, 1), (1, 0), (1, 1))


def draw(scenes: Tensors) -> Tensor:
    """Returns uint8 `(puzzles, 16, 160, 160)` for int32 tensors of what `pack` made."""
    layouts = scenes["layout"]
    looks = _looks(scenes["entities"], layouts)
    below, on_top = (_layer(looks, layouts, inner) for inner in (False, True))
    margin = (_INNER_MARGIN, _INNER_MARGIN)
    on_top = ops.pad(on_top, ((0, 0), (0, 0), margin, margin))
    # An inner entity's white is transparent.
    darkness = ops.where(on_top > 0, on_top, below)
    dividers = ops.take(_dividers(), layouts, axis=0)[:, None]
    return ops.minimum(ops.cast(255 - darkness, "uint8"), dividers)


def _looks(entities: Tensor, layouts: Tensor) -> Tensor:
    """Returns `(sprite * 256 + darkness) * 8 + angle` for each place, and 0 for a tenth.

    Sprite 0 is blank. One number costs each pixel one look-up, where three would cost three.
    """
    shapes = entities // (len(GREYS) * len(ANGLES))
    sprites = 1 + ops.take(_units(), layouts, axis=0)[:, None] * (len(TYPES) * len(SIZES)) + shapes
    darkness = ops.take(255 - np.array(GREYS, np.int32), entities // len(ANGLES) % len(GREYS))
    looks = (sprites * 256 + darkness) * len(ANGLES) + entities % len(ANGLES)
    return ops.pad(ops.where(entities == ABSENT, 0, looks), ((0, 0), (0, 0), (0, 1)))


def _layer(looks: Tensor, layouts: Tensor, inner: bool) -> Tensor:
    """Returns how dark the inner entities, or all the others, make each pixel."""
    places, positions = (
        ops.cast(ops.take(table, layouts, axis=0), "int32")[:, None] for table in _maps(inner)
    )
    panels = ops.reshape(ops.arange(ops.shape(looks)[0] * 16, dtype="int32"), (-1, 16, 1, 1))
    look = ops.take(looks, panels * (PLACES + 1) + places)
    sprite, darkness, angle = _bits(look, 11, 8), _bits(look, 3, 8), _bits(look, 0, 3)
    turn = ops.take(_turns(), angle * _PIXELS + positions)
    source, down, right = _bits(turn, 10, 15), _bits(turn, 5, 5), _bits(turn, 0, 5)
    square = ops.cast(ops.take(_squares(), sprite * _PIXELS + source), "int32")
    ink = STEPS**2 // 2
    for corner, (is_lower, is_right) in enumerate(_CORNERS):
        part = _bits(square, 2 * corner, 2)
        weight = (down if is_lower else STEPS - down) * (right if is_right else STEPS - right)
        ink += weight * ops.where(part == FILL, darkness, ops.where(part == OUTLINE, 255, 0))
    return _bits(ink, 10, 8)  # the weights add up to 1024


def _bits(numbers: Tensor, lowest: int, count: int) -> Tensor:
    return ops.bitwise_and(ops.right_shift(numbers, lowest), (1 << count) - 1)


@cache
def _squares() -> np.ndarray:
    """For each pixel of each sprite, what it and its three `_CORNERS` hold, in two bits each."""
    upright = drawing.upright_sprites().reshape(-1, PANEL_SIDE, PANEL_SIDE)
    padded = np.pad(upright, ((1, 0), (0, 1), (0, 1)))
    squares = np.zeros((len(padded), PANEL_SIDE, PANEL_SIDE), np.uint8)
    for corner, (down, right) in enumerate(_CORNERS):
        squares |= padded[:, down : down + PANEL_SIDE, right : right + PANEL_SIDE] << 2 * corner
    return squares.ravel()


@cache
def _turns() -> np.ndarray:
    """For each angle and pixel, `(upright pixel * 32 + steps down) * 32 + steps right`."""
    turns = []
    for angle in range(len(ANGLES)):
        (row, down), (column, right) = drawing.turned_back(angle)
        source = np.ravel_multi_index((row, column), (PANEL_SIDE, PANEL_SIDE), mode="clip")
        turns.append((source * STEPS + down) * STEPS + right)
    return np.array(turns, np.int32).ravel()


@cache
def _units() -> np.ndarray:
    """For each layout and place, the number of its set of sprites."""
    units = np.zeros((len(LAYOUTS), PLACES), np.int32)
    for row, layout in zip(units, LAYOUTS.values(), strict=True):
        numbers = [UNITS.index(c.unit) for c in layout.components for _ in c.boxes]
        row[: len(numbers)] = numbers
    return units


@cache
def _maps(inner: bool) -> Sequence[np.ndarray]:
    """For each layout and pixel of a layer: its place, and its position in that place's sprite."""
    places, positions = zip(*(_map(layout, inner) for layout in LAYOUTS.values()), strict=True)
    return np.array(places, np.uint8), np.array(positions, np.int16)


def _map(layout: Layout, inner: bool) -> tuple[np.ndarray, np.ndarray]:
    margin = _INNER_MARGIN if inner else 0
    pixels = np.mgrid[margin : PANEL_SIDE - margin, margin : PANEL_SIDE - margin]
    slots = [(component, box) for component in layout.components for box in component.boxes]
    places = [place for place, (component, _) in enumerate(slots) if component.is_inner == inner]
    if not places:
        return np.full_like(pixels[0], PLACES), np.zeros_like(pixels[0])
    centres = np.array([centre(slots[place][1]) for place in places])
    offsets = pixels - centres[:, :, None, None]  # (places, 2, rows, columns)
    nearest = np.square(offsets).sum(axis=1).argmin(axis=0)
    rows, columns = MIDDLE + np.take_along_axis(offsets, nearest[None, None], axis=0)[0]
    positions = np.ravel_multi_index((rows, columns), (PANEL_SIDE, PANEL_SIDE), mode="clip")
    return np.array(places)[nearest], positions


@cache
def _dividers() -> np.ndarray:
    """Each layout's empty panel."""
    return np.concatenate([drawing.draw(layout, [((), ())]) for layout in LAYOUTS.values()])
