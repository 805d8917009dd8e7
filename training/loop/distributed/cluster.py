"""Reads `TF_CONFIG`, which lists the workers of a run and says which of them this process is."""

import json
import os
import re
from dataclasses import dataclass
from typing import Any

from serving.common.errors import UserError

MULTI_WORKER = "multi-worker"
_EXAMPLE = {
    "cluster": {"worker": ["HOST0:PORT", "HOST1:PORT"]},
    "task": {"type": "worker", "index": 0},
}


@dataclass(frozen=True)
class Cluster:
    """The workers' addresses, the chief's first, and this process's place among them."""

    addresses: tuple[str, ...]
    index: int


def read_cluster() -> Cluster:
    """Refuses what TensorFlow would wait for ever on, or take to mean training alone."""
    text = os.environ.get("TF_CONFIG", "").strip()
    if not text:
        raise _mistake(f"is not set, and --strategy {MULTI_WORKER} needs it")
    try:
        given = json.loads(text)
    except ValueError as error:
        raise _mistake(f"is not JSON ({error})") from error
    jobs, task = (_section(given, name) for name in ("cluster", "task"))
    for job, listed in jobs.items():
        if job not in ("chief", "worker"):
            raise _mistake(f"has the job {job!r}, but only chief and worker take part")
        if not isinstance(listed, list) or not listed or not all(map(_is_address, listed)):
            raise _mistake(f"its {job} is no list of HOST:PORT")
    chiefs = jobs.get("chief", [])
    addresses = (*chiefs, *jobs.get("worker", []))
    if len(chiefs) > 1:
        raise _mistake("has more than one chief")
    if len(set(addresses)) < len(addresses):
        raise _mistake("lists an address twice")
    own, index = jobs.get(str(task.get("type")), []), task.get("index")
    if type(index) is not int or not 0 <= index < len(own):
        raise _mistake(f"its task, {json.dumps(task)}, is not in its cluster")
    return Cluster(addresses, addresses.index(own[index]))


def _section(given: Any, name: str) -> dict[str, Any]:
    if not isinstance(given, dict) or not isinstance(given.get(name), dict):
        raise _mistake(f"has no {name}")
    return given[name]


def _is_address(value: Any) -> bool:
    found = isinstance(value, str) and re.fullmatch(r"[^\s/]+:([0-9]{1,5})", value)
    return bool(found and 0 < int(found[1]) < 2**16)


def _mistake(cause: str) -> UserError:
    return UserError(f"TF_CONFIG: {cause}; set it as in {json.dumps(_EXAMPLE)}")
