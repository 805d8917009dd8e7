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
from pkgutil import resolve_name
from threading import Lock
from typing import Any

import numpy as np

from serving.common.cores import cores
from serving.common.errors import UserError
from training.data.source import Arrays, PuzzleRequest

Make = Callable[[Sequence[Any]], Arrays]

_START = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[1]); "
    f"from {__name__} import serve; serve()"
)


def default_workers(files: bool = False) -> int:
    """Returns how many threads decode files, or how many processes generate puzzles.

    Threads cost nothing while they wait, so files get every core. Generators leave half the
    cores to the model, and on fewer than four a single thread keeps up with it.
    """
    if files:
        return cores()
    return min(cores() // 2, 16) if cores() >= 4 else 0


class Workers:
    """Shares calls of a source's methods among processes, which start on first use.

    Args:
        count: How many processes. With 0, the caller does the work.
        source: The class that each of them opens.
        arguments: Those of its `open`, as JSON values.
    """

    def __init__(self, count: int, source: type, arguments: dict[str, Any]) -> None:
        name = f"{source.__module__}:{source.__qualname__}"
        # Another process cannot find a class that is defined in a script or in a function.
        self.count = 0 if name.startswith("__main__:") or "<locals>" in name else count
        self._recipe = name, arguments
        self._processes: list[subprocess.Popen[bytes]] = []
        #: One puzzle from each method, which tells the shapes of its arrays.
        self._samples: dict[str, Arrays] = {}
        self._threads, self._lock = ThreadPoolExecutor(max(count, 1)), Lock()
        weakref.finalize(self, _stop, self._processes)

    def share(self, method: Make, requests: Sequence[Any]) -> Arrays:
        """Returns `method(requests)`, where `method` is bound to a source like the workers' own."""
        if not self.count:
            return method(requests)
        name = method.__name__
        with self._lock:
            if not self._processes:
                self._start()
            if name not in self._samples:
                self._samples[name] = method(requests[:1])
            out = {
                key: np.empty((len(requests), *like.shape[1:]), like.dtype)
                for key, like in self._samples[name].items()
            }

            def fill(process: subprocess.Popen[bytes], rows: tuple[int, int]) -> bool:
                part = slice(*rows)
                return _ask(process, name, requests[part], [array[part] for array in out.values()])

            bounds = [len(requests) * i // self.count for i in range(self.count + 1)]
            try:
                if not all(list(self._threads.map(fill, self._processes, pairwise(bounds)))):
                    raise UserError(
                        "a process that generates puzzles has died, perhaps for lack of memory; "
                        "run again with fewer workers"
                    )
            except BaseException:
                self.close()  # what is left in the pipes must not reach a later batch
                raise
            return out

    def close(self) -> None:
        """Ends the processes. A later call starts new ones."""
        _stop(self._processes)

    def _start(self) -> None:
        search_path = [str(Path(__file__).resolve().parents[2]), *map(str, sys.path)]
        for _ in range(self.count):
            # In its own session a worker outlives Ctrl-C, until its parent has saved.
            process = subprocess.Popen(
                [sys.executable, "-c", _START, json.dumps(search_path), json.dumps(self._recipe)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env={**os.environ, "OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"},
                pipesize=2**18,  # fewer turns at the lock, well within what Linux allows a user
                start_new_session=True,
            )
            self._processes.append(process)


def _ask(process: Any, method: str, requests: Sequence[Any], arrays: Sequence[np.ndarray]) -> bool:
    if not requests:
        return True
    try:
        process.stdin.write(json.dumps([method, requests]).encode() + b"\n")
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
    # Whatever a family's own code prints must stay out of the pipe.
    pipe, sys.stdout = os.fdopen(sys.stdout.fileno(), "wb", closefd=False), sys.stderr
    name, arguments = json.loads(sys.argv[2])
    source = resolve_name(name).open(**arguments)
    with suppress(BrokenPipeError), pipe:
        for line in sys.stdin:
            method, requests = json.loads(line)
            arrays = getattr(source, method)([PuzzleRequest(*request) for request in requests])
            for array in arrays.values():
                pipe.write(np.ascontiguousarray(array).data)
            pipe.flush()
