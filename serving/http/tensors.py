"""A served model's tensors, and their values from JSON, with nothing rounded or guessed."""

import json
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from starlette.responses import Response

from serving.common.errors import UserError
from serving.runtimes import Outputs

#: Up to this much JSON is parsed at once, which costs less than handing it to a reader.
SHORT_BYTES = 4096
#: Likewise, the numbers in a reply of JSON.
FEW_NUMBERS = 2048
#: The marks of a file: as TF Serving's or Open Inference's strings, as base64, or as it is.
_FILE = re.compile(rb'"b64"|"BYTES"|[A-Za-z][A-Za-z0-9+/]{63}|^(\x89PNG|\xff\xd8|PK\x03|RIFF|--)')
_MOST_AXES = 16
_LEAVES: dict[str, set[type]] = {"b": {bool}, "i": {int}, "u": {int}, "f": {int, float}}


class Signature(NamedTuple):
    """All that parsing a request and writing a reply need, light enough to send to a reader.

    Attributes:
        inputs: Each input's `dtype` and `shape`, in which None is any size.
        outputs: Likewise.
    """

    name: str
    version: int
    inputs: dict[str, Any]
    outputs: dict[str, Any]

    def check_names(self, names: Collection[str]) -> None:
        if sorted(names) != sorted(self.inputs):
            raise UserError(f"expected the inputs {list(self.inputs)}, but got {list(names)[:8]}")


class Inference(NamedTuple):
    """A request of either protocol. Its `reply` writes the outputs in `as_json` as JSON."""

    inputs: dict[str, np.ndarray]
    reply: Callable[[Outputs], Response]
    as_json: Collection[str]


def from_json(value: Any, dtype: str, name: str) -> np.ndarray:
    """Returns nested lists as an array. NumPy alone would also take strings, and truncate."""
    shape: list[int] = []
    level = [value]
    while (kinds := set(map(type, level))) == {list}:
        if len(sizes := set(map(len, level))) > 1 or len(shape) == _MOST_AXES:
            raise UserError(f"input '{name}' is ragged or too deep; expected one regular tensor")
        shape.append(sizes.pop())
        level = level[0] if len(level) == 1 else list(chain.from_iterable(level))
    if wrong := kinds - _LEAVES.get(np.dtype(dtype).kind, set()):
        found = min(kind.__name__ for kind in wrong)
        raise UserError(f"input '{name}' holds a {found} among its values; expected only {dtype}")
    try:
        with np.errstate(over="raise"):
            return np.array(level, dtype).reshape(shape)
    except (OverflowError, FloatingPointError) as error:
        raise UserError(f"input '{name}' holds a number outside the range of {dtype}") from error


@contextmanager
def json_request(text: bytes) -> Iterator[dict[str, Any]]:
    """Yields a request's JSON. If it is refused but seems to hold a file, says where files go."""
    try:
        try:
            request = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise UserError(f"the body is not valid JSON: {error}") from error
        if not isinstance(request, dict):
            raise UserError("the body must be a JSON object")
        yield request
    except UserError as error:
        if _FILE.search(text[:SHORT_BYTES]):
            advice = "This route takes numbers; send a picture or an npz file to POST /score"
            raise UserError(f"{error}. {advice}") from error
        raise
