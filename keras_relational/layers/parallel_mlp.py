"""Many small networks with their own weights, run as one batched product a layer."""

from collections.abc import Callable, Sequence
from typing import Any

from keras import ops

from keras_relational.layers import checks
from keras_relational.layers.base import Tensor, WeightedLayer, fresh


class ParallelMLP(WeightedLayer):
    """Maps `(..., networks, features)` to `(..., networks, units[-1])`; the last layer is linear.

    This is a part of `LowDimComparator`, which saves and restores it.
    """

    def __init__(
        self, units: Sequence[int], activation: Callable[[Tensor], Tensor], **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.units = tuple(units)
        self.activation = activation

    def build(self, input_shape: checks.Shape) -> None:
        networks, features = input_shape[-2:]
        self.kernels = []
        self.biases = []
        for index, width in enumerate(self.units):
            kernel = self.add_weight(
                name=f"kernel_{index}",
                shape=(networks, features, width),
                initializer=self._initialize_each,
                regularizer=self.kernel_regularizer,
                constraint=self._constrain_each(self.kernel_constraint),
            )
            bias = self.add_weight(
                name=f"bias_{index}",
                shape=(networks, width),
                initializer=fresh(self.bias_initializer),
                regularizer=self.bias_regularizer,
                constraint=self._constrain_each(self.bias_constraint),
            )
            self.kernels.append(kernel)
            self.biases.append(bias)
            features = width

    # Initializers and constraints read meaning into a weight's axes, so each network's
    # weight is shown to them alone, in the shape that a `Dense` layer's has.

    def _initialize_each(self, shape: Sequence[int], dtype: str | None = None) -> Tensor:
        return ops.stack(
            [fresh(self.kernel_initializer, k)(shape[1:], dtype=dtype) for k in range(shape[0])]
        )

    @staticmethod
    def _constrain_each(constraint: Any) -> Callable[[Tensor], Tensor] | None:
        if constraint is None:
            return None
        return lambda weights: ops.stack([constraint(each) for each in ops.unstack(weights)])

    def call(self, inputs: Tensor) -> Tensor:
        networks, features = inputs.shape[-2:]
        x = ops.transpose(ops.reshape(inputs, (-1, networks, features)), (1, 0, 2))
        for index, (kernel, bias) in enumerate(zip(self.kernels, self.biases, strict=True)):
            if index:
                x = self.activation(x)
            x = ops.matmul(x, kernel) + ops.expand_dims(bias, 1)  # (networks, rows, width)
        return ops.reshape(ops.transpose(x, (1, 0, 2)), (*ops.shape(inputs)[:-1], self.units[-1]))
