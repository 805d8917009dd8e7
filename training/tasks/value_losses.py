"""Ties the label `values` to the outputs of `general`'s `PairHead`."""

from typing import Any

from keras import ops

from training.tasks.task import Tensors


def value_loss(outputs: Tensors, values: Any) -> Any:
    """Takes labels `(puzzles, panels, attributes, 3)`. Returns each puzzle's loss."""
    values = ops.transpose(values, (0, 2, 3, 1))
    losses = _difference_errors(outputs["differences"], values[:, :, 0])
    return ops.sum(losses + _level_errors(outputs["numbers"], values[:, :, 1:]), axis=1)


def _difference_errors(logits: Any, codes: Any) -> Any:
    """The mean cross-entropy over the pairs of panels whose values are known."""
    first, second = codes[..., None], codes[:, :, None]
    known = ops.cast(ops.minimum(first, second) >= 0, "float32")
    differ = ops.cast(ops.not_equal(first, second), "float32")
    errors = known * ops.binary_crossentropy(differ, logits, from_logits=True)
    return ops.sum(errors, axis=(2, 3)) / ops.maximum(ops.sum(known, axis=(2, 3)), 1.0)


def _level_errors(numbers: Any, levels: Any) -> Any:
    """The share of the levels' variance that the best of the numbers leaves unexplained."""
    known = ops.cast(levels >= 0, "float32")  # (puzzles, attributes, series, panels)
    shares = known / ops.maximum(ops.sum(known, axis=-1, keepdims=True), 1.0)
    levels -= ops.sum(shares * levels, axis=-1, keepdims=True)
    of_levels = ops.sum(shares * levels**2, axis=-1, keepdims=True)
    of_numbers = ops.matmul(shares, numbers**2) - ops.matmul(shares, numbers) ** 2
    explained = ops.matmul(shares * levels, numbers) ** 2 / (of_levels * of_numbers + 1e-3)
    return ops.sum(ops.max(known, axis=-1) * (1 - ops.max(explained, axis=-1)), axis=-1)
