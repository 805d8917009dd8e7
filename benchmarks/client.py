"""A server in a process of its own, and a light client of binary tensors."""

import json
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http.client import HTTPConnection
from typing import Any, NamedTuple

import numpy as np

LENGTH_HEADER = "Inference-Header-Content-Length"


class Server(NamedTuple):
    """`log` grows with the lines of its standard error."""

    process: subprocess.Popen[str]
    port: int
    log: list[str]

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def connect(self) -> HTTPConnection:
        return HTTPConnection("127.0.0.1", self.port, timeout=60)


@contextmanager
def running(*flags: object, python: object = sys.executable, **options: Any) -> Iterator[Server]:
    """Serves on a free port. `options` are `Popen`'s."""
    command = list(map(str, [python, "-m", "serving", "serve", "--port", 0, *flags]))
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options) as process:
        assert process.stderr
        log: list[str] = []
        reader = threading.Thread(target=log.extend, args=[process.stderr])
        try:
            for line in process.stderr:
                log.append(line)
                if line.startswith("Serving "):
                    break
            else:
                raise RuntimeError(f"the server did not start: {''.join(log)}")
            reader.start()
            yield Server(process, int(line.rpartition(":")[2]), log)
        finally:
            process.terminate()
            process.wait()
            if reader.is_alive():
                reader.join()


def binary_request(
    inputs: Mapping[str, np.ndarray], binary_reply: bool = True
) -> tuple[bytes, dict[str, str]]:
    """Returns the body and the headers of an Open Inference request for all outputs."""
    tensors = [
        {
            "name": k,
            "shape": x.shape,
            "datatype": "UINT8",
            "parameters": {"binary_data_size": x.size},
        }
        for k, x in inputs.items()
    ]
    head = json.dumps(
        {"inputs": tensors, "parameters": {"binary_data_output": binary_reply}}
    ).encode()
    return b"".join([head, *(x.tobytes() for x in inputs.values())]), {
        LENGTH_HEADER: str(len(head))
    }


def infer(
    connection: HTTPConnection, model: str, request: tuple[bytes, dict[str, str]]
) -> tuple[int, str, np.ndarray]:
    """Returns the status, the version that answered and its flat logits."""
    connection.request("POST", f"/v2/models/{model}/infer", *request)
    reply = connection.getresponse()
    body = reply.read()
    if reply.status != 200:
        return reply.status, "", np.empty(0)
    return 200, *version_and_logits(body, int(reply.headers[LENGTH_HEADER]))


def version_and_logits(body: bytes, json_length: int) -> tuple[str, np.ndarray]:
    """Reads a reply of binary tensors."""
    start = json_length
    head = json.loads(body[:start])
    for output in head["outputs"]:
        size = output["parameters"]["binary_data_size"]
        if output["name"] == "logits":
            break
        start += size
    return head["model_version"], np.frombuffer(body[start : start + size], "<f4")
