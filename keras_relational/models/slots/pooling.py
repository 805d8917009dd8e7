"""From a panel's objects to the set of values that it shows in each attribute."""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_relational.layers.base import Tensor, register
from keras_relational.layers.rule_comparator import REACH
from keras_relational.models.slots.families import COMPONENTS, FAMILIES, GRIDS
from keras_relational.models.slots.readers import PROPERTIES, bins

_PGM_SLOTS = 9


@register
class ValueSets(keras.layers.Layer):
    """Pools `SlotReader`'s objects into `RuleComparator`'s input. It has no weights.

    For PGM a value is marked with the chance that any object has it. For RAVEN it is marked
    with the share of a component's objects that have it, and positions wrap around.

    Returns:
        `(batch, panels, attributes, values + 4)`.
    """

    def __init__(self, family: str, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "autocast": False})
        self.family = family
        self._values = FAMILIES[family].values

    def call(self, inputs: Tensor) -> Tensor:
        objects, values = inputs.shape[2], self._values
        flat = ops.reshape(inputs, (-1, *inputs.shape[2:]))
        present = ops.sigmoid(flat[..., 0])
        chances = ops.softmax(ops.reshape(flat[..., 1:], (-1, values)))
        shown = ops.reshape(chances, (-1, objects, PROPERTIES * values)) * present[..., None]
        sets = (self._pgm if self.family == "pgm" else self._raven)(present, shown)
        shape = self.compute_output_shape(inputs.shape)[2:]
        return ops.reshape(ops.concatenate(sets, axis=1), (-1, ops.shape(inputs)[1], *shape))

    def _pgm(self, present: Tensor, shown: Tensor) -> list[Tensor]:
        def any_of(chances: Tensor) -> Tensor:
            return 1 - ops.exp(ops.sum(ops.log(1 - 0.999 * chances), axis=1))

        shapes, lines = present[:, :_PGM_SLOTS], present[:, _PGM_SLOTS:]
        described = ops.split(any_of(shown[:, :_PGM_SLOTS]), PROPERTIES, axis=-1)
        line_colors = any_of(shown[:, _PGM_SLOTS:, -self._values :])
        number = self._count(ops.sum(shapes, axis=1))
        return [self._padded(x) for x in (*described, number, shapes, lines, line_colors)]

    def _raven(self, present: Tensor, shown: Tensor) -> list[Tensor]:
        sets, axis = [], np.arange(self._values + 2 * REACH)
        for windows, grids in zip(COMPONENTS, GRIDS, strict=True):
            number = ops.sum(present[:, windows], axis=1)
            shares = ops.sum(shown[:, windows], axis=1) / ops.maximum(number, 1)[:, None]
            kind, size, color = ops.split(shares, PROPERTIES, axis=-1)
            around = np.zeros((present.shape[1], len(axis)), "float32")
            for slots in grids:
                around[slots.start + axis % len(slots), axis] = 1
            sets += [self._padded(self._count(number)), ops.matmul(present, around)]
            # Sizes count from 1, as numbers do, and so they add alike.
            sets += [self._padded(kind), self._padded(size, first=1), self._padded(color)]
        return sets

    def _count(self, number: Tensor) -> Tensor:
        return ops.softmax(bins(number, self._values, 3.0))

    def _padded(self, marks: Tensor, first: int = 0) -> Tensor:
        before = REACH + first
        return ops.pad(
            marks, ((0, 0), (before, self._values + 2 * REACH - before - marks.shape[1]))
        )

    def compute_output_shape(self, input_shape: Any) -> Any:
        attributes = len(FAMILIES[self.family].attributes[0])
        return (*input_shape[:2], attributes, self._values + 2 * REACH)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "family": self.family}
