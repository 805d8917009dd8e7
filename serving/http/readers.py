"""Processes that decode requests.

Parsing JSON and searching pictures hold Python's interpreter lock, so in a thread they would
still keep the event loop, and with it the health routes, waiting. A process can also be ended
when nobody wants its result any more. `anyio.to_process` would copy each body on the event loop,
and has one pool, with one priority, for uploads and tensors alike.
"""

import asyncio
import multiprocessing
import os
import signal
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from starlette.exceptions import HTTPException

from serving.common.errors import UserError

T = TypeVar("T")


class Readers:
    """Up to `count` processes, each started when first needed and given one job at a time.

    Args:
        count: Few, since one body of JSON or one picture can unfold to a gigabyte.
        niceness: How far the processes stand back when the cores are busy.
    """

    def __init__(self, count: int, niceness: int = 0) -> None:
        self._niceness = niceness
        self._places = asyncio.Semaphore(count)
        self._idle: list[_Reader] = []
        self._couriers = ThreadPoolExecutor(count, "courier")

    async def run(self, work: Callable[..., T], *arguments: Any, body: bytes | None = None) -> T:
        """Returns `work(body, *arguments)`, or `work(*arguments)` if there is no body.

        `work` must be picklable. Cancelling drops the job, even once it has begun.
        """
        async with self._places:
            self._idle = [reader for reader in self._idle if reader.process.is_alive()]
            reader = self._idle.pop() if self._idle else _Reader(self._niceness)
            try:
                call = self._couriers.submit(reader.call, work, arguments, body)
                result, error = await asyncio.wrap_future(call)
            except asyncio.CancelledError:
                reader.process.kill()
                raise
            except (EOFError, OSError):
                reader.process.kill()
                cause = "the process that read this request ended; try again, or send less"
                raise HTTPException(503, cause, {"Retry-After": "1"}) from None
            self._idle.append(reader)
        if error:
            raise error
        return result

    def close(self) -> None:
        """Ends the idle processes. The busy ones end as their jobs are cancelled."""
        for reader in self._idle:
            reader.process.kill()
        self._couriers.shutdown()


class _Reader:
    def __init__(self, niceness: int) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, their_end = context.Pipe()
        self.process = context.Process(target=_read, args=(their_end, niceness))
        self.process.start()
        their_end.close()

    def call(self, work: Callable, arguments: tuple, body: bytes | None) -> tuple[Any, Any]:
        self._pipe.send((work, arguments, body is not None))
        if body is not None:
            self._pipe.send_bytes(body)  # Sent apart, it is not copied while the lock is held.
        return self._pipe.recv()


def _read(pipe: Connection, niceness: int) -> None:
    """What a reader's process runs, until its worker is gone."""
    # A terminal or a service manager signals every process, but jobs in flight must finish.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if hasattr(os, "nice"):
        os.nice(niceness)
    with suppress(EOFError, OSError):
        while True:
            pipe.send(_next_outcome(pipe))


def _next_outcome(pipe: Connection) -> tuple[Any, Exception | None]:
    work, arguments, has_body = pipe.recv()
    if has_body:
        arguments = (pipe.recv_bytes(), *arguments)
    try:
        return work(*arguments), None
    except UserError as error:
        return None, UserError(str(error))
    except MemoryError:
        return None, UserError("the request takes more memory than there is; send less at a time")
    except Exception:
        return None, RuntimeError(traceback.format_exc())
