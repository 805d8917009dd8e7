"""A prepared folder, as a source to train on."""

import sqlite3
import tarfile
import weakref
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from itertools import groupby
from pathlib import Path
from threading import Lock

import numpy as np

from serving.common.errors import UserError
from serving.formats.entries import SHARD
from serving.formats.puzzle import PANEL_SIDE, SPLITS
from training.data.shards import index
from training.data.shards.layouts import layouts_in
from training.data.shards.records import decode_panels
from training.data.source import Batch, puzzle_batch

_LOOK_UP = (
    "SELECT id, shard, offset, size, answer, rules, meta_target "
    "FROM pools JOIN puzzles ON id = puzzle WHERE pool = ? AND place = ?"
)


class ShardedPuzzles:
    """A `PuzzleSource` that reads each puzzle from its shard when it is asked for.

    RAVEN batches have the label `layouts` if every puzzle's folder or `structure` tells its own.

    Args:
        folder: What `prepare` made. It is never written to.
        workers: How many threads decompress a batch; 0 is the caller's own.
    """

    def __init__(self, folder: Path, workers: int = 0) -> None:
        self._folder, self._lock = folder.resolve(), Lock()
        self._map = ThreadPoolExecutor(workers).map if workers else map
        self.manifest = manifest = index.read_manifest(folder)
        self.categories = tuple(manifest["categories"])
        self.label_bits = {"rules": manifest["rule_bits"]} if manifest["rule_bits"] else {}
        described = ("name", "regime", "puzzles", "fingerprint")
        self.description = {key: manifest[key] for key in described if manifest[key]}
        with index.explaining(folder):
            address = f"{(self._folder / index.INDEX).as_uri()}?immutable=1&mode=ro"
            self._db = sqlite3.connect(address, uri=True, check_same_thread=False)
            weakref.finalize(self, self._db.close)
            (last,) = self._db.execute("SELECT shard FROM puzzles ORDER BY id DESC").fetchone()
        for shard in (folder / SHARD.format(number) for number in range(last + 1)):
            if not shard.is_file():
                raise UserError(f"{shard}: is missing; remove the folder and prepare it again")

    def size(self, split: str) -> int:
        return self.manifest["puzzles"][split]

    def take(self, split: str, indices: Sequence[int]) -> Batch:
        return self._batch((SPLITS.index(split), int(place)) for place in indices)

    def draw(self, categories: Sequence[int], rng: np.random.Generator) -> Batch:
        sizes = list(self.manifest["categories"].values())
        return self._batch((len(SPLITS) + int(c), int(rng.integers(sizes[c]))) for c in categories)

    def _batch(self, places: Iterable[tuple[int, int]]) -> Batch:
        with self._lock, index.explaining(self._folder):
            rows = [self._db.execute(_LOOK_UP, place).fetchone() for place in places]
            layouts = self._layouts
        if None in rows:
            raise IndexError(f"{self._folder} has no puzzle with such an index")
        ids, shards, offsets, sizes, answers, rules, bits = zip(*rows, strict=True)
        panels = np.empty((len(rows), 16, PANEL_SIDE, PANEL_SIDE), np.uint8)
        list(self._map(self._read, shards, offsets, sizes, panels))
        labels = {"answers": answers, **({"rules": [*map(list, bits)]} if self.label_bits else {})}
        membership = [[f"|{name}|" in names for name in self.categories] for names in rules]
        batch = puzzle_batch(panels, labels, membership)
        if layouts is not None:
            batch.labels["layouts"] = layouts[list(ids)].astype(np.int32)
        return batch

    @cached_property
    def _layouts(self) -> np.ndarray | None:
        """Every puzzle's layout by its id, unless one is unknown."""
        if self.manifest["family"] != "raven":
            return None
        (last,) = self._db.execute("SELECT max(id) FROM puzzles").fetchone()
        layouts = np.zeros(last + 1, np.uint8)
        rows = self._db.execute("SELECT shard, id, offset, size FROM puzzles ORDER BY id")
        for shard, group in groupby(rows, lambda row: row[0]):
            places = {number: (offset, size) for _, number, offset, size in group}
            with _explaining(path := self._folder / SHARD.format(shard)):
                found = list(layouts_in(path, places.values()))
            if None in found:
                return None
            layouts[list(places)] = found
        return layouts

    def _read(self, shard: int, offset: int, size: int, out: np.ndarray) -> None:
        path = self._folder / SHARD.format(shard)
        with path.open("rb", buffering=0) as file:
            file.seek(offset)
            data = file.read(size)
        with _explaining(path):
            decode_panels(data, out)


@contextmanager
def _explaining(shard: Path) -> Iterator[None]:
    try:
        yield
    except (
        tarfile.TarError,
        zipfile.BadZipFile,
        zlib.error,
        KeyError,
        ValueError,
        EOFError,
    ) as error:
        raise UserError(
            f"{shard}: damaged ({error}); remove the folder and prepare it again"
        ) from error
