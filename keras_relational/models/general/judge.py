"""The one judge of all heads: which relation holds, and so how well each candidate fits."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_relational.layers import GridComparator, ResidualMLP
from keras_relational.layers.base import BaseLayer, Tensor, register
from keras_relational.layers.mlp import Dense


@register
class RuleJudge(BaseLayer):
    """Scores a candidate by the evidence, summed over the heads, that some relation holds.

    All heads share its networks. A head has only a gate on each kind of evidence, and biases.

    Args:
        attributes: The heads' names, which they take in turn; or none.
        relations: The names of the relations, or their number if they have no names.
        units: The width of each kind of evidence.
        hidden: The width of the network that weighs it.
        gate_speed: A gate is `exp(gate_speed * weight)`, so that it opens or shuts quickly.
        fit: Whether each head can also object to a candidate. Evidence for rules only tells which
            candidate is best, but an objection tells that even the best is wrong.
        temperature: Divides the logits. Calibration sets it.
        depth: The layers of the network that weighs the evidence.

    Call arguments:
        sets: A list of `(batch, 8 + n, heads, things)` from 0 to 1.
        numbers: A list of the same shapes, of any values.
        views: A list of `(batch, 8 + n, 1, things)`, which every head may use.

    Returns:
        A dict of float32 `logits` `(batch, n)`, and `relations`
        `(batch, n, 2, attributes, relations)`: the logit that a relation holds with that candidate,
        along rows and then down columns. Without names, each head is an attribute. With `fit`,
        also `breaks` `(batch, n, attributes)`, the logit that a candidate is wrong in an attribute,
        and `fit` `(batch, n)`, the logit that it is wrong in none.
    """

    attributes: Sequence[str] = ()
    relations: Sequence[str] | int = 5
    units: int = 32
    hidden: int = 96
    gate_speed: float = 3.0
    fit: bool = False
    temperature: float = 1.0
    depth: int = 1

    def build(self, sets_shape: Any, numbers_shape: Any, views_shape: Any) -> None:
        heads, kinds = sets_shape[0][2], len(sets_shape) + len(numbers_shape) + len(views_shape)
        relations = self.relations if isinstance(self.relations, int) else len(self.relations)
        self._rules_shape = (2, len(self.attributes) or heads, relations)
        policy, width = self.dtype_policy, kinds * self.units
        self.of_sets = GridComparator(self.units, products=True, name="of_sets", dtype=policy)
        self.of_numbers = GridComparator(self.units, name="of_numbers", dtype=policy)
        for comparator in (self.of_sets, self.of_numbers):
            comparator.build([(None, 8, heads, 1)] * 2)
        self.gates = self.add_weight((heads, kinds), "zeros", name="gates")
        norm, widths = keras.layers.LayerNormalization, (self.hidden,) * self.depth
        self.norm = self._add_layer(norm, "norm", width, center=False, scale=False)
        self.network = self._add_layer(ResidualMLP, "network", width, widths, activate_final=True)
        self.head_bias = self.add_weight((heads, self.hidden), "zeros", name="head_bias")
        # Scores are small differences of these logits, so they are made in float32.
        self.verdict = self._add_layer(Dense, "verdict", self.hidden, relations, dtype="float32")
        rare = keras.initializers.Constant(-2.0)
        self.prior = self.add_weight((2, heads, relations), rare, name="prior", autocast=False)
        if self.fit:
            self.objection = self._add_layer(
                Dense, "objection", self.hidden, 1, bias_initializer=rare, dtype="float32"
            )

    def call(
        self, sets: Sequence[Tensor], numbers: Sequence[Tensor], views: Sequence[Tensor]
    ) -> Any:
        heads, count = sets[0].shape[2], ops.shape(sets[0])[1] - 8
        found = [self.of_sets([x[:, :8], x[:, 8:]]) for x in sets]
        found += [self.of_numbers([x[:, :8], x[:, 8:]]) for x in numbers]
        found += [self.of_sets([x[:, :8], x[:, 8:]]) + ops.zeros_like(found[0]) for x in views]
        width = len(found) * self.units
        gates = ops.repeat(ops.exp(self.gate_speed * self.gates), self.units, axis=1)
        evidence = ops.reshape(ops.concatenate(found, axis=-1), (-1, heads, width)) * gates
        product = self.network.partial_product(self.norm(ops.reshape(evidence, (-1, width))), 0)
        product = ops.reshape(product, (-1, heads, self.hidden)) + self.head_bias
        hidden = ops.reshape(self.network.from_product(product), (-1, self.hidden))
        by_head = ops.reshape(self.verdict(hidden), (-1, *self.prior.shape)) + self.prior
        scores = ops.sum(ops.softplus(ops.logsumexp(by_head, axis=(1, 3))), axis=-1)

        rules = self._rules_shape
        namesakes = ops.reshape(by_head, (-1, heads // rules[1], rules[1] * rules[2]))
        judged = {
            "logits": ops.reshape(scores, (-1, count)),
            "relations": ops.reshape(ops.logsumexp(namesakes, axis=1), (-1, count, *rules)),
        }
        if self.fit:
            objections = ops.reshape(self.objection(hidden), (-1, 2 * heads // rules[1], rules[1]))
            breaks = ops.reshape(ops.logsumexp(objections, axis=1), (-1, count, rules[1]))
            fit = -ops.logsumexp(breaks, axis=-1)
            logits = judged["logits"] - ops.softplus(-fit)
            judged |= {"logits": logits, "fit": fit, "breaks": breaks}
        return judged | {"logits": judged["logits"] / self.temperature}

    def compute_output_spec(self, sets: Sequence[Tensor], numbers: Any, views: Any) -> Any:
        batch, panels = sets[0].shape[:2]
        leading, rules = (batch, panels and panels - 8), self._rules_shape
        shapes = {"logits": leading, "relations": (*leading, *rules)}
        if self.fit:
            shapes |= {"fit": leading, "breaks": (*leading, rules[1])}
        return {name: keras.KerasTensor(shape) for name, shape in shapes.items()}
