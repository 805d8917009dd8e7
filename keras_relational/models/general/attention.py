"""Lets each place of a panel see the puzzle's context while it is being read."""

from typing import Any

import keras
from keras import ops

from keras_relational.layers import checks
from keras_relational.layers.base import BaseLayer, Tensor, built, register
from keras_relational.layers.dense import Dense


@register
class ContextAttention(BaseLayer):
    """Adds to each place what the context shows there on average, and what it has that is alike.

    So a shape that no training puzzle had can still be told by the cells in which it comes.
    Every panel is read by the same function, and no candidate sees another.

    Args:
        heads: The heads of the attention.
        sharpness: The logit of a query and a key that are equal.

    Call arguments:
        inputs: `(batch, 8 + n, side, side, features)`, the context's cells and the candidates.
            A single panel counts as all eight cells.

    Returns:
        The same shape. A new layer changes nothing.
    """

    def __init__(self, heads: int = 4, sharpness: float = 10.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.heads, self.sharpness = checks.positive_int("heads", heads), sharpness

    def build(self, input_shape: Any) -> None:
        *_, side, features = input_shape

        def dense(name: str, first: str = "glorot_uniform") -> Any:
            settings = {"use_bias": False, "kernel_initializer": first, "dtype": self.dtype_policy}
            return built(Dense(features, name=name, **settings), features)

        self.query, self.key, self.value = map(dense, ("query", "key", "value"))
        self.of_alike, self.of_mean = dense("of_alike", "zeros"), dense("of_mean", "zeros")
        # The keys are regions of 2 x 2 places. Their values also tell the cell and the region.
        self._regions, spread = (side // 2) ** 2, keras.initializers.RandomNormal(stddev=0.5)
        self.cell = self.add_weight((8 * features,), spread, name="cell")
        self.region = self.add_weight((self._regions * features,), "zeros", name="region")

    def call(self, inputs: Tensor) -> Tensor:
        panels, (side, _, features) = ops.shape(inputs)[1], inputs.shape[2:]
        places = ops.reshape(_unit(inputs) * features**0.5, (-1, panels, side**2, features))
        maps = ops.reshape(places[:, :8], (-1, side, side, features))
        regions = ops.average_pool(maps, 2, 2, data_format="channels_last")
        where = ops.reshape(self.cell, (8, 1, -1)) + ops.reshape(self.region, (self._regions, -1))
        cells = 1 if inputs.shape[1] == 1 else 8
        regions = ops.reshape(regions, (-1, cells, *where.shape[1:])) + ops.zeros_like(where)

        def by_head(dense: Dense, values: Tensor, count: Any) -> Tensor:
            rows = dense(ops.reshape(values, (-1, features)))
            rows = ops.reshape(rows, (-1, count, self.heads, features // self.heads))
            return ops.transpose(rows, (0, 2, 1, 3))

        queries = _unit(by_head(self.query, places, panels * side**2))
        keys = self.sharpness * _unit(by_head(self.key, regions, 8 * self._regions))
        weights = ops.softmax(ops.matmul(queries, ops.swapaxes(keys, 2, 3)))
        alike = ops.matmul(weights, by_head(self.value, regions + where, 8 * self._regions))
        alike = self.of_alike(ops.reshape(ops.transpose(alike, (0, 2, 1, 3)), (-1, features)))
        mean = self.of_mean(ops.reshape(ops.mean(places[:, :8], axis=1), (-1, features)))
        mean = ops.reshape(mean, (-1, 1, side, side, features))
        return inputs + mean + ops.reshape(alike, (-1, panels, side, side, features))

    def compute_output_shape(self, input_shape: Any) -> checks.Shape:
        return tuple(input_shape)


def _unit(vectors: Tensor) -> Tensor:
    squares = ops.sum(ops.square(ops.cast(vectors, "float32")), axis=-1, keepdims=True)
    return vectors * ops.cast(ops.rsqrt(squares + 1e-4), vectors.dtype)
