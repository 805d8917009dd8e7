"""One-hot tags that tell panels where they stand in the grid."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from keras import ops

from keras_relational.layers import checks
from keras_relational.layers.base import BaseLayer, Tensor, register

_CELLS = 9


@register
class PositionTags(BaseLayer):
    """Appends to each panel's embedding its cell in the 3 x 3 grid, one-hot.

    The context takes cells 0 to 7 in reading order, and every candidate takes cell 8, as
    in Barrett et al. (2018).

    Args:
        scale: The tag's value. At 1 it is faint beside many standardised features, and a sum
            over all pairs of panels is slow to tell the cells apart.

    Call arguments:
        inputs: `[context, candidates]`, float tensors `(batch, 8, features)` and
            `(batch, n, features)`.

    Returns:
        `[context, candidates]`, each 9 features wider.

    Example:

    >>> context, candidates = PositionTags()([ops.ones((2, 8, 4)), ops.ones((2, 5, 4))])
    >>> tuple(candidates.shape)
    (2, 5, 13)
    """

    def __init__(self, *, scale: float = 1.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.scale = float(scale)

    def build(self, input_shape: Any) -> None:
        checks.puzzle_features(input_shape)

    def call(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        tags = self.scale * np.eye(_CELLS, dtype="float32")
        return [
            ops.concatenate([x, ops.zeros_like(x[..., :1]) + ops.cast(tag, x.dtype)], axis=-1)
            for x, tag in zip(inputs, (tags[:-1], tags[-1]), strict=True)
        ]

    def compute_output_shape(self, input_shape: Any) -> list[checks.Shape]:
        return [(*shape[:-1], shape[-1] + _CELLS) for shape in input_shape]
