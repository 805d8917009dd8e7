"""A relation network over the pairs of a padded set."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_relational.layers import checks
from keras_relational.layers.base import Tensor, WeightedLayer, register
from keras_relational.layers.mlp import MLP


@register
class PairwiseRelation(WeightedLayer):
    """Applies one network to every ordered pair of objects, and pools the results.

    `output = sum_ij g(x_i || x_j)`, the relation network of Santoro et al. (2017). The
    order of the objects does not matter, and masked objects take no part, whatever they
    hold. The first layer of `g` is applied to each object once.

    Args:
        units: The layer widths of `g`.
        activation: The activation of every layer of `g`.
        pooling: `"sum"` or `"mean"`. The mean of no pairs is zero.
        per_object: Whether to pool over `j` only, and return a result for each `i`.
        include_self: Whether an object is also paired with itself.
        **kwargs: `Dense`'s initializers, regularizers and constraints.

    Call arguments:
        inputs: Float tensor `(batch, objects, features)`.
        mask: Boolean tensor `(batch, objects)`, false for padding.

    Returns:
        Float tensor `(batch, units[-1])`, or `(batch, objects, units[-1])` with the
        input's mask if `per_object`.

    Example:

    >>> padded = keras.layers.Masking()(ops.array([[[1.0], [2.0], [0.0]]]))
    >>> tuple(PairwiseRelation((32, 8))(padded).shape)
    (1, 8)
    """

    def __init__(
        self,
        units: Sequence[int],
        activation: Any = "relu",
        *,
        pooling: str = "sum",
        per_object: bool = False,
        include_self: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.units = checks.positive_ints("units", units, allow_empty=False)
        self.activation = keras.activations.get(activation)
        self.pooling = checks.one_of("pooling", pooling, ("sum", "mean"))
        self.per_object = per_object
        self.include_self = include_self
        self.supports_masking = True

    def build(self, input_shape: checks.Shape) -> None:
        features = checks.feature_count("inputs", input_shape, rank=3)
        self.relation = self._add_layer(
            MLP, "relation", 2 * features, self.units, self.activation, activate_final=True
        )
        self.input_spec = keras.InputSpec(ndim=3, axes={-1: features})

    def call(self, inputs: Tensor, mask: Tensor | None = None) -> Tensor:
        if mask is None:
            present = ops.ones_like(inputs[..., :1])
        else:
            mask = ops.expand_dims(ops.cast(mask, "bool"), -1)
            present = ops.cast(mask, inputs.dtype)
            inputs = ops.where(mask, inputs, ops.zeros_like(inputs))
        first = self.relation.partial_product(inputs, 0)
        second = self.relation.partial_product(inputs, inputs.shape[-1])
        pairs = self.relation.from_product(ops.expand_dims(first, 2) + ops.expand_dims(second, 1))
        weights = ops.expand_dims(present, 2) * ops.expand_dims(present, 1)  # (batch, i, j, 1)
        if not self.include_self:
            index = ops.arange(ops.shape(inputs)[1], dtype="int32")
            weights *= ops.cast(ops.not_equal(index[:, None, None], index[:, None]), weights.dtype)
        axes = (2,) if self.per_object else (1, 2)
        pooled = ops.sum(pairs * weights, axis=axes)
        if self.pooling == "mean":
            pooled /= ops.maximum(ops.sum(weights, axis=axes), 1)
        return pooled

    def compute_mask(self, inputs: Tensor, previous_mask: Tensor | None) -> Tensor | None:
        return previous_mask if self.per_object else None

    def compute_output_shape(self, input_shape: checks.Shape) -> checks.Shape:
        return (*input_shape[: 2 if self.per_object else 1], self.units[-1])
