"""What every route shares: the models, the bounded queue and the processes that decode."""

import asyncio
import threading
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from starlette.exceptions import HTTPException
from starlette.requests import Request

from serving.http import bodies, choosing
from serving.http.batcher import Batcher
from serving.http.metrics import Metrics
from serving.http.model import Model
from serving.http.readers import Readers
from serving.http.repository import Repository
from serving.runtimes import Outputs

_POLL_SECONDS = 1
#: The most bytes that all requests together may hold, those still arriving included.
_ROOM = 8 * bodies.MAX_BYTES
#: Pieces of a body up to this size are joined at once, which costs less than a thread.
_SMALL_BODY = 2**21


@dataclass
class _Allowance:
    """How many requests and bytes may be held, and how many are."""

    places: int
    room: int
    admitted: int = 0
    held: int = 0


class Service:
    """Admits up to `capacity` requests, each from its last byte to its reply.

    A request that is still arriving holds no place, only the bytes that it has sent. Uploads
    can be slow to read, so they get only half of the places and bytes, and readers of their own.

    Attributes:
        tensor_readers: The processes that parse and write long JSON.
        upload_readers: The processes that decode files and search pictures.
    """

    def __init__(self, repository: Repository, capacity: int, threads: int = 1) -> None:
        self.repository, self.draining = repository, False
        self.metrics = Metrics(repository)
        self.tensor_readers = Readers(2)
        self.upload_readers = Readers(max(2, min(threads, 4)), niceness=5)
        self._everyone = _Allowance(capacity, _ROOM)
        self._uploads = _Allowance(max(1, capacity // 2), _ROOM // 2)
        self._batcher = Batcher(self.metrics, threads)
        self._helpers = ThreadPoolExecutor(2, "helper")
        self._closed = threading.Event()
        threading.Thread(target=self._watch, name="watcher", daemon=True).start()

    @asynccontextmanager
    async def admit(self, request: Request, upload: bool = False) -> AsyncIterator[bytes]:
        """Yields the decoded body, and holds a place in the queue meanwhile.

        If the client hangs up, whatever is being awaited for it is cancelled.
        """
        allowances = [self._everyone, self._uploads] if upload else [self._everyone]
        held = 0

        def hold(size: int) -> None:
            nonlocal held
            held += size
            for allowance in allowances:
                allowance.held += size
            if size > 0 and any(x.held > x.room for x in allowances):
                raise _busy()

        bodies.check_headers(request.headers)
        _require_place(allowances)
        try:
            pieces = await bodies.read(request, hold)
            _require_place(allowances)
            self._count(allowances, +1)
            try:
                async with bodies.until_hung_up(request):
                    if held <= _SMALL_BODY:
                        body = b"".join(pieces)
                    else:
                        body = await self.in_thread(b"".join, pieces)
                    del pieces
                    if encoding := bodies.encoding_of(request.headers):
                        body = await self.in_thread(bodies.inflate, body, encoding)
                        hold(len(body))
                    yield body
            finally:
                self._count(allowances, -1)
        finally:
            hold(-held)

    def in_thread(self, work: Any, *arguments: Any) -> asyncio.Future:
        """Runs work that lets go of the interpreter lock, as copying, zlib and resizing do."""
        return asyncio.wrap_future(self._helpers.submit(work, *arguments))

    async def infer(self, model: Model, inputs: dict[str, np.ndarray]) -> Outputs:
        """Checks a request's tensors, resizes them if the model allows that, and runs them."""
        if model.intake is None:
            model.signature.check(inputs)
        elif choosing.needs_fitting(self.repository, model, inputs):
            inputs = await self.in_thread(
                model.intake.of_arrays, inputs["context"], inputs["candidates"]
            )
        return await self.run(model, inputs)

    def run(self, model: Model, inputs: dict[str, np.ndarray]) -> asyncio.Future[Outputs]:
        """Queues tensors that are exactly what the model's graph takes."""
        return asyncio.wrap_future(self._batcher.submit(model, inputs))

    def close(self) -> None:
        self._closed.set()
        self.tensor_readers.close()
        self.upload_readers.close()
        self._helpers.shutdown(cancel_futures=True)
        self._batcher.close()

    def _count(self, allowances: list[_Allowance], change: int) -> None:
        for allowance in allowances:
            allowance.admitted += change
        self.metrics.queue_length.set(self._everyone.admitted)

    def _watch(self) -> None:
        while not self._closed.wait(_POLL_SECONDS):
            self.repository.refresh()


def service_of(request: Request) -> Service:
    return request.app.state.service


def model_of(request: Request) -> Model:
    """Returns the model that the route names."""
    named = request.path_params
    return service_of(request).repository.get(named["name"], named.get("version"))


def _require_place(allowances: list[_Allowance]) -> None:
    if any(x.admitted >= x.places for x in allowances):
        raise _busy()


def _busy() -> HTTPException:
    return HTTPException(503, "the queue is full; try again shortly", {"Retry-After": "1"})
