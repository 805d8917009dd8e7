"""Changes how a model computes: in float32 or mixed precision, and with or without cuDNN."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import keras

from serving.common.errors import UserError

_HALF_PRECISION = ("float16", "bfloat16")


def from_architecture(architecture: dict[str, Any], policy: str) -> keras.Model:
    """Builds a serialised model afresh, with every layer under the dtype policy `policy`."""
    layers = json.loads(
        json.dumps(architecture),
        object_hook=lambda part: policy if part.get("class_name") == "DTypePolicy" else part,
    )
    previous = keras.config.dtype_policy()
    keras.config.set_dtype_policy(policy)
    try:
        return keras.saving.deserialize_keras_object(layers)
    finally:
        keras.config.set_dtype_policy(previous)


@contextmanager
def rebuilding(name: str) -> Iterator[None]:
    """Says in one line why a serialised model cannot be built."""
    try:
        yield
    except (TypeError, ValueError) as error:
        # Keras wraps the cause once for every model around the layer, with that model's config.
        cause: BaseException = error
        while cause.__context__ is not None:
            cause = cause.__context__
        reason = str(cause).strip().splitlines()[0].split(". ")[0]
        raise UserError(
            f"{name}: its model cannot be rebuilt ({reason}); register its layers with "
            "keras.saving.register_keras_serializable, and keep them as they were in training"
        ) from error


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
    with keras.saving.custom_object_scope(own_classes(model)):
        copy = from_architecture(architecture_of(model), "float32")
    copy.set_weights(model.get_weights())
    return copy


def turn_off_cudnn(model: keras.Model) -> ExitStack:
    """Makes LSTMs and GRUs use plain operations, for good or within a `with` block on the result.

    Where Keras sees a GPU, each is one cuDNN operation, which XLA and ONNX lack.
    """
    stack = ExitStack()
    for layer in model._flatten_layers():
        if getattr(layer, "use_cudnn", False):
            stack.enter_context(patch.object(layer, "use_cudnn", False))
    return stack
