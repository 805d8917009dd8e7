"""Describes each object of a set by how it compares with all of them."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_relational.layers import checks
from keras_relational.layers.base import Tensor, WeightedLayer, register
from keras_relational.layers.low_dim_comparator import LowDimComparator
from keras_relational.layers.mlp import MLP


@register
class ComparatorAttention(WeightedLayer):
    """Self-attention in which a `LowDimComparator` takes the place of queries and keys.

    `output_i = MLP(sum_j c(p(x_i) - p(x_j)))`, equation 2 of Wang, Jamnik and Lio,
    "Extrapolatable Relational Reasoning with Comparators in Low-Dimensional Manifolds".
    Adding one vector to all objects changes nothing, and reordering them reorders the results.
    Masked objects take no part, whatever they hold. Time and memory grow with the square of
    the number of objects.

    Args:
        units: The width of each object's result. Without it, each object gets one logit, for
            a softmax or a cross-entropy that picks one of them.
        num_projections: The number of one-dimensional projections `p`.
        comparator_units: The layer widths of `c`, which serves all projections.
        hidden_units: The widths of the MLP's hidden layers.
        activation: The activation inside `c` and the MLP. Their last layers are linear.
        pooling: `"sum"`, as in the paper, or `"mean"`, for sets of many different sizes.
        **kwargs: `Dense`'s initializers, regularizers and constraints.

    Call arguments:
        inputs: Float tensor `(batch, objects, features)`.
        mask: Boolean tensor `(batch, objects)`, false for padding.

    Returns:
        Float tensor `(batch, objects, units)`, with the input's mask. Padding gives zeros.
        Without `units`, logits `(batch, objects)` with no mask. Padding gives a very low logit.

    Example:

    >>> tuple(ComparatorAttention(3)(ops.ones((4, 10, 6))).shape)
    (4, 10, 3)
    >>> tuple(ComparatorAttention()(ops.ones((4, 10, 6))).shape)  # which of 10 rows?
    (4, 10)
    """

    def __init__(
        self,
        units: int | None = None,
        *,
        num_projections: int = 8,
        comparator_units: Sequence[int] = (8, 2),
        hidden_units: Sequence[int] = (32,),
        activation: Any = "relu",
        pooling: str = "sum",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.units = None if units is None else checks.positive_int("units", units)
        self.num_projections = checks.positive_int("num_projections", num_projections)
        self.comparator_units = checks.positive_ints("comparator_units", comparator_units)
        self.hidden_units = checks.positive_ints("hidden_units", hidden_units)
        self.activation = keras.activations.get(activation)
        self.pooling = checks.one_of("pooling", pooling, ("sum", "mean"))
        self.supports_masking = True

    def build(self, input_shape: checks.Shape) -> None:
        pair_shape = [(None, checks.feature_count("inputs", input_shape, rank=3))] * 2
        self.comparator = self._add_layer(
            LowDimComparator,
            "comparator",
            pair_shape,
            self.num_projections,
            comparator_units=self.comparator_units,
            share_comparator=True,
            activation=self.activation,
        )
        width = self.comparator.compute_output_shape(pair_shape)[-1]
        units = (*self.hidden_units, self.units or 1)
        self.summariser = self._add_layer(MLP, "summariser", width, units, self.activation)

    def call(self, inputs: Tensor, mask: Tensor | None = None) -> Tensor:
        if mask is None:
            mask = ops.ones_like(inputs[..., 0])
        present = ops.expand_dims(ops.cast(mask, "bool"), -1)
        points = self.comparator.project(ops.where(present, inputs, ops.zeros_like(inputs)))
        outputs = self._attend(points, present)
        if self.units:
            return ops.where(present, outputs, ops.zeros_like(outputs))
        lowest = -3e4 if self.compute_dtype == "float16" else -1e9
        return ops.where(present, outputs, ops.full_like(outputs, lowest))[..., 0]

    def _attend(self, points: Tensor, present: Tensor) -> Tensor:
        """Takes the projected objects, and `(batch, objects, 1)`: which of them count."""
        # (batch, object i, object j, width)
        compared = self.comparator.compare(ops.expand_dims(points, 2), ops.expand_dims(points, 1))
        weights = ops.expand_dims(ops.cast(present, compared.dtype), 1)
        pooled = ops.sum(compared * weights, axis=2)
        if self.pooling == "mean":
            pooled /= ops.maximum(ops.sum(weights, axis=2), 1)
        return self.summariser(pooled)

    def compute_mask(self, inputs: Tensor, previous_mask: Tensor | None) -> Tensor | None:
        # A loss over the objects has one value for each set, which their mask would not fit.
        return previous_mask if self.units else None

    def compute_output_shape(self, input_shape: checks.Shape) -> checks.Shape:
        return (*input_shape[:2], self.units) if self.units else tuple(input_shape[:2])
