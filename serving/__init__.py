"""From a puzzle file to an answer, with NumPy, Pillow and ONNX Runtime alone."""

from serving.common.errors import UserError
from serving.explanation import Explanation, FoundRule
from serving.scorer import Result, Scorer
from serving.shipped import ShippedScorer

__all__ = ["Explanation", "FoundRule", "Result", "Scorer", "ShippedScorer", "UserError"]
