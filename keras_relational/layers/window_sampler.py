"""Square windows of a panel, all brought to one size."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from keras import ops

from keras_relational.layers import checks
from keras_relational.layers.base import BaseLayer, Tensor, register


def sample_edges(centre: float, extent: float, side: int) -> np.ndarray:
    """Returns the `side + 1` places where a window's samples begin and end, along one axis."""
    return centre + extent * (np.arange(side + 1) / side - 0.5)


def by_bands(
    windows: Sequence[Sequence[float]],
    side: int,
    sample_band: Callable[[float, tuple[float, ...], float, int], Tensor],
) -> Tensor:
    """Samples the windows that lie over the same rows together, so that they share a product.

    Args:
        windows: As in `WindowSampler`.
        side: Likewise.
        sample_band: Takes such windows' row, their columns, their width and `side`. It returns
            their samples side by side, with a last axis of `len(columns) * side`.

    Returns:
        `(pictures, len(windows), side * side)`.
    """
    bands: dict[tuple[float, float], list[int]] = {}
    for index, (row, _, extent) in enumerate(windows):
        bands.setdefault((row, extent), []).append(index)
    parts = []
    for (row, extent), members in bands.items():
        x = sample_band(row, tuple(windows[i][1] for i in members), extent, side)
        if len(members) > 1:
            x = ops.transpose(ops.reshape(x, (-1, side, len(members), side)), (0, 2, 1, 3))
        parts.append(ops.reshape(x, (-1, len(members), side * side)))
    order = [index for members in bands.values() for index in members]
    joined = ops.concatenate(parts, axis=1)
    return joined if order == sorted(order) else ops.take(joined, np.argsort(order), axis=1)


def _averaging(centre: float, extent: float, side: int, length: int) -> np.ndarray:
    """Returns `(length, side)`: the share that each pixel has in each sample."""
    edges = sample_edges(centre, extent, side)
    pixels = np.arange(length)[:, None]
    overlap = np.minimum(pixels + 1, edges[1:]) - np.maximum(pixels, edges[:-1])
    return (overlap.clip(0) * side / extent).astype(np.float32)


def _trimmed(weights: np.ndarray) -> tuple[slice, np.ndarray]:
    """Drops the pixels at both ends that no sample uses, where that is worth a copy."""
    used = np.flatnonzero(weights.any(axis=1)).tolist() or [0]
    span = slice(used[0], used[-1] + 1) if len(used) < 0.9 * len(weights) else slice(None)
    return span, weights[span]


@register
class WindowSampler(BaseLayer):
    """Cuts fixed square windows out of pictures, and averages each to `side` x `side`.

    An object then looks the same in every place and at every scale that has a window, so
    one small network reads them all. Beyond the picture's edge everything is 0.

    Args:
        windows: The row and column of each window's centre, and its width, in pixels.
            Pixel `i` reaches from `i` to `i + 1`.
        side: The samples along each side of a window.

    Call arguments:
        inputs: Float tensor `(batch, height, width)`.

    Returns:
        Float tensor `(batch, len(windows), side * side)`, each window in reading order.

    Example:

    >>> tuple(WindowSampler([(20, 20, 40), (40, 40, 80)], side=10)(ops.ones((4, 80, 80))).shape)
    (4, 2, 100)
    """

    def __init__(self, windows: Sequence[Sequence[float]], side: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.windows = tuple(tuple(map(float, window)) for window in windows)
        if not self.windows or not all(len(w) == 3 and w[2] > 0 for w in self.windows):
            rule = "`windows` must hold (row, column, width) triples with positive widths."
            raise checks.invalid(rule, windows=windows)
        self.side = checks.positive_int("side", side)

    def build(self, input_shape: checks.Shape) -> None:
        self.input_spec = checks.pictures(input_shape, "batch")

    def call(self, inputs: Tensor) -> Tensor:
        side, (height, width) = self.side, inputs.shape[1:]
        is_whole = height == width and self.windows == ((height / 2, width / 2, height),)
        if is_whole and height % side == 0:
            return self._shrunk(inputs, height // side)

        def sample_band(row: float, centres: tuple[float, ...], extent: float, side: int) -> Tensor:
            """Skips the pixels around the band."""
            down, rows = _trimmed(_averaging(row, extent, side, height))
            each = [_averaging(centre, extent, side, width) for centre in centres]
            across, columns = _trimmed(np.hstack(each))
            x = ops.matmul(ops.cast(rows.T, inputs.dtype), inputs[:, down, across])
            return ops.matmul(ops.reshape(x, (-1, len(columns))), ops.cast(columns, inputs.dtype))

        return by_bands(self.windows, side, sample_band)

    def _shrunk(self, inputs: Tensor, factor: int) -> Tensor:
        """Averages whole blocks of pixels, which takes far less work than the products above."""
        lines = ops.unstack(ops.reshape(inputs, (-1, factor, inputs.shape[2])), factor, axis=1)
        bands = ops.reshape(sum(lines[1:], lines[0]), (-1, factor))
        means = ops.matmul(bands, ops.full((factor, 1), factor**-2, inputs.dtype))
        return ops.reshape(means, (-1, 1, self.side**2))

    def compute_output_shape(self, input_shape: checks.Shape) -> checks.Shape:
        return (input_shape[0], len(self.windows), self.side**2)
