"""All that a step changes, as a few tensors, and its exchange with the arrays of a checkpoint."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
import numpy as np

from training.loop import loss_scale
from training.loop.flat import unflatten


class State(NamedTuple):
    """The tensors that one step hands to the next.

    Attributes:
        weights: All trainable weights, as one vector.
        slots: The optimizer's vectors of the same length.
        non_trainable: Running statistics, and the states of dropout.
        updates: How many updates were made. A step that overflows in float16 makes none.
        loss_scale: The pair that `training.loop.loss_scale` describes.
    """

    weights: Any
    slots: list[Any]
    non_trainable: list[Any]
    updates: Any
    loss_scale: Any


def first_state(model: keras.Model, values: Sequence[np.ndarray], slot_count: int) -> State:
    """Starts from `values`, which has an array for each of the model's variables."""
    pairs = list(zip(model.variables, values, strict=True))
    weights = _joined([value for variable, value in pairs if variable.trainable])
    return State(
        weights=weights,
        slots=[np.zeros_like(weights) for _ in range(slot_count)],
        # The backends keep the states of dropout in different integer types.
        non_trainable=[value.astype(x.dtype) for x, value in pairs if not x.trainable],
        updates=np.array(0, np.int64),
        loss_scale=np.array(loss_scale.FIRST_STATE, np.float32),
    )


def model_values(model: keras.Model, state: State) -> list[np.ndarray]:
    """Returns an array for each of the model's variables."""
    weights, non_trainable = (
        iter(unflatten(state.weights, _shapes(model))),
        iter(state.non_trainable),
    )
    return [next(weights if variable.trainable else non_trainable) for variable in model.variables]


def optimizer_values(model: keras.Model, state: State, rate: float) -> list[np.ndarray]:
    """Returns the variables of a Keras optimizer for the model, which is what checkpoints hold."""
    by_variable = zip(*(unflatten(slot, _shapes(model)) for slot in state.slots), strict=True)
    slots = [slot for variable_slots in by_variable for slot in variable_slots]
    return [np.array(state.updates, np.int64), np.array(rate, np.float32), *slots]


def with_optimizer_values(state: State, values: Sequence[np.ndarray]) -> State:
    """Takes in what `optimizer_values` returned."""
    updates, _rate, *slots = values
    count = len(state.slots)
    joined = [_joined(slots[kind::count]) for kind in range(count)]
    return state._replace(slots=joined, updates=np.array(updates, np.int64))


def _shapes(model: keras.Model) -> list[tuple[int, ...]]:
    return [tuple(variable.shape) for variable in model.trainable_variables]


def _joined(arrays: Sequence[np.ndarray]) -> np.ndarray:
    return np.concatenate([np.ravel(array) for array in arrays], dtype=np.float32)
