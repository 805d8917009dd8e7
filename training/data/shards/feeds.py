"""What `prepare` reads from, and how it knows the same input again."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from serving.common.errors import UserError
from serving.formats.answer_key import is_key
from serving.formats.entries import find_entries, root_name, split_member
from serving.formats.entry import Entry
from serving.formats.folders import folder_files
from serving.formats.pictures.picture_folder import is_picture
from serving.formats.splits import is_split_list, split_of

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
        doubts: Why the split is unclear, once the stream has ended.
    """

    name: str
    stamp: str
    large: bool
    entries: Callable[[], Iterator[tuple[str, Entry]]]
    total: int | None = None
    doubts: list[str] = field(default_factory=list)


def path_feed(path: Path) -> Feed:
    """Opens a file, folder or archive.

    Its stamp comes from the name, size and time of every file that puzzles or labels are read
    from, and from the content of the answer keys.
    """
    next(find_entries(path, ordered=False))
    stamp, count, size, only_npz = 0, 0, 0, True
    # A folder that cannot be read to its end is reported by `prepare`.
    with suppress(UserError):
        for name, file in _inputs(path):
            status = file.stat() if file.exists() else file.lstat()
            facts: tuple[object, ...] = (name, status.st_size, status.st_mtime_ns)
            if is_key(name):
                # A corrected letter leaves the size as it was, and copying may keep the time.
                facts += (file.read_bytes(),)
            # A sum, so that the order in which the folder lists its files does not matter.
            stamp += int.from_bytes(hashlib.sha256(ascii(facts).encode()).digest())
            count, size = count + 1, size + status.st_size
            only_npz &= name.lower().endswith(".npz")
    if root_split := split_of("", root_name(path)).name:
        stamp += int.from_bytes(root_split.encode())
    is_folder, doubts = path.is_dir(), list[str]()

    def entries() -> Iterator[tuple[str, Entry]]:
        # A folder's order may change between passes, and an archive's names may repeat.
        for place, entry in enumerate(find_entries(path, ordered=False, on_doubt=doubts.append)):
            yield ascii(entry.name) if is_folder else str(place), entry

    large = count > _LARGE_FILES or size > _LARGE_BYTES
    total = count if is_folder and only_npz else None
    return Feed(str(path), f"{stamp % 2**256:064x}", large, entries, total, doubts)


def _inputs(path: Path) -> Iterator[tuple[str, Path]]:
    """Yields the files that `path` stands for, each with as much of its name as has a meaning."""
    if path.is_dir():
        for stored in folder_files(path, ordered=False):
            file = Path(stored.source)
            is_table = is_key(file.name) or is_split_list(file.name)
            if file.suffix.lower() in (".npz", ".parquet") or is_picture(file) or is_table:
                yield stored.name, file
        return
    file, member = (path, "") if path.exists() else split_member(path)
    # A Parquet file's name gives its puzzles their split.
    yield (path.name if file.suffix.lower() == ".parquet" else member), file
