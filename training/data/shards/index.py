"""The SQLite index and the manifest of a prepared folder."""

import hashlib
import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from serving.common.errors import UserError
from serving.common.versions import require_known_version
from serving.formats.prepared import INDEX, MANIFEST
from serving.formats.puzzle import CONTEXT_PANELS, SPLITS
from serving.formats.rules import PGM_RULES, RAVEN_RULES

#: It is also part of every cache folder's name, so raise it whenever the same files would be
#: read as other puzzles. Version 1 held only grey 3 x 3 puzzles with 8 candidates, and
#: version 2 knew fewer ways to name a split.
FORMAT_VERSION = 3
#: The category of puzzles whose files name no category and no known rule.
UNLABELLED = "unlabelled"
_MANIFEST_KEYS = {
    *("name", "stamp", "family", "regime", "other_regimes", "puzzles", "categories"),
    *("rule_bits", "fingerprint", "warnings", "skipped", "cut_short"),
}
#: What the manifest of version 1 leaves unsaid.
_VERSION_1 = {
    "context_panels": [CONTEXT_PANELS],
    "candidate_counts": [8],
    "colour": False,
    "own_categories": False,
}
#: The columns that later versions added to the table of puzzles, with what they were before.
_ADDED_COLUMNS = (
    f"context_panels INTEGER DEFAULT {CONTEXT_PANELS}",
    "candidates INTEGER DEFAULT 8",
    "colour INTEGER DEFAULT 0",
    "category TEXT",
    "ignored TEXT",
    "doubt TEXT",
    "pixels INTEGER",
)

#: What copies of a puzzle share. Rows from before version 3 have no `pixels`.
_CONTENT = "coalesce(pixels, digest)"

# `rules` is "|name|name|". A pool is a split, or a category of training puzzles.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS facts (name TEXT PRIMARY KEY, value TEXT) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS seen (key TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS skipped (message TEXT);
CREATE TABLE IF NOT EXISTS puzzles (
    id INTEGER PRIMARY KEY, shard INTEGER, offset INTEGER, size INTEGER,
    split TEXT, digest BLOB, answer INTEGER, rules TEXT, meta_target BLOB
);
CREATE TABLE IF NOT EXISTS pools (
    pool INTEGER, place INTEGER, puzzle INTEGER, PRIMARY KEY (pool, place)
) WITHOUT ROWID;
"""


def create_tables(db: sqlite3.Connection) -> None:
    """Makes what is missing, also in an index that an earlier version left unfinished."""
    db.executescript(f"PRAGMA page_size = 1024; {_SCHEMA}")
    _add_columns(db)


def copy_tables(db: sqlite3.Connection) -> None:
    """Hides the stored tables behind temporary copies that have today's columns and may change."""
    if not db.execute("SELECT 1 FROM sqlite_temp_master").fetchone():
        db.executescript(_SCHEMA.replace("CREATE TABLE", "CREATE TEMP TABLE"))
        _add_columns(db)
        stored = ", ".join(row[1] for row in db.execute("PRAGMA main.table_info(puzzles)"))
        db.execute(f"INSERT INTO temp.puzzles ({stored}) SELECT * FROM main.puzzles")


def _add_columns(db: sqlite3.Connection) -> None:
    present = {row[1] for row in db.execute("PRAGMA table_info(puzzles)")}
    for column in _ADDED_COLUMNS:
        if column.split()[0] not in present:
            db.execute(f"ALTER TABLE puzzles ADD COLUMN {column}")


@contextmanager
def explaining(folder: Path) -> Iterator[None]:
    """Turns SQLite's errors, a full disk among them, into a message."""
    try:
        yield
    except sqlite3.OperationalError as error:
        raise UserError(f"{folder / INDEX}: {error}; mend that and run again") from error
    except sqlite3.DatabaseError as error:
        raise UserError(f"{folder / INDEX}: damaged ({error}); remove the folder") from error


def read_manifest(folder: Path) -> dict[str, Any]:
    """Returns what a finished folder says of itself, if this release can read it."""
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        require_known_version(folder, manifest["format_version"], FORMAT_VERSION)
        if manifest["format_version"] == 1:
            manifest |= _VERSION_1
        if missing := _MANIFEST_KEYS.union(_VERSION_1).difference(manifest):
            raise KeyError(min(missing))
    except UserError:
        raise
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{folder / MANIFEST}: damaged ({error!r}); prepare it again") from error
    return manifest


