"""`python -m benchmarks.server`: the server against bare ONNX Runtime, and then under strain.

The clients share the machine with the server. Each sends one puzzle a request, as binary tensors.
"""

import argparse
import io
import json
import shutil
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil
from PIL import Image

from benchmarks.client import Server, binary_request, running
from benchmarks.load import Load
from benchmarks.targets import report
from serving import model_folder
from serving.common.cores import cores
from serving.runtimes import Runtime, load_onnx
from training.data.opening import open_source

CLIENTS, BURST, PUZZLES, TURNS = 8, 200, 64, 7


def bare_rate(runtime: Runtime, inputs: dict[str, np.ndarray], callers: int) -> float:
    """Returns the puzzles a second at the best batch size, with so many threads calling at once."""

    def call(batch: int) -> None:
        for start in [*range(0, PUZZLES, batch)] * 4:
            runtime({name: x[start : start + batch] for name, x in inputs.items()})

    rates = []
    with ThreadPoolExecutor(callers) as pool:
        for batch in (1, 4, 8):
            started = time.perf_counter()
            list(pool.map(call, [batch] * callers))
            rates.append(callers * 4 * PUZZLES / (time.perf_counter() - started))
    return max(rates)


def processes_of(server: Server) -> list[psutil.Process]:
    first = psutil.Process(server.process.pid)
    return [first, *first.children(recursive=True)]


def compare(
    load: Load, server: Server, folder: Path, inputs: dict[str, np.ndarray], threads: int
) -> float:
    """Returns the server's share of the rate of one caller of ONNX Runtime with all the threads.

    It also prints the share of a higher rate: that of a caller on each thread, as the server has.
    """

    def processor_seconds() -> np.ndarray:
        of_server = sum(sum(x.cpu_times()[:2]) for x in processes_of(server))
        return np.array([of_server, time.process_time()])

    card = model_folder.read_card(folder)
    together, apart = load_onnx(folder, card, threads), load_onnx(folder, card, 1)
    rates: dict[str, list[float]] = {"bare": [], "bare, a caller on each thread": []}
    served, replies, spent = [], [], np.zeros(2)
    load.send(CLIENTS, 10)
    for _ in range(TURNS):
        rates["bare"].append(bare_rate(together, inputs, callers=1))
        time.sleep(0.3)  # Its threads spin for a while.
        rates["bare, a caller on each thread"].append(bare_rate(apart, inputs, threads))
        before, started = processor_seconds(), time.perf_counter()
        replies += load.send(CLIENTS, 125)
        served.append(CLIENTS * 125 / (time.perf_counter() - started))
        spent += processor_seconds() - before
    p50, p99 = np.percentile([reply.seconds * 1e3 for reply in replies], [50, 99])
    print(f"served: {np.median(served):.0f}/s; p50 {p50:.1f} ms, p99 {p99:.1f} ms")
    for name, bare in rates.items():
        least, median, most = np.percentile(np.divide(served, bare), [0, 50, 100])
        print(f"{name}: {np.median(bare):.0f}/s; ratio {median:.2f} ({least:.2f} to {most:.2f})")
    in_server, in_clients = 1e3 * spent / len(replies)
    print(f"processor time a request: server {in_server:.2f} ms, clients {in_clients:.2f} ms")
    print(dict(load.outcomes(replies)))
    return float(np.median(np.divide(served, rates["bare"])))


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
            outcomes += load.outcomes([*steady.result(), *burst])
            memory.append(sum(x.memory_info().rss for x in processes_of(server)) / 2**20)
    return outcomes, memory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="raven")
    parser.add_argument("--threads", type=int, default=cores())
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--requests", type=int, default=20_000)
    parser.add_argument("--rate-only", action="store_true", help="leave out the strain")
    flags = parser.parse_args()
    inputs = open_source("raven").take("val", range(PUZZLES)).inputs
    with tempfile.TemporaryDirectory() as root:
        folder = shutil.copytree(model_folder.find(flags.model), Path(root, "model/1"))
        each = max(1, flags.threads // flags.workers)
        with running("--models", root, "--workers", flags.workers, "--threads", each) as server:
            load = Load(server, folder, inputs)
            share = compare(load, server, folder, inputs, flags.threads)
            if flags.rate_only:
                return report("server", {"rate": share})
            outcomes, memory = strain(load, server, folder, flags.requests)
            health_waits(server, inputs)
    print(f"{outcomes.total()} requests: {dict(outcomes)}")
    print(f"MB after each tenth: {', '.join(f'{x:.0f}' for x in memory)}")
    faults = sum(n for x, n in outcomes.items() if not x.startswith(("right", "status 503")))
    report("server", {"rate": share, "faults": faults, "memory": memory[-1] / memory[4]})


if __name__ == "__main__":
    main()
