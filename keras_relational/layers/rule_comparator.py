"""Finds each attribute's rule in a 3 x 3 puzzle, and the candidates that break it."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from keras import ops

from keras_relational.layers import checks
from keras_relational.layers.base import Tensor, WeightedLayer, constant, fresh, register
from keras_relational.layers.grid_lines import stack_lines
from keras_relational.layers.low_dim_comparator import LowDimComparator
from keras_relational.layers.mlp import MLP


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
        reach: How many neighbours of a value are seen on each side.
        value_projections: How many projections compare two lines at each value.
        pooled_scale: A factor on a line's features, which are summed over its values.
        level_scale: A factor on the mean value that `absolute` shows.
        distance_scale: A factor on two lines' distance, which is summed over the values.
        least_mass: The floor under the sum of a set's marks, when its mean value is taken.
        **kwargs: `Dense`'s initializers, regularizers and constraints.

    Call arguments:
        inputs: `[context, candidates]`, float tensors `(batch, 8, attributes, values)` and
            `(batch, n, attributes, values)`. The first and last `reach` values serve only as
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
        reach: int = 2,
        value_projections: int = 8,
        pooled_scale: float = 0.5,
        level_scale: float = 0.5,
        distance_scale: float = 0.25,
        least_mass: float = 0.01,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.relations = checks.positive_int("relations", relations)
        self.value_units = checks.positive_int("value_units", value_units)
        self.units = checks.positive_int("units", units)
        self.columns = columns
        self.absolute = absolute
        self.reach = checks.positive_int("reach", reach)
        self.value_projections = checks.positive_int("value_projections", value_projections)
        self.pooled_scale = pooled_scale
        self.level_scale = level_scale
        self.distance_scale = distance_scale
        self.least_mass = least_mass
        self._directions = 2 if columns else 1

    def build(self, input_shape: Any) -> None:
        self._attributes, width = checks.panel_shape(input_shape, "attributes", "values")
        self._values = width - 2 * self.reach
        if self._values < 1:
            rule = f"An attribute must have over {2 * self.reach} values."
            raise checks.bad_shape(rule, context=input_shape[0])
        narrow, units = self.value_units, self.units
        line_projections = units // 2 + 1
        distance_width = line_projections + self.value_projections
        # The steps in mean value and in mass from panel to panel, and perhaps the first mean.
        step_features = 5 if self.absolute else 4

        def comparator(name: str, features: int, count: int, kind: str = "absolute") -> Any:
            return self._add_layer(LowDimComparator, name, [(None, features)] * 2, count, 1, kind)

        linear, relu = (partial(self._add_layer, MLP, activate_final=x) for x in (False, True))
        self.value_network = relu("value_network", 3 * (2 * self.reach + 1), (narrow, narrow))
        self.steps = comparator("steps", 2, 2, "difference")
        self.step_network = relu("step_network", step_features, (narrow,))
        self.line_network = linear("line_network", 2 * narrow, (units,))
        self.value_comparator = comparator("value_comparator", 3, self.value_projections)
        self.line_comparator = comparator("line_comparator", units, line_projections)
        self.rule_network = relu("rule_network", 2 * (units + distance_width), (units,))
        self.puzzle_network = relu("puzzle_network", 2 * units, (units,))
        self.rule_head = linear("rule_head", units, (self.relations,))
        self.judge = linear("judge", 2 * units + distance_width, (units, units, 1))
        self.attribute_bias = self.add_weight(
            name="attribute_bias",
            shape=(self._attributes, units),
            initializer=fresh(self.bias_initializer),
            regularizer=self.bias_regularizer,
            constraint=self.bias_constraint,
        )

    def call(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        # Each direction of each puzzle is one `row` of the tensors below. Its lines are numbered:
        # 0 and 1 are complete, 2 lacks its last panel, and each of the rest ends in a candidate.
        context, candidates = inputs
        count, attributes = ops.shape(candidates)[1], self._attributes
        cells = ops.concatenate([context, ops.zeros_like(context[:, :1])], axis=1)
        triples = stack_lines(cells, candidates, self._directions)
        # These are `(triples, 3, values)`. A split has a far quicker gradient than a slice.
        _, sets, _ = ops.split(triples, [self.reach, self.reach + self._values], axis=-1)
        lines = ops.reshape(self._describe(triples, sets), (-1, count + 3, attributes, self.units))
        lines = ops.relu(lines + self.attribute_bias)  # (rows, lines, attributes, units)
        distances = self._distances(lines, sets)  # (rows, lines, attributes, width)

        evidence = [lines[:, 0] + lines[:, 1], lines[:, 2], distances[:, 0], distances[:, 2]]
        rules = self._in_context(self.rule_network(ops.concatenate(evidence, axis=-1)))

        # The judge reads `rule || line || distances`. The rule's term serves all candidates.
        completed = ops.concatenate([lines, distances], axis=-1)[:, 3:]
        breaks = self.judge.on_parts(rules[:, None], completed)
        breaks = ops.reshape(breaks, (-1, self._directions, count, attributes))
        # The odds of breaking a row's rule and a column's add up.
        most = ops.max(breaks, axis=1)
        breaks = most + ops.log(ops.sum(ops.exp(breaks - most[:, None]), axis=1))
        shape = (-1, self._directions, attributes, self.relations)
        return [ops.reshape(self.rule_head(rules), shape), breaks]

    def _describe(self, triples: Tensor, sets: Tensor) -> Tensor:
        """Embeds each line of each attribute: the first level."""
        # Values that no panel shows must not count, or the axis's ends would be felt.
        shown = ops.minimum(ops.sum(sets, axis=1), 1)
        pooled = ops.sum(self._slide(triples) * shown[..., None], axis=1) * self.pooled_scale
        return self.line_network(ops.concatenate([pooled, self._read_steps(sets)], axis=-1))

    def _slide(self, triples: Tensor) -> Tensor:
        """Runs the value network at each value, giving `(triples, values, value_units)`.

        This is a convolution. One product with a banded matrix is much faster than so narrow
        a one, and the first layer makes that matrix from one-hot rows.
        """
        marks, span = 3 * triples.shape[-1], 2 * self.reach + 1
        places = np.arange(marks).reshape(3, -1)
        neighbourhoods = np.stack([places[:, v : v + span].ravel() for v in range(self._values)])
        one_hot = constant(np.eye(marks)[:, neighbourhoods], like=triples)
        banded = self.value_network.partial_product(one_hot, 0)  # (marks, values, value_units)
        product = ops.matmul(ops.reshape(triples, (-1, marks)), ops.reshape(banded, (marks, -1)))
        product = ops.reshape(product, (-1, self._values, self.value_units))
        return self.value_network.from_product(product)

    def _read_steps(self, sets: Tensor) -> Tensor:
        """Embeds how the mean value and the number of values change from panel to panel."""
        mass = ops.sum(sets, axis=-1)  # (triples, 3)
        value_sums = ops.sum(sets * constant(np.arange(self._values), like=sets), axis=-1)
        levels = value_sums / ops.maximum(mass, self.least_mass)
        points = ops.stack([levels, mass], axis=-1)
        steps = self.steps([points[:, 1:], points[:, :2]])  # (triples, 2, 2)
        # A step to or from a panel that shows no value means nothing.
        present = ops.minimum(mass, 1)
        features = ops.reshape(steps * (present[:, 1:] * present[:, :2])[..., None], (-1, 4))
        if self.absolute:
            features = ops.concatenate([features, levels[:, :1] * self.level_scale], axis=-1)
        return self.step_network(features)

    def _distances(self, lines: Tensor, sets: Tensor) -> Tensor:
        """Sums each line's distances from the two complete lines: the second level."""
        count, attributes, width = ops.shape(lines)[1], self._attributes, self.value_projections
        values = ops.transpose(sets, (0, 2, 1))
        values = ops.reshape(values, (-1, count, attributes * self._values, 3))

        def from_complete(comparator: LowDimComparator, objects: Tensor) -> Tensor:
            points = comparator.project(objects)
            first, second = (comparator.compare(points, points[:, i : i + 1]) for i in (0, 1))
            return first + second

        by_value = from_complete(self.value_comparator, values)
        by_value = ops.sum(ops.reshape(by_value, (-1, self._values, width)), axis=1)
        by_value = ops.reshape(by_value * self.distance_scale, (-1, count, attributes, width))
        return ops.concatenate([by_value, from_complete(self.line_comparator, lines)], axis=-1)

    def _in_context(self, rules: Tensor) -> Tensor:
        """Lets each attribute see the others, which tells a rule from a coincidence."""
        together = ops.reshape(rules, (-1, self._directions * self._attributes, self.units))
        puzzle = ops.max(together, 1, keepdims=True)
        mixed = together + self.puzzle_network.on_parts(puzzle, together)
        return ops.reshape(mixed, (-1, self._attributes, self.units))

    def compute_output_shape(self, input_shape: Any) -> Any:
        batch, count, attributes, _ = input_shape[1]
        return [(batch, self._directions, attributes, self.relations), (batch, count, attributes)]
