"""Measures how a figure, or its parts, turned since the panel before and that above."""

from functools import cache
from math import isqrt
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_relational.layers.base import BaseLayer, Tensor, constant, register
from keras_relational.layers.mlp import Dense
from keras_relational.models.general.grid import LAST_NEIGHBOURS, NEIGHBOURS, neighbours
from keras_relational.models.general.ink import regions_of

#: Four quarter turns of a thumbnail, and of its mirror image.
VIEWS = 8
#: The turns that `RingTurns` tries, and the samples around a circle and across a ring.
_TURNS, _ANGLES, _RADII = 8, 32, 3


@register
class TurnedViews(BaseLayer):
    """Tells how much a panel looks like each view of the panel before it, and of that above it.

    Args:
        patch: The side of the square of pixels that makes one pixel of a thumbnail.
        sharpness: How fast likeness falls with the distance between two thumbnails.
        floor: The least ink that is divided by.
        silhouette: If not 0, the side of a picture of where there is ink, which is returned too.

    Call arguments:
        inputs: Ink `(batch, 8 + n, side, side, colours)`.

    Returns:
        A list of float32 `(batch, 8 + n, 1, things)`. The first has `2 * VIEWS` likenesses, from 0
        for unlike to nearly 1 for the same. The second has the silhouette's pixels.
    """

    patch: int = 4
    sharpness: float = 3.0
    floor: float = 1e-3
    silhouette: int = 0
    casts_inputs = False

    def call(self, inputs: Tensor) -> list[Tensor]:
        panels, side = ops.shape(inputs)[1], inputs.shape[2] // self.patch
        thumbnails = ops.reshape(_thumbnails(inputs, self.patch), (-1, panels, side**2))
        places = np.arange(side**2, dtype="int32").reshape(side, side)
        orders = np.ravel([np.rot90(x, turns) for x in (places, places.T) for turns in range(4)])
        # Whole rows are gathered far faster than single numbers.
        views = ops.take(ops.transpose(thumbnails[:, :8], (0, 2, 1)), orders, axis=1)
        views = ops.transpose(ops.reshape(views, (-1, VIEWS, side**2, 8)), (0, 3, 1, 2))
        views = ops.reshape(views, (-1, 8 * VIEWS, side**2))
        own = ops.sum(ops.square(thumbnails), axis=-1, keepdims=True) + self.floor
        theirs = ops.sum(ops.square(views), axis=-1)[:, None] + self.floor
        shared = ops.matmul(thumbnails, ops.transpose(views, (0, 2, 1))) + self.floor
        apart = ops.sqrt(ops.relu(1 - 2 * shared / (own + theirs)) + self.floor)
        alike = ops.exp(-self.sharpness * apart)  # (batch, panels, 8 * VIEWS)

        of_cells = _views_of(np.transpose(NEIGHBOURS) + 8 * np.arange(8)[:, None])
        cells = ops.take(ops.reshape(alike[:, :8], (-1, 64 * VIEWS)), of_cells, axis=1)
        last = ops.take(alike[:, 8:], _views_of(np.array(LAST_NEIGHBOURS)), axis=2)
        found = [ops.concatenate([ops.reshape(cells, (-1, 8, 2 * VIEWS)), last], axis=1)]
        if self.silhouette:
            found.append(regions_of(thumbnails, self.silhouette))
        return [x[:, :, None] for x in found]

    def compute_output_spec(self, inputs: Tensor) -> Any:
        widths = (2 * VIEWS, self.silhouette**2)
        return [keras.KerasTensor((*inputs.shape[:2], 1, x)) for x in widths if x]


def _thumbnails(ink: Tensor, patch: int) -> Tensor:
    """Returns the amount of ink in each patch, `(batch * panels, rows, columns)`."""
    ink = ops.cast(ops.reshape(ink, (-1, *ink.shape[2:])), "float32")
    small = ops.average_pool(ink, patch, patch, data_format="channels_last")
    return ops.mean(ops.abs(small), axis=-1)


def _views_of(cells: np.ndarray) -> np.ndarray:
    return (cells[..., None] * VIEWS + np.arange(VIEWS)).ravel().astype("int32")


