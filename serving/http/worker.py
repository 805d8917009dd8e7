"""The process or processes that answer on the port, and stop without dropping a request."""

import asyncio
import gc
import multiprocessing
import os
import signal
import socket
import tempfile
import threading
import time
from argparse import Namespace
from collections.abc import Callable
from contextlib import closing, suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from types import FrameType
from typing import Any

import uvicorn
from prometheus_client import multiprocess
from uvicorn.protocols.http.h11_impl import H11Protocol

from serving.common import cli
from serving.common.errors import UserError
from serving.http.app import build_app
from serving.http.monitoring import SHARED_FOLDER_VARIABLE
from serving.http.repository import Repository
from serving.http.service import Service

#: How long a connection may go without a whole request's headers. Proxies wait for 60.
IDLE_SECONDS = 75
_POLL_SECONDS, _RESTART_SECONDS = 0.2, 1
#: Is given the names of the models, once requests are being taken.
Announce = Callable[[list[str]], None]


class Worker(uvicorn.Server):
    """Serves until SIGTERM or Ctrl-C. A `quiet` one leaves news of the models to another."""

    def __init__(self, flags: Namespace, announce: Announce, quiet: bool = False) -> None:
        self._flags, self._announce = flags, announce
        repository = Repository(flags.models, flags.provider, quiet)
        self._service = Service(repository, flags.queue, flags.threads, flags.access_log)
        config = uvicorn.Config(
            build_app(self._service, flags.token),
            http=_Connection,
            ws="none",
            lifespan="off",
            log_level="error",
            access_log=False,
            server_header=False,
            timeout_keep_alive=IDLE_SECONDS,
            # The last two seconds are for refusing the requests that are left, and for leaving.
            timeout_graceful_shutdown=flags.stop_seconds - 2,
        )
        super().__init__(config)

    def run(self, sockets: list[socket.socket] | None = None) -> None:
        with closing(self._service):
            super().run(sockets)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        # What is loaded by now stays, so no search for garbage need hold up requests over it.
        gc.freeze()
        self._announce(self._service.repository.names())

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # A model that is running or loading cannot be interrupted, and may outlast the promise.
        deadline = threading.Timer(self._flags.stop_seconds - 0.75, _leave_now)
        deadline.daemon = True
        deadline.start()
        await super().shutdown(sockets)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Drains, and then ends with status 0. A second signal does not wait."""
        # One of several workers may get a signal both from the terminal and from its
        # supervisor, which asks for haste with SIGINT only after it has sent SIGTERM.
        hurried = self._flags.workers == 1 or sig == signal.SIGINT
        self.force_exit |= self.should_exit and hurried
        self.should_exit = self._service.draining = True


def _leave_now() -> None:
    for reader in multiprocessing.active_children():
        reader.kill()
    os._exit(0)


class _Connection(H11Protocol):
    """Closes itself if its next request's headers do not arrive within the keep-alive time.

    uvicorn starts its own timer only after a reply, and any byte stops it. httptools is a little
    faster than h11, but takes headers of any size, and drops the body if a client offers HTTP/2.
    """

    _deadline: asyncio.TimerHandle

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._await_headers()

    def on_response_complete(self) -> None:
        self._deadline.cancel()
        self._await_headers()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._deadline.cancel()
        super().connection_lost(exc)

    def _await_headers(self) -> None:
        def close_unless_begun(last: Any) -> None:
            if self.cycle is last:
                self.transport.close()

        self._deadline = self.loop.call_later(IDLE_SECONDS, close_unless_begun, self.cycle)


class Supervisor:
    """Runs the workers until SIGTERM or Ctrl-C, and replaces any that ends before that.

    uvicorn's own neither reports why a worker could not start, nor bounds the time to stop.
    """

    def __init__(self, flags: Namespace, listener: socket.socket) -> None:
        self._flags, self._listener, self._stopping = flags, listener, False
        self._workers: dict[int, BaseProcess] = {}
        #: Each worker sends the names of its models once it serves, or else its `UserError`.
        self._news: dict[int, Connection] = {}

    def run(self, announce: Announce) -> None:
        signal.signal(signal.SIGTERM, self._on_signal)
        signal.signal(signal.SIGINT, self._on_signal)
        with tempfile.TemporaryDirectory(prefix="serving-metrics-") as folder:
            os.environ[SHARED_FOLDER_VARIABLE] = folder
            try:
                for number in range(self._flags.workers):
                    self._start(number)
                names = [self._wait_for_models(news) for news in self._news.values()]
                if not self._stopping:
                    announce(names[0])
                while not self._stopping:
                    self._replace_ended()
            finally:
                self._stop()

    def _start(self, number: int) -> None:
        context = multiprocessing.get_context("spawn")
        self._news[number], their_end = context.Pipe()
        arguments = (self._flags, self._listener, number, their_end)
        self._workers[number] = context.Process(target=_work, args=arguments)
        self._workers[number].start()
        their_end.close()

    def _wait_for_models(self, news: Connection) -> list[str]:
        """A signal ends a worker that is still starting, and with it this wait."""
        try:
            outcome = [] if self._stopping else news.recv()
        except EOFError:
            if self._stopping:
                return []
            raise UserError("a worker ended while starting; try fewer --workers") from None
        if isinstance(outcome, UserError):
            raise outcome
        return outcome

    def _replace_ended(self) -> None:
        wait([worker.sentinel for worker in self._workers.values()], _POLL_SECONDS)
        for number, worker in self._workers.items():
            if worker.is_alive() or self._stopping:
                continue
            cause = f"ended with status {worker.exitcode}"
            with suppress(EOFError, OSError):
                if isinstance(outcome := self._news[number].recv(), UserError):
                    cause = f"could not start ({outcome})"
            cli.note(f"warning: worker {number} {cause}; starting another")
            multiprocess.mark_process_dead(worker.pid)
            time.sleep(_RESTART_SECONDS)
            self._start(number)

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        # SIGINT after SIGTERM tells the workers not to wait.
        self._signal_workers(signal.SIGINT if self._stopping else signal.SIGTERM)
        self._stopping = True

    def _stop(self) -> None:
        self._listener.close()
        deadline = time.monotonic() + self._flags.stop_seconds - 2 * _POLL_SECONDS
        self._signal_workers(signal.SIGTERM)
        for worker in self._workers.values():
            worker.join(max(0, deadline - time.monotonic()))
            worker.kill()

    def _signal_workers(self, number: signal.Signals) -> None:
        for worker in self._workers.values():
            if worker.pid and worker.is_alive():
                os.kill(worker.pid, number)


def _work(flags: Namespace, listener: socket.socket, number: int, news: Connection) -> None:
    """What a worker's process runs."""

    def stop_with_supervisor() -> None:
        wait([news])  # The supervisor never writes, so this returns when it is gone.
        os.kill(os.getpid(), signal.SIGTERM)

    # Ctrl-C then reaches the supervisor alone, which passes it on in order.
    os.setpgrp()
    threading.Thread(target=stop_with_supervisor, daemon=True).start()
    try:
        Worker(flags, news.send, quiet=number > 0).run([listener])
    except UserError as error:
        news.send(error)
