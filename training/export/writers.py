"""Traces a model in operations that every runtime has, and writes it as SavedModel and ONNX."""

import logging
import os
import re
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias
from unittest.mock import patch

import keras
import numpy as np
import onnx
import tensorflow as tf
import tf2onnx
from keras import ops
from tf2onnx.handler import tf_op

from serving.common.errors import UserError
from training.common.precision import turn_off_cudnn
from training.export.signature import Signature

OPSET = 17
Function: TypeAlias = tf.types.experimental.PolymorphicFunction


def serving_function(signature: Signature) -> Function:
    names = [spec.name for spec in signature.inputs]

    @tf.function(input_signature=signature.inputs, autograph=False)
    def serve(*tensors: tf.Tensor) -> dict[str, tf.Tensor]:
        with turn_off_cudnn(signature.model) as stack, _time_folded_into_batch():
            # Keras wraps a grouped convolution in a function for XLA, which tf2onnx cannot enter.
            stack.callback(tf.config.run_functions_eagerly, tf.config.functions_run_eagerly())
            tf.config.run_functions_eagerly(True)
            return signature.call(signature.model, dict(zip(names, tensors, strict=True)))

    return serve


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


def layer_at_fault(signature: Signature, error: str) -> keras.Operation | None:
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
        serving_function(signature).get_concrete_function()
    # The innermost layer returns first.
    return suspects[0] if suspects and suspects[0] is not signature.model else None


def write_saved_model(model: keras.Model, serve: Function, folder: Path) -> None:
    """Saves the function, its variables and its tables alone, so that loading needs no Keras."""
    for spec in serve.input_signature:
        if not spec.name.isidentifier():
            raise UserError(f"its input '{spec.name}' needs a name of letters, digits and _")
    module = tf.Module()
    module.weights = [variable.value for variable in model.variables]
    module.tables = [x.lookup_table for x in model._flatten_layers() if hasattr(x, "lookup_table")]
    module.serve = serve
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(module, str(folder), {"serving_default": serve}, options)


@tf_op("Erfc")
class _ComplementaryErrorFunction:
    """Teaches tf2onnx `erfc(x) = 1 - erf(x)`, which the activation GELU is made of."""

    @classmethod
    def version_9(cls, graph: Any, node: Any, **_: Any) -> None:
        (x,) = node.input
        dtype = tf2onnx.utils.map_onnx_to_numpy_type(graph.get_dtype(x))
        one = graph.make_const(tf2onnx.utils.make_name("one"), np.ones((), dtype))
        erf = graph.make_node("Erf", [x])
        node.type = "Sub"
        graph.replace_inputs(node, [one.output[0], erf.output[0]])


def write_onnx(serve: Function, path: Path) -> None:
    traced = serve.get_concrete_function().graph
    for op in traced.get_operations():
        if op.type.startswith("LookupTable"):  # tf2onnx fails on these without saying where
            raise UserError(f"tf2onnx cannot convert {op.type}")
    with ExitStack() as stack:
        logger = logging.getLogger("tf2onnx")
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.CRITICAL)  # what it cannot convert is reported in one line
        proto = _convert(serve)
    # tf2onnx makes inputs of the tensors that layers such as `Normalization` hold.
    values = {placeholder.name: value for value, placeholder in traced.captures}
    for captured in [tensor for tensor in proto.graph.input if tensor.name in values]:
        proto.graph.input.remove(captured)
        value = np.asarray(values[captured.name])
        proto.graph.initializer.append(onnx.numpy_helper.from_array(value, captured.name))
    onnx.checker.check_model(proto)
    onnx.save(proto, path)


def _convert(serve: Function) -> onnx.ModelProto:
    """Converts without tf2onnx's safety copies, unless the graph turns out to need them.

    It copies the whole graph before each optimisation, so as to skip one that fails. That is
    a third of an export's time, and only an environment variable turns it off.
    """
    convert = partial(tf2onnx.convert.from_function, serve, serve.input_signature, opset=OPSET)
    without_copies = {tf2onnx.constants.ENV_TF2ONNX_CATCH_ERRORS: "FALSE"}
    with patch.dict(os.environ, without_copies), suppress(Exception):
        return convert()[0]
    return convert()[0]