@register
class PartTurns(BaseLayer):
    """Each head learns two arrows: one from a part to another, and the way that a part points.

    An angle wraps around, so no number on a line can follow it. The turn between two arrows can.

    Args:
        heads: How many pairs of arrows there are.
        shortest: An arrow that is shorter than this, in half panels, has hardly any direction.

    Call arguments:
        inputs: `(batch, 8 + n, places, features)`.

    Returns:
        Two float32 `(batch, 8 + n, heads, things)`: the first arrow's two coordinates, and the
        cosine and sine of each arrow's turn from each neighbour's.
    """

    heads: int = 8
    shortest: float = 0.1

    def build(self, input_shape: Any) -> None:
        self.projection = self._add_layer(Dense, "projection", input_shape[-1], 4 * self.heads)

    def call(self, inputs: Tensor) -> list[Tensor]:
        panels, (places, features) = ops.shape(inputs)[1], inputs.shape[2:]
        read = self.projection(ops.reshape(inputs, (-1, features)))
        read = ops.transpose(ops.reshape(read, (-1, places, 4 * self.heads)), (0, 2, 1))
        logits, pointing = ops.split(ops.cast(read, "float32"), 2, axis=1)
        tip, tail = ops.split(ops.softmax(logits), 2, axis=1)
        steps = np.linspace(-1, 1, isqrt(places))
        offsets = constant(np.reshape(np.meshgrid(steps, steps), (2, -1)).T, like=tip)
        between = ops.reshape(ops.matmul(tip - tail, offsets), (-1, panels, self.heads, 2))
        own = ops.sum(ops.reshape(pointing, (-1, 2, self.heads, places)) * tip[:, None], axis=-1)
        own = ops.reshape(own, (-1, panels, 2, self.heads))

        x, y = (ops.stack([between[..., i], own[:, :, i]], axis=-1) for i in range(2))
        scale = ops.rsqrt(x * x + y * y + self.shortest**2)
        x, y, turns = x * scale, y * scale, []
        for other_x, other_y in zip(neighbours(x), neighbours(y), strict=True):
            turns += [x * other_x + y * other_y, y * other_x - x * other_y]
        return [2 * between, ops.concatenate(turns, axis=-1)]

    def compute_output_spec(self, inputs: Tensor) -> Any:
        return [keras.KerasTensor((*inputs.shape[:2], self.heads, x)) for x in (2, 8)]


@register
class RingTurns(BaseLayer):
    """Correlates each ring around a panel's centre with its neighbours', turned and mirrored.

    The turns are eighths of a circle. Nothing here is learned.

    Args:
        rings: How many rings there are. Each may turn on its own.
        floor: A ring whose ink varies less than this around the circle correlates with nothing.

    Call arguments:
        inputs: Ink `(batch, 8 + n, side, side, colours)`.

    Returns:
        float32 `(batch, 8 + n, 1, things)` from 0 to 1, for each neighbour, ring and view.
    """

    rings: int = 4
    floor: float = 0.1
    casts_inputs = False

    def call(self, inputs: Tensor) -> Tensor:
        panels, side = ops.shape(inputs)[1], inputs.shape[2] // 2
        small = ops.tanh(3 * ops.reshape(_thumbnails(inputs, 2), (-1, side**2)))
        pixels, shares = _sampling(self.rings, side)
        polar = ops.matmul(constant(shares, like=small), ops.take(ops.transpose(small), pixels, 0))
        polar = ops.reshape(ops.transpose(polar[:, 0]), (-1, _ANGLES))
        polar -= ops.mean(polar, axis=-1, keepdims=True)  # which shows no turn
        polar = ops.reshape(polar, (-1, panels, self.rings, _RADII * _ANGLES))
        polar *= ops.rsqrt(ops.sum(ops.square(polar), axis=-1, keepdims=True) + self.floor)

        samples = np.arange(_RADII * _ANGLES, dtype="int32").reshape(_RADII, _ANGLES)
        shifts = range(0, _ANGLES, _ANGLES // _TURNS)
        orders = np.ravel([np.roll(x, by, 1) for x in (samples, samples[:, ::-1]) for by in shifts])
        views = ops.reshape(ops.take(polar, orders, axis=3), (-1, 2 * _TURNS, samples.size))
        others = ops.reshape(ops.stack(neighbours(polar), axis=-1), (-1, samples.size, 2))
        alike = ops.square(ops.relu(ops.matmul(views, others)))
        return ops.reshape(alike, (-1, panels, 1, self.rings * 4 * _TURNS))

    def compute_output_spec(self, inputs: Tensor) -> Any:
        return keras.KerasTensor((*inputs.shape[:2], 1, self.rings * 4 * _TURNS))


@cache
def _sampling(rings: int, side: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns each sample's pixels `(samples, most)`, and their shares `(samples, 1, most)`."""
    count = rings * _RADII
    radii = (np.arange(count)[:, None] + 1) / count * side / 2
    samples = radii * np.exp(2j * np.pi * (np.arange(_ANGLES) + 0.5) / _ANGLES)
    steps = np.arange(side) + 0.5 - side / 2
    pixels = (steps + 1j * steps[:, None]).reshape(-1, 1, 1)
    reach = np.maximum(2.0, 2 * np.pi * radii / _ANGLES)
    weights = np.maximum(1 - np.abs(pixels - samples) / reach, 0)
    weights = (weights / weights.sum(axis=0)).reshape(side**2, -1).T
    nearest = np.argsort(-weights)[:, : np.count_nonzero(weights, axis=1).max()]
    return nearest.astype("int32"), np.take_along_axis(weights, nearest, axis=1)[:, None]
