"""What `/metrics` reports. No label comes from a request, so their number is bounded."""

import os
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from serving.http.repository import Repository

#: Where this names a folder, prometheus_client keeps each worker's counts in files there.
SHARED_FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 30)


class Metrics:
    """One worker's counts. Its `registry` reports the sums over all workers."""

    def __init__(self, repository: Repository) -> None:
        registry = CollectorRegistry()

        def histogram(name: str, about: str, label: str, buckets: tuple = _SECONDS) -> Histogram:
            return Histogram(f"serving_{name}", about, [label], buckets=buckets, registry=registry)

        self.requests = Counter("serving_requests", "Replies", ["route", "code"], registry=registry)
        self.request_seconds = histogram("request_seconds", "From headers to reply", "route")
        self.queue_seconds = histogram("queue_seconds", "A request's wait for the model", "model")
        self.compute_seconds = histogram("compute_seconds", "A batch's time in the model", "model")
        self.batch_size = histogram("batch_size", "Puzzles a batch", "model", (1, 2, 4, 8, 32, 128))
        self.queue_length = Gauge(
            "serving_queue_length",
            "Admitted requests",
            registry=registry,
            multiprocess_mode="livesum",
        )
        if SHARED_FOLDER_VARIABLE in os.environ:
            self.registry = CollectorRegistry()
            MultiProcessCollector(self.registry)
        else:
            self.registry = registry
            ProcessCollector(registry=registry)
        self.registry.register(_Versions(repository))


class _Versions(Collector):
    def __init__(self, repository: Repository) -> None:
        self._repository = repository

    def collect(self) -> Iterator[GaugeMetricFamily]:
        about = "1 if a version folder's present files loaded, else 0"
        loaded = GaugeMetricFamily("serving_model_loaded", about, labels=["model", "version"])
        for name, number, version in self._repository.all_versions():
            loaded.add_metric([name, str(number)], not version.error)
        yield loaded