def build_pools(
    db: sqlite3.Connection, family: str | None, heed_names: bool = True
) -> dict[str, Any]:
    """Numbers the puzzles of each split and category, and returns their part of the manifest.

    The order comes from the content, so an archive and its unpacked folder train the same
    model. SQLite sorts on disk, so memory does not grow with the puzzles. Unless
    `heed_names`, the files count as naming no split.
    """
    db.execute("DELETE FROM pools")
    counts, named_split = {}, "split" if heed_names else "NULL"
    for pool, split in enumerate(SPLITS):
        # A puzzle that is in two splits is kept only in the later. Its copies lie side by side,
        # also those whose candidates are in another order.
        counts[split] = db.execute(
            "INSERT INTO pools SELECT ?, row_number() OVER (ORDER BY first, digest) - 1, id FROM "
            f"(SELECT id, digest, min(digest) OVER (PARTITION BY {_CONTENT}) AS first FROM puzzles "
            f"WHERE coalesce({named_split}, 'train') = ? AND {_CONTENT} NOT IN "
            f"(SELECT {_CONTENT} FROM puzzles WHERE instr(?, {named_split})))",
            (pool, split, " ".join(SPLITS[pool + 1 :])),
        ).rowcount
    made_splits = _fill_missing_splits(db, counts)
    (categorised,) = db.execute("SELECT count(category) FROM puzzles").fetchone()
    categories = _pool_by_category(db) if categorised else _pool_by_rule(db, family)
    fingerprint = hashlib.sha256(repr(counts).encode())
    for (digest,) in db.execute(
        "SELECT digest FROM pools JOIN puzzles ON id = puzzle WHERE pool < 3 ORDER BY pool, place"
    ):
        fingerprint.update(digest)
    (bits,) = db.execute("SELECT min(length(meta_target)) FROM puzzles").fetchone()
    return {
        "puzzles": counts,
        "categories": categories,
        "rule_bits": bits,
        "fingerprint": fingerprint.hexdigest(),
        "warnings": [*made_splits, *_warnings(db, kept=sum(counts.values()))],
        "context_panels": _distinct(db, "context_panels"),
        "candidate_counts": _distinct(db, "candidates"),
        "colour": any(_distinct(db, "colour")),
        "own_categories": bool(categorised),
    }


def _distinct(db: sqlite3.Connection, column: str) -> list[int]:
    return [value for (value,) in db.execute(f"SELECT DISTINCT {column} FROM puzzles ORDER BY 1")]


def _pool_by_rule(db: sqlite3.Connection, family: str | None) -> dict[str, int]:
    """Makes a pool for each rule that training puzzles have, and returns the pools' sizes."""
    rules = {"pgm": PGM_RULES, "raven": RAVEN_RULES, None: ()}[family]
    sizes: dict[str, int] = {}
    for name in (*rules, UNLABELLED):
        size = db.execute(
            "INSERT INTO pools SELECT ?, row_number() OVER (ORDER BY place) - 1, id FROM puzzles "
            "JOIN pools ON id = puzzle WHERE pool = 0 AND instr(rules, ?)",
            (len(SPLITS) + len(sizes), f"|{name}|"),
        ).rowcount
        if size:
            sizes[name] = size
    return sizes


def _pool_by_category(db: sqlite3.Connection) -> dict[str, int]:
    """Does the same for the user's own categories, in alphabetical order."""
    training = (
        f"(SELECT id, place, coalesce(category, '{UNLABELLED}') AS name "
        "FROM puzzles JOIN pools ON id = puzzle WHERE pool = 0)"
    )
    db.execute(
        "INSERT INTO pools SELECT ? + dense_rank() OVER (ORDER BY name) - 1, "
        f"row_number() OVER (PARTITION BY name ORDER BY place) - 1, id FROM {training}",
        (len(SPLITS),),
    )
    return dict(db.execute(f"SELECT name, count(*) FROM {training} GROUP BY name ORDER BY name"))


def unclear_split(db: sqlite3.Connection, facts: dict[str, str]) -> str | None:
    """Says why training might take a puzzle that the user meant to hold out, if it might."""
    has_training = db.execute("SELECT 1 FROM puzzles WHERE split = 'train'").fetchone()
    if "unnamed" in facts and has_training and "split_doubt" not in facts:
        return (
            f"{facts['unnamed']} is in no split, although other puzzles are named 'train'; "
            "move it and its like to a folder train, val or test"
        )
    return facts.get("split_doubt")


def _warnings(db: sqlite3.Connection, kept: int) -> list[str]:
    """Names what is not used, and doubts about reading."""
    (count,) = db.execute("SELECT count(*) FROM puzzles").fetchone()
    warnings = []
    if kept < count:
        warnings.append(f"copies of test or validation puzzles that are left out: {count - kept}")
    for keys, files in db.execute(
        "SELECT ignored, count(*) FROM puzzles WHERE ignored IS NOT NULL GROUP BY ignored"
    ):
        warnings.append(f"files whose {keys} was not understood, and is not used: {files}")
    doubted, example = db.execute("SELECT count(doubt), min(doubt) FROM puzzles").fetchone()
    if doubted:
        warnings.append(f"puzzles that may have been misread: {doubted}, such as {example}")
    return warnings


def _fill_missing_splits(db: sqlite3.Connection, counts: dict[str, int]) -> list[str]:
    """Moves a tenth of the training puzzles into each split that is empty, and says so."""
    share, notes = max(1, counts["train"] // 10), []
    for split in ("test", "val"):
        if not counts[split] and counts["train"] > share:
            # Copies of one puzzle lie side by side, and stay together.
            (first_copy,) = db.execute(
                "SELECT min(place) FROM pools JOIN puzzles ON id = puzzle WHERE pool = 0 AND "
                f"{_CONTENT} = (SELECT {_CONTENT} FROM pools JOIN puzzles ON id = puzzle "
                "WHERE pool = 0 AND place = ?)",
                (counts["train"] - share,),
            ).fetchone()
            left = first_copy or counts["train"] - share
            counts["train"], counts[split] = left, counts["train"] - left
            db.execute(
                "UPDATE pools SET pool = :pool, place = place - :left "
                "WHERE pool = 0 AND place >= :left",
                {"pool": SPLITS.index(split), "left": counts["train"]},
            )
            notes.append(
                f"No file is named '{split}'; {counts[split]} training puzzles stand in for them."
            )
    return notes
