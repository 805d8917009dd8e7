"""Measures a panel's ink without any learning."""

from typing import Any

import numpy as np
from keras import ops

from keras_relational.layers.base import Tensor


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


def measure_count(colours: int) -> int:
    return 6 + (colours if colours > 1 else 0)


def context_and_candidates(rows: Tensor, inputs: Any) -> list[Tensor]:
    """Splits `(batch * panels, width)` as `inputs`, the context and the candidates, are split."""
    count, others = (ops.shape(panels)[1] for panels in inputs)
    by_puzzle = ops.reshape(rows, (-1, count + others, rows.shape[-1]))
    return [by_puzzle[:, :count], by_puzzle[:, count:]]
