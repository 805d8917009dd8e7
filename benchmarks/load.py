"""Many clients at once, which take as little of the machine from the server as they can.

They share one thread, send requests that were written beforehand, and only keep the replies.
Those are checked afterwards.
"""

import asyncio
import re
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import uvloop

from benchmarks.client import LENGTH_HEADER, Server, binary_request, version_and_logits
from serving import Scorer


class Reply(NamedTuple):
    """What came back for one puzzle. The head is empty if the connection was lost."""

    puzzle: int
    head: bytes
    body: bytes
    seconds: float


class Load:
    """Sends known puzzles to the model that is served as `model`, one a request."""

    def __init__(self, server: Server, folder: Path, inputs: dict[str, np.ndarray]) -> None:
        rows = range(len(inputs["context"]))
        puzzles = [{name: x[row : row + 1] for name, x in inputs.items()} for row in rows]
        scorer = Scorer.load(folder, threads=1)
        self._port = server.port
        self._requests = [_as_http(*binary_request(puzzle)) for puzzle in puzzles]
        self._logits = [scorer.score(**puzzle).logits[0] for puzzle in puzzles]

    def send(self, clients: int, each: int) -> list[Reply]:
        """Has every client send so many requests, each as soon as the one before is answered."""

        async def all_clients() -> list[list[Reply]]:
            return await asyncio.gather(*(self._client(7 * x, each) for x in range(clients)))

        return [reply for replies in uvloop.run(all_clients()) for reply in replies]

    def outcomes(self, replies: list[Reply]) -> Counter[str]:
        """Holds every reply to the logits of its puzzle alone."""
        return Counter(map(self._outcome, replies))

    async def _client(self, first: int, count: int) -> list[Reply]:
        reader, writer = await asyncio.open_connection("127.0.0.1", self._port)
        replies = []
        for turn in range(first, first + count):
            puzzle, started = turn % len(self._requests), time.perf_counter()
            try:
                writer.write(self._requests[puzzle])
                head = await reader.readuntil(b"\r\n\r\n")
                body = await reader.readexactly(_number(head, "Content-Length"))
            except (OSError, asyncio.IncompleteReadError):
                head = body = b""
                writer.close()
                reader, writer = await asyncio.open_connection("127.0.0.1", self._port)
            replies.append(Reply(puzzle, head, body, time.perf_counter() - started))
        writer.close()
        return replies

    def _outcome(self, reply: Reply) -> str:
        if not reply.head:
            return "lost"
        if (status := int(reply.head.split()[1])) != 200:
            return f"status {status}"
        version, logits = version_and_logits(reply.body, _number(reply.head, LENGTH_HEADER))
        is_right = np.abs(logits - self._logits[reply.puzzle]).max() < 1e-3
        return f"right, version {version}" if is_right else "wrong"


def _as_http(body: bytes, headers: dict[str, str]) -> bytes:
    headers = {"Host": "127.0.0.1", "Content-Length": str(len(body)), **headers}
    lines = ["POST /v2/models/model/infer HTTP/1.1", *map(": ".join, headers.items())]
    return "\r\n".join([*lines, "", ""]).encode() + body


def _number(head: bytes, header: str) -> int:
    return int(re.findall(rf"(?i)\n{header}: (\d+)".encode(), head)[0])
