"""Runs the waiting requests together."""

import threading
import time
from collections import deque
from concurrent.futures import Future
from dataclasses import dataclass, field

import numpy as np

from serving.common.errors import UserError
from serving.http.metrics import Metrics
from serving.http.model import BATCH, Model
from serving.runtimes import Outputs


@dataclass(eq=False)
class _Job:
    model: Model
    inputs: dict[str, np.ndarray]
    done: Future[Outputs] = field(default_factory=Future)
    since: float = field(default_factory=time.perf_counter)

    @property
    def rows(self) -> int:
        return len(self.inputs["context"]) if self.model.is_puzzle else 1

    def joins(self, other: "_Job") -> bool:
        """Only solvers promise that a row's result does not depend on the other rows."""
        if self.model is not other.model or not self.model.is_puzzle:
            return False
        return all(x.shape[1:] == other.inputs[name].shape[1:] for name, x in self.inputs.items())


class Batcher:
    """The one queue of all models. A request never waits for others to arrive.

    `Service` admits only so many requests, which bounds the queue. Each of the `threads` runs a
    batch of its own: for models this small, that is faster than sharing one batch among them.
    """

    def __init__(self, metrics: Metrics, threads: int = 1) -> None:
        self._metrics, self._closed = metrics, False
        self._waiting: deque[_Job] = deque()
        self._changed = threading.Condition()
        self._threads = [threading.Thread(target=self._work, daemon=True) for _ in range(threads)]
        for thread in self._threads:
            thread.start()

    def submit(self, model: Model, inputs: dict[str, np.ndarray]) -> Future[Outputs]:
        job = _Job(model, inputs)
        with self._changed:
            self._waiting.append(job)
            self._changed.notify()
        return job.done

    def close(self) -> None:
        """Returns once the queue is empty."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        for thread in self._threads:
            thread.join()

    def _work(self) -> None:
        while jobs := self._next_batch():
            if jobs := [job for job in jobs if job.done.set_running_or_notify_cancel()]:
                for job in jobs:
                    waited = time.perf_counter() - job.since
                    self._metrics.queue_seconds.labels(job.model.name).observe(waited)
                self._run(jobs)

    def _next_batch(self) -> list[_Job]:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closed)
            jobs = [self._waiting.popleft()] if self._waiting else []
            for job in list(self._waiting):
                if job.joins(jobs[0]) and sum(x.rows for x in jobs) + job.rows <= BATCH:
                    self._waiting.remove(job)
                    jobs.append(job)
            return jobs

    def _run(self, jobs: list[_Job]) -> None:
        model, inputs = jobs[0].model, jobs[0].inputs
        try:
            with self._metrics.compute_seconds.labels(model.name).time():
                if len(jobs) > 1:
                    inputs = {key: np.concatenate([x.inputs[key] for x in jobs]) for key in inputs}
                outputs = model.run(inputs)
        except Exception as error:  # ONNX Runtime's errors share no base class
            if len(jobs) == 1:
                jobs[0].done.set_exception(UserError(f"{model.name} refused the inputs: {error}"))
            else:
                for job in jobs:
                    self._run([job])
            return
        self._metrics.batch_size.labels(model.name).observe(sum(job.rows for job in jobs))
        if len(jobs) == 1:
            jobs[0].done.set_result(outputs)
            return
        start = 0
        for job in jobs:
            job.done.set_result({name: x[start : start + job.rows] for name, x in outputs.items()})
            start += job.rows
