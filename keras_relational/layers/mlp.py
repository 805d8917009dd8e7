"""Dense layers, and stacks of them."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
from keras import ops

from keras_relational.layers import checks
from keras_relational.layers.base import Tensor, WeightedLayer, fresh, register

NORMALIZATIONS = ("none", "batch", "layer")


@register
class Dense(keras.layers.Dense):
    """Keras's `Dense`, except that `model.quantize` passes over it and reports that it did.

    Rounding two objects to 8 bits would wipe out a small difference between them, and the
    relation layers read slices of their kernels directly. The class must keep its name, since
    saved files name its weights after it.
    """

    def quantize(self, *args: Any, **kwargs: Any) -> None:
        raise NotImplementedError(
            f"{self.path} is part of a keras_relational layer, which stays in floating point."
        )


@register
class MLP(WeightedLayer):
    """Dense layers on the last axis. Each hidden one is normalised, then activated.

    Args:
        units: The width of each layer.
        activation: The activation of the hidden layers.
        activate_final: Whether the last layer is treated like a hidden one, or is linear.
        normalization: `"none"`, `"batch"` or `"layer"`.
        dropout: The rate at which the last activated output is dropped in training.
        **kwargs: `Dense`'s initializers, regularizers and constraints.

    Call arguments:
        inputs: Float tensor `(..., features)`.
        mask: Boolean tensor `(...)`. What it masks is left out of batch statistics.

    Returns:
        Float tensor `(..., units[-1])`.

    Example:

    >>> tuple(MLP((32, 3))(ops.ones((4, 16))).shape)
    (4, 3)
    """

    _has_skips = False

    def __init__(
        self,
        units: Sequence[int],
        activation: Any = "relu",
        *,
        activate_final: bool = False,
        normalization: str = "none",
        dropout: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if not 0 <= dropout < 1:
            raise checks.invalid("`dropout` must be in [0, 1).", dropout=dropout)
        self.units = checks.positive_ints("units", units, allow_empty=False)
        self.activation = keras.activations.get(activation)
        self.activate_final = activate_final
        self.normalization = checks.one_of("normalization", normalization, NORMALIZATIONS)
        self.dropout = dropout
        self.supports_masking = True
        self._activated_layers = len(self.units) if activate_final else len(self.units) - 1

    def build(self, input_shape: checks.Shape) -> None:
        features = checks.feature_count("inputs", input_shape)
        self.dense_layers = []
        self.norm_layers = []
        for index, width in enumerate(self.units):
            self.dense_layers.append(self._add_layer(Dense, f"dense_{index}", features, width))
            if self.normalization != "none" and index < self._activated_layers:
                self.norm_layers.append(self._add_norm(f"norm_{index}", width, self.normalization))
            features = width
        if self.dropout:
            self.dropout_layer = keras.layers.Dropout(self.dropout, dtype=self.dtype_policy)

    def call(
        self, inputs: Tensor, training: bool | None = None, mask: Tensor | None = None
    ) -> Tensor:
        rows = self.dense_layers[0](ops.reshape(inputs, (-1, inputs.shape[-1])))
        return self._rest(rows, ops.shape(inputs)[:-1], training, mask)

    def on_parts(self, first: Tensor, second: Tensor, training: bool | None = None) -> Tensor:
        """Calls it on `first || second`. Their leading axes broadcast after the first product."""
        product = self.partial_product(first, 0) + self.partial_product(second, first.shape[-1])
        return self.from_product(product, training)

    def partial_product(self, inputs: Tensor, offset: int) -> Tensor:
        """Multiplies one part of a concatenated input by its rows of the first kernel.

        The products of all parts add up to the argument of `from_product`. A relation
        network thus multiplies each object once, and not once for every tuple it is in.

        Args:
            inputs: Float tensor `(..., width)`, the part.
            offset: Where the part starts in the concatenation.
        """
        kernel = self.dense_layers[0].kernel[offset : offset + inputs.shape[-1]]
        rows = ops.matmul(ops.reshape(inputs, (-1, inputs.shape[-1])), kernel)
        return ops.reshape(rows, (*ops.shape(inputs)[:-1], self.units[0]))

    def from_product(self, product: Tensor, training: bool | None = None) -> Tensor:
        """Finishes a call, given the input's product with the first kernel."""
        rows = ops.reshape(product, (-1, self.units[0])) + self.dense_layers[0].bias
        return self._rest(rows, ops.shape(product)[:-1], training)

    def _rest(
        self, x: Tensor, leading: Sequence[Any], training: bool | None, mask: Tensor | None = None
    ) -> Tensor:
        """Runs all that follows the first dense layer, and restores the leading axes."""
        skip, options = None, {"training": training}
        if mask is not None and self.normalization == "batch":
            options["mask"] = ops.reshape(mask, (-1,))
        for index, dense in enumerate(self.dense_layers):
            if index:
                skip, x = x, dense(x)
            if index < self._activated_layers:
                if self.norm_layers:
                    x = self.norm_layers[index](x, **options)
                x = self.activation(x)
                if self._has_skips and skip is not None and skip.shape[-1] == x.shape[-1]:
                    x = skip + x
            if self.dropout and index == self._activated_layers - 1:
                x = self.dropout_layer(x, training=training)
        return ops.reshape(x, (*leading, self.units[-1]))

    def compute_output_shape(self, input_shape: checks.Shape) -> checks.Shape:
        return (*input_shape[:-1], self.units[-1])


@register
class ResidualMLP(MLP):
    """An `MLP` with skip connections: the combiner g of the comparators paper (Appendix E).

    After the first layer, every activated layer as wide as the one before it computes
    `x + activation(x @ W + b)`. The arguments are those of `MLP`.

    Example:

    >>> tuple(ResidualMLP((32, 32, 32, 8))(ops.ones((4, 16))).shape)
    (4, 8)
    """

    _has_skips = True


class ParallelMLP(WeightedLayer):
    """Many small networks with their own weights, run as one batched product a layer.

    It maps `(..., networks, features)` to `(..., networks, units[-1])`, and the last layer is
    linear. This is a part of `LowDimComparator`, which saves and restores it.
    """

    units: Sequence[int]
    activation: Callable[[Tensor], Tensor]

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
