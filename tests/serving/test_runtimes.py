"""How the engines use the machine."""

from unittest.mock import Mock

import onnxruntime

from serving import runtimes
from tests.helpers import FIXTURES

MODEL = FIXTURES / "export-v1/model.onnx"


def test_onnx_runtime_gets_as_many_threads_as_there_are_allowed_cores(monkeypatch):
    """Given a number, it pins no thread either."""
    monkeypatch.setattr("os.sched_getaffinity", lambda process: {0}, raising=False)
    assert runtimes.onnx_session(MODEL, None).get_session_options().intra_op_num_threads == 1


def test_cuda_is_looked_for_among_pips_packages_before_a_session_starts(monkeypatch):
    engine = Mock()
    engine.InferenceSession.return_value.get_providers.return_value = ["CUDAExecutionProvider"]
    for name in ("preload_dlls", "InferenceSession"):
        monkeypatch.setattr(onnxruntime, name, getattr(engine, name))
    runtimes.onnx_session(MODEL, 1, "cuda")
    assert [call[0] for call in engine.mock_calls[:2]] == ["preload_dlls", "InferenceSession"]
