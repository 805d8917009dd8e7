"""Models for the maximum of a set (comparators paper, section 2.2, Appendices A and N)."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import keras
from keras import ops

from keras_relational.layers import MLP, ComparatorAttention, PairwiseRelation, checks
from keras_relational.layers.base import Tensor, WeightedLayer, fresh, register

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


@register
class SetAttention(WeightedLayer):
    """The block of the Set Transformer (Lee et al., 2019).

    It lets each member attend to all, or with `pool` lets one learned query do so.
    It takes `[members, present]`, `(batch, n, features)` and `(batch, n, 1)`. It follows the
    authors' code, and so is not Keras's `MultiHeadAttention`: scores are divided by the root of
    the whole width, the skip carries the projected query, and there is no output projection.
    """

    units: int
    heads: int
    pool: bool = False

    def build(self, input_shape: Any) -> None:
        dense = partial(self._add_layer, MLP, units=(self.units,))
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


def _comparator(members: Tensor, present: Tensor) -> Tensor:
    return ComparatorPooling(name="pooling")([members, present])


def _deep_sets(pool: Callable[..., Tensor], members: Tensor, present: Tensor) -> Tensor:
    return MLP((64, 1), name="decoder")(pool(MLP((64,) * 4, name="encoder")(members), present))


def _set_transformer(members: Tensor, present: Tensor) -> Tensor:
    for index in range(3):
        block = SetAttention(64, 4, pool=index == 2, name=f"attention_{index}")
        members = block([members, present])
    return keras.layers.Dense(1, name="decoder")(members[:, 0])


def _relation_network(members: Tensor, present: Tensor) -> Tensor:
    relation = PairwiseRelation((32, 32), per_object=True, name="relation")
    related = relation(members, mask=ops.squeeze(present, -1))
    return MLP((32, 1), name="decoder")(masked_max(related, present))


_BODIES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "comparator": _comparator,
    "deep-sets-mean": partial(_deep_sets, masked_mean),
    "deep-sets-max": partial(_deep_sets, masked_max),
    "set-transformer": _set_transformer,
    "relation-network": _relation_network,
}
SET_NAMES = tuple(_BODIES)


def build_set_model(name: str = "comparator") -> keras.Model:
    """Builds an untrained model that maps a set of numbers to one number, in float32.

    It takes `{"values": (batch, n), "mask": (batch, n)}` for any `n`, and returns `(batch,)`.
    The mask is false for padding, which may hold anything. The order does not matter.

    Args:
        name: One of `SET_NAMES`.

    Example:

    >>> build_set_model("deep-sets-max").output_shape
    (None,)
    """
    checks.one_of("name", name, SET_NAMES)
    inputs = {
        "values": keras.Input((None,), name="values"),
        "mask": keras.Input((None,), dtype="bool", name="mask"),
    }
    present = ops.expand_dims(inputs["mask"], -1)
    members = ops.where(present, ops.expand_dims(inputs["values"], -1), 0.0)
    output = ops.squeeze(_BODIES[name](members, present), -1)
    return keras.Model(inputs, output, name=name.replace("-", "_"))
