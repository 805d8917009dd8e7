"""Puts the routes together behind the token, the metrics and one form of error."""

from functools import partial
from pathlib import Path

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from serving.common.errors import UserError
from serving.http import open_inference, score, tf_serving
from serving.http.bodies import Json
from serving.http.middleware import Courteous, Guarded, Measured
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
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}


def build_app(service: Service, token: str | None = None) -> Starlette:
    """With a token, only the health routes and the page's own files are open to all."""
    page = [_file_route(file) for file in PAGE.iterdir() if file.suffix in _TYPES]
    middleware = [Middleware(Measured, service.metrics), Middleware(Courteous)]
    if token:
        public = {*open_inference.HEALTH, *(route.path for route in page)}
        middleware.append(Middleware(Guarded, token, public))
    app = Starlette(
        routes=[
            *open_inference.routes(),
            *tf_serving.routes(),
            Route("/score", score.score, methods=["POST"]),
            Route("/models", score.solvers),
            Route("/metrics", _metrics),
            *page,
        ],
        middleware=middleware,
        exception_handlers={UserError: _refusal, HTTPException: _refusal},
    )
    app.router.redirect_slashes = False
    app.state.service = service
    return app


def _file_route(file: Path) -> Route:
    """Reads the file now, so that no request leads to the disk."""

    async def send(content: bytes, request: Request) -> Response:
        return Response(content, headers=_PAGE_HEADERS, media_type=_TYPES[file.suffix])

    path = "/" if file.name == "index.html" else f"/{file.name}"
    return Route(path, partial(send, file.read_bytes()))


async def _metrics(request: Request) -> Response:
    content = generate_latest(service_of(request).metrics.registry)
    return Response(content, media_type=CONTENT_TYPE_LATEST)


async def _refusal(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return Json({"error": error.detail}, error.status_code, error.headers)
    return Json({"error": str(error)[:2000]}, 400)
