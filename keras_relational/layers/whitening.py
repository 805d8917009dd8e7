"""Decorrelates features that no trained weight produces."""

from typing import Any

import keras
from keras import ops

from keras_relational.layers import checks
from keras_relational.layers.base import BaseLayer, Tensor, register


@register
class Whitening(BaseLayer):
    """Gives `(batch, features)` zero mean and unit covariance, by running statistics.

    Gradient descent hardly finds a small difference of features that nearly move together, and
    batch norm does not help with that. No gradient passes through the statistics.

    Args:
        memory: The statistics are the mean over this many of the latest batches, roughly.
        floor: Is added to each variance, so that a constant feature is not blown up.
    """

    def __init__(self, *, memory: float = 500.0, floor: float = 1e-5, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "autocast": False})
        self.memory = memory
        self.floor = floor

    def build(self, input_shape: checks.Shape) -> None:
        width = checks.feature_count("inputs", input_shape, rank=2)

        def state(name: str, shape: tuple[int, ...], start: str) -> keras.Variable:
            # Replicas average their updates, and so keep the statistics of the whole batch.
            return self.add_weight(
                shape, start, trainable=False, autocast=False, aggregation="mean", name=name
            )

        self.batches, self.mean = state("batches", (), "zeros"), state("mean", (width,), "zeros")
        self.covariance = state("covariance", (width, width), "identity")
        self.matrix = state("matrix", (width, width), "identity")

    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        x = ops.cast(inputs, "float32")
        if training and self.trainable:
            self._observe(ops.stop_gradient(x))
        return ops.cast(ops.matmul(x - self.mean, self.matrix), self.compute_dtype)

    def _observe(self, x: Tensor) -> None:
        self.batches.assign(ops.clip(self.batches + 1, 1, self.memory))
        share, identity = 1 / self.batches, ops.eye(x.shape[-1])
        self.mean.assign(self.mean + share * (ops.mean(x, axis=0) - self.mean))
        x = x - self.mean
        products = ops.mean(ops.expand_dims(x, 1) * ops.expand_dims(x, 2), axis=0)
        self.covariance.assign(self.covariance + share * (products - self.covariance))
        lower = ops.cholesky(self.covariance * (1 + self.floor * identity) + self.floor * identity)
        self.matrix.assign(ops.transpose(ops.solve_triangular(lower, identity, lower=True)))

    def compute_output_shape(self, input_shape: checks.Shape) -> checks.Shape:
        return input_shape
