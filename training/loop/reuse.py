"""Data echoing (Choi et al., 2019): while the host makes a new batch, a step reuses an old one."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from training.loop.backends.step import Placed

#: The batches that are being made at a time, and the newest ones that stay on the devices.
_COMING, _KEPT = 3, 48


@dataclass
class _Kept:
    batch: Placed
    uses: int = 0
    last_step: int = -1


class ReusedBatches:
    """Gives a new batch if one is ready, and else the one that has waited longest.

    Args:
        make: Takes a mixture and a number that seeds the batch, and places it on the devices.
        most_uses: Once all batches have been used so often, a step waits for the host.

    Attributes:
        new: How many different batches it has given.
    """

    def __init__(self, make: Callable[[np.ndarray, int], Placed], most_uses: int) -> None:
        self._make, self._most_uses, self._number, self.new = make, most_uses, -1, 0
        self._threads = ThreadPoolExecutor(_COMING)
        self._coming: deque[Future[Placed]] = deque()
        self._kept: deque[_Kept] = deque(maxlen=_KEPT)

    def take(self, mixture: np.ndarray, step: int) -> Placed:
        while len(self._coming) < _COMING:
            self._number = max(self._number + 1, step)
            self._coming.append(self._threads.submit(self._make, mixture, self._number))
        usable = [kept for kept in self._kept if kept.uses < self._most_uses]
        if self._coming[0].done() or not usable:
            usable = [_Kept(self._coming.popleft().result())]
            self._kept += usable
            self.new += 1
        chosen = min(usable, key=lambda kept: kept.last_step)
        chosen.uses, chosen.last_step = chosen.uses + 1, step
        return chosen.batch
