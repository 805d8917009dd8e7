"""Keeps several workers running on one port.

uvicorn's own supervisor neither reports why a worker could not start, nor bounds the time to stop.
"""

import multiprocessing
import os
import signal
import socket
import tempfile
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from types import FrameType

from prometheus_client import multiprocess

from serving.common import cli
from serving.common.errors import UserError
from serving.http.metrics import SHARED_FOLDER_VARIABLE
from serving.http.options import Options
from serving.http.worker import Announce, run_worker

_POLL_SECONDS = 0.2
_RESTART_SECONDS = 1


class _Worker:
    """A worker's process, as its supervisor sees it."""

    def __init__(self, options: Options, listener: socket.socket, number: int) -> None:
        context = multiprocessing.get_context("spawn")
        self._news, their_end = context.Pipe()
        self.process = context.Process(target=_work, args=(options, listener, number, their_end))
        self.process.start()
        their_end.close()

    def has_news(self) -> bool:
        return self._news.poll(_POLL_SECONDS)

    def models(self) -> list[str]:
        """Waits until it serves, and returns the names of its models."""
        try:
            news = self._news.recv()
        except EOFError:
            raise UserError("a worker ended while starting; try fewer --workers") from None
        if isinstance(news, UserError):
            raise news
        return news

    def cause_of_end(self) -> str:
        with suppress(EOFError, OSError):
            if self._news.poll() and isinstance(news := self._news.recv(), UserError):
                return f"could not start ({news})"
        return f"ended with status {self.process.exitcode}"

    def send(self, number: signal.Signals) -> None:
        if self.process.pid and self.process.is_alive():
            os.kill(self.process.pid, number)


def supervise(options: Options, listener: socket.socket, announce: Announce) -> None:
    """Runs the workers until SIGTERM or Ctrl-C, and replaces any that ends before that."""
    signals: list[int] = []
    workers: list[_Worker] = []

    def note_signal(number: int, frame: FrameType | None) -> None:
        signals.append(number)

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, note_signal)
    with tempfile.TemporaryDirectory(prefix="serving-metrics-") as folder:
        os.environ[SHARED_FOLDER_VARIABLE] = folder
        try:
            workers.extend(_Worker(options, listener, place) for place in range(options.workers))
            for worker in workers:
                while not (signals or worker.has_news()):
                    continue
                if signals:
                    return
                names = worker.models()
            announce(names)
            while not signals:
                _replace_ended(workers, options, listener, signals)
        finally:
            listener.close()
            _stop(workers, options.stop_seconds, signals)


def _replace_ended(
    workers: list[_Worker], options: Options, listener: socket.socket, signals: list[int]
) -> None:
    wait([worker.process.sentinel for worker in workers], _POLL_SECONDS)
    for place, worker in enumerate(workers):
        if not worker.process.is_alive() and not signals:
            cli.note(f"warning: worker {place} {worker.cause_of_end()}; starting another")
            multiprocess.mark_process_dead(worker.process.pid)
            time.sleep(_RESTART_SECONDS)
            workers[place] = _Worker(options, listener, place)


def _stop(workers: list[_Worker], seconds: int, signals: list[int]) -> None:
    deadline = time.monotonic() + seconds - 2 * _POLL_SECONDS
    for worker in workers:
        worker.send(signal.SIGTERM)
    while time.monotonic() < deadline:
        running = [worker for worker in workers if worker.process.is_alive()]
        if not running:
            return
        if len(signals) > 1:
            signals.pop()
            for worker in running:
                worker.send(signal.SIGINT)
        wait([worker.process.sentinel for worker in running], _POLL_SECONDS)
    for worker in workers:
        worker.send(signal.SIGKILL)


def _work(options: Options, listener: socket.socket, number: int, news: Connection) -> None:
    """What a worker's process runs."""

    def stop_with_supervisor() -> None:
        wait([news])  # The supervisor never writes, so this returns when it is gone.
        os.kill(os.getpid(), signal.SIGTERM)

    # Ctrl-C then reaches the supervisor alone, which passes it on in order.
    os.setpgrp()
    threading.Thread(target=stop_with_supervisor, daemon=True).start()
    try:
        run_worker(options, listener, news.send, quiet=number > 0)
    except UserError as error:
        news.send(error)
