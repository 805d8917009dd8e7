"""Makes parts of a batch in other processes, since the generators hold Python's lock.

A pool from `multiprocessing` would run the user's script again in each worker, and would
pass every batch through one thread. Here each worker has a pipe, read straight into its
rows of the batch, and ends when that pipe closes, however its parent ended.
"""

import json
import os
import subprocess
import sys
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from serving.common.cores import cores
from serving.common.errors import UserError

Arrays = dict[str, np.ndarray]
Make = Callable[[Sequence[Any]], Arrays]

_START = f"import sys; sys.path.insert(0, sys.argv[1]); from {__name__} import serve; serve()"


def default_workers() -> int:
    """Leaves half the cores to the model. On fewer than four, a thread keeps up with it."""
    return min(cores() // 2, 16) if cores() >= 4 else 0


class Workers:
    """Shares each call of a generator's `make` among processes, started on first use.

    Args:
        count: How many processes.
        recipe: The arguments of `open_generated`, as JSON values.
        make: The same function in this process, which tells the arrays' shapes.
    """

    def __init__(self, count: int, recipe: dict[str, Any], make: Make) -> None:
        self._count, self._recipe, self._make = count, recipe, make
        self._processes: list[subprocess.Popen[bytes]] = []
        self._template: Arrays = {}
        self._threads, self._lock = ThreadPoolExecutor(count), Lock()
        weakref.finalize(self, _stop, self._processes)

    def make(self, requests: Sequence[Any]) -> Arrays:
        with self._lock:
            if not self._processes:
                self._start(requests[0])
            out = {
                name: np.empty((len(requests), *like.shape[1:]), like.dtype)
                for name, like in self._template.items()
            }

            def fill(process: subprocess.Popen[bytes], rows: tuple[int, int]) -> bool:
                part = slice(*rows)
                return _ask(process, requests[part], [array[part] for array in out.values()])

            bounds = [len(requests) * i // self._count for i in range(self._count + 1)]
            try:
                if not all(list(self._threads.map(fill, self._processes, pairwise(bounds)))):
                    raise UserError(
                        "a process that generates puzzles has died, perhaps for lack of memory; "
                        "run again with fewer workers"
                    )
            except BaseException:
                _stop(self._processes)  # what is left in the pipes must not reach a later batch
                raise
            return out

    def _start(self, request: Any) -> None:
        self._template = self._make([request])
        root = str(Path(__file__).resolve().parents[2])
        for _ in range(self._count):
            # In its own session a worker outlives Ctrl-C, until its parent has saved.
            process = subprocess.Popen(
                [sys.executable, "-c", _START, root, json.dumps(self._recipe)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
                start_new_session=True,
            )
            self._processes.append(process)


def _ask(process: Any, requests: Sequence[Any], arrays: Sequence[np.ndarray]) -> bool:
    if not requests:
        return True
    try:
        process.stdin.write(json.dumps(requests).encode() + b"\n")
        process.stdin.flush()
    except BrokenPipeError:
        return False
    return all(process.stdout.readinto(array.data.cast("B")) == array.nbytes for array in arrays)


def _stop(processes: list[Any]) -> None:
    while processes:
        process = processes.pop()
        process.kill()
        process.wait()
        with suppress(BrokenPipeError):
            process.stdin.close()
        process.stdout.close()


def serve() -> None:
    """A worker's life: answers each line of requests with the bytes of the arrays."""
    from training.data.generated import open_generated

    source = open_generated(**json.loads(sys.argv[2]))
    with suppress(BrokenPipeError), os.fdopen(sys.stdout.fileno(), "wb", closefd=False) as pipe:
        for line in sys.stdin:
            for array in source.make(json.loads(line)).values():
                pipe.write(np.ascontiguousarray(array).data)
            pipe.flush()
