"""Standardises each feature over the objects of one example."""

from typing import Any

import keras
from keras import ops

from keras_relational.layers import checks
from keras_relational.layers.base import BaseLayer, Tensor, register


@register
class ContextNormalization(BaseLayer):
    """Describes each object by where it stands among the other objects of its own example.

    `output_i = gamma * (x_i - mean_j x_j) / sqrt(variance_j x_j + epsilon) + beta`, for each
    feature, from Webb et al. (2020), "Learning Representations that Support Extrapolation".
    Shifting or stretching a feature in all of an example's objects changes nothing, so what
    follows sees the same numbers beyond the training range as within it. Nothing depends on
    the other examples in a batch, and training and inference are the same.

    Args:
        epsilon: Is added to the variance, so that a constant feature gives `beta`.
        center: Whether to learn `beta`, which is otherwise 0.
        scale: Whether to learn `gamma`, which is otherwise 1.

    Call arguments:
        inputs: Float tensor `(batch, objects, features)`.
        mask: Boolean tensor `(batch, objects)`, false for padding, which may hold anything.

    Returns:
        Float tensor `(batch, objects, features)`, with the input's mask. Padding gives zeros.

    Example:

    >>> prices = ops.array([[[1.0], [3.0]], [[500.0], [900.0]]])
    >>> ops.convert_to_numpy(ContextNormalization()(prices))[..., 0].round(3).tolist()
    [[-1.0, 1.0], [-1.0, 1.0]]
    """

    # Statistics are taken in float32, before mixed precision can round the differences away.
    casts_inputs = False

    def __init__(
        self, *, epsilon: float = 1e-8, center: bool = True, scale: bool = True, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        if not epsilon > 0:
            raise checks.invalid("`epsilon` must be above 0.", epsilon=epsilon)
        self.epsilon = float(epsilon)
        self.center = center
        self.scale = scale
        self.supports_masking = True

    def build(self, input_shape: checks.Shape) -> None:
        features = checks.feature_count("inputs", input_shape, rank=3)
        if self.scale:
            self.gamma = self.add_weight((features,), "ones", autocast=False, name="gamma")
        if self.center:
            self.beta = self.add_weight((features,), "zeros", autocast=False, name="beta")
        self.input_spec = keras.InputSpec(ndim=3, axes={-1: features})

    def call(self, inputs: Tensor, mask: Tensor | None = None) -> Tensor:
        dtype = keras.backend.result_type(self.compute_dtype, "float32")
        x = ops.cast(inputs, dtype)
        if mask is None:
            mask = ops.ones_like(x[..., 0])
        present = ops.expand_dims(ops.cast(mask, "bool"), -1)  # (batch, objects, 1)
        count = ops.maximum(ops.sum(ops.cast(present, dtype), axis=1, keepdims=True), 1)

        def mean(values: Tensor) -> Tensor:
            return ops.sum(values, axis=1, keepdims=True) / count

        def without_padding(values: Tensor) -> Tensor:
            return ops.where(present, values, ops.zeros_like(values))

        x = without_padding(x)
        deviations = without_padding(x - mean(x))
        # A second pass removes the rounding error of the first mean. Divided by a variance of
        # next to nothing, that error would turn a constant feature into 1 or -1.
        deviations = without_padding(deviations - mean(deviations))
        outputs = deviations * ops.rsqrt(mean(ops.square(deviations)) + self.epsilon)
        if self.scale:
            outputs = outputs * self.gamma
        if self.center:
            outputs = outputs + self.beta
        return ops.cast(without_padding(outputs), self.compute_dtype)

    def compute_output_shape(self, input_shape: checks.Shape) -> checks.Shape:
        return input_shape
