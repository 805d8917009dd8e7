"""From a panel's objects to the set of values that it shows in each attribute."""

from typing import Any

import numpy as np
from keras import ops

from keras_relational.layers.base import Tensor, constant, register
from keras_relational.models.slots.families import FamilyLayer
from keras_relational.models.slots.readers import PROPERTIES, bins


@register
class ValueSets(FamilyLayer):
    """Pools `SlotReader`'s objects into `RuleComparator`'s input. It has no weights.

    Under the pooling `"any"`, PGM's, a value is marked with the chance that any object has it.
    Under `"shares"`, RAVEN's, it is marked with the share of a component's objects that have it,
    and positions wrap around.

    Args:
        reach: The `reach` of the comparator: how many spare values are left at either end.
        count_sharpness: How quickly a number's logit falls with its distance from the count.
        most_certainty: The largest chance that one object can give. Below 1, it has a gradient.

    Returns:
        `(batch, panels, attributes, values + 2 * reach)`.
    """

    reach: int = 2
    count_sharpness: float = 3.0
    most_certainty: float = 0.999
    casts_inputs = False

    @property
    def _width(self) -> int:
        return self.family.values + 2 * self.reach

    def call(self, inputs: Tensor) -> Tensor:
        objects, values = inputs.shape[2], self.family.values
        logits = ops.reshape(inputs, (-1, *inputs.shape[2:]))
        presence, properties = ops.split(logits, [1], axis=-1)
        present = ops.sigmoid(ops.squeeze(presence, -1))  # (panels, objects)
        chances = ops.softmax(ops.reshape(properties, (-1, values)))
        shown = ops.reshape(chances, (-1, objects, PROPERTIES * values)) * present[..., None]
        pool = {"any": self._pool_any, "shares": self._pool_shares}[self.family.pooling]
        sets = ops.concatenate(pool(present, shown), axis=1)  # (panels, attributes * width)
        shape = self.compute_output_shape(inputs.shape)[2:]
        return ops.reshape(sets, (-1, ops.shape(inputs)[1], *shape))

    def _pool_any(self, present: Tensor, shown: Tensor) -> list[Tensor]:
        """Returns the shapes' types, sizes, colours, number and places, then lines and colours."""

        def any_of(chances: Tensor) -> Tensor:
            return 1 - ops.exp(ops.sum(ops.log(1 - self.most_certainty * chances), axis=1))

        slots = len(self.family.windows)
        places = present[:, :slots]
        types, sizes, colours = ops.split(any_of(shown[:, :slots]), PROPERTIES, axis=-1)
        sets = [types, sizes, colours, self._count(ops.sum(places, axis=1)), places]
        if self.family.lines:
            sets += [present[:, slots:], any_of(shown[:, slots:, -self.family.values :])]
        return [self._padded(marks) for marks in sets]

    def _pool_shares(self, present: Tensor, shown: Tensor) -> list[Tensor]:
        """Returns the number, places, type, size and colour of each component in turn."""
        sets, axis = [], np.arange(self._width)
        for (start, stop), grids in zip(self.family.components, self.family.grids, strict=True):
            number = ops.sum(present[:, start:stop], axis=1)
            shares = ops.sum(shown[:, start:stop], axis=1) / ops.maximum(number, 1)[:, None]
            types, sizes, colours = ops.split(shares, PROPERTIES, axis=-1)
            # A grid's places repeat along the whole axis, so that its last is beside its first.
            wrap = np.zeros((present.shape[1], self._width))
            for first, end in grids:
                wrap[first + axis % (end - first), axis] = 1
            places = ops.matmul(present, constant(wrap, like=present))
            sets += [self._padded(self._count(number)), places, self._padded(types)]
            # Sizes count from 1, as numbers do, so that one rule for sums serves both.
            sets += [self._padded(sizes, first=1), self._padded(colours)]
        return sets

    def _count(self, number: Tensor) -> Tensor:
        return ops.softmax(bins(number, self.family.values, self.count_sharpness))

    def _padded(self, marks: Tensor, first: int = 0) -> Tensor:
        before = self.reach + first
        return ops.pad(marks, ((0, 0), (before, self._width - before - marks.shape[1])))

    def compute_output_shape(self, input_shape: Any) -> Any:
        return (*input_shape[:2], len(self.family.attributes[0]), self._width)
