"""What is recorded of each request: its metrics, and a line in the access log."""

import json
import os
import queue
import re
import secrets
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from urllib.parse import quote

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from serving.http.repository import NAME_HEADER, VERSION_HEADER, Repository

#: Where this names a folder, prometheus_client keeps each worker's counts in files there.
SHARED_FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 30)
_ID_HEADER = b"x-request-id"
#: A client's own id is kept only if it cannot break a header or a line of the log.
_USABLE_ID = re.compile(rb"[A-Za-z0-9_.:;=+/@|-]{1,128}")
#: If standard output is not being read, so many lines wait, and later ones are dropped.
_MOST_WAITING = 10_000


class Metrics:
    """One worker's counts. Its `registry` reports the sums over all workers.

    No label comes from a request, so their number is bounded.
    """

    def __init__(self, repository: Repository) -> None:
        self._repository, registry = repository, CollectorRegistry()

        def histogram(name: str, about: str, label: str, buckets: tuple = _SECONDS) -> Histogram:
            return Histogram(f"serving_{name}", about, [label], buckets=buckets, registry=registry)

        self.requests = Counter("serving_requests", "Replies", ["route", "code"], registry=registry)
        self.request_seconds = histogram("request_seconds", "From headers to reply", "route")
        self.queue_seconds = histogram("queue_seconds", "A request's wait for the model", "model")
        self.compute_seconds = histogram("compute_seconds", "A batch's time in the model", "model")
        self.batch_size = histogram("batch_size", "Puzzles a batch", "model", (1, 2, 4, 8, 32, 128))
        self.queue_length = Gauge(
            "serving_queue_length",
            "Admitted requests",
            registry=registry,
            multiprocess_mode="livesum",
        )
        if SHARED_FOLDER_VARIABLE in os.environ:
            self.registry = CollectorRegistry()
            MultiProcessCollector(self.registry)
        else:
            self.registry = registry
            ProcessCollector(registry=registry)
        self.registry.register(self)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        about = "1 if a version folder's present files loaded, else 0"
        loaded = GaugeMetricFamily("serving_model_loaded", about, labels=["model", "version"])
        for name, versions in self._repository.models.items():
            for number, version in versions.items():
                loaded.add_metric([name, str(number)], not version.error)
        yield loaded


class AccessLog:
    """A line for each request on standard output. It holds no header, query or body.

    It is written by a thread of its own, so that a slow reader of the log delays no request.
    """

    def __init__(self, style: str = "off") -> None:
        self._style = style
        self._lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._writer = threading.Thread(target=self._write, name="access log", daemon=True)
        self._writer.start()

    def add(self, request_id: str, scope: Scope, reply: Message, seconds: float) -> None:
        if self._style == "off" or self._lines.qsize() >= _MOST_WAITING:
            return
        headers = Headers(raw=reply["headers"])
        model, version = headers.get(NAME_HEADER), headers.get(VERSION_HEADER)
        fields = {
            "time": datetime.now(UTC).isoformat(timespec="milliseconds"),
            "request_id": request_id,
            "client": quote(scope["client"][0][:100], safe=":") if scope.get("client") else None,
            "method": scope["method"][:20],
            "path": quote(scope["path"][:200], safe="/:"),
            "status": reply["status"],
        }
        if self._style == "json":
            fields |= {"seconds": round(seconds, 4), "model": model, "version": version}
            self._lines.put(json.dumps(fields))
        else:
            words = [*fields.values(), f"{seconds * 1000:.1f}ms", model and f"{model}:{version}"]
            self._lines.put(" ".join(str(word or "-") for word in words))

    def close(self) -> None:
        self._lines.put(None)
        self._writer.join(timeout=1)

    def _write(self) -> None:
        while line := self._lines.get():
            # One write a line keeps the lines of several workers apart.
            with suppress(OSError):
                os.write(sys.stdout.fileno(), f"{line}\n".encode())


def recorded(app: ASGIApp, metrics: Metrics, log: AccessLog) -> ASGIApp:
    """Gives each request an id, and counts, times and logs its reply."""

    async def middleware(scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()
        given = dict(scope["headers"]).get(_ID_HEADER, b"")
        request_id = given if _USABLE_ID.fullmatch(given) else secrets.token_hex(8).encode()

        async def record(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], (_ID_HEADER, request_id)]
                seconds = time.perf_counter() - started
                route = getattr(scope.get("route"), "path", "other")
                metrics.requests.labels(route, message["status"]).inc()
                metrics.request_seconds.labels(route).observe(seconds)
                log.add(request_id.decode(), scope, message, seconds)
            await send(message)

        await app(scope, receive, record)

    return middleware
