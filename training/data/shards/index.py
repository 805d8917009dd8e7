"""The SQLite index and the manifest of a prepared folder."""

import hashlib
import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from serving.common.cli import note
from serving.common.errors import UserError
from serving.formats.entries import MANIFEST
from serving.formats.puzzle import SPLITS
from serving.formats.rules import PGM_RULES, RAVEN_RULES

FORMAT_VERSION = 1
INDEX = "index.sqlite"
#: The category of puzzles whose files name no known rule.
UNLABELLED = "unlabelled"
_MANIFEST_KEYS = {
    *("name", "stamp", "family", "regime", "other_regimes", "puzzles", "categories"),
    *("rule_bits", "fingerprint", "warnings", "skipped", "cut_short"),
}

# `rules` is "|name|name|". A pool is a split, or a category of training puzzles.
SCHEMA = """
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
        newer = manifest["format_version"] > FORMAT_VERSION
        if not newer and (missing := _MANIFEST_KEYS.difference(manifest)):
            raise KeyError(min(missing))
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{folder / MANIFEST}: damaged ({error!r}); prepare it again") from error
    if newer:
        raise UserError(f"{folder}: was prepared by a newer release; upgrade keras-relational")
    return manifest


def build_pools(db: sqlite3.Connection, family: str | None) -> dict[str, Any]:
    """Numbers the puzzles of each split and category, and returns their part of the manifest.

    The order comes from the content, so an archive and its unpacked folder train the same
    model. SQLite sorts on disk, so memory does not grow with the puzzles.
    """
    db.execute("DELETE FROM pools")
    counts = {}
    for pool, split in enumerate(SPLITS):
        counts[split] = db.execute(
            "INSERT INTO pools SELECT ?, row_number() OVER (ORDER BY digest) - 1, id "
            "FROM puzzles WHERE coalesce(split, 'train') = ?",
            (pool, split),
        ).rowcount
    _fill_missing_splits(db, counts)
    known = {"pgm": PGM_RULES, "raven": RAVEN_RULES, None: ()}[family]
    categories: dict[str, int] = {}
    for name in (*known, UNLABELLED):
        count = db.execute(
            "INSERT INTO pools SELECT ?, row_number() OVER (ORDER BY place) - 1, id FROM puzzles "
            "JOIN pools ON id = puzzle WHERE pool = 0 AND instr(rules, ?)",
            (len(SPLITS) + len(categories), f"|{name}|"),
        ).rowcount
        if count:
            categories[name] = count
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
        "warnings": _warnings(db),
    }


def _warnings(db: sqlite3.Connection) -> list[str]:
    """Names the ways in which test puzzles may have got into training."""
    named, count = db.execute("SELECT count(split), count(*) FROM puzzles").fetchone()
    (shared,) = db.execute(
        "SELECT count(*) FROM (SELECT 1 FROM pools JOIN puzzles ON id = puzzle WHERE pool < 3 "
        "GROUP BY digest HAVING min(pool) < max(pool))"
    ).fetchone()
    found = {
        "files that name no split, unlike the others, and are trained on": named and count - named,
        "puzzles that are in more than one split (the audit command names them)": shared,
    }
    return [f"{text}: {number}" for text, number in found.items() if number]


def _fill_missing_splits(db: sqlite3.Connection, counts: dict[str, int]) -> None:
    share = max(1, counts["train"] // 10)
    for split in ("test", "val"):
        if not counts[split] and counts["train"] > share:
            counts["train"], counts[split] = counts["train"] - share, share
            db.execute(
                "UPDATE pools SET pool = :pool, place = place - :left "
                "WHERE pool = 0 AND place >= :left",
                {"pool": SPLITS.index(split), "left": counts["train"]},
            )
            note(f"No file is named '{split}'; {share} training puzzles stand in for them.")
