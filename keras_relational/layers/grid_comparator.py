"""One small network that judges each of many things over a 3 x 3 grid."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_relational.layers import checks
from keras_relational.layers.base import Tensor, WeightedLayer, register
from keras_relational.layers.low_dim_comparator import LowDimComparator
from keras_relational.layers.mlp import MLP

#: The context's cells as the grid is read by rows, and as it is read by columns.
_READINGS = np.array([0, 1, 2, 3, 4, 5, 6, 7, 0, 3, 6, 1, 4, 7, 2, 5], "int32")
#: How the projections of a line (a, b, c) start: its sum, its two steps, and how far it is from
#: a + b = c, from a - b = c and from even steps.
_FIRST_PROJECTIONS = 0.7 * np.array(
    [[1, 1, 1], [-1, 1, 0], [0, -1, 1], [1, 1, -1], [1, -1, -1], [1, -2, 1]], "float32"
)


@register
class GridComparator(WeightedLayer):
    """Finds evidence of rules in a 3 x 3 grid, with each candidate in its last cell.

    A *thing* has one number in each cell, such as a bin of a `SoftHistogram`. For each thing, one
    dense layer `f` reads the three rows `r1, r2, r3` and how they differ:

    `f(r1, r2, d(r1, r2), r3, (d(r3, r1) + d(r3, r2)) / 2) - f(0)`

    `d` is a `LowDimComparator` of six absolute differences. The results are summed over the things
    of a group, so their order does not matter, and a thing that is 0 everywhere adds nothing. The
    columns are read likewise, with the same weights. No result depends on another candidate.

    Args:
        units: The width of `f`, which has a ReLU.
        products: Whether `f` also gets the products `ab, ac, bc, abc` of each line `(a, b, c)`.
            For values from 0 to 1, every logical operation is linear in those.
        **kwargs: `Dense`'s initializers, regularizers and constraints, for `f`.

    Call arguments:
        inputs: `[context, candidates]`, float tensors `(batch, 8, groups, things)` in reading order
            and `(batch, n, groups, things)`. The weights fit any number of groups and things.

    Returns:
        Float tensor `(batch, n, 2, groups, units)`: along rows, and then down columns.

    Example:

    >>> context, candidates = ops.ones((4, 8, 3, 10)), ops.ones((4, 6, 3, 10))
    >>> tuple(GridComparator(16)([context, candidates]).shape)
    (4, 6, 2, 3, 16)
    """

    def __init__(self, units: int = 32, *, products: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = checks.positive_int("units", units)
        self.products = products

    def build(self, input_shape: Any) -> None:
        checks.panel_shape(input_shape, "groups", "things")
        self.comparator = LowDimComparator(
            len(_FIRST_PROJECTIONS),
            comparison="absolute",
            projection_initializer=keras.initializers.Constant(_FIRST_PROJECTIONS.T),
            name="comparator",
            dtype=self.dtype_policy,
        )
        self.comparator.build([(None, 3)] * 2)
        width = 3 * (7 if self.products else 3) + 2 * len(_FIRST_PROJECTIONS)
        self.network = self._add_layer(MLP, "network", width, (self.units,), activate_final=True)

    def call(self, inputs: Sequence[Tensor]) -> Tensor:
        context, candidates = inputs
        count, (groups, things) = ops.shape(candidates)[1], context.shape[2:]
        # Below, the first axis has each thing of each group, direction and puzzle.
        cells = ops.take(ops.reshape(context, (-1, 8, groups * things)), _READINGS, axis=1)
        cells = ops.transpose(ops.reshape(cells, (-1, 8, groups * things)), (0, 2, 1))
        cells = ops.reshape(cells, (-1, 1, 8))
        offered = ops.transpose(ops.reshape(candidates, (-1, count, groups * things)), (0, 2, 1))
        offered = ops.reshape(ops.concatenate([offered, offered], axis=1), (-1, count, 1))
        first, second = cells[:, :, :3], cells[:, :, 3:6]
        third = ops.concatenate([cells[:, :, 6:] + ops.zeros_like(offered), offered], axis=-1)

        top, middle, bottom = map(self.comparator.project, (first, second, third))
        compare = self.comparator.compare
        known = [*self._features(first), *self._features(second), compare(top, middle)]
        tried = [*self._features(third), (compare(bottom, top) + compare(bottom, middle)) / 2]
        known, tried = ops.concatenate(known, axis=-1), ops.concatenate(tried, axis=-1)
        # What the context shows serves all candidates, and so is multiplied once.
        shared = self.network.partial_product(known, 0)
        own = self.network.partial_product(tried, known.shape[-1])
        found = self.network.from_product(shared + own)
        absent = self.network.from_product(ops.zeros_like(shared[:1, 0]))
        evidence = ops.sum(ops.reshape(found, (-1, things, count * self.units)), axis=1)
        evidence = ops.reshape(evidence, (-1, 2, groups, count, self.units)) - things * absent
        return ops.transpose(evidence, (0, 3, 1, 2, 4))

    def _features(self, line: Tensor) -> list[Tensor]:
        if not self.products:
            return [line]
        a, b, c = ops.split(line, 3, axis=-1)
        return [line, a * b, a * c, b * c, a * b * c]

    def compute_output_shape(self, input_shape: Any) -> checks.Shape:
        batch, count, groups, _ = input_shape[1]
        return (batch, count, 2, groups, self.units)
