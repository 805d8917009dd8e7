"""The attention block of the Set Transformer (Lee et al., 2019)."""

import math
from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_relational.layers import MLP, checks
from keras_relational.layers.base import Tensor, WeightedLayer, fresh, register
from keras_relational.models.sets.pooling import ABSENT


@register
class SetAttention(WeightedLayer):
    """Lets each member attend to all, or with `pool` lets one learned query do so.

    It takes `[members, present]`, `(batch, n, features)` and `(batch, n, 1)`. It follows the
    authors' code, and so is not Keras's `MultiHeadAttention`: scores are divided by the root of
    the whole width, the skip carries the projected query, and there is no output projection.
    """

    def __init__(self, units: int, heads: int, pool: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = checks.positive_int("units", units)
        self.heads = checks.positive_int("heads", heads)
        self.pool = pool

    def build(self, input_shape: Any) -> None:
        def dense(name: str, features: int) -> MLP:
            layer = MLP((self.units,), **self._sublayer_settings(name))
            layer.build((None, features))
            return layer

        members, _ = checks.input_list(input_shape, "members", "present")
        features = checks.feature_count("members", members, rank=3)
        self.query, self.key = dense("query", features), dense("key", features)
        self.value = dense("value", features)
        self.feed_forward = dense("forward", self.units)
        if self.pool:
            self.seed = self.add_weight((1, features), fresh(self.kernel_initializer), name="seed")

    if keras.backend.backend() != "torch":  # which needs the name for a method of its own

        @property
        def forward(self) -> MLP:
            """The first release saved `feed_forward` under this name. Loading tries both."""
            return self.feed_forward

    def call(self, inputs: Sequence[Tensor]) -> Tensor:
        members, present = inputs
        queries = self.query(ops.zeros_like(members[:, :1]) + self.seed if self.pool else members)
        keys, values = self._by_head(self.key(members)), self._by_head(self.value(members))
        scores = ops.matmul(self._by_head(queries), ops.transpose(keys, (0, 1, 3, 2)))
        present = ops.expand_dims(ops.transpose(present, (0, 2, 1)), 1)
        attention = ops.softmax(ops.where(present, scores / math.sqrt(self.units), ABSENT))
        attended = ops.transpose(ops.matmul(attention, values), (0, 2, 1, 3))
        x = queries + ops.reshape(attended, ops.shape(queries))
        return x + ops.relu(self.feed_forward(x))

    def _by_head(self, x: Tensor) -> Tensor:
        x = ops.reshape(x, (-1, ops.shape(x)[1], self.heads, self.units // self.heads))
        return ops.transpose(x, (0, 2, 1, 3))

    def compute_output_shape(self, input_shape: Any) -> checks.Shape:
        batch, count, _ = input_shape[0]
        return (batch, 1 if self.pool else count, self.units)
