"""Tells ink from paper, and measures it without any learning."""

from typing import Any

import numpy as np
from keras import ops

from keras_relational.layers.base import Tensor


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
    ink = (pixels - paper[:, None, None]) / strongest[:, None, None]
    return ops.reshape(ink, (-1, side, side, colours))


def measures_of(ink: Tensor, amount: Tensor, faint: float) -> Tensor:
    """Returns the amount of ink, its square root, its centre and spread along both axes, and in
    colour its mean tint. Places run from -1 to 1 across the panel.

    Args:
        ink: What `ink_of` returns.
        amount: Its mean size over the colours, `(panels, side, side)`.
        faint: A share of full ink that counts as next to none.
    """
    places = np.linspace(-1, 1, amount.shape[1], dtype="float32")
    total = ops.mean(amount, axis=(1, 2))[:, None] + faint
    measures = [total, ops.sqrt(total)]
    for other_axis in (1, 2):
        share = ops.mean(amount, axis=other_axis) / total  # (panels, side)
        centre = ops.mean(share * places, axis=1, keepdims=True)
        variance = ops.mean(share * ops.square(centre - places), axis=1, keepdims=True)
        measures += [centre, ops.sqrt(variance + faint)]
    if ink.shape[-1] > 1:
        measures.append(ops.mean(ops.mean(ink, axis=1), axis=1) / total)
    return ops.concatenate(measures, axis=-1)


def colours_of(panels_shape: Any) -> int:
    return int(panels_shape[4]) if len(panels_shape) == 5 else 1


def measure_count(colours: int) -> int:
    return 6 + (colours if colours > 1 else 0)


def context_and_candidates(rows: Tensor, inputs: Any) -> list[Tensor]:
    """Splits `(batch * panels, width)` as `inputs`, the context and the candidates, are split."""
    count, others = (ops.shape(panels)[1] for panels in inputs)
    by_puzzle = ops.reshape(rows, (-1, count + others, rows.shape[-1]))
    return [by_puzzle[:, :count], by_puzzle[:, count:]]
