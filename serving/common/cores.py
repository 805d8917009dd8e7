"""How much of the machine there is to use."""

import os
from pathlib import Path

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def cores() -> int:
    """Returns how many cores this process may use, under `taskset` or `docker run --cpus` too."""
    from joblib import cpu_count

    return cpu_count()


def memory() -> int:
    """Returns the bytes of memory that this process may use: the machine's, or its container's."""
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.is_file() else "max"
    return installed if limit == "max" else min(installed, int(limit))
