"""Writes a model's serving function as a SavedModel and as ONNX."""

import logging
import os
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import keras
import numpy as np
import onnx
import tensorflow as tf
import tf2onnx
from tf2onnx.handler import tf_op

from serving.common.errors import UserError
from training.export.tracing import Function

OPSET = 17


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
    for op in serve.get_concrete_function().graph.get_operations():
        if op.type.startswith("LookupTable"):  # tf2onnx fails on these without saying where
            raise UserError(f"tf2onnx cannot convert {op.type}")
    logger = logging.getLogger("tf2onnx")
    level = logger.level
    logger.setLevel(logging.CRITICAL)  # what it cannot convert is reported in one line
    try:
        proto = _convert(serve)
    finally:
        logger.setLevel(level)
    _embed_captured_tensors(proto.graph, serve)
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


def _embed_captured_tensors(graph: onnx.GraphProto, serve: Function) -> None:
    """Stores the tensors that layers such as `Normalization` hold. tf2onnx makes them inputs."""
    captures = serve.get_concrete_function().graph.captures
    values = {placeholder.name: value for value, placeholder in captures}
    for captured in [tensor for tensor in graph.input if tensor.name in values]:
        graph.input.remove(captured)
        value = np.asarray(values[captured.name])
        graph.initializer.append(onnx.numpy_helper.from_array(value, captured.name))
