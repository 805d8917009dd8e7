"""From a puzzle file to an answer, with NumPy, Pillow and ONNX Runtime alone."""

import os

from serving.common.errors import UserError
from serving.explanation import Explanation, FoundRule
from serving.scorer import Result, Scorer
from serving.shipped import ShippedScorer

__all__ = ["Explanation", "FoundRule", "Result", "Scorer", "ShippedScorer", "UserError"]

# ONNX Runtime's official builds report to Microsoft, and keep a device id, unless this is set when
# they load. Our modules import it only on first use, and all of them come through here.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
