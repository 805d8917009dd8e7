"""The reasoning module of the Logic Embedding Network."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import keras
from keras import ops

from keras_relational.layers import checks
from keras_relational.layers.base import Tensor, WeightedLayer, register
from keras_relational.layers.grid_lines import GRID_LINES
from keras_relational.layers.mlp import MLP, NORMALIZATIONS

# Cells count from 0 in reading order; the candidate is cell 8.
_LINES = (*GRID_LINES[0], *GRID_LINES[1])
_OTHERS = tuple(triple for triple in combinations(range(9), 3) if triple not in _LINES)


@register
class TripleRelation(WeightedLayer):
    """Sums a relation network over all 84 triples of the grid that a candidate completes.

    `output_k = sum_lines g1(x_a || x_b || x_c || z) + sum_others g2(x_a || x_b || x_c || z)`,
    the argument of `f` in equation 1 of Zheng, Zha and Wei, "Abstract Reasoning with
    Distracting Features". `g1` takes the 6 rows and columns and `g2` the other 78 triples,
    each in reading order.

    The 56 triples without the candidate are computed once, so 8 candidates take 280
    triples, not 672. Batch statistics and dropout see each of those once. The first layer
    of each `g` is applied to panels, not triples. In inference no result depends on
    another candidate.

    Args:
        units: The layer widths of `g1` and `g2`.
        activation: The activation of every layer.
        normalization: `"none"`, `"batch"` or `"layer"`.
        dropout: The rate at which a triple's features are dropped in training.
        other_weight: A factor on `g2`. Below 1, it keeps the 78 triples from drowning the
            6 lines early in training.
        per_feature: Whether `g1` and `g2` take one feature at a time, each with its own `z`,
            so that a rule learned on one attribute holds for every other.
        **kwargs: `Dense`'s initializers, regularizers and constraints.

    Call arguments:
        inputs: `[context, candidates, z]`, float tensors `(batch, 8, features)`,
            `(batch, n, features)` and `(batch, z_features)`. With `per_feature`, `z` is
            `(batch, features, z_features)`.

    Returns:
        Float tensor `(batch, n, units[-1])`, or with `per_feature` the results for all
        features in turn, `(batch, n, features * units[-1])`.

    Example:

    >>> inputs = [ops.ones((2, 8, 10)), ops.ones((2, 5, 10)), ops.ones((2, 6))]
    >>> tuple(TripleRelation((32, 16))(inputs).shape)
    (2, 5, 16)
    """

    def __init__(
        self,
        units: Sequence[int],
        activation: Any = "relu",
        *,
        normalization: str = "none",
        dropout: float = 0.0,
        other_weight: float = 1.0,
        per_feature: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.units = checks.positive_ints("units", units, allow_empty=False)
        self.activation = keras.activations.get(activation)
        self.normalization = checks.one_of("normalization", normalization, NORMALIZATIONS)
        self.dropout = dropout
        self.other_weight = other_weight
        self.per_feature = per_feature
        self.line_relation, self.other_relation = (
            MLP(
                self.units,
                self.activation,
                activate_final=True,
                normalization=normalization,
                dropout=dropout,
                **self._sublayer_settings(name),
            )
            for name in ("line_relation", "other_relation")
        )

    def build(self, input_shape: Any) -> None:
        context, candidates, z = checks.input_list(input_shape, "context", "candidates", "z")
        features = checks.puzzle_features([context, candidates])
        z_features = checks.feature_count("z", z, rank=3 if self.per_feature else 2)
        if self.per_feature and z[1] != features:
            rule = f"With `per_feature`, `z` must be (batch, {features}, z_features)."
            raise checks.bad_shape(rule, z=z)
        width = 3 * (1 if self.per_feature else features) + z_features
        self.line_relation.build((None, width))
        self.other_relation.build((None, width))

    def call(self, inputs: Sequence[Tensor], training: bool | None = None) -> Tensor:
        if not self.per_feature:
            return self._relate(inputs, training)
        context, candidates, z = inputs
        count, features = ops.shape(candidates)[1], context.shape[-1]
        by_feature = [  # each feature becomes a puzzle of its own
            ops.reshape(ops.transpose(context, (0, 2, 1)), (-1, 8, 1)),
            ops.reshape(ops.transpose(candidates, (0, 2, 1)), (-1, count, 1)),
            ops.reshape(z, (-1, z.shape[-1])),
        ]
        sums = ops.reshape(
            self._relate(by_feature, training), (-1, features, count, self.units[-1])
        )
        return ops.reshape(
            ops.transpose(sums, (0, 2, 1, 3)), (-1, count, features * self.units[-1])
        )

    def _relate(self, inputs: Sequence[Tensor], training: bool | None) -> Tensor:
        lines = _sum_over(_LINES, self.line_relation, inputs, training)
        return lines + _sum_over(_OTHERS, self.other_relation, inputs, training) * self.other_weight

    def compute_output_shape(self, input_shape: Any) -> checks.Shape:
        batch, count, features = input_shape[1]
        return (batch, count, self.units[-1] * (features if self.per_feature else 1))


def _sum_over(
    triples: Sequence[Sequence[int]], g: MLP, inputs: Sequence[Tensor], training: bool | None
) -> Tensor:
    context, candidates, z = inputs
    features, count = context.shape[-1], ops.shape(candidates)[1]
    shared = [triple for triple in triples if triple[2] != 8]
    opened = [triple[:2] for triple in triples if triple[2] == 8]

    # Each panel's term in the first layer, for each place that it can take in a triple.
    terms = [g.partial_product(context, place * features) for place in range(3)]
    terms[0] += ops.expand_dims(g.partial_product(z, 3 * features), 1)
    last = g.partial_product(candidates, 2 * features)

    def add_terms(cells: Sequence[Sequence[int]]) -> Tensor:
        first, *rest = (
            ops.take(terms[place], list(column), axis=1)
            for place, column in enumerate(zip(*cells, strict=True))
        )
        return sum(rest, first)

    with_candidate = ops.expand_dims(add_terms(opened), 1) + ops.expand_dims(last, 2)
    with_candidate = ops.reshape(with_candidate, (-1, count * len(opened), g.units[0]))
    results = g.from_product(ops.concatenate([add_terms(shared), with_candidate], axis=1), training)
    with_candidate = ops.reshape(results[:, len(shared) :], (-1, count, len(opened), g.units[-1]))
    return ops.sum(results[:, : len(shared)], axis=1, keepdims=True) + ops.sum(
        with_candidate, axis=2
    )
