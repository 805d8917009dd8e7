"""Finds each attribute's rule in a 3 x 3 puzzle, and the candidates that break it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from keras import ops

from keras_relational.layers import checks
from keras_relational.layers.base import Tensor, WeightedLayer, fresh, register
from keras_relational.layers.low_dim_comparator import LowDimComparator
from keras_relational.layers.mlp import MLP

#: How many neighbours of a value are seen on each side.
REACH = 2
_SEEN = 3 * (2 * REACH + 1)
_VALUE_PROJECTIONS = 8
# Cells in reading order, for rows and then columns. Cell 8 stands for the missing panel.
GRID_LINES = (((0, 1, 2), (3, 4, 5), (6, 7, 8)), ((0, 3, 6), (1, 4, 7), (2, 5, 8)))


@register
class RuleComparator(WeightedLayer):
    """A two-level comparator over sets of values, shared by all attributes and all values.

    An attribute of a panel is a row of numbers from 0 to 1 that mark the values it shows.
    The first level describes a line of three panels: one small network slides along the
    values, and a `LowDimComparator` takes the differences of the panels' mean values. The
    second level takes absolute differences between lines, value by value and as wholes.
    The two complete lines give the rule, and the line that a candidate completes is held
    against them. No rule is built in, and no output depends on another candidate.

    Unless `absolute`, moving all of an attribute's values by the same amount changes no
    output, so rules learned on low values hold on high ones.

    Args:
        relations: How many relations to tell apart.
        value_units: The width of the network that slides along the values.
        units: The width of the other networks.
        columns: Whether columns are read as well as rows.
        absolute: Whether mean values are seen, and not only their differences. Sums need it.
        **kwargs: `Dense`'s initializers, regularizers and constraints.

    Call arguments:
        inputs: `[context, candidates]`, float tensors `(batch, 8, attributes, values)` and
            `(batch, n, attributes, values)`. The first two and last two values serve only as
            neighbours: leave them 0, or wrap a cyclic attribute around into them.

    Returns:
        Two tensors of logits: `(batch, directions, attributes, relations)`, that a relation
        holds along rows, or down columns; and `(batch, n, attributes)`, that a candidate
        breaks an attribute's rule.

    Example:

    >>> layer = RuleComparator(relations=5, columns=True)
    >>> [tuple(x.shape) for x in layer([ops.ones((2, 8, 7, 14)), ops.ones((2, 3, 7, 14))])]
    [(2, 2, 7, 5), (2, 3, 7)]
    """

    def __init__(
        self,
        relations: int,
        value_units: int = 32,
        units: int = 64,
        *,
        columns: bool = False,
        absolute: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.relations = checks.positive_int("relations", relations)
        self.value_units = checks.positive_int("value_units", value_units)
        self.units = checks.positive_int("units", units)
        self.columns = columns
        self.absolute = absolute
        self._directions = 1 + bool(columns)

    def build(self, input_shape: Any) -> None:
        context, candidates = checks.input_list(input_shape, "context", "candidates")
        width = checks.feature_count("context", context, rank=4)
        alike = tuple(context[2:]) == tuple(candidates[2:])
        if context[1] != 8 or context[2] is None or width <= 2 * REACH or not alike:
            raise ValueError(
                "Expected `context` (batch, 8, attributes, values) and `candidates` "
                f"(batch, n, attributes, values), with over {2 * REACH} values. Received: "
                f"context.shape={tuple(context)}, candidates.shape={tuple(candidates)}"
            )
        self._attributes, self._values = context[2], width - 2 * REACH
        narrow, units = self.value_units, self.units
        compared = units // 2 + 1 + _VALUE_PROJECTIONS

        def network(name: str, features: int, *widths: int, linear: bool = False) -> MLP:
            layer = MLP(widths, activate_final=not linear, **self._sublayer_settings(name))
            layer.build((None, features))
            return layer

        def comparator(name: str, features: int, count: int, kind: str) -> LowDimComparator:
            layer = LowDimComparator(count, comparison=kind, **self._sublayer_settings(name))
            layer.build([(None, features)] * 2)
            return layer

        self.value_network = network("value_network", _SEEN, narrow, narrow)
        self.steps = comparator("steps", 2, 2, "difference")
        self.step_network = network("step_network", 4 + self.absolute, narrow)
        self.line_network = network("line_network", 2 * narrow, units, linear=True)
        self.value_comparator = comparator("value_comparator", 3, _VALUE_PROJECTIONS, "absolute")
        self.line_comparator = comparator("line_comparator", units, units // 2 + 1, "absolute")
        self.rule_network = network("rule_network", 2 * (units + compared), units)
        self.puzzle_network = network("puzzle_network", 2 * units, units)
        self.rule_head = network("rule_head", units, self.relations, linear=True)
        self.judge = network("judge", 2 * units + compared, units, units, 1, linear=True)
        self.attribute_bias = self.add_weight(
            name="attribute_bias",
            shape=(self._attributes, units),
            initializer=fresh(self.bias_initializer),
            regularizer=self.bias_regularizer,
            constraint=self.bias_constraint,
        )

    def call(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        # Lines are numbered: two complete ones, the open one, then one for each candidate.
        count, attributes = ops.shape(inputs[1])[1], self._attributes
        triples = self._triples(*inputs)
        lines = ops.reshape(self._describe(triples), (-1, count + 3, attributes, self.units))
        lines = ops.relu(lines + self.attribute_bias)
        gaps = self._gaps(lines, triples)
        evidence = [lines[:, 0] + lines[:, 1], lines[:, 2], gaps[:, 0], gaps[:, 2]]
        rules = self._in_context(self.rule_network(ops.concatenate(evidence, axis=-1)))
        own = self.judge.partial_product(ops.concatenate([lines, gaps], -1)[:, 3:], self.units)
        breaks = self.judge.from_product(own + self.judge.partial_product(rules, 0)[:, None])
        breaks = ops.reshape(breaks, (-1, self._directions, count, attributes))
        # The odds of breaking a row's rule and a column's add up.
        most = ops.max(breaks, axis=1)
        breaks = most + ops.log(ops.sum(ops.exp(breaks - most[:, None]), axis=1))
        shape = (-1, self._directions, attributes, self.relations)
        return [ops.reshape(self.rule_head(rules), shape), breaks]

    def _triples(self, context: Tensor, candidates: Tensor) -> Tensor:
        """Returns `(batch * directions * lines * attributes, 3, values)`."""
        cells = ops.concatenate([context, ops.zeros_like(context[:, :1])], axis=1)
        padding, directions = ops.zeros_like(candidates), []
        for order in GRID_LINES[: self._directions]:
            given = ops.stack(
                [ops.take(cells, list(i), axis=1) for i in zip(*order, strict=True)], 3
            )
            first, second = (cells[:, i : i + 1] + padding for i in order[2][:2])
            directions += [given, ops.stack([first, second, candidates], axis=3)]
        return ops.reshape(ops.concatenate(directions, axis=1), (-1, 3, context.shape[-1]))

    def _describe(self, triples: Tensor) -> Tensor:
        """Embeds each line of each attribute: the first level."""
        values, width = self._values, triples.shape[-1]
        # One product with a banded matrix is much faster than so narrow a convolution.
        places = np.arange(3 * width).reshape(3, width)
        picks = np.stack([places[:, v : v + 2 * REACH + 1].ravel() for v in range(values)])
        choice = np.eye(3 * width, dtype="float32")[:, picks]
        banded = self.value_network.partial_product(ops.cast(choice, triples.dtype), 0)
        product = ops.matmul(
            ops.reshape(triples, (-1, 3 * width)), ops.reshape(banded, (3 * width, -1))
        )
        found = self.value_network.from_product(
            ops.reshape(product, (-1, values, self.value_units))
        )
        # Values that no panel shows must not count, or the axis's ends would be felt.
        sets = triples[..., REACH:-REACH]
        shown = ops.minimum(ops.sum(sets, axis=1), 1)
        pooled = ops.sum(found * shown[..., None], axis=1) * 0.5

        mass = ops.sum(sets, axis=-1)
        levels = ops.sum(sets * ops.arange(values, dtype=sets.dtype), -1) / ops.maximum(mass, 0.01)
        points = ops.stack([levels, mass], axis=-1)
        present = ops.minimum(mass, 1)
        steps = self.steps([points[:, 1:], points[:, :2]])
        steps *= (present[:, 1:] * present[:, :2])[..., None]
        seen = [ops.reshape(steps, (-1, 4)), *[levels[:, :1] * 0.5] * self.absolute]
        stepped = self.step_network(ops.concatenate(seen, axis=-1))
        return self.line_network(ops.concatenate([pooled, stepped], axis=-1))

    def _gaps(self, lines: Tensor, triples: Tensor) -> Tensor:
        """Sums each line's distances from the two complete lines: the second level."""
        count, attributes = ops.shape(lines)[1], self._attributes
        values = ops.transpose(triples[..., REACH:-REACH], (0, 2, 1))
        values = ops.reshape(values, (-1, count, attributes * self._values, 3))

        def distances(comparator: LowDimComparator, objects: Tensor) -> Tensor:
            points = comparator.project(objects)
            first, second = (comparator.compare(points, points[:, i : i + 1]) for i in (0, 1))
            return first + second

        by_value = distances(self.value_comparator, values)
        by_value = ops.sum(ops.reshape(by_value, (-1, self._values, _VALUE_PROJECTIONS)), axis=1)
        by_value = ops.reshape(by_value * 0.25, (-1, count, attributes, _VALUE_PROJECTIONS))
        return ops.concatenate([by_value, distances(self.line_comparator, lines)], axis=-1)

    def _in_context(self, rules: Tensor) -> Tensor:
        """Lets each attribute see the others, which tells a rule from a coincidence."""
        together = ops.reshape(rules, (-1, self._directions * self._attributes, self.units))
        strongest = self.puzzle_network.partial_product(ops.max(together, 1, keepdims=True), 0)
        own = self.puzzle_network.partial_product(together, self.units)
        mixed = together + self.puzzle_network.from_product(own + strongest)
        return ops.reshape(mixed, (-1, self._attributes, self.units))

    def compute_output_shape(self, input_shape: Any) -> Any:
        batch, count, attributes, _ = input_shape[1]
        return [(batch, self._directions, attributes, self.relations), (batch, count, attributes)]

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "relations": self.relations,
            "value_units": self.value_units,
            "units": self.units,
            "columns": self.columns,
            "absolute": self.absolute,
        }
