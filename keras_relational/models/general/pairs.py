"""Lets attribute labels teach the heads directly, before the judge can."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_relational.layers.base import BaseLayer, Tensor, register


@register
class PairHead(BaseLayer):
    """Tells from the heads' sets and numbers in which attributes two panels differ.

    Args:
        attributes: How many there are. The heads take them in turn.
        floor: Is added to a squared distance before its logarithm is taken.

    Call arguments:
        sets: A list of `(batch, panels, heads, things)`.
        numbers: Likewise.

    Returns:
        A dict of float32 logits `differences` `(batch, attributes, panels, panels)`, and of
        `numbers` `(batch, attributes, panels, each)`: all those of an attribute's heads.
    """

    def __init__(self, attributes: int = 8, floor: float = 0.01, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})
        self.attributes, self.floor = attributes, floor

    def build(self, sets_shape: Any, numbers_shape: Any) -> None:
        shape = (len(sets_shape) + len(numbers_shape), sets_shape[0][2], 1, 1)
        self.kernel = self.add_weight(shape, keras.initializers.Constant(0.2), name="kernel")
        self.bias = self.add_weight(shape[1:], "zeros", name="bias")

    def call(self, sets: Sequence[Tensor], numbers: Sequence[Tensor]) -> dict[str, Tensor]:
        logits, panels = self.bias, ops.shape(sets[0])[1]
        for kind, values in enumerate([*sets, *numbers]):
            values = ops.transpose(values, (0, 2, 1, 3))
            products = ops.matmul(values, ops.swapaxes(values, 2, 3))
            squares = ops.sum(ops.square(values), axis=-1)
            distances = ops.relu(squares[..., None] + squares[:, :, None] - 2 * products)
            logits += self.kernel[kind] * ops.log(distances + self.floor)
        namesakes = sets[0].shape[2] // self.attributes
        logits = ops.reshape(logits, (-1, namesakes, self.attributes, panels, panels))
        joined = ops.concatenate(ops.split(ops.concatenate(numbers, -1), namesakes, axis=2), -1)
        return {"differences": ops.logsumexp(logits, axis=1), "numbers": ops.swapaxes(joined, 1, 2)}

    def compute_output_spec(self, sets: Sequence[Tensor], numbers: Sequence[Tensor]) -> Any:
        batch, panels, heads, _ = sets[0].shape
        each = heads // self.attributes * sum(x.shape[-1] for x in numbers)
        widths = {"differences": panels, "numbers": each}
        return {x: keras.KerasTensor((batch, self.attributes, panels, widths[x])) for x in widths}
