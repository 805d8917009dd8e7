"""Tells ink from paper, and pools it."""

from math import isqrt
from typing import Any

import numpy as np
from keras import ops

from keras_relational.layers.base import Tensor, constant


def ink_of(panels: Tensor, margin: int) -> Tensor:
    """Returns 0 for paper and 1 for the strongest ink.

    The paper's colour is the median of the margins of the first three panels. Every context has
    those, so neither padding nor a candidate changes how another panel is read.

    Args:
        panels: `(batch, panels, side, side)` from 0 to 255, perhaps with a last axis of colours.
        margin: The margins' width in pixels.

    Returns:
        float32 `(batch * panels, side, side, colours)`.
    """
    side, colours = panels.shape[2], colours_of(panels.shape)
    pixels = ops.reshape(ops.cast(panels, "float32"), (-1, ops.shape(panels)[1], side**2, colours))
    in_margin = np.ones((side, side), bool)
    in_margin[margin:-margin, margin:-margin] = False
    # A sample of the margin gives the same median for less sorting.
    sampled = np.flatnonzero(in_margin)[::7].astype("int32")
    samples = ops.take(pixels[:, :3], sampled, axis=2)
    samples = ops.reshape(samples, (-1, 3 * len(sampled), colours))
    lighter_half, _ = ops.top_k(ops.transpose(samples, (0, 2, 1)), 3 * len(sampled) // 2 + 1)
    paper = lighter_half[:, :, -1]  # (batch, colours)
    # The strongest ink is black on light paper, and white on dark paper.
    brightness = ops.mean(paper, axis=-1, keepdims=True)
    strongest = ops.where(brightness > 127.5, -brightness, 255 - brightness)
    # Whole rows of pixels, since a CPU is slow along an axis as short as the colours'.
    rows = ops.reshape(pixels, (-1, ops.shape(panels)[1] * side, side * colours))
    ink = (rows - ops.concatenate([paper] * side, axis=-1)[:, None]) / strongest[:, None]
    return ops.reshape(ink, (-1, side, side, colours))


def colours_of(panels_shape: Any) -> int:
    return int(panels_shape[4]) if len(panels_shape) == 5 else 1


def patches_of(ink: Tensor, patch: int) -> Tensor:
    """Moves the pixels of each square patch to the last axis, where they convolve far faster."""
    count, row_of_patch = ink.shape[1] // patch, patch * ink.shape[-1]
    rows = ops.transpose(ops.reshape(ink, (-1, patch, count, row_of_patch)), (0, 2, 1, 3))
    return ops.reshape(rows, (-1, count, count, patch * row_of_patch))


def regions_of(values: Tensor, side: int) -> Tensor:
    """Pools a square of places on the last axis to `side ** 2` regions, each from 0 to 1.

    Neighbouring regions share the places between them, so a small shift changes little.
    """
    places = isqrt(values.shape[-1])
    position = (np.arange(places)[:, None] + 0.5) * side / places - 0.5
    shares = np.maximum(1 - np.abs(position - np.arange(side)), 0)
    return ops.tanh(2 * ops.matmul(values, constant(np.kron(shares, shares), like=values)))
