"""Streams a feed into shards. A kill at any moment loses at most the shard being written."""

import io
import sqlite3
import sys
import tarfile
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, islice
from pathlib import Path, PurePosixPath
from typing import Any

from tqdm import tqdm

from serving.common.errors import UserError, printable
from serving.formats.entry import Entry
from serving.formats.pictures.picture_folder import is_picture
from serving.formats.prepared import MANIFEST, SHARD
from serving.formats.puzzle import name_fields
from serving.formats.splits import split_of
from serving.formats.stored import is_temporary
from training.common.threads import map_ahead
from training.common.writing import locked, replacing, write_json
from training.data.pgm.regimes import REGIMES
from training.data.raven import files as raven_files
from training.data.shards import index
from training.data.shards.feeds import Feed
from training.data.shards.records import Record, Row, encode

SKIPPED = "skipped.txt"
_SHARD_SIZE = 1000
_MOST_SHOWN = 20
_COLUMNS = ("shard", "offset", "size", *Row._fields)
_INSERT = f"INSERT INTO puzzles ({', '.join(_COLUMNS)}) VALUES ({', '.join('?' * len(_COLUMNS))})"

#: An entry with its key, and what has been made of it so far.
_Item = tuple[str, Entry, Any]


def prepare(feed: Feed, folder: Path, regime: str | None = None) -> dict[str, Any]:
    """Prepares `feed` in `folder`, or goes on doing so. Returns the manifest.

    Bad puzzles are reported, listed in `skipped.txt` and left out.

    Args:
        feed: The puzzles.
        folder: A new or empty folder, or one that the same input was prepared in.
        regime: If given, files whose names or folders give another regime are left out.

    Raises:
        UserError: The folder holds something else, or the input has no good puzzle, mixes
            regimes or families, or cannot be read just now.
    """
    if folder.is_file() or (any(folder.glob("[!.]*")) and not (folder / index.INDEX).exists()):
        raise UserError(f"{folder}: exists and holds no prepared data; choose another --out")
    if not (folder / MANIFEST).exists():
        with (
            locked(folder),
            index.explaining(folder),
            closing(sqlite3.connect(folder / index.INDEX)) as db,
        ):
            index.create_tables(db)
            write_json(folder / MANIFEST, _Preparation(feed, folder, db, regime).run())
    if not holds(manifest := index.read_manifest(folder), feed, regime):
        raise _other_input(folder, feed)
    return manifest


def holds(manifest: dict[str, Any], feed: Feed, regime: str | None) -> bool:
    """Tells whether a finished folder is what preparing `feed` for `regime` would give."""
    fits = manifest["regime"] in (None, regime) if regime else not manifest["other_regimes"]
    return fits and manifest["stamp"] == feed.stamp


def _other_input(folder: Path, feed: Feed) -> UserError:
    return UserError(
        f"{folder}: was prepared from other files than {feed.name} now holds, or for another "
        "regime; remove it or choose another --out"
    )


