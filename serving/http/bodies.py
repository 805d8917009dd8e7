"""Request bodies within their limits, and JSON in and out."""

import asyncio
import io
import json
import zlib
from collections.abc import AsyncIterator, Callable, Mapping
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
_WINDOW_BITS = {"gzip": 31, "x-gzip": 31, "deflate": 15}


def to_json(content: Any) -> bytes:
    """ASCII, so that any text can be sent back. NaN is bare, as TF Serving writes it."""
    return json.dumps(content, separators=(",", ":")).encode()


class Json(JSONResponse):
    render = staticmethod(to_json)


def refusal(status: int, cause: str, headers: Mapping[str, str] | None = None) -> Json:
    """Like any response, it is an ASGI app, and so can be all that a route does."""
    return Json({"error": cause}, status, headers)


def check_headers(headers: Headers) -> str:
    """Refuses what is known to fail before a byte of the body is read, and returns its encoding."""
    _check_size(int(headers.get("content-length", 0)))
    encoding = headers.get("content-encoding", "").lower().replace("identity", "")
    if encoding and encoding not in _WINDOW_BITS:
        raise HTTPException(415, f"cannot decode {encoding[:40]!r}; send gzip, deflate or plain")
    return encoding


async def read(request: Request, hold: Callable[[int], None]) -> bytes:
    """Returns the body as sent, and tells `hold` the size of each piece as it comes."""
    body = io.BytesIO()  # Joining the pieces at the end would hold up the event loop.
    try:
        async with asyncio.timeout(UPLOAD_SECONDS):
            async for piece in request.stream():
                _check_size(body.tell() + len(piece))
                hold(len(piece))
                body.write(piece)
    except TimeoutError as error:
        cause = f"the body took over {UPLOAD_SECONDS} seconds to arrive"
        raise HTTPException(408, cause, {"Connection": "close"}) from error
    except ClientDisconnect as error:
        raise HTTPException(HUNG_UP, "the connection closed before the body's end") from error
    return body.getvalue()


@asynccontextmanager
async def until_hung_up(request: Request) -> AsyncIterator[None]:
    """Cancels the work within if the client leaves. The body must have been read."""

    async def watch() -> None:
        await request.receive()  # After the body, the only message is that the client has left.
        limit.reschedule(0)

    try:
        async with asyncio.timeout(None) as limit:
            watcher = asyncio.create_task(watch())
            try:
                yield
            finally:
                watcher.cancel()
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


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise HTTPException(413, f"the body is over {MAX_BYTES // 2**20} MB; send less at a time")
