"""Writes a model folder, which appears only once every file in it has been checked."""

import errno
import os
import platform
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from keras_relational.models.slots import names_in
from serving import model_folder
from serving.common.errors import UserError
from training.common.precision import in_float32
from training.common.writing import unwritable, writing_to
from training.export import writers
from training.export.parity import check_parity
from training.export.replacing import check_replaceable, new_staging
from training.export.signature import EXPLAINING, Signature

_LIBRARIES = ("keras_relational", "keras", "tensorflow", "tf2onnx", "onnx", "onnxruntime", "numpy")


def export_model(
    model: keras.Model,
    folder: str | os.PathLike[str],
    *,
    input_signature: Any = None,
    details: Mapping[str, Any] | None = None,
) -> Path:
    """Exports a model as a SavedModel, `model.onnx` and `model.keras`, with a `card.json`.

    A model that maps the panels `context` and `candidates` to logits is a solver: it is served
    with the outputs `logits` and `probabilities`, and `serving.Scorer` loads it. Its panels are
    square, and uint8 unless they are 160 pixels wide and grey. Any other model keeps its input
    names, and its outputs are named by their keys, or `output`, or `output_0` and so on. A
    mixed-precision model is exported in float32.

    Args:
        model: A built Keras model.
        folder: The version folder, such as `my_model/1`. An earlier export there is
            replaced, but only once the new one has passed its checks.
        input_signature: `tf.TensorSpec`s in the structure that the model is called with.
            Only a subclassed model that is no solver needs it.
        details: Entries for the card, such as `data`, `supervision` and `results`.
            `context_panels`, such as `[3, 5]`, limits a solver to the matrices that it knows.

    Returns:
        The folder.

    Raises:
        UserError: The folder holds something else or cannot be written, or an export differs
            from the model.
    """
    folder = Path(folder)
    if not model.built:
        raise UserError(f"{model.name} is not built; call or train it before exporting it")
    check_replaceable(folder)
    model = in_float32(model)
    details = dict(details or {})
    signature = Signature.of(model, input_signature, details.pop("context_panels", None))
    serve = writers.serving_function(model, signature)
    card = {
        "kind": "puzzle" if signature.solver else "other",
        **_intake(signature),
        **details,
        "inputs": {spec.name: _describe(spec) for spec in signature.inputs},
        "outputs": {
            name: _describe(tensor)
            for name, tensor in serve.get_concrete_function().structured_outputs.items()
        },
        "versions": {
            "python": platform.python_version(),
            **{name: import_module(name).__version__ for name in _LIBRARIES},
        },
    }
    if names := names_in(model):
        card["explanation"] = {**names, "outputs": EXPLAINING}
    with _replacing(folder) as new:
        writers.write_saved_model(model, serve, new)
        writers.write_onnx(serve, new / model_folder.ONNX_FILE)
        model.save(new / model_folder.KERAS_FILE)
        model_folder.write_card(new, card)
        model_folder.write_card(new, {**card, "parity": check_parity(model, signature, new)})
    return folder


@contextmanager
def _replacing(folder: Path) -> Iterator[Path]:
    """Yields a path that takes the place of `folder` if the block ends without an error."""
    target = folder.resolve()
    with writing_to(folder):
        staging = new_staging(target)
        try:
            yield staging / "new"
            if target.exists():
                target.rename(staging / "old")
            (staging / "new").rename(target)
        except tf.errors.OpError as error:
            # TensorFlow writes the SavedModel itself, and has only words for the system's errors.
            for cause in map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)):
                if cause in error.message:
                    raise unwritable(folder, cause) from error
            raise
        finally:
            shutil.rmtree(staging)


def _intake(signature: Signature) -> dict[str, Any]:
    """Returns the card's entries that say which puzzles a solver takes."""
    if signature.solver is None:
        return {}
    return {
        "context_panels": list(signature.solver.context_panels),
        "any_size": signature.solver.any_size,
    }


def _describe(tensor: tf.Tensor | tf.TensorSpec) -> dict[str, Any]:
    return {"dtype": tensor.dtype.name, "shape": tensor.shape.as_list()}
