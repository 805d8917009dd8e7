"""Writes a model folder, which appears only once every file in it has been checked."""

import errno
import os
import platform
import shutil
from collections.abc import Callable, Iterable, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from keras_relational.models.general import head_names
from keras_relational.models.slots import names_in
from serving import model_folder
from serving.common.cli import note
from serving.common.errors import UserError
from training.common.precision import in_float32
from training.common.writing import writing_to
from training.export import writers
from training.export.parity import Parity
from training.export.signature import EXPLAINING, Signature
from training.export.tracing import Function, layer_at_fault, serving_function
from training.export.versions import IncompleteExportError, appearing, free_place

_LIBRARIES = ("keras_relational", "keras", "tensorflow", "tf2onnx", "onnx", "onnxruntime", "numpy")
#: Each format's files, by the runtime that reads them.
_FILES = {
    "keras": (model_folder.KERAS_FILE,),
    "tensorflow": ("saved_model.pb", "fingerprint.pb", "variables", "assets"),
    "onnx": (model_folder.ONNX_FILE,),
}


def export_model(
    model: keras.Model,
    folder: str | os.PathLike[str],
    *,
    input_signature: Any = None,
    details: Mapping[str, Any] | None = None,
    extra_files: Iterable[Path] = (),
) -> Path:
    """Exports a model as a SavedModel, `model.onnx` and `model.keras`, with a `card.json`.

    A model that maps the panels `context` and `candidates` to logits is a solver: it is served
    with the outputs `logits` and `probabilities`, and `serving.Scorer` loads it. Its panels are
    square, and uint8 unless they are 160 pixels wide and grey. Any other model keeps its input
    names, and its outputs are named by their keys, or `output`, or `output_0` and so on. A
    mixed-precision model is exported in float32.

    Args:
        model: A built Keras model.
        folder: The version folder, such as `my_model/1`. If that is taken, the export becomes
            the next version beside it, and says so.
        input_signature: `tf.TensorSpec`s in the structure that the model is called with.
            Only a subclassed model that is no solver needs it.
        details: Entries for the card, such as `data`, `supervision` and `results`.
            `context_panels`, such as `[3, 5]`, limits a solver to the matrices that it knows.
        extra_files: Files to copy into the folder.

    Returns:
        The folder that was written.

    Raises:
        UserError: The folder cannot be written, or is taken and has no number. Or a format does
            not convert or differs from the model; the folder then holds the other formats.
    """
    if not model.built:
        raise UserError(f"{model.name} is not built; call or train it before exporting it")
    asked, folder = Path(folder), free_place(Path(folder))
    model = in_float32(model)
    details = dict(details or {})
    signature = Signature.of(model, input_signature, details.pop("context_panels", None))
    serve, parity = serving_function(model, signature), Parity(model, signature)
    card = {
        "kind": "puzzle" if signature.solver else "other",
        **_intake(signature),
        **details,
        "inputs": {spec.name: _describe(spec) for spec in signature.inputs},
        "outputs": _outputs(serve, parity),
        "versions": {
            "python": platform.python_version(),
            **{name: import_module(name).__version__ for name in _LIBRARIES},
        },
    }
    if names := names_in(model):
        card["explanation"] = {**names, "outputs": EXPLAINING}
    if "relation_probabilities" in card["outputs"]:
        card["heads"] = head_names(model)
    with writing_to(folder), appearing(folder) as new:
        for file in extra_files:
            shutil.copy(file, new)
        checked, failed = _write_formats(parity, serve, new, card)
        if not checked:
            raise UserError(f"{folder}: nothing was exported, since {failed['saved_model.pb']}")
        card |= {"parity": checked, **({"failed": failed} if failed else {})}
        model_folder.write_card(new, card)
    if folder != asked:
        note(f"warning: {asked} is taken and stays as it is, so this export is {folder}")
    if failed:
        raise IncompleteExportError(folder, failed)
    return folder


def _write_formats(
    parity: Parity, serve: Function, folder: Path, card: dict[str, Any]
) -> tuple[dict[str, float], dict[str, str]]:
    """Returns how far each format that works is from the model, and why each other file failed."""
    model, checked, failed = parity.model, {}, {}
    writes: dict[str, Callable[[], None]] = {
        "keras": lambda: model.save(folder / model_folder.KERAS_FILE),
        "tensorflow": lambda: writers.write_saved_model(model, serve, folder),
        "onnx": lambda: writers.write_onnx(serve, folder / model_folder.ONNX_FILE),
    }
    for runtime, write in writes.items():
        try:
            if parity.fault and runtime != "keras":
                raise parity.fault
            write()
            model_folder.write_card(folder, card)
            checked[runtime] = parity.largest_difference(runtime, folder)
        except Exception as error:  # each converter and runtime has exception types of its own
            _raise_if_the_disk_failed(error)
            failed[_FILES[runtime][0]] = _cause(error, model, parity.signature)
            for path in (folder / name for name in _FILES[runtime]):
                shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
    return checked, failed


def _raise_if_the_disk_failed(error: Exception) -> None:
    if isinstance(error, OSError) and error.errno:
        raise error
    # TensorFlow and HDF5 write their files themselves, and have only words for the system's errors.
    for number in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        if os.strerror(number) in str(error):
            raise OSError(number, os.strerror(number)) from error


def _cause(error: Exception, model: keras.Model, signature: Signature) -> str:
    layer = layer_at_fault(model, signature, str(error))
    if layer is None:
        return _reason(error)
    return f"the layer '{layer.name}' ({type(layer).__name__}) does not convert ({_reason(error)})"


def _reason(error: Exception) -> str:
    # Keras puts a layer's own error in bold, after a line that only says where it was met.
    words = str(error).rpartition("\x1b[1m")[2].partition("\x1b[0m")[0].strip()
    return (words or type(error).__name__).splitlines()[0][:300]


def _outputs(serve: Function, parity: Parity) -> dict[str, Any]:
    try:
        outputs = serve.get_concrete_function().structured_outputs
    except Exception as error:  # writing the served formats meets it again, and reports it
        if not parity.cases:
            raise UserError(f"the model cannot be run on its inputs: {_reason(error)}") from error
        outputs = {
            name: tf.TensorSpec([None] * x.ndim, x.dtype) for name, x in parity.cases[0][1].items()
        }
    return {name: _describe(tensor) for name, tensor in outputs.items()}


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
