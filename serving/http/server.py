"""Starts the server, and stops it without dropping a request."""

import ipaddress
import logging
import socket
from contextlib import closing
from pathlib import Path
from types import FrameType

import uvicorn

from serving import model_folder
from serving.common import cli
from serving.common.cores import cores
from serving.common.errors import UserError
from serving.http.app import build_app
from serving.http.command import TOKEN_VARIABLE
from serving.http.repository import Repository
from serving.http.service import Service
from serving.runtimes import check_provider

_DRAIN_SECONDS = 30


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, service: Service, address: str) -> None:
        super().__init__(config)
        self._service, self._address = service, address

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        cli.note(f"Serving {', '.join(self._service.repository.names())} at {self._address}")

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Drains, and then ends with status 0. A second signal does not wait."""
        self.force_exit = self.should_exit
        self.should_exit = self._service.draining = True


def serve(
    models: Path | None,
    host: str,
    port: int,
    threads: int | None,
    provider: str,
    queue: int,
    token: str | None,
) -> None:
    """Serves until SIGTERM or Ctrl-C. The arguments are the command's flags."""
    check_provider(provider)
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # the client is told instead
    repository = Repository(models or model_folder.SHIPPED, provider)
    threads = threads or cores()
    with _bind(host, port) as listener, closing(Service(repository, queue, threads)) as service:
        address, port = listener.getsockname()[:2]
        if token is None and not ipaddress.ip_address(address).is_loopback:
            cli.note(
                f"warning: anyone who can reach {address} can use this server; "
                f"set {TOKEN_VARIABLE} to ask for a token"
            )
        config = uvicorn.Config(
            build_app(service, token),
            http="h11",  # unlike httptools, it bounds the size of the headers
            ws="none",
            lifespan="off",
            log_level="error",
            access_log=False,
            server_header=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=_DRAIN_SECONDS,
        )
        url = f"http://{f'[{address}]' if ':' in address else address}:{port}"
        _Server(config, service, url).run([listener])


def _bind(host: str, port: int) -> socket.socket:
    try:
        family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        raise UserError(
            f"cannot listen on {host}, port {port} ({error}); choose another --host or --port"
        ) from error
    # Connections inherit this. Without it, each reply waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
