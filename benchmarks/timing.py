"""Times alternatives in turns, so that a slow spell of the machine hits them all."""

import statistics
import time
from collections.abc import Callable, Mapping


def median_seconds(cases: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Returns each case's median time for one call, after two calls to warm up."""
    times: dict[str, list[float]] = {name: [] for name in cases}
    for _ in range(2 + rounds):
        for name, call in cases.items():
            started = time.perf_counter()
            call()
            times[name].append(time.perf_counter() - started)
    return {name: statistics.median(values[2:]) for name, values in times.items()}
