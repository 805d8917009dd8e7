"""Puts the routes together behind the token, the metrics and one form of error."""

import asyncio
import hmac
from contextlib import suppress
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
from serving.http.bodies import refusal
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
    page = {  # It is read now, so that no request leads to the disk.
        f"/{x.name}".removesuffix("index.html"): Response(x.read_bytes(), 200, _PAGE_HEADERS, kind)
        for x in PAGE.iterdir()
        if (kind := _TYPES.get(x.suffix))
    }
    middleware = [Middleware(_delivering_refusals)]
    if token:
        middleware.append(Middleware(_guarded, token, {*open_inference.HEALTH, *page}))
    app = Starlette(
        routes=[
            *open_inference.routes(),
            *tf_serving.routes(),
            Route("/score", score.score, methods=["POST"]),
            Route("/preview", score.preview, methods=["POST"]),
            Route("/models", score.solvers),
            Route("/metrics", _metrics),
            *(Route(path, file, methods=["GET"]) for path, file in page.items()),
        ],
        middleware=middleware,
        exception_handlers=dict.fromkeys([UserError, HTTPException, 500], _on_error),
    )
    app.router.redirect_slashes = False
    app.state.service = service
    return recorded(app, service.metrics, service.log)


async def _metrics(request: Request) -> Response:
    content = await asyncio.to_thread(generate_latest, service_of(request).metrics.registry)
    return Response(content, media_type=CONTENT_TYPE_LATEST)


async def _on_error(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return refusal(error.status_code, error.detail, error.headers)
    if isinstance(error, UserError):
        return refusal(400, str(error)[:2000])
    return refusal(500, "the server failed; its standard error has the cause")


def _guarded(app: ASGIApp, token: str, public: set[str]) -> ASGIApp:
    """Asks for the bearer token on all but the `public` paths."""
    cause = "the token is missing or wrong; send Authorization: Bearer TOKEN"

    async def middleware(scope: Scope, receive: Receive, send: Send) -> None:
        scheme, _, given = Headers(scope=scope).get("authorization", "").partition(" ")
        known = hmac.compare_digest(given.strip().encode(), token.encode())
        if scope["path"] in public or (scheme.lower() == "bearer" and known):
            await app(scope, receive, send)
        else:
            await refusal(401, cause, {"WWW-Authenticate": "Bearer"})(scope, receive, send)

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
                await refusal(503, "the server is stopping; try again")(scope, read, send)

    return middleware
