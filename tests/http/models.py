"""What the server's tests send, and what they expect back."""

import time

import numpy as np
import onnx

from serving import Scorer, model_folder
from tests.helpers import FIXTURES, panels

_BOTH = np.stack([panels(index) for index in range(12)])
LOGITS = Scorer.load(FIXTURES / "export-v1").score(_BOTH[:, :8], _BOTH[:, 8:]).logits


def puzzles(start=0, stop=None, count=8):
    chosen = _BOTH[start : stop or start + 1]
    return {"context": chosen[:, :8].copy(), "candidates": chosen[:, 8 : 8 + count].copy()}


def assert_logits(found, start=0, stop=None, count=8):
    expected = LOGITS[start : stop or start + 1, :count]
    assert np.abs(LOGITS[0] - LOGITS[1]).max() > 1e-3, "the puzzles could not be told apart"
    np.testing.assert_allclose(np.reshape(found, expected.shape), expected, atol=1e-5)


def write_doubler(folder):
    """A model that is no solver: y = x + x."""
    folder.mkdir(parents=True)
    text = """<ir_version: 8, opset_import: ["": 17]>
    doubler (float[N, 3] x) => (float[N, 3] y) { y = Add(x, x) }"""
    onnx.save(onnx.parser.parse_model(text), folder / "model.onnx")
    spec = {"dtype": "float32", "shape": [None, 3]}
    model_folder.write_card(
        folder, {"kind": "other", "inputs": {"x": spec}, "outputs": {"y": spec}}
    )


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
