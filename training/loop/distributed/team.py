"""The processes that train one model together."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TypeVar

import numpy as np

T = TypeVar("T")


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
