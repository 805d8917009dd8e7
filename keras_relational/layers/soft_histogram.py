"""The soft set of the values that some weighted items take."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from keras import ops

from keras_relational.layers import checks
from keras_relational.layers.base import BaseLayer, Tensor, constant, register

#: A smaller vote than `exp(-20)` changes nothing, but makes denormal numbers, which slow a CPU.
_FARTHEST = 20.0


@register
class SoftHistogram(BaseLayer):
    """Tells which values are present among items that lie along a few dimensions.

    `output[b] = tanh(gain * sum_i w_i * exp(-|x_i - centre_b|^2 / (2 * sigma^2)))`. The order of
    the items does not matter. Since a bin saturates, it hardly matters how many items share a
    value, so union and intersection become simple functions of each bin alone. It has no weights.

    Args:
        bins: The bins along each dimension, at least 2. With `d` dimensions there are `bins ** d`.
        value_range: The centres of the first and the last bin. Values beyond count as those.
        bandwidth: `sigma`, in distances between neighbouring centres.
        gain: How quickly a bin saturates. With None, the output is the plain weighted sum.

    Call arguments:
        inputs: `[values, weights]`, float tensors `(..., items, d)` and `(..., items)`. Weights
            are not negative. An item of weight 0, such as padding, has no effect.

    Returns:
        Float tensor `(..., bins ** d)`. The last dimension's bin changes fastest.

    Example:

    >>> values, weights = ops.zeros((4, 9, 1)), ops.ones((4, 9))
    >>> tuple(SoftHistogram(bins=16)([values, weights]).shape)
    (4, 16)
    """

    def __init__(
        self,
        bins: int = 24,
        value_range: Sequence[float] = (-3.0, 3.0),
        bandwidth: float = 0.8,
        gain: float | None = 2.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if checks.positive_int("bins", bins) < 2:
            raise checks.invalid("`bins` must be at least 2.", bins=bins)
        if len(value_range) != 2 or not value_range[0] < value_range[1]:
            raise checks.invalid("`value_range` must be (low, high).", value_range=value_range)
        if bandwidth <= 0 or (gain is not None and gain <= 0):
            rule = "`bandwidth` and `gain` must be positive."
            raise checks.invalid(rule, bandwidth=bandwidth, gain=gain)
        self.bins, self.value_range = int(bins), tuple(value_range)
        self.bandwidth, self.gain = bandwidth, gain

    def build(self, input_shape: Any) -> None:
        values, weights = checks.input_list(input_shape, "values", "weights")
        checks.feature_count("values", values)
        if len(values) < 3 or tuple(values[1:-1]) != tuple(weights[1:]):
            rule = "Expected `values` (batch, ..., items, d) and `weights` (batch, ..., items)."
            raise checks.bad_shape(rule, values=values, weights=weights)

    def call(self, inputs: Sequence[Tensor]) -> Tensor:
        values, weights = inputs
        *leading, items, dimensions = ops.shape(values)
        low, high = self.value_range
        # In units of sigma * sqrt(2), so that a vote is exp(-gap^2).
        scale = (self.bins - 1) / ((high - low) * self.bandwidth * 2**0.5)
        # The items lie along the last axis, since a CPU is slow along a short one.
        points = scale * ops.clip(ops.reshape(values, (-1, items * dimensions)), low, high)
        centres = constant(scale * np.linspace(low, high, self.bins)[:, None], like=points)
        votes = ops.reshape(weights, (-1, 1, items))
        for dimension in range(dimensions):
            gaps = ops.square(points[:, None, dimension::dimensions] - centres)
            near = ops.exp(-ops.minimum(gaps, _FARTHEST))
            if dimension < dimensions - 1:
                votes = votes[:, :, None] * near[:, None]
                votes = ops.reshape(votes, (-1, self.bins ** (dimension + 1), items))
        counts = ops.matmul(near, ops.swapaxes(votes, 1, 2))
        counts = ops.swapaxes(counts, 1, 2)
        counts = ops.reshape(counts, (*leading, self.bins**dimensions))
        return counts if self.gain is None else ops.tanh(self.gain * counts)

    def compute_output_shape(self, input_shape: Any) -> checks.Shape:
        *leading, _, dimensions = input_shape[0]
        return (*leading, self.bins**dimensions)
