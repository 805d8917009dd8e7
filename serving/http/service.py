"""What every route shares: the models, the bounded queue and the processes that decode."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from serving.common.errors import UserError
from serving.http import bodies
from serving.http.monitoring import AccessLog, Metrics
from serving.http.readers import Readers
from serving.http.repository import Model, Repository
from serving.http.tensors import FEW_NUMBERS, SHORT_BYTES, Inference, Signature
from serving.runtimes import BATCH, Outputs

_POLL_SECONDS = 1
#: The most bytes that all requests together may hold, those still arriving included.
_ROOM = 8 * bodies.MAX_BYTES


@dataclass
class _Quota:
    """A number of requests, and of bytes."""

    places: int
    room: int


class Service:
    """Admits up to `capacity` requests, each from its last byte to its reply.

    A request that is still arriving holds no place, only the bytes that it has sent. Uploads
    can be slow to read, so they get only half of the places and bytes, and readers of their own.
    """

    def __init__(
        self, repository: Repository, capacity: int, threads: int = 1, log: str = "off"
    ) -> None:
        self.repository, self.draining = repository, False
        self.metrics, self.log = Metrics(repository), AccessLog(log)
        self._json_readers = Readers(2)
        self.upload_readers = Readers(max(2, min(threads, 4)), niceness=5)
        # What is still free.
        self._everyone = _Quota(capacity, _ROOM)
        self._uploads = _Quota(max(1, capacity // 2), _ROOM // 2)
        self._batcher = Batcher(self.metrics, threads)
        self._helpers = ThreadPoolExecutor(2, "helper")
        self._closed = threading.Event()
        threading.Thread(target=self._watch, name="watcher", daemon=True).start()

    @asynccontextmanager
    async def admit(self, request: Request, upload: bool = False) -> AsyncIterator[bytes]:
        """Yields the decoded body, and holds a place in the queue meanwhile.

        If the client hangs up, whatever is being awaited for it is cancelled.
        """
        quotas = [self._everyone, self._uploads] if upload else [self._everyone]
        held = _Quota(0, 0)

        def take(size: int, places: int = 0) -> None:
            held.room += size
            held.places += places
            for quota in quotas:
                quota.room -= size
                quota.places -= places
            if any(quota.room < 0 or quota.places < 0 for quota in quotas):
                raise _busy()

        encoding = bodies.check_headers(request.headers)
        if not all(quota.places for quota in quotas):
            raise _busy()
        try:
            body = await bodies.read(request, take)
            take(0, places=1)
            with self.metrics.queue_length.track_inprogress():
                async with bodies.until_hung_up(request):
                    if encoding:
                        body = await self.in_thread(bodies.inflate, body, encoding)
                        take(len(body))
                    yield body
        finally:
            for quota in quotas:
                quota.room += held.room
                quota.places += held.places

    def in_thread(self, work: Any, *args: Any, **kwargs: Any) -> asyncio.Future:
        """Runs work that lets go of the interpreter lock, as zlib and resizing do."""
        return asyncio.wrap_future(self._helpers.submit(work, *args, **kwargs))

    async def infer(
        self, model: Model, parse: Callable[[bytes, Signature], Inference], body: bytes, length: int
    ) -> Response:
        """Answers a body of tensors that begins with `length` bytes of JSON."""
        if length <= SHORT_BYTES:
            inputs, write, as_json = parse(body, model.signature)
        else:
            inputs, write, as_json = await self._json_readers.run(parse, model.signature, body=body)
        model.check(inputs, self.repository.advice)
        if model.intake and inputs["context"].shape[2:] != model.intake.panel_shape:
            inputs = await self.in_thread(model.intake.fit, **inputs)
        outputs = await self.run(model, inputs)
        is_short = sum(outputs[name].size for name in as_json) <= FEW_NUMBERS
        reply = write(outputs) if is_short else await self._json_readers.run(write, outputs)
        reply.headers.update(model.headers)
        return reply

    def run(self, model: Model, inputs: dict[str, np.ndarray]) -> asyncio.Future[Outputs]:
        """Queues tensors that are exactly what the model's graph takes."""
        return asyncio.wrap_future(self._batcher.submit(model, inputs))

    def close(self) -> None:
        self._closed.set()
        self._json_readers.close()
        self.upload_readers.close()
        self._helpers.shutdown(cancel_futures=True)
        self._batcher.close()
        self.log.close()

    def _watch(self) -> None:
        while not self._closed.wait(_POLL_SECONDS):
            self.repository.refresh()


def service_of(request: Request) -> Service:
    return request.app.state.service


def model_of(request: Request) -> Model:
    """Returns the model that the route names."""
    return service_of(request).repository.get(**request.path_params)


def _busy() -> HTTPException:
    return HTTPException(503, "the queue is full; try again shortly", {"Retry-After": "1"})


class _Job:
    def __init__(self, model: Model, inputs: dict[str, np.ndarray]) -> None:
        self.model, self.inputs, self.since = model, inputs, time.perf_counter()
        self.done: Future[Outputs] = Future()
        self.rows = len(inputs["context"]) if model.intake else 1
        # Only solvers promise that a row's result does not depend on the other rows.
        shapes = {name: x.shape[1:] for name, x in inputs.items()}
        self.batch_key = (model, shapes) if model.intake else object()


class Batcher:
    """The one queue of all models. A request never waits for others to arrive.

    `Service` admits only so many requests, which bounds the queue. Each of the `threads` runs a
    batch of its own: for models this small, that is faster than sharing one batch among them.
    """

    def __init__(self, metrics: Metrics, threads: int = 1) -> None:
        self._metrics, self._pool = metrics, ThreadPoolExecutor(threads, "batcher")
        self._waiting: deque[_Job] = deque()
        self._lock = threading.Lock()

    def submit(self, model: Model, inputs: dict[str, np.ndarray]) -> Future[Outputs]:
        job = _Job(model, inputs)
        with self._lock:
            self._waiting.append(job)
        self._pool.submit(self._run_next)
        return job.done

    def close(self) -> None:
        """Returns once the queue is empty."""
        self._pool.shutdown()

    def _run_next(self) -> None:
        """Is called once for each job, so it finds none if that job joined an earlier batch."""
        with self._lock:
            jobs = [self._waiting.popleft()] if self._waiting else []
            for job in list(self._waiting):
                fits = sum(x.rows for x in jobs) + job.rows <= BATCH
                if fits and job.batch_key == jobs[0].batch_key:
                    self._waiting.remove(job)
                    jobs.append(job)
        if jobs := [job for job in jobs if job.done.set_running_or_notify_cancel()]:
            for job in jobs:
                waited = time.perf_counter() - job.since
                self._metrics.queue_seconds.labels(job.model.name).observe(waited)
            self._run(jobs)

    def _run(self, jobs: list[_Job]) -> None:
        model, inputs = jobs[0].model, jobs[0].inputs
        try:
            with self._metrics.compute_seconds.labels(model.name).time():
                if len(jobs) > 1:
                    inputs = {key: np.concatenate([x.inputs[key] for x in jobs]) for key in inputs}
                outputs = model.run(inputs)
        except Exception as error:  # ONNX Runtime's errors share no base class
            if len(jobs) == 1:
                jobs[0].done.set_exception(UserError(f"{model.name} refused the inputs: {error}"))
            else:
                for job in jobs:
                    self._run([job])
            return
        self._metrics.batch_size.labels(model.name).observe(sum(job.rows for job in jobs))
        start = 0
        for job in jobs:
            rows = slice(start, start + job.rows) if model.intake else ...
            job.done.set_result({name: x[rows] for name, x in outputs.items()})
            start += job.rows
