"""`python -m benchmarks.server`: the server against bare ONNX Runtime, and then under strain.

The clients share the machine with the server. Each sends one puzzle a request, as binary tensors.
"""

import argparse
import io
import json
import shutil
import statistics
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
from PIL import Image

from benchmarks.client import Server, binary_request, infer, running
from benchmarks.targets import report
from serving import Scorer, model_folder
from serving.common.cores import cores
from serving.runtimes import Runtime, load_onnx
from training.data.generated import open_generated

CLIENTS, BURST, PUZZLES = 8, 200, 64


class Reply(NamedTuple):
    outcome: str
    seconds: float


class Load:
    """Sends known puzzles, and holds every reply to the logits of that puzzle alone."""

    def __init__(self, server: Server, folder: Path, inputs: dict[str, np.ndarray]) -> None:
        each = [{name: x[i : i + 1] for name, x in inputs.items()} for i in range(PUZZLES)]
        scorer, self._server = Scorer.load(folder), server
        self._cases = [(binary_request(x), scorer.score(**x).logits[0]) for x in each]

    def send(self, clients: int, each: int) -> list[Reply]:
        def client(number: int) -> list[Reply]:
            with closing(self._server.connect()) as connection:
                return [self._ask(connection, number * 7 + turn) for turn in range(each)]

        with ThreadPoolExecutor(clients) as pool:
            return [reply for replies in pool.map(client, range(clients)) for reply in replies]

    def _ask(self, connection: HTTPConnection, index: int) -> Reply:
        (request, expected), started = self._cases[index % PUZZLES], time.perf_counter()
        try:
            status, version, logits = infer(connection, "model", request)
        except (OSError, HTTPException):
            connection.close()
            return Reply("lost", 0)
        seconds = time.perf_counter() - started
        if status != 200:
            return Reply(f"status {status}", seconds)
        right = np.abs(logits - expected).max() < 1e-3
        return Reply(f"right, version {version}" if right else "wrong", seconds)


def bare_rate(runtime: Runtime, inputs: dict[str, np.ndarray], batch: int) -> float:
    started = time.perf_counter()
    for start in [*range(0, PUZZLES, batch)] * 8:
        runtime({name: x[start : start + batch] for name, x in inputs.items()})
    return 8 * PUZZLES / (time.perf_counter() - started)


def compare(load: Load, runtime: Runtime, inputs: dict[str, np.ndarray]) -> float:
    """Returns the share of the rate of bare ONNX Runtime, at the batch size that suits it best."""
    bare, served, replies = [], [], []
    for _ in range(5):
        bare.append(max(bare_rate(runtime, inputs, batch) for batch in (1, 4, 8)))
        time.sleep(0.3)  # its threads spin for a while
        started = time.perf_counter()
        replies += load.send(CLIENTS, 125)
        served.append(CLIENTS * 125 / (time.perf_counter() - started))
    ratios = np.divide(served, bare)
    p50, p99 = np.percentile([reply.seconds * 1e3 for reply in replies], [50, 99])
    print(f"bare: {statistics.median(bare):.0f}/s; served: {statistics.median(served):.0f}/s")
    print(f"ratio {np.median(ratios):.2f} ({ratios.min():.2f} to {ratios.max():.2f})")
    print(f"p50 {p50:.1f} ms, p99 {p99:.1f} ms; {dict(Counter(x.outcome for x in replies))}")
    return float(np.median(ratios))


def health_waits(server: Server, inputs: dict[str, np.ndarray]) -> None:
    """Prints the longest wait of a health check beside each kind of large request."""
    most = {name: np.concatenate([x, x]) for name, x in inputs.items()}
    some = {name: x[:36].tolist() for name, x in inputs.items()}
    as_json = json.dumps({"inputs": some}, separators=(",", ":")).encode()
    noise = np.random.default_rng(0).integers(0, 256, (3000, 3000), np.uint8)
    Image.fromarray(noise).save(picture := io.BytesIO(), "PNG", compress_level=0)
    requests = {
        "JSON": ("/v1/models/model:predict", as_json, {}),
        "binary tensors": ("/v2/models/model/infer", *binary_request(most)),
        "a picture of noise": ("/score", picture.getvalue(), {}),
    }

    def seconds(method: str, route: str, body: bytes | None, headers: dict[str, str]) -> float:
        with closing(server.connect()) as connection:
            started = time.perf_counter()
            connection.request(method, route, body, headers)
            reply = connection.getresponse()
            reply.read()
            assert reply.status == (400 if route == "/score" else 200), (route, reply.status)
            return time.perf_counter() - started

    with ThreadPoolExecutor(1) as pool:
        for name, request in requests.items():
            large, longest = pool.submit(seconds, "POST", *request), 0.0
            while not large.done():
                longest = max(longest, seconds("GET", "/v2/health/ready", None, {}))
                time.sleep(0.005)
            print(
                f"{len(request[1]) / 2**20:.0f} MB of {name}: {large.result():.2f} s; "
                f"health waited at most {longest * 1e3:.0f} ms ({longest / large.result():.1%})"
            )


def strain(load: Load, server: Server, folder: Path, requests: int) -> tuple[Counter, list[float]]:
    """Sends ten equal rounds: a new version comes in the third, and a burst in the fifth.

    Returns:
        The outcomes, and the server's resident megabytes after each round.
    """
    outcomes: Counter[str] = Counter()
    memory = []
    with ThreadPoolExecutor(1) as pool:
        for turn in range(10):
            steady = pool.submit(load.send, CLIENTS, requests // 10 // CLIENTS)
            if turn == 2:
                shutil.copytree(folder, folder.with_name("2"))
            burst = load.send(BURST, 5) if turn == 4 else []
            outcomes.update(reply.outcome for reply in [*steady.result(), *burst])
            first = psutil.Process(server.process.pid)
            processes = [first, *first.children(recursive=True)]
            memory.append(sum(x.memory_info().rss for x in processes) / 2**20)
    return outcomes, memory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="raven")
    parser.add_argument("--threads", type=int, default=cores())
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--requests", type=int, default=20_000)
    flags = parser.parse_args()
    inputs = open_generated("raven").take("val", range(PUZZLES)).inputs
    with tempfile.TemporaryDirectory() as root:
        folder = shutil.copytree(model_folder.find(flags.model), Path(root, "model/1"))
        runtime = load_onnx(folder, model_folder.read_card(folder), flags.threads)
        each = max(1, flags.threads // flags.workers)
        with running("--models", root, "--workers", flags.workers, "--threads", each) as server:
            load = Load(server, folder, inputs)
            share = compare(load, runtime, inputs)
            outcomes, memory = strain(load, server, folder, flags.requests)
            health_waits(server, inputs)
    print(f"{outcomes.total()} requests: {dict(outcomes)}")
    print(f"MB after each tenth: {', '.join(f'{x:.0f}' for x in memory)}")
    faults = sum(n for x, n in outcomes.items() if not x.startswith(("right", "status 503")))
    report("server", {"rate": share, "faults": faults, "memory": memory[-1] / memory[4]})


if __name__ == "__main__":
    main()
