"""A prepared folder, as a source to train on."""

import sqlite3
import tarfile
import weakref
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import groupby
from operator import itemgetter
from pathlib import Path, PurePosixPath
from threading import Lock
from typing import TypeVar

import numpy as np

from serving import trained_on
from serving.common.errors import UserError
from serving.formats.fitting import fit_panels, is_coloured
from serving.formats.prepared import SHARD
from serving.formats.puzzle import CONTEXT_PANELS, PANEL_SIDE, SPLITS, file_of
from serving.formats.splits import split_of
from training.data.generated import LAYOUT_NAMES
from training.data.shards import index
from training.data.shards.records import decode_layout, decode_panels
from training.data.source import Batch

T = TypeVar("T")

_LOOK_UP = (
    "SELECT id, shard, offset, size, answer, rules, meta_target, {category} AS category "
    "FROM pools JOIN puzzles ON id = puzzle WHERE pool = ? AND place = ?"
)
_WHITE = 255
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, KeyError, ValueError, EOFError)
#: Resizing costs more than reading, so resized puzzles are kept, up to about this many bytes.
_KEPT_BYTES = 256 * 2**20


class ShardedPuzzles:
    """A `PuzzleSource` that reads each puzzle from its shard when it is asked for.

    RAVEN batches have the label `layouts` if every puzzle's folder or `structure` tells its own.

    Every batch has room for the largest context and the most candidates in the data, and is
    padded with white panels after the real ones. If the contexts differ in size, it has the input
    `context_count`; if the numbers of candidates do, the label `candidate_count`.

    Args:
        folder: What `prepare` made. It is never written to.
        workers: How many threads decompress a batch; 0 is the caller's own.
        side: The pixels along each side of a panel in a batch.
        colour: Whether to give RGB panels. With None they are if any puzzle is in colour.
    """

    def __init__(
        self, folder: Path, workers: int = 0, side: int = PANEL_SIDE, colour: bool | None = False
    ) -> None:
        self.folder, self._lock = folder.resolve(), Lock()
        self._map = ThreadPoolExecutor(workers).map if workers else map
        self.manifest = manifest = index.read_manifest(folder)
        self.categories = tuple(manifest["categories"])
        bits = manifest["rule_bits"]
        self.label_bits: Mapping[str, int] = {"rules": bits} if bits else {}
        described = ("name", "regime", "puzzles", "fingerprint")
        self.description = {key: manifest[key] for key in described if manifest[key]}
        if manifest["family"] == "raven":
            # Runs that began before RAVEN's folders told their regime have to resume.
            self.description.pop("regime", None)
        shapes = (manifest["context_panels"], manifest["candidate_counts"], side)
        # The description of data such as PGM's stays as the runs on it have recorded it.
        if shapes != ([CONTEXT_PANELS], [8], PANEL_SIDE) or manifest["colour"]:
            self.description["context_panels"] = manifest["context_panels"]
        self._side, self._colour = side, manifest["colour"] if colour is None else colour
        if self._colour:
            self.description["colour"] = True
        self._most_context = max(manifest["context_panels"])
        most_panels = self._most_context + max(manifest["candidate_counts"])
        self._shape = (most_panels, side, side, 3) if self._colour else (most_panels, side, side)
        self._resized: dict[int, tuple[np.ndarray, int]] = {}
        self._kept: dict[str, np.ndarray] = {}
        category = f"coalesce(category, '{index.UNLABELLED}')"
        self._look_up = _LOOK_UP.format(category=category if manifest["own_categories"] else "NULL")
        with index.explaining(folder):
            address = f"{(self.folder / index.INDEX).as_uri()}?immutable=1&mode=ro"
            self._db = sqlite3.connect(address, uri=True, check_same_thread=False)
            self._db.row_factory = sqlite3.Row
            weakref.finalize(self, self._db.close)
            (last,) = self._db.execute("SELECT shard FROM puzzles ORDER BY id DESC").fetchone()
        for shard in (folder / SHARD.format(number) for number in range(last + 1)):
            if not shard.is_file():
                raise UserError(f"{shard}: is missing; remove the folder and prepare it again")
        # Official names have always been read alike, and there may be millions of them.
        if manifest["format_version"] < 3 and manifest["family"] is None:
            self._reread_splits()

    def split_anew(self) -> None:
        """Makes splits as if the files named none."""
        index.copy_tables(self._db)
        self._pool(heed_names=False, unclear=None)

    def leave_out(self, learned: np.ndarray) -> int:
        """Drops the validation and test puzzles with these digests, and returns how many.

        The description stays, since it tells the files.
        """
        for split in SPLITS[1:]:
            self._kept[split] = np.flatnonzero(~np.isin(self.digests(split), learned))
        return sum(self.manifest["puzzles"][split] - self.size(split) for split in self._kept)

    def digests(self, split: str) -> np.ndarray:
        """Returns the `serving.trained_on.digest` of every puzzle in a split."""
        has_them = self.manifest["format_version"] >= 3
        rows = self._db.execute(
            f"SELECT {'pixels' if has_them else 'NULL'}, shard, offset, size "
            "FROM pools JOIN puzzles ON id = puzzle WHERE pool = ? ORDER BY place",
            (SPLITS.index(split),),
        )
        decode = partial(self._decode, decode_panels)
        digests = (known or trained_on.digest(*decode(*place)) for known, *place in rows)
        return np.fromiter(digests, np.int64)

    def _reread_splits(self) -> None:
        """Earlier versions overlooked some splits, which the stored names still tell."""
        index.copy_tables(self._db)
        facts: dict[str, str] = {}
        for number, _, member in self._members():
            split, doubt = split_of(file_of(member.name))
            if split is None:
                facts.setdefault("split_doubt" if doubt else "unnamed", doubt or member.name)
            self._db.execute("UPDATE puzzles SET split = ? WHERE id = ?", (split, number))
        self._pool(heed_names=True, unclear=index.unclear_split(self._db, facts))

    def _pool(self, heed_names: bool, unclear: str | None) -> None:
        self.manifest |= index.build_pools(self._db, self.manifest["family"], heed_names)
        self.manifest["unclear_split"] = unclear
        self.categories = tuple(self.manifest["categories"])
        self.description |= {key: self.manifest[key] for key in ("puzzles", "fingerprint")}

    def size(self, split: str) -> int:
        return len(self._kept[split]) if split in self._kept else self.manifest["puzzles"][split]

    def take(self, split: str, indices: Sequence[int]) -> Batch:
        return self._batch(self._places(split, indices))

    def draw(self, categories: Sequence[int], rng: np.random.Generator) -> Batch:
        sizes = list(self.manifest["categories"].values())
        return self._batch((len(SPLITS) + int(c), int(rng.integers(sizes[c]))) for c in categories)

    def group_names(self, split: str, count: int) -> Iterator[dict[str, set[str]]]:
        """Yields the rules of each puzzle, and its layout, as far as they are known."""
        puzzles, layouts = self._find(self._places(split, range(count)))
        for puzzle in puzzles:
            names = {"rule": set(puzzle["rules"].split("|")) - {"", index.UNLABELLED}}
            if layouts is not None:
                names["layout"] = {LAYOUT_NAMES[layouts[puzzle["id"]]]}
            yield names

    def _places(self, split: str, indices: Iterable[int]) -> Iterator[tuple[int, int]]:
        kept = self._kept.get(split)
        return ((SPLITS.index(split), int(x if kept is None else kept[x])) for x in indices)

    def _find(
        self, places: Iterable[tuple[int, int]]
    ) -> tuple[list[sqlite3.Row], np.ndarray | None]:
        """Returns the puzzles at these places in the pools, and `_layouts`."""
        with self._lock, index.explaining(self.folder):
            rows = [self._db.execute(self._look_up, place).fetchone() for place in places]
            layouts = self._layouts
        if None in rows:
            raise IndexError(f"{self.folder} has no puzzle with such an index")
        return rows, layouts

    def _batch(self, places: Iterable[tuple[int, int]]) -> Batch:
        puzzles, layouts = self._find(places)
        panels = np.empty((len(puzzles), *self._shape), np.uint8)
        counts = np.array(list(self._map(self._fill, puzzles, panels)), np.int32)  # (puzzles, 2)
        inputs = {
            "context": panels[:, : self._most_context],
            "candidates": panels[:, self._most_context :],
        }
        labels: dict[str, np.ndarray] = {
            "answers": np.array([x["answer"] for x in puzzles], np.int32)
        }
        if len(self.manifest["context_panels"]) > 1:
            inputs["context_count"] = counts[:, 0].copy()
        if len(self.manifest["candidate_counts"]) > 1:
            labels["candidate_count"] = counts[:, 1].copy()
        if self.label_bits:
            labels["rules"] = np.array([list(x["meta_target"]) for x in puzzles], np.float32)
        if layouts is not None:
            labels["layouts"] = layouts[[x["id"] for x in puzzles]].astype(np.int32)
        return Batch(inputs, labels, np.array([self._membership(x) for x in puzzles], bool))

    def _membership(self, puzzle: sqlite3.Row) -> list[bool]:
        names = puzzle["rules"].split("|") if puzzle["category"] is None else [puzzle["category"]]
        return [name in names for name in self.categories]

    @cached_property
    def _layouts(self) -> np.ndarray | None:
        """Every puzzle's layout by its id, unless one is unknown. The index does not hold it."""
        if self.manifest["family"] != "raven":
            return None
        (last,) = self._db.execute("SELECT max(id) FROM puzzles").fetchone()
        layouts = np.zeros(last + 1, np.uint8)
        for number, shard, member in self._members():
            # The folder in the name is asked first, since that takes no more than the header.
            layout: str | None = PurePosixPath(member.name).parent.name
            if layout not in LAYOUT_NAMES:
                layout = self._decode(decode_layout, shard, member.offset_data, member.size)
            if not layout:
                return None
            layouts[number] = LAYOUT_NAMES.index(layout)
        return layouts

    def _members(self) -> Iterator[tuple[int, int, tarfile.TarInfo]]:
        """Yields each puzzle's id, its shard and its header there."""
        rows = self._db.execute("SELECT shard, id, offset FROM main.puzzles ORDER BY id")
        for shard, group in groupby(rows, itemgetter(0)):
            with _explaining(path := self.folder / SHARD.format(shard)), tarfile.open(path) as tar:
                members = {member.offset_data: member for member in tar}
                found = [(number, shard, members[offset]) for _, number, offset in group]
            yield from found

    def _fill(self, puzzle: sqlite3.Row, out: np.ndarray) -> tuple[int, int]:
        """Writes a puzzle's place in a batch, and returns its counts of context and candidates."""
        panels, context_count = self._resized.get(puzzle["id"]) or self._read(puzzle)
        candidate_count = len(panels) - context_count
        context, candidates = out[: self._most_context], out[self._most_context :]
        context[:context_count], context[context_count:] = panels[:context_count], _WHITE
        candidates[:candidate_count], candidates[candidate_count:] = panels[context_count:], _WHITE
        return context_count, candidate_count

    def _decode(self, decode: Callable[[bytes], T], shard: int, offset: int, size: int) -> T:
        path = self.folder / SHARD.format(shard)
        with path.open("rb", buffering=0) as file, _explaining(path):
            file.seek(offset)
            return decode(file.read(size))

    def _read(self, puzzle: sqlite3.Row) -> tuple[np.ndarray, int]:
        stored, context_count = self._decode(decode_panels, *puzzle[1:4])
        panels = fit_panels(stored, self._side, self._colour and is_coloured(stored))
        is_resized = panels is not stored
        if self._colour and not is_coloured(panels):
            panels = panels[..., None]  # it broadcasts over red, green and blue
        if is_resized and len(self._resized) * panels.nbytes < _KEPT_BYTES:
            self._resized[puzzle["id"]] = panels, context_count
        return panels, context_count


@contextmanager
def _explaining(shard: Path) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise UserError(
            f"{shard}: damaged ({error}); remove the folder and prepare it again"
        ) from error
