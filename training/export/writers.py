"""Writes a model's serving function as a SavedModel and as ONNX."""

import logging
from pathlib import Path
from typing import TypeAlias

import keras
import onnx
import tensorflow as tf
import tf2onnx

from serving.common.errors import UserError
from training.export.signature import Signature

OPSET = 17

Function: TypeAlias = tf.types.experimental.PolymorphicFunction


def serving_function(model: keras.Model, signature: Signature) -> Function:
    names = [spec.name for spec in signature.inputs]

    @tf.function(input_signature=signature.inputs, autograph=False)
    def serve(*tensors: tf.Tensor) -> dict[str, tf.Tensor]:
        return signature.call(model, dict(zip(names, tensors, strict=True)))

    return serve


def write_saved_model(model: keras.Model, serve: Function, folder: Path) -> None:
    """Saves the function and its variables alone, so that loading needs no Keras."""
    module = tf.Module()
    module.weights = [variable.value for variable in model.variables]
    module.serve = serve
    tf.saved_model.save(module, str(folder), signatures={"serving_default": serve})


def write_onnx(serve: Function, path: Path) -> None:
    logger = logging.getLogger("tf2onnx")
    level = logger.level
    logger.setLevel(logging.CRITICAL)  # what it cannot convert is reported below, in one line
    try:
        proto, _ = tf2onnx.convert.from_function(serve, serve.input_signature, opset=OPSET)
    finally:
        logger.setLevel(level)
    try:
        onnx.checker.check_model(proto)
    except onnx.checker.ValidationError as error:
        cause = str(error).splitlines()[0]
        raise UserError(
            f"the model does not convert to ONNX ({cause}); replace that operation"
        ) from error
    onnx.save(proto, path)
