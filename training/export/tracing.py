"""Traces a model for serving, in operations that every runtime has."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, TypeAlias
from unittest.mock import patch

import keras
import tensorflow as tf
from keras import ops

from training.common.cudnn import cudnn_layers
from training.export.signature import Signature

Function: TypeAlias = tf.types.experimental.PolymorphicFunction


def serving_function(model: keras.Model, signature: Signature) -> Function:
    names = [spec.name for spec in signature.inputs]

    @tf.function(input_signature=signature.inputs, autograph=False)
    def serve(*tensors: tf.Tensor) -> dict[str, tf.Tensor]:
        with without_cudnn(model), _functions_inlined(), _time_folded_into_batch():
            return signature.call(model, dict(zip(names, tensors, strict=True)))

    return serve


@contextmanager
def without_cudnn(model: keras.Model) -> Iterator[None]:
    with ExitStack() as stack:
        for layer in cudnn_layers(model):
            stack.enter_context(patch.object(layer, "use_cudnn", False))
        yield


@contextmanager
def _functions_inlined() -> Iterator[None]:
    """Keras wraps a grouped convolution in a function for XLA, which tf2onnx cannot enter."""
    before = tf.config.functions_run_eagerly()
    tf.config.run_functions_eagerly(True)
    try:
        yield
    finally:
        tf.config.run_functions_eagerly(before)


def _time_folded_into_batch() -> Any:
    """`TimeDistributed` maps over a free axis with `vectorized_map`, which converts wrongly."""
    usual = keras.layers.TimeDistributed.call

    def call(self: Any, inputs: Any, training: Any = None, mask: Any = None) -> Any:
        if inputs.shape[1] is not None or mask is not None:
            return usual(self, inputs, training, mask)
        batch, steps, *each = ops.shape(inputs)
        outputs = self.layer(ops.reshape(inputs, (-1, *each)), training=training)
        return ops.reshape(outputs, (batch, steps, *ops.shape(outputs)[1:]))

    return patch.object(keras.layers.TimeDistributed, "call", call)


def layer_at_fault(model: keras.Model, signature: Signature, error: str) -> keras.Operation | None:
    """Finds the layer that cannot be traced, or that made an operation which `error` names."""
    words = set(re.findall(r"[\w./-]+", error))
    unknown_types = set(re.findall(r"(?:No Op registered for|cannot convert) (\w+)", error))
    usual, suspects = keras.Operation.__call__, []

    def watched(layer: keras.Operation, *arguments: Any, **options: Any) -> Any:
        graph = tf.compat.v1.get_default_graph()
        first = len(graph.get_operations())
        try:
            outputs = usual(layer, *arguments, **options)
        except Exception:
            suspects.append(layer)
            raise
        made = graph.get_operations()[first:]
        if any(op.name in words or op.type in unknown_types for op in made):
            suspects.append(layer)
        return outputs

    with patch.object(keras.Operation, "__call__", watched), suppress(Exception):
        serving_function(model, signature).get_concrete_function()
    # The innermost layer returns first.
    return suspects[0] if suspects and suspects[0] is not model else None
