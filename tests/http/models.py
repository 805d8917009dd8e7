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


def write_matcher(folder, context_panels=(3, 5, 8), colour=False, candidates=None):
    """A solver of 16 px panels. The best candidate is the nearest to the context's mean panel."""
    folder.mkdir(parents=True)
    panel = [16, 16, 3] if colour else [16, 16]
    sizes, axes = ", ".join(map(str, panel)), list(range(2, 2 + len(panel)))
    text = f"""<ir_version: 8, opset_import: ["": 17]>
    matcher (uint8[B, C, {sizes}] context, uint8[B, N, {sizes}] candidates)
        => (float[B, N] logits, float[B, N] probabilities) {{
        given = Cast<to = 1>(context)
        offered = Cast<to = 1>(candidates)
        mean = ReduceMean<axes = [1]>(given)
        difference = Sub(offered, mean)
        distance = Abs(difference)
        cost = ReduceMean<axes = {axes}, keepdims = 0>(distance)
        logits = Neg(cost)
        probabilities = Softmax(logits)
    }}"""
    onnx.save(onnx.parser.parse_model(text), folder / "model.onnx")
    scores = {"dtype": "float32", "shape": [None, None]}
    inputs = {
        "context": {"dtype": "uint8", "shape": [None, None, *panel]},
        "candidates": {"dtype": "uint8", "shape": [None, candidates, *panel]},
    }
    card = {"kind": "puzzle", "context_panels": list(context_panels), "any_size": True}
    outputs = {"logits": scores, "probabilities": scores}
    model_folder.write_card(folder, {**card, "inputs": inputs, "outputs": outputs})


def flat_puzzle(context_panels, candidates, panel):
    """Panels of one grey each, and the matcher's logits for them. Candidate 1 is the best."""
    greys = np.uint8([100] * context_panels + [0, 103, *range(150, 148 + candidates)])
    both = greys.reshape(1, -1, *[1] * len(panel)) * np.ones(panel, np.uint8)
    inputs = {"context": both[:, :context_panels], "candidates": both[:, context_panels:]}
    return inputs, -np.abs(greys[context_panels:] - 100.0)


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
