"""Request bodies within their limits, and JSON in and out."""

import asyncio
import json
import zlib
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse

from serving.common.errors import UserError

#: The largest body, both as sent and once decompressed.
MAX_BYTES = 64 * 2**20
UPLOAD_SECONDS = 120
#: The status that logs and metrics give a request whose client left, as nginx does.
HUNG_UP = 499
#: Most requests are answered sooner than this, and are spared the cost of watching their client.
_UNWATCHED_SECONDS = 0.05
_WINDOW_BITS = {"gzip": 31, "x-gzip": 31, "deflate": 15}


class Json(JSONResponse):
    """ASCII, so that any text can be sent back. NaN is bare, as TF Serving writes it."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content, separators=(",", ":")).encode()


def check_headers(headers: Headers) -> None:
    """Refuses what is known to fail before a byte of the body is read."""
    _check_size(int(headers.get("content-length", 0)))
    if (encoding := encoding_of(headers)) and encoding not in _WINDOW_BITS:
        raise HTTPException(415, f"cannot decode {encoding[:40]!r}; send gzip, deflate or plain")


def encoding_of(headers: Headers) -> str:
    return headers.get("content-encoding", "").lower().replace("identity", "")


async def read(request: Request, hold: Callable[[int], None]) -> list[bytes]:
    """Returns the pieces of the body as sent, and tells `hold` the size of each as it comes."""
    pieces, size = [], 0
    try:
        async with asyncio.timeout(UPLOAD_SECONDS):
            async for piece in request.stream():
                _check_size(size := size + len(piece))
                hold(len(piece))
                pieces.append(piece)
    except TimeoutError as error:
        cause = f"the body took over {UPLOAD_SECONDS} seconds to arrive"
        raise HTTPException(408, cause, {"Connection": "close"}) from error
    except ClientDisconnect as error:
        raise HTTPException(HUNG_UP, "the connection closed before the body's end") from error
    return pieces


@asynccontextmanager
async def until_hung_up(request: Request) -> AsyncIterator[None]:
    """Cancels the work within if the client leaves. The body must have been read."""

    pending: asyncio.TimerHandle | asyncio.Task

    async def watch() -> None:
        await request.receive()  # After the body, the only message is that the client has left.
        limit.reschedule(0)

    def start_watching() -> None:
        nonlocal pending
        pending = asyncio.create_task(watch())

    try:
        async with asyncio.timeout(None) as limit:
            pending = asyncio.get_running_loop().call_later(_UNWATCHED_SECONDS, start_watching)
            try:
                yield
            finally:
                pending.cancel()
    except TimeoutError as error:
        raise HTTPException(HUNG_UP, "the connection closed before the reply") from error


def inflate(body: bytes, encoding: str) -> bytes:
    stream = zlib.decompressobj(_WINDOW_BITS[encoding])
    try:
        plain = stream.decompress(body, MAX_BYTES + 1)
    except zlib.error as error:
        raise UserError(f"the body is not {encoding} data ({error})") from error
    _check_size(len(plain))
    if not stream.eof or stream.unused_data:
        raise UserError(f"the body is not one whole {encoding} stream")
    return plain


def json_object(text: bytes) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UserError(f"the body is not valid JSON: {error}") from error
    if not isinstance(value, dict):
        raise UserError("the body must be a JSON object")
    return value


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise HTTPException(413, f"the body is over {MAX_BYTES // 2**20} MB; send less at a time")
