"""Moves a model between float32 and mixed precision."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import keras

_HALF_PRECISION = ("float16", "bfloat16")


def from_architecture(
    architecture: dict[str, Any], policy: str, custom_objects: dict[str, Any] | None = None
) -> keras.Model:
    """Builds a serialised model afresh, with every layer under the dtype policy `policy`."""
    previous = keras.config.dtype_policy()
    keras.config.set_dtype_policy(policy)
    try:
        return keras.saving.deserialize_keras_object(
            _with_policy(architecture, policy), custom_objects=custom_objects
        )
    finally:
        keras.config.set_dtype_policy(previous)


def architecture_of(model: keras.Model) -> dict[str, Any]:
    """Serialises a model without its weights or its optimizer."""
    serialised = keras.saving.serialize_keras_object(model)
    return {key: value for key, value in serialised.items() if key != "compile_config"}


def own_classes(model: keras.Model) -> dict[str, type]:
    """Names the classes in a model, so that a user's unregistered layers can be rebuilt."""
    classes = {type(layer) for layer in model._flatten_layers()}
    return {
        keras.saving.get_registered_name(cls): cls
        for cls in classes
        if cls.__module__.split(".")[0] != "keras"
    }


def in_float32(model: keras.Model) -> keras.Model:
    """Returns the model if it computes in float32, or else a copy that does."""
    if not any(layer.compute_dtype in _HALF_PRECISION for layer in model._flatten_layers()):
        return model
    copy = from_architecture(architecture_of(model), "float32", own_classes(model))
    copy.set_weights(model.get_weights())
    return copy


@contextmanager
def true_float32() -> Iterator[None]:
    """Keeps recent GPUs from rounding float32 products to TensorFloat-32's 10 bits."""
    import tensorflow as tf

    rounding = tf.config.experimental.tensor_float_32_execution_enabled()
    tf.config.experimental.enable_tensor_float_32_execution(False)
    try:
        yield
    finally:
        tf.config.experimental.enable_tensor_float_32_execution(rounding)


def _with_policy(value: Any, policy: str) -> Any:
    if isinstance(value, list):
        return [_with_policy(item, policy) for item in value]
    if not isinstance(value, dict):
        return value
    if value.get("class_name") == "DTypePolicy":
        return policy
    return {key: _with_policy(item, policy) for key, item in value.items()}
