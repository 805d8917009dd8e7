"""Writes a model folder, which appears only once every file in it has been checked."""

import errno
import os
import platform
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any
from uuid import uuid4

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

_LIBRARIES = ("keras_relational", "keras", "tensorflow", "tf2onnx", "onnx", "onnxruntime", "numpy")
_LITTER = (".DS_Store", "Thumbs.db")
#: Each format's files, by the runtime that reads them.
_FILES = {
    "keras": (model_folder.KERAS_FILE,),
    "tensorflow": ("saved_model.pb", "fingerprint.pb", "variables", "assets"),
    "onnx": (model_folder.ONNX_FILE,),
}


class IncompleteExportError(UserError):
    """A format could not be made. The folder holds the others."""

    def __init__(self, folder: Path, failed: dict[str, str]) -> None:
        lacks = "; ".join(f"lacks {file}, since {cause}" for file, cause in failed.items())
        super().__init__(f"{folder}: {lacks}; the other formats are there")
        self.failed = failed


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
    asked, folder = Path(folder), _free_place(Path(folder))
    model = in_float32(model)
    details = dict(details or {})
    signature = Signature(model, input_signature, details.pop("context_panels", None))
    serve, parity = writers.serving_function(signature), Parity(signature)
    card = {
        "kind": "puzzle" if signature.intake else "other",
        **signature.intake,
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
    with writing_to(folder), _appearing(folder) as new:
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


def next_version(parent: Path) -> Path:
    numbers = [int(path.name) for path in parent.glob("*") if path.name.isdecimal()]
    return parent / str(max(numbers, default=0) + 1)


def _free_place(folder: Path) -> Path:
    """Returns `folder` if nothing is in it, or else the next version beside it."""
    inside = folder.iterdir() if folder.is_dir() else [folder] if folder.exists() else []
    taken = sorted(path.name for path in inside if path.name not in _LITTER)
    if not taken:
        return folder
    if folder.name.isdecimal():
        return next_version(folder.parent)
    raise UserError(
        f"{folder}: exporting would overwrite {taken[0]}; choose another folder, "
        "or a numbered one such as NAME/1"
    )


@contextmanager
def _appearing(folder: Path) -> Iterator[Path]:
    """Yields a hidden folder that becomes `folder` if the block ends without an error."""
    target = folder.resolve()
    staging = target.with_name(f".{target.name}.{uuid4().hex}")
    staging.mkdir(parents=True)
    try:
        yield staging
        for name in _LITTER:
            (target / name).unlink(missing_ok=True)
        staging.rename(target)  # which the system refuses if the target is no longer empty
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def clear_staging(parent: Path) -> None:
    """Removes what killed exports left. No other may be under way."""
    for staging in parent.glob(f".*.{'[0-9a-f]' * 32}"):
        shutil.rmtree(staging)


def _write_formats(
    parity: Parity, serve: writers.Function, folder: Path, card: dict[str, Any]
) -> tuple[dict[str, float], dict[str, str]]:
    """Returns how far each format that works is from the model, and why each other file failed."""
    model, checked, failed = parity.signature.model, {}, {}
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
            cause = _reason(error)
            if (layer := writers.layer_at_fault(parity.signature, str(error))) is not None:
                kind = type(layer).__name__
                cause = f"the layer '{layer.name}' ({kind}) does not convert ({cause})"
            failed[_FILES[runtime][0]] = cause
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


def _reason(error: Exception) -> str:
    # Keras puts a layer's own error in bold, after a line that only says where it was met.
    words = str(error).rpartition("\x1b[1m")[2].partition("\x1b[0m")[0].strip()
    return (words or type(error).__name__).splitlines()[0][:300]


def _outputs(serve: writers.Function, parity: Parity) -> dict[str, Any]:
    try:
        outputs = serve.get_concrete_function().structured_outputs
    except Exception as error:  # writing the served formats meets it again, and reports it
        if not parity.cases:
            raise UserError(f"the model cannot be run on its inputs: {_reason(error)}") from error
        outputs = {
            name: tf.TensorSpec([None] * x.ndim, x.dtype) for name, x in parity.cases[0][1].items()
        }
    return {name: _describe(tensor) for name, tensor in outputs.items()}


def _describe(tensor: tf.Tensor | tf.TensorSpec) -> dict[str, Any]:
    return {"dtype": tensor.dtype.name, "shape": tensor.shape.as_list()}
