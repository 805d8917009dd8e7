"""Pooling over the members of padded sets."""

from collections.abc import Sequence
from typing import Any

from keras import ops

from keras_relational.layers import MLP, LowDimComparator, checks
from keras_relational.layers.base import Tensor, WeightedLayer, register

#: Below any score, and finite, so that an empty set gives no NaN.
ABSENT = -1e30


def masked_mean(members: Tensor, present: Tensor) -> Tensor:
    """Pools `(batch, n, features)` where `present`, `(batch, n, 1)`, holds."""
    count = ops.sum(ops.cast(present, "float32"), axis=1)
    return ops.sum(ops.where(present, members, 0.0), axis=1) / ops.maximum(count, 1.0)


def masked_max(members: Tensor, present: Tensor) -> Tensor:
    """Like `masked_mean`. An empty set gives zeros."""
    peaks = ops.max(ops.where(present, members, ABSENT), axis=1)
    return ops.where(ops.any(present, axis=1), peaks, 0.0)


@register
class ComparatorPooling(WeightedLayer):
    """Attention whose scores come from a comparator (equation 2 and Appendix A).

    With `e_i = MLP(sum_j c(p(x_i) - p(x_j)))` it returns `sum_i softmax(e)_i p(x_i)`, of shape
    `(batch, 1)`. It takes `[members, present]`, `(batch, n, features)` and `(batch, n, 1)`.
    """

    def build(self, input_shape: Any) -> None:
        members, _ = checks.input_list(input_shape, "members", "present")
        features = checks.feature_count("members", members, rank=3)
        self.comparator = LowDimComparator(
            1, comparator_units=(1,), share_comparator=True, **self._sublayer_settings("comparator")
        )
        self.comparator.build([(None, features)] * 2)
        self.summariser = MLP((16, 1), **self._sublayer_settings("summariser"))
        self.summariser.build((None, 1))

    def call(self, inputs: Sequence[Tensor]) -> Tensor:
        members, present = inputs
        points = self.comparator.project(members)
        compared = self.comparator.compare(ops.expand_dims(points, 2), ops.expand_dims(points, 1))
        weights = ops.expand_dims(ops.cast(present, compared.dtype), 1)
        scores = self.summariser(ops.sum(compared * weights, axis=2))
        attention = ops.softmax(ops.where(present, scores, ABSENT)[..., 0])
        return ops.sum(attention * points[:, :, 0, 0], axis=1, keepdims=True)

    def compute_output_shape(self, input_shape: Any) -> checks.Shape:
        return (input_shape[0][0], 1)
