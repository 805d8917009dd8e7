"""A fixed set of generated training puzzles, which `--set train_size` asks for, and its cache.

Each generator, with its settings, has a folder. A part is an uncompressed npz file in it, named
`FIRST_ROW-COUNT.npz`, that holds `format_version` and the arrays of the source's `summarise`.
"""

import fcntl
import hashlib
import json
import os
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import numpy as np

from serving.common.cli import note
from serving.common.cores import cores, memory
from serving.common.errors import UserError
from training.data.generated import GeneratedPuzzles, ScenePuzzles
from training.data.source import Arrays, PuzzleSource
from training.data.workers import Workers

#: Raise it when the files, the arrays in them or the choice of puzzles change. It is part of the
#: folder's name, so that releases which share a cache never meet each other's files.
FORMAT_VERSION = 1
CACHE_VARIABLE = "KERAS_RELATIONAL_CACHE"
#: The set is made and cached in parts of this many puzzles, so that a stop loses little.
PART = 20_000
#: What one process makes in one go. It bounds the memory, and the wait after a signal.
_CHUNK = 250


def cache_root() -> Path:
    """Returns the folder for everything that is slow to make and can be made again."""
    home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get(CACHE_VARIABLE) or Path(home, "keras-relational"))


def scenes_in(source: PuzzleSource) -> ScenePuzzles | None:
    """Returns the source, if the training step can draw its puzzles."""
    return source if isinstance(source, ScenePuzzles) and source.can_render else None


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
    if not isinstance(source, GeneratedPuzzles):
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

    Args:
        source: The generator.
        size: How many puzzles.
        cached: Whether to keep them on disk. Naming a cache folder asks for that too.
    """

    def __init__(self, source: GeneratedPuzzles, size: int, cached: bool = True) -> None:
        source = source.original or source  # models of every side share one cache
        self._source, self.size = source, size
        self._cached = cached or bool(os.environ.get(CACHE_VARIABLE))
        self._settings = source.generator_settings()
        made_from = [FORMAT_VERSION, source.description, self._settings, source.categories]
        key = hashlib.sha256(json.dumps(made_from, sort_keys=True).encode()).hexdigest()[:16]
        self.folder = cache_root() / "training-sets" / f"{source.family}-{key}"
        self._writable, self._announced = self._cached, False
        self._pools: list[np.ndarray] = []

    def pools(self) -> list[np.ndarray]:
        """Returns the rows in each category. The first call makes or reads the set."""
        if not self._pools:
            self._pools = [np.flatnonzero(column) for column in self.arrays()["membership"].T]
        return self._pools

    def arrays(self) -> Arrays:
        """Returns the source's `summarise` of every puzzle, from the cache as far as it goes."""
        arrays, count = self._allocate(), cores() if self.size > 4 * _CHUNK else 0
        with closing(Workers(count, type(self._source), self._settings)) as workers:
            for start in range(0, self.size, PART):
                part = {name: array[start : start + PART] for name, array in arrays.items()}
                path = self.folder / f"{start}-{len(part['membership'])}.npz"
                with self._lock():
                    if not (self._cached and _read(path, part)):
                        self._make(start, part, workers)
                        self._write(path, part)
        return arrays

    def _allocate(self) -> Arrays:
        sample = self._source.summarise(self._source.fixed_requests([0]))
        needed = self.size * sum(array.nbytes for array in sample.values())
        if needed > memory():
            raise UserError(
                f"--set train_size={self.size}: needs {needed / 1e9:.1f} GB, and this machine has "
                f"{memory() / 1e9:.1f}; give fewer, or 0 for puzzles that are always new"
            )
        return {name: np.empty((self.size, *x.shape[1:]), x.dtype) for name, x in sample.items()}

    def _make(self, start: int, part: Arrays, workers: Workers) -> None:
        if not self._announced:
            kept = f" once, in {self.folder}; {CACHE_VARIABLE} moves that"
            advice = kept if self._cached else "; --set train_size=N would cache them"
            note(f"Making {self.size:,} training puzzles{advice}.")
            self._announced = True
        rows = range(start, start + len(part["membership"]))
        stride = _CHUNK * max(workers.count, 1)
        for offset in range(0, len(rows), stride):
            chunk = slice(offset, offset + stride)
            requests = self._source.fixed_requests(rows[chunk])
            for name, array in workers.share(self._source.summarise, requests).items():
                part[name][chunk] = array

    def _lock(self) -> ExitStack:
        """Makes other processes wait, so that they find a part made and do not make it too."""
        held = ExitStack()
        if self._cached:
            # A cache that is read-only can still be read, and `_write` warns of it.
            with suppress(OSError):
                self.folder.mkdir(parents=True, exist_ok=True)
                fcntl.flock(held.enter_context((self.folder / "lock").open("a")), fcntl.LOCK_EX)
        return held

    def _write(self, path: Path, part: Arrays) -> None:
        """A cache that cannot be written costs only a warning."""
        if not self._writable:
            return
        partial = self.folder / "partial"
        try:
            with partial.open("wb") as file:
                np.savez(file, allow_pickle=False, format_version=FORMAT_VERSION, **part)
            partial.replace(path)
        except OSError as error:
            self._writable = False
            with suppress(OSError):
                partial.unlink()
            note(
                f"warning: {self.folder}: cannot be written ({error.strerror}), so the next run "
                "makes the set again; set KERAS_RELATIONAL_CACHE to another folder"
            )


def _read(path: Path, part: Arrays) -> bool:
    """Fills the arrays of `part`, and tells whether the cache had them all intact."""
    try:
        # The zip format's checksums find damage.
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as stored:
            if stored["format_version"] != FORMAT_VERSION:
                raise ValueError("another format version")
            for name, array in part.items():
                found = stored[name]
                if (found.shape, found.dtype) != (array.shape, array.dtype):
                    raise ValueError(f"{name} has another shape or type")
                array[:] = found
    except (FileNotFoundError, NotADirectoryError):
        return False
    except Exception as error:  # damaged bytes make zipfile and NumPy fail in many ways
        note(f"warning: {path}: is damaged ({error}), so it is made again")
        return False
    return True
