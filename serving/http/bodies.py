"""Request bodies within their limits, and JSON in and out."""

import asyncio
import json
import zlib
from collections.abc import Callable
from typing import Any

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse

from serving.common.errors import UserError

#: The largest body, both as sent and once decompressed.
MAX_BYTES = 64 * 2**20
UPLOAD_SECONDS = 120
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


async def read(request: Request, hold: Callable[[int], None]) -> bytes:
    """Returns the body as sent, and tells `hold` the size of each piece as it comes."""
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
        raise UserError("the connection closed before the body's end") from error
    return b"".join(pieces)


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
