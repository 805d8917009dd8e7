"""What a served model is called, and the tensors that it takes and gives."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import quote

import numpy as np

from serving.common.errors import UserError

NAME_HEADER, VERSION_HEADER = "Model-Name", "Model-Version"


@dataclass(frozen=True, eq=False)
class Signature:
    """All that parsing a request and writing a reply need, light enough to send to a reader.

    Attributes:
        inputs: Each input's `dtype` and `shape`, in which None is any size.
        outputs: Likewise.
    """

    name: str
    version: int
    inputs: dict[str, Any]
    outputs: dict[str, Any]

    @cached_property
    def headers(self) -> dict[str, str]:
        """The headers by which a reply says which model gave it."""
        return {NAME_HEADER: quote(self.name), VERSION_HEADER: str(self.version)}

    def check_names(self, names: Collection[str]) -> None:
        if sorted(names) != sorted(self.inputs):
            raise UserError(f"expected the inputs {list(self.inputs)}, but got {list(names)[:8]}")

    def check(self, inputs: Mapping[str, np.ndarray]) -> None:
        """Refuses tensors of other shapes, so that they never reach the model."""
        for name, tensor in inputs.items():
            sizes = zip(self.inputs[name]["shape"], tensor.shape, strict=False)
            fits = all(wanted in (None, found) for wanted, found in sizes)
            if tensor.ndim != len(self.inputs[name]["shape"]) or not tensor.size or not fits:
                raise self.wrong_shape(name, tensor)

    def wrong_shape(self, name: str, tensor: np.ndarray) -> UserError:
        expected = [size or -1 for size in self.inputs[name]["shape"]]
        return UserError(
            f"input '{name}' has shape {list(tensor.shape)}; expected {expected}, "
            "where -1 is any size from 1"
        )
