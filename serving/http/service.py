"""What every route shares: the models, the bounded queue and the threads that parse."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Any, TypeVar

import numpy as np
from starlette.exceptions import HTTPException
from starlette.requests import Request

from serving.http import bodies
from serving.http.batcher import Batcher
from serving.http.metrics import Metrics
from serving.http.model import Model
from serving.http.repository import Repository
from serving.runtimes import Outputs

_POLL_SECONDS = 1
#: The most bytes that all requests together may hold, those still arriving included.
_ROOM = 8 * bodies.MAX_BYTES

T = TypeVar("T")


class Service:
    """Admits up to `capacity` requests, each from its last byte to its reply.

    A slow upload holds no place, only the bytes that it has sent.
    """

    def __init__(self, repository: Repository, capacity: int, threads: int = 1) -> None:
        self.repository, self.draining = repository, False
        self._capacity, self._admitted, self._held = capacity, 0, 0
        self.metrics = Metrics(repository, lambda: self._admitted)
        self._batcher = Batcher(self.metrics, threads)
        # Few, since one body of JSON or one picture can unfold to a gigabyte.
        self._parsers = ThreadPoolExecutor(2, "parser")
        self._closed = threading.Event()
        self._watcher = threading.Thread(target=self._watch, name="watcher", daemon=True)
        self._watcher.start()

    @asynccontextmanager
    async def admit(self, request: Request) -> AsyncIterator[bytes]:
        """Yields the decoded body, and holds a place in the queue meanwhile."""
        held = 0

        def hold(size: int) -> None:
            nonlocal held
            held, self._held = held + size, self._held + size
            if self._held > _ROOM:
                raise _busy()

        bodies.check_headers(request.headers)
        self._require_place()
        try:
            body = await bodies.read(request, hold)
            self._require_place()
            self._admitted += 1
            try:
                if encoding := bodies.encoding_of(request.headers):
                    body = await self.apart(bodies.inflate, body, encoding)
                    hold(len(body))
                yield body
            finally:
                self._admitted -= 1
        finally:
            self._held -= held

    async def apart(self, work: Callable[..., T], *arguments: Any) -> T:
        """Runs slow work off the event loop."""
        return await asyncio.wrap_future(self._parsers.submit(work, *arguments))

    async def infer(self, model: Model, inputs: dict[str, np.ndarray]) -> Outputs:
        model.check(inputs)
        return await asyncio.wrap_future(self._batcher.submit(model, inputs))

    def close(self) -> None:
        self._closed.set()
        self._parsers.shutdown(cancel_futures=True)
        self._batcher.close()
        self._watcher.join()

    def _require_place(self) -> None:
        if self._admitted >= self._capacity:
            raise _busy()

    def _watch(self) -> None:
        while not self._closed.wait(_POLL_SECONDS):
            self.repository.refresh()


def service_of(request: Request) -> Service:
    return request.app.state.service


def model_of(request: Request) -> Model:
    """Returns the model that the route names."""
    named = request.path_params
    return service_of(request).repository.get(named["name"], named.get("version"))


def _busy() -> HTTPException:
    return HTTPException(503, "the queue is full; try again shortly", {"Retry-After": "1"})
