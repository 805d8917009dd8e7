"""Keeps the parts of fixed training sets on disk.

Each generator, with its settings, has a folder. A part is an uncompressed npz file in it, named
`FIRST_ROW-COUNT.npz`, that holds `format_version` and the arrays of the source's `summarise`.
"""

import fcntl
import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np

from serving.common.cli import note
from training.data.generated import GeneratedPuzzles
from training.data.workers import Arrays

#: Raise it when the files, the arrays in them or the choice of puzzles change. It is part of the
#: folder's name, so that releases which share a cache never meet each other's files.
FORMAT_VERSION = 1
CACHE_VARIABLE = "KERAS_RELATIONAL_CACHE"


def cache_root() -> Path:
    """Returns the folder for everything that is slow to make and can be made again."""
    home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get(CACHE_VARIABLE) or Path(home, "keras-relational"))


class SetCache:
    """The cached parts of one source. A cache that cannot be written costs only a warning."""

    def __init__(self, source: GeneratedPuzzles) -> None:
        made_from = [
            FORMAT_VERSION,
            source.description,
            source.recipe().settings,
            source.categories,
        ]
        key = hashlib.sha256(json.dumps(made_from, sort_keys=True).encode()).hexdigest()[:16]
        self.folder = cache_root() / "training-sets" / f"{source.family}-{key}"
        self._writable = True

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Makes other processes wait, so that they find a part made and do not make it too."""
        with ExitStack() as stack:
            # A cache that is read-only can still be read, and `write` warns of it.
            with suppress(OSError):
                self.folder.mkdir(parents=True, exist_ok=True)
                fcntl.flock(stack.enter_context((self.folder / "lock").open("a")), fcntl.LOCK_EX)
            yield

    def read(self, start: int, part: Arrays) -> bool:
        """Fills the arrays of `part`, and tells whether the cache had them all intact."""
        path = self._path(start, part)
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

    def write(self, start: int, part: Arrays) -> None:
        """Stores a part under its name only once it is whole. The caller holds the lock."""
        if not self._writable:
            return
        partial = self.folder / "partial"
        try:
            with partial.open("wb") as file:
                np.savez(file, allow_pickle=False, format_version=FORMAT_VERSION, **part)
            partial.replace(self._path(start, part))
        except OSError as error:
            self._writable = False
            with suppress(OSError):
                partial.unlink()
            note(
                f"warning: {self.folder}: cannot be written ({error.strerror}), so the next run "
                "makes the set again; set KERAS_RELATIONAL_CACHE to another folder"
            )

    def _path(self, start: int, part: Arrays) -> Path:
        return self.folder / f"{start}-{len(part['membership'])}.npz"
