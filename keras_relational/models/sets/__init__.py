"""Models for the maximum of a set (comparators paper, section 2.2, Appendices A and N)."""

from collections.abc import Callable
from functools import partial

import keras
from keras import ops

from keras_relational.layers import MLP, PairwiseRelation, checks
from keras_relational.layers.base import Tensor
from keras_relational.models.sets.attention import SetAttention
from keras_relational.models.sets.pooling import ComparatorPooling, masked_max, masked_mean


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
