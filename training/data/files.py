"""Puzzle files held in memory, as a source to train on."""

import hashlib
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from serving.cli import note
from serving.errors import UserError
from serving.formats import Puzzle, read_puzzles
from serving.formats.puzzle import PANEL_SIDE, SPLITS, name_fields
from serving.formats.rules import PGM_RULES, RAVEN_RULES
from training.data.source import REGIMES, Batch, puzzle_batch

#: The category of puzzles whose files name no known rule.
UNLABELLED = "unlabelled"
_RULES = {"pgm": PGM_RULES, "raven": RAVEN_RULES}


class _Record(NamedTuple):
    digest: bytes
    #: The panels, deflated: mostly white, they shrink about twentyfold.
    pixels: bytes
    answer: int
    rules: frozenset[str]
    meta_target: np.ndarray | None


class PuzzleFiles:
    """A `PuzzleSource` over a file, folder or archive in the official layouts.

    File names give the splits, and a name that gives none means training. A missing
    validation or test split is set aside from the training files. Puzzles are ordered by
    content, so an archive and its unpacked folder train the same model.

    Args:
        path: The file, folder or archive.
        family: `"pgm"` or `"raven"`.
        regime: If given, PGM files whose names give another regime are left out.

    Raises:
        UserError: A file is bad or unlabelled, or the files mix regimes or families.
    """

    def __init__(self, path: Path, family: str, regime: str | None = None) -> None:
        self._path = path
        self._splits: dict[str, list[_Record]] = {split: [] for split in SPLITS}
        regimes = self._read(family, regime)
        self._fill_missing_splits()
        everything = [record for split in SPLITS for record in self._splits[split]]
        pools = {
            name: [record for record in self._splits["train"] if name in record.rules]
            for name in (*_RULES[family], UNLABELLED)
        }
        self._pools = [pool for pool in pools.values() if pool]
        self.categories = tuple(name for name, pool in pools.items() if pool)
        bits = {0 if r.meta_target is None else len(r.meta_target) for r in everything}
        self.label_bits = {} if 0 in bits else {"rules": bits.pop()}
        counts = {split: self.size(split) for split in SPLITS}
        content = repr(counts).encode() + b"".join(record.digest for record in everything)
        self.description = {
            "name": path.resolve().name,
            **({"regime": regimes.pop()} if regimes else {}),
            "puzzles": counts,
            "fingerprint": hashlib.sha256(content).hexdigest(),
        }

    def size(self, split: str) -> int:
        return len(self._splits[split])

    def take(self, split: str, indices: Sequence[int]) -> Batch:
        return self._batch([self._splits[split][index] for index in indices])

    def draw(self, categories: Sequence[int], rng: np.random.Generator) -> Batch:
        pools = [self._pools[category] for category in categories]
        return self._batch([pool[rng.integers(len(pool))] for pool in pools])

    def _read(self, family: str, regime: str | None) -> set[str]:
        """Fills the splits, and returns the regime that the names give, if any."""
        regimes: set[str] = set()

        def select(source: str) -> bool:
            named = set(name_fields(source)[1:2]) & set(REGIMES)
            wanted = regime is None or named <= {regime}
            regimes.update(named if wanted else ())
            if len(regimes) > 1:
                names = " and ".join(sorted(regimes))
                raise UserError(f"{self._path}: mixes the regimes {names}; pick one with --regime")
            return wanted

        puzzles = read_puzzles(self._path, select=select)
        for puzzle in tqdm(puzzles, "Reading", unit=" puzzles", leave=False, disable=None):
            self._splits[puzzle.split or "train"].append(_record(puzzle, family))
        if not any(self._splits.values()):
            raise UserError(f"{self._path}: holds no puzzles of the regime {regime}")
        for records in self._splits.values():
            records.sort(key=lambda record: record.digest)
        return regimes

    def _fill_missing_splits(self) -> None:
        train = self._splits["train"]
        share = max(1, len(train) // 10)
        for split in ("test", "val"):
            if not self._splits[split] and len(train) > share:
                self._splits[split] = [train.pop() for _ in range(share)]
                note(f"No file is named '{split}'; {share} training puzzles stand in for them.")

    def _batch(self, records: Sequence[_Record]) -> Batch:
        pixels = b"".join(zlib.decompress(record.pixels) for record in records)
        panels = np.frombuffer(pixels, np.uint8).reshape(len(records), -1, PANEL_SIDE, PANEL_SIDE)
        labels: dict[str, list] = {"answers": [record.answer for record in records]}
        if self.label_bits:
            labels["rules"] = [record.meta_target for record in records]
        membership = [[name in record.rules for name in self.categories] for record in records]
        return puzzle_batch(panels, labels, membership)


def _record(puzzle: Puzzle, family: str) -> _Record:
    if puzzle.family not in (None, family):
        raise UserError(
            f"{puzzle.source}: is a {str(puzzle.family).upper()} puzzle, not {family.upper()}; "
            f"train on it with python -m training.{puzzle.family}"
        )
    if puzzle.answer is None:
        raise UserError(
            f"{puzzle.source}: has no 'target' to learn from; add it or remove the file"
        )
    pixels = puzzle.context.tobytes() + puzzle.candidates.tobytes()
    rules = frozenset(puzzle.rules).intersection(_RULES[family]) or frozenset([UNLABELLED])
    meta_target = None if puzzle.meta_target is None else puzzle.meta_target.tolist()
    labels = repr((puzzle.answer, sorted(rules), meta_target)).encode()
    digest = hashlib.sha256(pixels + labels).digest()
    return _Record(digest, zlib.compress(pixels, 1), puzzle.answer, rules, puzzle.meta_target)
