"""Triton serves what `deploy` wrote, and our replies are held to its replies.

`nvidia-pytriton` brings the server. It needs NumPy 1, and so an environment of its own.
"""

import json
import os
import shutil
import socket
import subprocess
from pathlib import Path

import httpx
import numpy as np
import pytest

from benchmarks.client import LENGTH_HEADER, binary_request, running
from serving.__main__ import main
from tests.helpers import FIXTURES, environment
from tests.http.models import eventually, flat_puzzle, puzzles, write_doubler, write_matcher

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def packages():
    if not (folder := os.environ.get("RPM_TRITON_VENV")):
        pytest.skip("RPM_TRITON_VENV is unset, so there is no Triton; see docs/server.md")
    (found,) = Path(folder).absolute().glob("lib/python*/site-packages")
    return found


@pytest.fixture(scope="module")
def models(packages, tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    for version in ("2", "010"):
        shutil.copytree(FIXTURES / "export-v1", root / "tiny" / version)
    write_doubler(root / "doubler/1")
    write_matcher(root / "matcher/1")
    return root


@pytest.fixture(scope="module")
def ours(models):
    with running("--models", models, env=environment()) as server, client_at(server.port) as client:
        yield client


@pytest.fixture(scope="module")
def theirs(models, packages, tmp_path_factory):
    folder, installed = tmp_path_factory.mktemp("triton"), packages / "pytriton/tritonserver"
    assert main(["deploy", "--models", str(models), "--out", str(folder / "deployed")]) == 0
    backends = shutil.copytree(installed / "backends", folder / "backends")
    stubs = installed / "python_backend_stubs" / packages.parent.name.removeprefix("python")
    shutil.copy(stubs / "triton_python_backend_stub", backends / "python")
    (backends / "onnxruntime").mkdir()
    shutil.copy(Path(__file__).with_name("triton_backend.py"), backends / "onnxruntime/model.py")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [
        installed / "bin/tritonserver",
        f"--model-repository={folder}/deployed/triton",
        f"--backend-directory={backends}",
        *("--http-address=127.0.0.1", f"--http-port={port}"),
        *("--allow-grpc=false", "--allow-metrics=false"),
    ]
    env = {
        "PATH": f"{packages.parents[2] / 'bin'}:{os.environ['PATH']}",
        "LD_LIBRARY_PATH": str(packages / "nvidia_pytriton.libs"),
    }
    log = folder / "log.txt"
    with (
        log.open("w") as file,
        subprocess.Popen(command, stdout=file, stderr=file, env=env) as process,
        client_at(port) as client,
    ):
        try:
            eventually(lambda: "Started HTTPService" in log.read_text() or process.poll())
            assert process.poll() is None, log.read_text()
            yield client
        finally:
            process.terminate()


def client_at(port):
    return httpx.Client(base_url=f"http://127.0.0.1:{port}/v2", timeout=60, trust_env=False)


def as_json(inputs, **extra):
    tensors = [
        {
            "name": name,
            "shape": x.shape,
            "datatype": "UINT8" if x.dtype == np.uint8 else "FP32",
            "data": x.ravel().tolist(),
        }
        for name, x in inputs.items()
    ]
    return json.dumps({"inputs": tensors, **extra}).encode(), {}


def taken_apart(reply):
    """Returns a reply's JSON without the numbers, and each output's numbers."""
    assert reply.status_code == 200, reply.text
    start = int(reply.headers.get(LENGTH_HEADER, len(reply.content)))
    head, numbers = json.loads(reply.content[:start]), {}
    for output in head["outputs"]:
        if "data" in output:
            numbers[output["name"]] = output.pop("data")
        else:
            stop = start + output["parameters"]["binary_data_size"]
            numbers[output["name"]], start = np.frombuffer(reply.content[start:stop], "<f4"), stop
    assert start == len(reply.content)
    head["outputs"].sort(key=lambda output: output["name"])
    return head, numbers


SMALL, _ = flat_puzzle(3, 4, (16, 16))
ROW = {"x": np.float32([[1, 2.5, -3]])}
MIXED = [{"name": "probabilities"}, {"name": "logits", "parameters": {"binary_data": True}}]
REQUESTS = {
    "binary": ("tiny", binary_request(puzzles())),
    "a batch, to a version": ("tiny/versions/2", binary_request(puzzles(1, 7, count=5))),
    "binary in, JSON out": ("tiny", binary_request(puzzles(), binary_reply=False)),
    "JSON with an id": ("matcher", as_json(SMALL, id="é")),
    "one output": ("matcher", as_json(SMALL, outputs=MIXED[:1])),
    "outputs of both forms": ("matcher", as_json(SMALL, outputs=MIXED)),
    "no solver": ("doubler", as_json(ROW)),
}
BODY, HEADERS = binary_request(puzzles())
#: A body that is no JSON is left out. Triton gives that 500, and we 400, as the client's mistake.
MISTAKES = {
    "a missing input": ("matcher", as_json({"context": SMALL["context"]})),
    "an unknown output": ("doubler", as_json(ROW, outputs=[{"name": "z"}])),
    "a wrong datatype": ("doubler", as_json({"x": np.uint8([[1, 2, 3]])})),
    "a wrong shape": ("tiny", binary_request(SMALL)),
    "too few bytes": ("tiny", (BODY[:-1], HEADERS)),
    "too many bytes": ("tiny", (BODY + b"0", HEADERS)),
    "too many puzzles": ("matcher", as_json({k: x.repeat(129, 0) for k, x in SMALL.items()})),
    "an unknown model": ("other", as_json(ROW)),
    "an unknown version": ("doubler/versions/3", as_json(ROW)),
}


def infer(client, model, request):
    body, headers = request
    return client.post(f"/models/{model}/infer", content=body, headers=headers)


@pytest.mark.parametrize("case", REQUESTS)
def test_replies_are_the_same(ours, theirs, case):
    head, numbers = taken_apart(infer(ours, *REQUESTS[case]))
    expected_head, expected_numbers = taken_apart(infer(theirs, *REQUESTS[case]))
    assert head == expected_head
    for name, expected in expected_numbers.items():
        np.testing.assert_allclose(numbers[name], expected, atol=1e-5)


@pytest.mark.parametrize("case", MISTAKES)
def test_mistakes_are_refused_alike(ours, theirs, case):
    found, expected = (infer(client, *MISTAKES[case]) for client in (ours, theirs))
    assert found.status_code == expected.status_code >= 400, (found.text, expected.text)
    assert list(found.json()) == list(expected.json()) == ["error"]


@pytest.mark.parametrize("model", ["tiny", "doubler"])
def test_health_and_metadata_are_the_same(ours, theirs, model):
    for route in ("/health/live", "/health/ready", f"/models/{model}/ready"):
        assert ours.get(route).status_code == theirs.get(route).status_code == 200
    found, expected = (client.get(f"/models/{model}").json() for client in (ours, theirs))
    # Each server has its own name for ONNX Runtime.
    assert found == expected | {"platform": "onnx_onnxv1"}
