"""From a puzzle file to an answer, with NumPy, Pillow and ONNX Runtime alone."""

from serving.errors import UserError
from serving.scorer import Result, Scorer

__all__ = ["Result", "Scorer", "UserError"]
