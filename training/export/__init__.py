"""From a Keras model to a folder with a SavedModel, an ONNX file and a `.keras` file."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from training.export.folder import export_model

__all__ = ["export_model"]

#: The exit status of an export that lacks a format.
INCOMPLETE = 3


def __getattr__(name: str) -> Any:
    """Loads TensorFlow only when `export_model` is asked for."""
    if name == "export_model":
        from training.export.folder import export_model

        return export_model
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
