"""Pooling over the members of padded sets."""

from collections.abc import Sequence
from typing import Any

from keras import ops

from keras_relational.layers import ComparatorAttention, checks
from keras_relational.layers.base import Tensor, register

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
class ComparatorPooling(ComparatorAttention):
    """Pools a set by the scores `e` of a `ComparatorAttention`, with Appendix A's widths.

    It returns `sum_i softmax(e)_i p(x_i)`, of shape `(batch, 1)`. It takes `[members, present]`,
    `(batch, n, features)` and `(batch, n, 1)`.
    """

    def __init__(self, **kwargs: Any) -> None:
        widths = {"units": 1, "num_projections": 1, "comparator_units": (1,), "hidden_units": (16,)}
        settings: dict[str, Any] = {**widths, **kwargs}
        super().__init__(**settings)
        self.supports_masking = False

    def build(self, input_shape: Any) -> None:
        members, _ = checks.input_list(input_shape, "members", "present")
        super().build(members)

    def call(self, inputs: Sequence[Tensor]) -> Tensor:  # type: ignore[override]
        members, present = inputs
        points = self.comparator.project(members)  # (batch, n, 1, 1)
        scores = self._attend(points, present)
        attention = ops.softmax(ops.where(present, scores, ABSENT)[..., 0])
        return ops.sum(attention * points[:, :, 0, 0], axis=1, keepdims=True)

    def compute_output_shape(self, input_shape: Any) -> checks.Shape:
        return (input_shape[0][0], 1)
