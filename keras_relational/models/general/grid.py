"""Lays every shape of matrix on one 3 x 3 grid, so that one graph serves them all.

A matrix with two rows repeats its first row, and one with two columns its first column:

    2 x 2      2 x 3      3 x 3
    0 0 1      0 1 2      0 1 2
    0 0 1      0 1 2      3 4 5
    2 2 ?      3 4 ?      6 7 ?
"""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_relational.layers import checks
from keras_relational.layers.base import Tensor, register

#: The panel in each of the context's cells, by the number of context panels.
PANEL_IN_CELL = {3: (0, 0, 1, 0, 0, 1, 2, 2), 5: (0, 1, 2, 0, 1, 2, 3, 4), 8: tuple(range(8))}
#: The cell to the left of each context cell, and the cell above it; at an edge, the cell itself.
NEIGHBOURS = ((0, 0, 1, 3, 3, 4, 6, 6), (0, 1, 2, 0, 1, 2, 3, 4))
#: Those of the last cell.
LAST_NEIGHBOURS = (7, 5)


def neighbours(values: Tensor) -> list[Tensor]:
    """For `(batch, 8 + n, ...)`, returns the values to the left of each panel, and those above."""
    panels = ops.minimum(ops.arange(ops.shape(values)[1], dtype="int32"), 8)
    tables = np.column_stack([NEIGHBOURS, LAST_NEIGHBOURS]).astype("int32")
    return [ops.take(values, ops.take(table, panels), axis=1) for table in tables]


@register
class FullGrid(keras.layers.Layer):
    """Maps `[context, candidates, context_count]` to the 8 cells followed by the candidates."""

    def call(self, inputs: Sequence[Tensor]) -> Tensor:
        context, candidates, count = inputs
        table = np.array([PANEL_IN_CELL.get(x, (0,) * 8) for x in range(9)], "int32")
        puzzles, given = ops.shape(context)[:2]
        rows = ops.take(table, count, axis=0) + given * ops.arange(puzzles, dtype="int32")[:, None]
        # A GPU has no kernel that gathers uint8.
        context, candidates = (ops.cast(x, "float32") for x in (context, candidates))
        cells = ops.take(ops.reshape(context, (-1, *context.shape[2:])), rows, axis=0)
        return ops.concatenate([cells, candidates], axis=1)

    def compute_output_spec(self, inputs: Sequence[Tensor]) -> Any:
        batch, count, *panel = inputs[1].shape
        return keras.KerasTensor((batch, None if count is None else 8 + count, *panel), "float32")


@register
class GeneralSolver(keras.Model):
    """A functional model whose `context_count` may be left out, if every context panel is real."""

    def __call__(self, inputs: Mapping[str, Any], *args: Any, **kwargs: Any) -> Any:
        return super().__call__(_with_count(inputs), *args, **kwargs)

    def call(self, inputs: Mapping[str, Any], training: Any = None, mask: Any = None) -> Any:
        """Adds the count too, since `stateless_call` comes here directly."""
        return super().call(_with_count(inputs), training, mask)


def _with_count(inputs: Mapping[str, Any]) -> Mapping[str, Any]:
    if inputs.get("context_count") is not None:
        return inputs
    context = inputs["context"]
    if context.shape[1] not in (None, *PANEL_IN_CELL):
        rule = "A context has 3, 5 or 8 panels, unless `context_count` says how many are real."
        raise checks.bad_shape(rule, context=context.shape)
    one_pixel = (0,) * (len(context.shape) - 2)
    one_for_each_panel = ops.ones_like(context[:, :, *one_pixel], dtype="int32")
    # Keras refuses a mix of arrays and tensors.
    panels = {name: ops.convert_to_tensor(inputs[name]) for name in ("context", "candidates")}
    return {**panels, "context_count": ops.sum(one_for_each_panel, axis=1)}