class _Preparation:
    def __init__(
        self, feed: Feed, folder: Path, db: sqlite3.Connection, regime: str | None
    ) -> None:
        self._feed, self._folder, self._db, self._regime = feed, folder, db, regime
        self._facts = dict(db.execute("SELECT name, value FROM facts"))
        self._cut_short: str | None = None
        self._other_regimes, self._shown = False, 0

    def run(self) -> dict[str, Any]:
        origin = f"{index.FORMAT_VERSION} {self._feed.stamp} {self._regime or 'all'}"
        (next_shard,) = self._db.execute(
            "SELECT coalesce(max(shard) + 1, 0) FROM puzzles"
        ).fetchone()
        if next_shard == 0:  # there is nothing to lose
            self._db.executescript("DELETE FROM facts; DELETE FROM seen; DELETE FROM skipped")
            self._facts = {"origin": origin}
        elif self._facts["origin"].split()[1:] != origin.split()[1:]:  # any version can go on
            raise _other_input(self._folder, self._feed)
        records = self._good(map_ahead(_convert, self._fetch()))
        for shard, first in enumerate(records, next_shard):
            self._write_shard(shard, chain([first], islice(records, _SHARD_SIZE - 1)))
        return self._finish()

    def _fetch(self) -> Iterator[_Item]:
        """Loads the entries that are wanted and were not stored before a kill."""
        entries = tqdm(
            self._feed.entries(),
            "Preparing",
            self._feed.total,
            unit=" puzzles",
            leave=False,
            # A log gets a line every half minute, and none for a short job.
            mininterval=(pause := 0.1 if sys.stderr.isatty() else 30),
            maxinterval=max(pause, 10),
            delay=pause,
        )
        for key, entry in self._until_damage(entries):
            named = _regime_of(entry)
            seen = self._db.execute("SELECT 1 FROM seen WHERE key = ?", (key,)).fetchone()
            unwanted = named is not None and self._regime not in (None, named)
            self._other_regimes |= unwanted
            if seen or unwanted:
                continue
            self._agree("regime", named, "pick one with --regime")
            try:
                yield key, entry, entry.load()
            except UserError as error:
                if is_temporary(error.__cause__):
                    raise
                yield key, entry, error

    def _until_damage(self, entries: Any) -> Iterator[tuple[str, Entry]]:
        try:
            yield from entries
        except UserError as error:
            if is_temporary(error.__cause__):
                raise
            self._cut_short = printable(error)

    def _good(self, items: Iterator[_Item]) -> Iterator[tuple[str, Record]]:
        for key, entry, outcome in items:
            self._db.execute("INSERT INTO seen VALUES (?)", (key,))
            if isinstance(outcome, UserError):
                self._db.execute("INSERT INTO skipped VALUES (?)", (printable(outcome),))
                self._show(f"skipped: {printable(outcome)}")
            else:
                self._agree("family", outcome.family, f"move {entry.source} and its kind apart")
                if entry.split.doubt:
                    self._facts.setdefault("split_doubt", printable(entry.split.doubt))
                elif entry.split.name is None:
                    self._facts.setdefault("unnamed", printable(entry.name))
                # Commands that read the shards tell the split by the members' names.
                said = entry.split.name in (None, split_of(entry.name).name)
                yield entry.name if said else f"{entry.split.name}/{entry.name}", outcome

    def _agree(self, fact: str, value: str | None, advice: str) -> None:
        if value and self._facts.setdefault(fact, value) != value:
            both = " and ".join(sorted([value, self._facts[fact]]))
            plural = {"regime": "regimes", "family": "families"}[fact]
            raise UserError(f"{self._feed.name}: mixes the {plural} {both}; {advice}")

    def _show(self, line: str) -> None:
        self._shown += 1
        if self._shown <= _MOST_SHOWN or not self._feed.large:
            tqdm.write(line, sys.stderr)

    def _write_shard(self, shard: int, records: Iterator[tuple[str, Record]]) -> None:
        """The index is committed after its shard is on disk, so it never points at nothing."""
        with (
            replacing(self._folder / SHARD.format(shard)) as file,
            tarfile.open(fileobj=file, mode="w") as archive,
        ):
            for name, record in records:
                member = tarfile.TarInfo(_member_name(name))
                member.size = len(record.data)
                archive.addfile(member, io.BytesIO(record.data))
                offset = archive.offset - member.size - -member.size % tarfile.BLOCKSIZE
                self._db.execute(_INSERT, (shard, offset, member.size, *record.row))
        self._db.executemany("REPLACE INTO facts VALUES (?, ?)", self._facts.items())
        self._db.commit()

    def _finish(self) -> dict[str, Any]:
        db, name = self._db, self._feed.name
        (skipped,) = db.execute("SELECT count(*) FROM skipped").fetchone()
        if not db.execute("SELECT 1 FROM puzzles").fetchone():
            cause = "no good puzzle" if skipped else f"no puzzles of the regime {self._regime}"
            raise UserError(self._cut_short or f"{name}: holds {cause}")
        for doubt in self._feed.doubts:
            self._facts.setdefault("split_doubt", printable(doubt))
        pools = index.build_pools(db, self._facts.get("family"))
        db.commit()
        if skipped:
            with replacing(self._folder / SKIPPED) as file:
                for (message,) in db.execute("SELECT message FROM skipped"):
                    file.write(f"{message}\n".encode())
        return {
            "format_version": index.FORMAT_VERSION,
            "name": Path(name).resolve().name if Path(name).exists() else name,
            "stamp": self._feed.stamp,
            **{fact: self._facts.get(fact) for fact in ("family", "regime")},
            "other_regimes": self._other_regimes,
            **pools,
            "unclear_split": index.unclear_split(db, self._facts),
            "skipped": skipped,
            "cut_short": self._cut_short,
        }


def _regime_of(entry: Entry) -> str | None:
    """PGM has its regime in each file's name, and RAVEN in the name of the top folder."""
    of_pgm = next((x for x in name_fields(entry.name)[1:2] if x in REGIMES), None)
    return of_pgm or raven_files.regime_of(entry.source)


def _convert(item: _Item) -> _Item:
    key, entry, loaded = item
    if isinstance(loaded, UserError):
        return item
    try:
        return key, entry, encode(entry.parse(loaded, entry.source), entry.name, entry.split.name)
    except UserError as error:
        return key, entry, error


def _member_name(name: str) -> str:
    """Keeps the folders, which may tell the layout, but never leads outside the shard."""
    parts = [part for part in name.replace("\\", "/").split("/") if part not in ("", ".", "..")]
    path = PurePosixPath(*parts)
    if path.suffix.lower() == ".npz" or is_picture(path):
        return path.with_suffix(".npz").as_posix()
    return f"{path}.npz"  # a folder of panels, or a row of a Parquet file
