"""Reads HTTP with httptools, which is faster than h11, and makes up for the two things it lacks."""

import asyncio
from typing import Any

from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

#: The most bytes that may arrive in a row without belonging to a body.
_LONGEST_HEAD = 2**16


class Connection(HttpToolsProtocol):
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
        successor = H11Protocol(**self._arguments)
        successor.connection_made(self.transport)
        self.transport.set_protocol(successor)
        return successor
