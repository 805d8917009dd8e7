"""Reads HTTP with httptools, which is faster than h11, and makes up for what uvicorn then lacks."""

import asyncio
from typing import Any

from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

#: The most bytes that may arrive in a row without belonging to a body.
_LONGEST_HEAD = 2**16


class _HeadDeadline(asyncio.Protocol):
    """Closes a connection whose next request's headers do not arrive within the keep-alive time.

    uvicorn starts its own timer only after a reply, and any byte stops it.
    """

    cycle: Any
    transport: asyncio.Transport
    timeout_keep_alive: int
    _deadline: asyncio.TimerHandle | None = None

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._await_head()

    def on_response_complete(self) -> None:
        self._await_head()
        super().on_response_complete()  # type: ignore[misc]

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_waiting()
        super().connection_lost(exc)

    def _await_head(self) -> None:
        def close_unless_begun(last: Any) -> None:
            if self.cycle is last and (last is None or last.response_complete):
                self.transport.close()

        self._stop_waiting()
        later = asyncio.get_running_loop().call_later
        self._deadline = later(self.timeout_keep_alive, close_unless_begun, self.cycle)

    def _stop_waiting(self) -> None:
        if self._deadline:
            self._deadline.cancel()


class _Upgrading(_HeadDeadline, H11Protocol):
    """Reads a client that offers an upgrade."""


class Connection(_HeadDeadline, HttpToolsProtocol):
    """Bounds the size of the headers, and leaves clients that ask for an upgrade to h11.

    Java's client and `curl --http2` offer an upgrade to HTTP/2 with their requests, and
    httptools would then drop the body.
    """

    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._arguments, self._is_new, self._head_bytes = arguments, True, 0

    def data_received(self, data: bytes) -> None:
        if self._is_new:
            self._is_new = False
            if b"\r\nupgrade:" in data.partition(b"\r\n\r\n")[0].lower():
                self._handed_over().data_received(data)
                return
        self._head_bytes += len(data)
        super().data_received(data)
        if self._head_bytes > _LONGEST_HEAD and not self.transport.is_closing():
            self.send_400_response("The request's headers are too long.")

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        super().on_message_complete()

    def _handed_over(self) -> asyncio.Protocol:
        self.connections.discard(self)
        self._stop_waiting()
        successor = _Upgrading(**self._arguments)
        successor.connection_made(self.transport)
        self.transport.set_protocol(successor)
        return successor
