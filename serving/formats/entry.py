"""A puzzle that has been found, but not yet read."""

from collections.abc import Callable
from typing import Any, NamedTuple

from serving.formats.npz import parse_npz
from serving.formats.puzzle import Puzzle
from serving.formats.splits import Split


class Entry(NamedTuple):
    """Both functions raise `UserError` for a bad one.

    Attributes:
        source: The file, or `archive:member`.
        name: Its path within the folder or archive.
        load: Fetches what is stored. It must be called before the next entry is asked for.
        parse: Makes the puzzle from that and the source, at any time and in any thread.
        split: What its key or its row says. `find_entries` adds what its path says.
    """

    source: str
    name: str
    load: Callable[[], Any]
    parse: Callable[[Any, str], Puzzle] = parse_npz
    split: Split = Split()
