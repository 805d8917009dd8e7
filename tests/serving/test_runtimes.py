"""How the engines use the machine."""

import json
from unittest.mock import Mock

import numpy as np
import onnxruntime

from serving import runtimes
from serving.__main__ import main
from tests.helpers import FIXTURES, pgm_bytes

MODEL = FIXTURES / "export-v1/model.onnx"


def test_onnx_runtime_gets_as_many_threads_as_there_are_allowed_cores(monkeypatch):
    """Given a number, it pins no thread either."""
    monkeypatch.setattr("os.sched_getaffinity", lambda process: {0}, raising=False)
    assert runtimes.onnx_session(MODEL, None).get_session_options().intra_op_num_threads == 1


def test_one_file_does_not_wait_for_an_optimised_graph(tmp_path, monkeypatch, capsys):
    (tmp_path / "a.npz").write_bytes(pgm_bytes())
    start = Mock(wraps=onnxruntime.InferenceSession)
    monkeypatch.setattr(onnxruntime, "InferenceSession", start)
    for path in (tmp_path / "a.npz", tmp_path):
        assert main(["score", str(path), "--json"]) == 0
    levels = [call.args[1].graph_optimization_level.name for call in start.call_args_list]
    assert levels == ["ORT_DISABLE_ALL", "ORT_ENABLE_ALL"]
    lines = capsys.readouterr().out.splitlines()
    np.testing.assert_allclose(*(json.loads(x)["probabilities"] for x in lines), atol=1e-4)


def test_cuda_is_looked_for_among_pips_packages_before_a_session_starts(monkeypatch):
    engine = Mock()
    engine.InferenceSession.return_value.get_providers.return_value = ["CUDAExecutionProvider"]
    for name in ("preload_dlls", "InferenceSession"):
        monkeypatch.setattr(onnxruntime, name, getattr(engine, name))
    runtimes.onnx_session(MODEL, 1, "cuda")
    assert [call[0] for call in engine.mock_calls[:2]] == ["preload_dlls", "InferenceSession"]
