"""Measures how far the parts of a figure have turned since the panel before, and that above."""

from functools import cache
from math import isqrt
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_relational.layers import checks
from keras_relational.layers.base import BaseLayer, Tensor, built, constant, register
from keras_relational.layers.dense import Dense
from keras_relational.models.general.grid import neighbours

#: The turns that `RingTurns` tries, and the samples around a circle and across a ring.
_TURNS, _ANGLES, _RADII = 8, 32, 3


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

    def __init__(self, heads: int = 8, shortest: float = 0.1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.heads, self.shortest = checks.positive_int("heads", heads), shortest

    def build(self, input_shape: Any) -> None:
        dense = Dense(4 * self.heads, name="projection", dtype=self.dtype_policy)
        self.projection = built(dense, input_shape[-1])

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

    def __init__(self, rings: int = 4, floor: float = 0.1, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "autocast": False})
        self.rings, self.floor = checks.positive_int("rings", rings), floor

    def call(self, inputs: Tensor) -> Tensor:
        panels, side = ops.shape(inputs)[1], inputs.shape[2] // 2
        ink = ops.cast(ops.reshape(inputs, (-1, *inputs.shape[2:])), "float32")
        small = ops.average_pool(ink, 2, 2, data_format="channels_last")
        small = ops.tanh(3 * ops.reshape(ops.mean(ops.abs(small), axis=-1), (-1, side**2)))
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
