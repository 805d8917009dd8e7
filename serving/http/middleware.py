"""What every request passes through on its way to a route."""

import asyncio
import hmac
import re
import secrets
import time
from contextlib import suppress
from urllib.parse import quote

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from serving.http.access_log import AccessLog, Visit
from serving.http.bodies import Json
from serving.http.metrics import Metrics
from serving.http.signature import NAME_HEADER, VERSION_HEADER

_LINGER_SECONDS = 5
_ID_HEADER = b"x-request-id"
#: A client's own id is kept only if it cannot break a header or a line of the log.
_USABLE_ID = re.compile(rb"[A-Za-z0-9_.:;=+/@|-]{1,128}")


class RefusalsDelivered:
    """Sees that a client gets its refusal, and not a reset connection or a 500."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        unread = Headers(scope=scope).get("connection", "").lower() == "close"
        started = False

        async def read() -> Message:
            nonlocal unread
            message = await receive()
            unread = unread and message.get("more_body", False)
            return message

        async def write(message: Message) -> None:
            nonlocal started
            started = True
            if unread and message["type"] == "http.response.body":
                # Closing on a client that is still sending would discard the reply.
                await send({**message, "more_body": True})
                with suppress(TimeoutError):
                    async with asyncio.timeout(_LINGER_SECONDS):
                        while unread:
                            await read()
                message = {"type": "http.response.body"}
            await send(message)

        try:
            await self._app(scope, read, write)
        except asyncio.CancelledError:
            if not started:
                await Json({"error": "the server is stopping; try again"}, 503)(scope, read, send)


class Guarded:
    """Asks for the bearer token on all but the `public` paths."""

    def __init__(self, app: ASGIApp, token: str, public: set[str]) -> None:
        self._app, self._token, self._public = app, token.encode(), public

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scheme, _, given = Headers(scope=scope).get("authorization", "").partition(" ")
        known = hmac.compare_digest(given.strip().encode(), self._token)
        if scope["path"] in self._public or (scheme.lower() == "bearer" and known):
            await self._app(scope, receive, send)
        else:
            cause = {"error": "the token is missing or wrong; send Authorization: Bearer TOKEN"}
            await Json(cause, 401, {"WWW-Authenticate": "Bearer"})(scope, receive, send)


class Recorded:
    """Gives each request an id, and counts, times and logs its reply."""

    def __init__(self, app: ASGIApp, metrics: Metrics, log: AccessLog) -> None:
        self._app, self._metrics, self._log = app, metrics, log

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()
        given = dict(scope["headers"]).get(_ID_HEADER, b"")
        request_id = given if _USABLE_ID.fullmatch(given) else secrets.token_hex(8).encode()

        async def recorded(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], (_ID_HEADER, request_id)]
                seconds = time.perf_counter() - started
                route = getattr(scope.get("route"), "path", "other")
                self._metrics.requests.labels(route, message["status"]).inc()
                self._metrics.request_seconds.labels(route).observe(seconds)
                if self._log.is_on:
                    self._log.add(_visit(request_id.decode(), scope, message, seconds))
            await send(message)

        await self._app(scope, receive, recorded)


def _visit(request_id: str, scope: Scope, reply: Message, seconds: float) -> Visit:
    headers = Headers(raw=reply["headers"])
    return Visit(
        request_id=request_id,
        client=quote(scope["client"][0][:100], safe=":") if scope.get("client") else None,
        method=scope["method"][:20],
        path=quote(scope["path"][:200], safe="/:"),
        status=reply["status"],
        seconds=seconds,
        model=headers.get(NAME_HEADER),
        version=headers.get(VERSION_HEADER),
    )
