"""One process that answers requests, and stops without dropping one."""

import gc
import multiprocessing
import os
import signal
import socket
import threading
from collections.abc import Callable
from contextlib import closing
from types import FrameType

import uvicorn

from serving.http.access_log import AccessLog
from serving.http.app import build_app
from serving.http.options import Options
from serving.http.repository import Repository
from serving.http.service import Service

#: How long a connection may go without a whole request's headers. Proxies wait for 60.
IDLE_SECONDS = 75
#: Is given the names of the models, once requests are being taken.
Announce = Callable[[list[str]], None]


def run_worker(
    options: Options, listener: socket.socket, announce: Announce, quiet: bool = False
) -> None:
    """Serves until SIGTERM or Ctrl-C. A `quiet` worker leaves news of the models to another."""
    repository = Repository(options.models, options.provider, quiet)
    with (
        closing(AccessLog(options.access_log)) as log,
        closing(Service(repository, options.queue, options.threads)) as service,
    ):
        config = uvicorn.Config(
            build_app(service, options.token, log),
            http="serving.http.connections:Connection",
            ws="none",
            lifespan="off",
            log_level="error",
            access_log=False,
            server_header=False,
            timeout_keep_alive=IDLE_SECONDS,
            # The last two seconds are for refusing the requests that are left, and for leaving.
            timeout_graceful_shutdown=options.stop_seconds - 2,
        )
        _Server(config, service, options, announce).run([listener])


class _Server(uvicorn.Server):
    def __init__(
        self, config: uvicorn.Config, service: Service, options: Options, announce: Announce
    ) -> None:
        super().__init__(config)
        self._service, self._options, self._announce = service, options, announce

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        # What is loaded by now stays, so no search for garbage need hold up requests over it.
        gc.freeze()
        self._announce(self._service.repository.names())

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # A model that is running or loading cannot be interrupted, and may outlast the promise.
        deadline = threading.Timer(self._options.stop_seconds - 0.75, _leave_now)
        deadline.daemon = True
        deadline.start()
        await super().shutdown(sockets)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Drains, and then ends with status 0. A second signal does not wait."""
        # One of several workers may get a signal both from the terminal and from its
        # supervisor, which asks for haste with SIGINT only after it has sent SIGTERM.
        hurried = self._options.workers == 1 or sig == signal.SIGINT
        self.force_exit = self.should_exit and hurried
        self.should_exit = self._service.draining = True


def _leave_now() -> None:
    for reader in multiprocessing.active_children():
        reader.kill()
    os._exit(0)
