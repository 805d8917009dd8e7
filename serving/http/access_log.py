"""A line for each request on standard output. It holds no header, query or body."""

import json
import os
import queue
import sys
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

#: If standard output is not being read, so many lines wait, and later ones are dropped.
_MOST_WAITING = 10_000


class Visit(NamedTuple):
    """One request and its reply."""

    request_id: str
    client: str | None
    method: str
    path: str
    status: int
    seconds: float
    model: str | None
    version: str | None


class AccessLog:
    """Writes from a thread of its own, so that a slow reader of the log delays no request."""

    def __init__(self, style: str = "off") -> None:
        self.is_on, self._style = style != "off", style
        self._waiting: queue.SimpleQueue[tuple[float, Visit] | None] = queue.SimpleQueue()
        self._writer = threading.Thread(target=self._write, name="access log", daemon=True)
        if self.is_on:
            self._writer.start()

    def add(self, visit: Visit) -> None:
        if self._waiting.qsize() < _MOST_WAITING:
            self._waiting.put((time.time(), visit))

    def close(self) -> None:
        if self.is_on:
            self._waiting.put(None)
            self._writer.join(timeout=1)

    def _write(self) -> None:
        while item := self._waiting.get():
            # One write a line keeps the lines of several workers apart.
            with suppress(OSError):
                os.write(sys.stdout.fileno(), f"{self._line(*item)}\n".encode())

    def _line(self, when: float, visit: Visit) -> str:
        stamp = datetime.fromtimestamp(when, UTC).isoformat(timespec="milliseconds")
        if self._style == "json":
            return json.dumps(
                {"time": stamp, **visit._asdict(), "seconds": round(visit.seconds, 4)}
            )
        model = f"{visit.model}:{visit.version}" if visit.model else "-"
        return (
            f"{stamp} {visit.request_id} {visit.client or '-'} {visit.method} {visit.path} "
            f"{visit.status} {visit.seconds * 1000:.1f}ms {model}"
        )
