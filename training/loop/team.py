"""The processes that train one model together, which `TF_CONFIG` lists."""

import json
import os
import re
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar

import numpy as np

from serving.common.errors import UserError

T = TypeVar("T")

MULTI_WORKER = "multi-worker"
_EXAMPLE = {
    "cluster": {"worker": ["HOST0:PORT", "HOST1:PORT"]},
    "task": {"type": "worker", "index": 0},
}


class Team:
    """A process that trains alone. `multi_worker.Workers` is the team of several.

    Every member has to make the same calls in the same order.

    Attributes:
        index: This process's place. The first is the chief, which alone uses the run folder.
    """

    def __init__(self, index: int = 0, size: int = 1) -> None:
        self.index, self.size = index, size

    @property
    def chief(self) -> bool:
        return self.index == 0

    def from_chief(self, make: Callable[[], T]) -> T:
        """Calls `make` on the chief alone. All get its JSON values and arrays, or its UserError."""
        return make()

    def join(self, *parts: np.ndarray) -> Sequence[np.ndarray]:
        """Returns each array with the other members' rows, in the members' order."""
        return parts

    def watching(self) -> AbstractContextManager[None]:
        """Returns a context in which the loss of a member is a UserError."""
        return nullcontext()


def read_cluster() -> tuple[list[str], str]:
    """Returns the workers' addresses, the chief's first, and this process's own.

    It refuses what TensorFlow would wait for ever on, or take to mean training alone.
    """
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
    addresses = chiefs + jobs.get("worker", [])
    if len(chiefs) > 1:
        raise _mistake("has more than one chief")
    if len(set(addresses)) < len(addresses):
        raise _mistake("lists an address twice")
    own, index = jobs.get(str(task.get("type")), []), task.get("index")
    if type(index) is not int or not 0 <= index < len(own):
        raise _mistake(f"its task, {json.dumps(task)}, is not in its cluster")
    return addresses, own[index]


def _section(given: Any, name: str) -> dict[str, Any]:
    if not isinstance(given, dict) or not isinstance(given.get(name), dict):
        raise _mistake(f"has no {name}")
    return given[name]


def _is_address(value: Any) -> bool:
    found = isinstance(value, str) and re.fullmatch(r"[^\s/]+:([0-9]{1,5})", value)
    return bool(found and 0 < int(found[1]) < 2**16)


def _mistake(cause: str) -> UserError:
    return UserError(f"TF_CONFIG: {cause}; set it as in {json.dumps(_EXAMPLE)}")
