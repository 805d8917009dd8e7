"""A fixed set of generated training puzzles, which `--set train_size` asks for."""

import os
from collections.abc import Sequence

import numpy as np

from serving.common.cli import note
from serving.common.cores import cores, memory
from serving.common.errors import UserError
from training.data.fitted import FittedPuzzles, unfitted
from training.data.generated import GeneratedPuzzles, ScenePuzzles
from training.data.set_cache import CACHE_VARIABLE, SetCache
from training.data.source import PuzzleSource, Request
from training.data.workers import Arrays, Workers

#: The set is made and cached in parts of this many puzzles, so that a stop loses little.
PART = 20_000
#: What one process makes in one go. It bounds the memory, and the wait after a signal.
_CHUNK = 250


def generator_in(source: PuzzleSource) -> GeneratedPuzzles | None:
    """Returns the generator that makes a source's puzzles, whether or not they are resized."""
    inner = unfitted(source)
    return inner if isinstance(inner, GeneratedPuzzles) else None


def scenes_in(source: PuzzleSource) -> ScenePuzzles | None:
    """Returns the generator if a device can draw its puzzles, and shrink them as `source` does."""
    generator = generator_in(source)
    if not isinstance(generator, ScenePuzzles):
        return None
    if isinstance(source, FittedPuzzles) and (source.colour or generator.side % source.side):
        return None
    return generator


def check_feeding(source: PuzzleSource, train_size: int | None, drawing: str) -> None:
    """Refuses the values of these two settings that a source cannot honour."""
    name = source.description["name"]
    if drawing == "device" and not scenes_in(source):
        raise UserError(
            f"--set drawing=device: {name} can reach this model only as pictures, "
            "not as scenes; leave the setting out"
        )
    if not train_size:
        return
    if generator_in(source) is None:
        raise UserError(
            f"--set train_size={train_size}: only a generator can make a set of that size, "
            f"and the puzzles of {name} are given; leave the setting out"
        )
    if train_size < (least := len(source.categories)):
        raise UserError(
            f"--set train_size={train_size}: is too few for a puzzle in each of the {least} "
            f"categories; give {least} or more, or 0 for puzzles that are always new"
        )


class FixedSet:
    """The first puzzles of a generator's training split. A smaller set starts a larger one.

    The very first are drawn from each category in turn, so that no category is empty.

    Args:
        source: The generator.
        size: How many puzzles.
        cached: Whether to keep them on disk. Naming a cache folder asks for that too.
    """

    def __init__(self, source: GeneratedPuzzles, size: int, cached: bool = True) -> None:
        self._source, self.size = source, size
        self._cached = cached or bool(os.environ.get(CACHE_VARIABLE))
        self._pools: list[np.ndarray] = []

    def requests(self, rows: Sequence[int]) -> list[Request]:
        """Names the puzzles in these rows."""
        names = self._source.categories
        return [Request("train", int(i), names[i] if i < len(names) else None) for i in rows]

    def sample(self, categories: Sequence[int], rng: np.random.Generator) -> list[Request]:
        """Names a random member of each of these categories."""
        pools = [self.find_pools()[category] for category in categories]
        return self.requests([pool[rng.integers(len(pool))] for pool in pools])

    def find_pools(self) -> list[np.ndarray]:
        """Returns the rows in each category. The first call makes or reads the set."""
        if not self._pools:
            self._pools = [np.flatnonzero(column) for column in self.arrays()["membership"].T]
        return self._pools

    def arrays(self) -> Arrays:
        """Returns the source's `summarise` of every puzzle, from the cache as far as it goes."""
        arrays = self._allocate()
        workers = Workers(cores() if self.size > 4 * _CHUNK else 0, self._source.recipe())
        try:
            if self._cached:
                self._read_or_make(arrays, workers)
            else:
                note(f"Making {self.size:,} training puzzles; --set train_size=N would cache them.")
                self._make(0, arrays, workers)
        finally:
            workers.stop()
        return arrays

    def _read_or_make(self, arrays: Arrays, workers: Workers) -> None:
        cache, announced = SetCache(self._source), False
        for start in range(0, self.size, PART):
            part = {name: array[start : start + PART] for name, array in arrays.items()}
            with cache.lock():
                if cache.read(start, part):
                    continue
                if not announced:
                    note(
                        f"Making {self.size:,} training puzzles once, in {cache.folder}; "
                        f"{CACHE_VARIABLE} moves that."
                    )
                    announced = True
                self._make(start, part, workers)
                cache.write(start, part)

    def _allocate(self) -> Arrays:
        sample = self._source.summarise(self.requests([0]))
        needed = self.size * sum(array.nbytes for array in sample.values())
        if needed > memory():
            raise UserError(
                f"--set train_size={self.size}: needs {needed / 1e9:.1f} GB, and this machine has "
                f"{memory() / 1e9:.1f}; give fewer, or 0 for puzzles that are always new"
            )
        return {name: np.empty((self.size, *x.shape[1:]), x.dtype) for name, x in sample.items()}

    def _make(self, start: int, part: Arrays, workers: Workers) -> None:
        rows = range(start, start + len(part["membership"]))
        stride = _CHUNK * max(workers.count, 1)
        for offset in range(0, len(rows), stride):
            chunk = slice(offset, offset + stride)
            made = workers.share(self._source.summarise, self.requests(rows[chunk]))
            for name, array in made.items():
                part[name][chunk] = array
