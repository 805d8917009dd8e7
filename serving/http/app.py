"""Puts the routes together behind the token, the metrics and one form of error."""

import asyncio
from functools import partial
from pathlib import Path

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from serving.common.errors import UserError
from serving.http import open_inference, score, tf_serving
from serving.http.access_log import AccessLog
from serving.http.bodies import Json
from serving.http.middleware import Guarded, Recorded, RefusalsDelivered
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


def build_app(service: Service, token: str | None = None, log: AccessLog | None = None) -> ASGIApp:
    """With a token, only the health routes and the page's own files are open to all."""
    page = [_file_route(file) for file in PAGE.iterdir() if file.suffix in _TYPES]
    middleware = [Middleware(RefusalsDelivered)]
    if token:
        public = {*open_inference.HEALTH, *(route.path for route in page)}
        middleware.append(Middleware(Guarded, token, public))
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
    return Recorded(app, service.metrics, log or AccessLog())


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
