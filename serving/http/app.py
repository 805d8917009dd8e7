"""Puts the routes together behind the token, the metrics and one form of error."""

import asyncio
import hmac
from contextlib import suppress
from functools import partial
from pathlib import Path

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from serving.common.errors import UserError
from serving.http import open_inference, score, tf_serving
from serving.http.bodies import Json
from serving.http.monitoring import recorded
from serving.http.service import Service, service_of

PAGE = Path(__file__).with_name("page")
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".json": "application/json",
    ".png": "image/png",
}
_PAGE_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data: blob:; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
}
_LINGER_SECONDS = 5


def build_app(service: Service, token: str | None = None) -> ASGIApp:
    """With a token, only the health routes and the page's own files are open to all."""
    page = [_file_route(file) for file in PAGE.iterdir() if file.suffix in _TYPES]
    middleware = [Middleware(_delivering_refusals)]
    if token:
        public = {*open_inference.HEALTH, *(route.path for route in page)}
        middleware.append(Middleware(_guarded, token, public))
    app = Starlette(
        routes=[
            *open_inference.routes(),
            *tf_serving.routes(),
            Route("/score", score.score, methods=["POST"]),
            Route("/preview", score.preview, methods=["POST"]),
            Route("/models", score.solvers),
            Route("/metrics", _metrics),
            *page,
        ],
        middleware=middleware,
        exception_handlers={UserError: _refusal, HTTPException: _refusal, 500: _failure},
    )
    app.router.redirect_slashes = False
    app.state.service = service
    return recorded(app, service.metrics, service.log)


def _file_route(file: Path) -> Route:
    """Reads the file now, so that no request leads to the disk."""

    async def send(content: bytes, request: Request) -> Response:
        return Response(content, headers=_PAGE_HEADERS, media_type=_TYPES[file.suffix])

    path = "/" if file.name == "index.html" else f"/{file.name}"
    return Route(path, partial(send, file.read_bytes()))


async def _metrics(request: Request) -> Response:
    content = await asyncio.to_thread(generate_latest, service_of(request).metrics.registry)
    return Response(content, media_type=CONTENT_TYPE_LATEST)


async def _refusal(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return Json({"error": error.detail}, error.status_code, error.headers)
    return Json({"error": str(error)[:2000]}, 400)


async def _failure(request: Request, error: Exception) -> Response:
    return Json({"error": "the server failed; its standard error has the cause"}, 500)


def _guarded(app: ASGIApp, token: str, public: set[str]) -> ASGIApp:
    """Asks for the bearer token on all but the `public` paths."""
    cause = {"error": "the token is missing or wrong; send Authorization: Bearer TOKEN"}

    async def middleware(scope: Scope, receive: Receive, send: Send) -> None:
        scheme, _, given = Headers(scope=scope).get("authorization", "").partition(" ")
        known = hmac.compare_digest(given.strip().encode(), token.encode())
        if scope["path"] in public or (scheme.lower() == "bearer" and known):
            await app(scope, receive, send)
        else:
            await Json(cause, 401, {"WWW-Authenticate": "Bearer"})(scope, receive, send)

    return middleware


def _delivering_refusals(app: ASGIApp) -> ASGIApp:
    """Sees that a client gets its refusal, and not a reset connection or a 500."""

    async def middleware(scope: Scope, receive: Receive, send: Send) -> None:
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
            await app(scope, read, write)
        except asyncio.CancelledError:
            if not started:
                await Json({"error": "the server is stopping; try again"}, 503)(scope, read, send)

    return middleware
