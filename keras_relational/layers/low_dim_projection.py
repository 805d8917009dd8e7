"""Parallel projections of an object onto low-dimensional spaces."""

from typing import Any

import keras
from keras import ops

from keras_relational.layers import checks
from keras_relational.layers.base import Tensor, WeightedLayer, register
from keras_relational.layers.mlp import Dense


@register
class LowDimProjection(WeightedLayer):
    """The K linear projections `p_k` of the comparators paper (equation 1), in one product.

    `output[..., k, :] = x @ W_k`, plus `b_k` if there is a bias.

    Args:
        num_projections: K, the number of projections.
        projection_dim: The size of each projection.
        use_bias: Whether to add a bias. It would cancel in a difference.
        **kwargs: `Dense`'s initializers, regularizers and constraints.

    Call arguments:
        inputs: Float tensor `(..., features)`.

    Returns:
        Float tensor `(..., num_projections, projection_dim)`.

    Example:

    >>> tuple(LowDimProjection(8, 2)(ops.ones((4, 16))).shape)
    (4, 8, 2)
    """

    def __init__(
        self,
        num_projections: int = 8,
        projection_dim: int = 1,
        *,
        use_bias: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.num_projections = checks.positive_int("num_projections", num_projections)
        self.projection_dim = checks.positive_int("projection_dim", projection_dim)
        self.use_bias = use_bias

    def build(self, input_shape: checks.Shape) -> None:
        features = checks.feature_count("inputs", input_shape)
        units = self.num_projections * self.projection_dim
        self.dense = self._add_layer(Dense, "dense", features, units, use_bias=self.use_bias)
        self.input_spec = keras.InputSpec(min_ndim=1, axes={-1: features})

    def call(self, inputs: Tensor) -> Tensor:
        points = self.dense(ops.reshape(inputs, (-1, inputs.shape[-1])))
        leading = ops.shape(inputs)[:-1]
        return ops.reshape(points, (*leading, self.num_projections, self.projection_dim))

    def compute_mask(self, inputs: Tensor, previous_mask: Tensor | None) -> Tensor | None:
        if previous_mask is None:
            return None
        return ops.repeat(ops.expand_dims(previous_mask, -1), self.num_projections, axis=-1)

    def compute_output_shape(self, input_shape: checks.Shape) -> checks.Shape:
        return (*input_shape[:-1], self.num_projections, self.projection_dim)
