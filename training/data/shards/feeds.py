"""What `prepare` reads from, and how it knows the same input again."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from serving.common.errors import UserError
from serving.formats.entries import find_entries
from serving.formats.entry import Entry

#: Inputs over either limit take long enough to be worth keeping once prepared.
_LARGE_FILES, _LARGE_BYTES = 1000, 32 * 2**20


@dataclass(frozen=True)
class Feed:
    """A stream of puzzles.

    Attributes:
        name: What to call it in messages.
        stamp: Changes when its content may have.
        large: Whether to keep its shards for the next run.
        entries: Starts the stream. Each entry has a key that is the same on every pass.
        total: How many entries there are, if that is known.
    """

    name: str
    stamp: str
    large: bool
    entries: Callable[[], Iterator[tuple[str, Entry]]]
    total: int | None = None


def path_feed(path: Path) -> Feed:
    """Opens a file, folder or archive. Its stamp comes from names, sizes and times."""
    next(find_entries(path, ordered=False))
    folder, stamp, count, size = path.is_dir(), 0, 0, 0
    # A folder that cannot be read to its end is reported by `prepare`.
    with suppress(UserError):
        for name, file in _files(path) if folder else [("", path)]:
            status = file.stat() if file.exists() else file.lstat()
            line = ascii((name, status.st_size, status.st_mtime_ns)).encode()
            stamp += int.from_bytes(hashlib.sha256(line).digest())
            count, size = count + 1, size + status.st_size

    def entries() -> Iterator[tuple[str, Entry]]:
        # A folder's order may change between passes, and an archive's names may repeat.
        for place, entry in enumerate(find_entries(path, ordered=False)):
            yield ascii(entry.name) if folder else str(place), entry

    large = count > _LARGE_FILES or size > _LARGE_BYTES
    return Feed(str(path), f"{stamp % 2**256:064x}", large, entries, count if folder else None)


def _files(folder: Path) -> Iterator[tuple[str, Path]]:
    for entry in find_entries(folder, ordered=False):
        yield entry.name, Path(entry.source)
