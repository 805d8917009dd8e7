"""Finds the data that a name or a path stands for."""

import hashlib
import os
import shutil
import tempfile
import weakref
from pathlib import Path
from typing import Any

from serving.common.cli import note
from serving.common.errors import UserError
from serving.formats.entries import MANIFEST
from training.data import sprites
from training.data.generated import open_generated
from training.data.shards import Feed, ShardedPuzzles, path_feed, prepare
from training.data.shards.index import FORMAT_VERSION, INDEX, read_manifest
from training.data.shards.preparing import SKIPPED, holds
from training.data.source import PuzzleSource
from training.data.tfds import reading as tfds

GENERATED = "generated"
Data = str | os.PathLike[str]


def open_source(
    family: str,
    data: Data = GENERATED,
    regime: str | None = None,
    *,
    variant: str | None = None,
    seed: int = 0,
    balanced: bool = False,
    workers: int = 0,
    by_slot: bool = False,
    **settings: Any,
) -> PuzzleSource:
    """Returns a generator, or the puzzles of a path or of TFDS, prepared if need be.

    `settings` are the generator's; the other arguments are those of `load` and
    `GeneratedPuzzles`.
    """
    if family not in ("pgm", "raven"):
        raise UserError(f"unknown puzzle family {family!r}; choose from pgm, raven")
    own, other = (regime, variant) if family == "pgm" else (variant, regime)
    if other:
        raise UserError(f"{family.upper()} has no {other}; PGM has regimes and RAVEN variants")
    if data == GENERATED:
        settings |= {"regime" if family == "pgm" else "variant": own} if own else {}
        return open_generated(
            family, seed=seed, balanced=balanced, workers=workers, by_slot=by_slot, **settings
        )
    if settings:
        raise UserError(f"{min(settings)} is a setting of the generator; leave it out for {data}")
    if (Path(data) / MANIFEST).is_file():
        source = ShardedPuzzles(Path(data), workers)
        report_faults(source.manifest, regime, Path(data))
    else:
        source = _prepared(open_feed(data, family, own), regime, workers)
    found = source.manifest["family"]
    if found not in (None, family):
        raise UserError(
            f"{data}: holds {found.upper()} puzzles, not {family.upper()}; "
            f"train on them with python -m training.{found}"
        )
    if regime and source.manifest["regime"] not in (None, regime):
        raise UserError(f"{data}: holds the regime {source.manifest['regime']}, not {regime}")
    return source


def open_feed(data: Data, family: str = "pgm", config: str | None = None) -> Feed:
    """Opens a path, or TFDS's dataset for a family and its regime or variant."""
    if tfds.names_tfds(data):
        default = "i-raven" if family == "raven" or "raven" in str(data) else "neutral"
        return tfds.puzzle_feed(str(data), family, config or default)
    if (Path(data) / MANIFEST).exists():
        raise UserError(f"{data}: is prepared already; give it to a training command as --data")
    if (Path(data) / INDEX).exists():
        raise UserError(f"{data}: is only partly prepared; run the same prepare command again")
    return path_feed(Path(data))


def open_sprites(data: Data = GENERATED) -> sprites.Sprites:
    """Returns dSprites: `"generated"`, `"tfds"`, or an npz or HDF5 file."""
    if data == GENERATED:
        return sprites.generated_sprites()
    return (
        tfds.read_sprites(str(data)) if tfds.names_tfds(data) else sprites.read_sprites(Path(data))
    )


def cache_folder(feed: Feed, regime: str | None) -> Path:
    """Returns where a large input is prepared. Changed files get another folder."""
    home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    root = Path(os.environ.get("KERAS_RELATIONAL_CACHE") or Path(home, "keras-relational"))
    key = hashlib.sha256(f"{FORMAT_VERSION} {feed.stamp}".encode()).hexdigest()[:16]
    name = "".join(c if c.isalnum() else "-" for c in Path(feed.name).name[:40]).strip("-")
    for manifest in sorted(root.glob(f"*-{key}-*/{MANIFEST}")):
        if holds(read_manifest(manifest.parent), feed, regime):
            return manifest.parent
    return root / f"{name or 'puzzles'}-{key}-{regime or 'all'}"


def report_faults(manifest: dict[str, Any], regime: str | None, kept_in: Path | None) -> None:
    """Says what was left out of prepared data, or is doubtful in it."""
    faults = [*manifest["warnings"], *filter(None, [manifest["cut_short"]])]
    if manifest["skipped"]:
        listed = f"; {kept_in / SKIPPED} lists them" if kept_in else ""
        faults.append(f"bad files left out: {manifest['skipped']}{listed}")
    if regime and not manifest["regime"]:
        faults.append(f"no file's name gives a regime, so all count as {regime}")
    for fault in faults:
        note(f"warning: {manifest['name']}: {fault}")


def _prepared(feed: Feed, regime: str | None, workers: int) -> ShardedPuzzles:
    """Keeps the shards of a large input for the next run, and those of a small one for this."""
    folder = cache_folder(feed, regime) if feed.large else Path(tempfile.mkdtemp("-shards"))
    if feed.large and not (folder / MANIFEST).exists():
        note(f"Preparing {feed.name} once, in {folder}; KERAS_RELATIONAL_CACHE moves that.")
    try:
        manifest = prepare(feed, folder, regime)
        if manifest["cut_short"]:
            raise UserError(
                f"{manifest['cut_short']}, or keep what can be read with "
                "python -m training.data prepare"
            )
        source = ShardedPuzzles(folder, workers)
    except BaseException:
        if not feed.large:
            shutil.rmtree(folder)
        raise
    if not feed.large:
        weakref.finalize(source, shutil.rmtree, folder, ignore_errors=True)
    report_faults(manifest, regime, folder if feed.large else None)
    return source
