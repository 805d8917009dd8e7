"""Finds the data that a name or a path stands for."""

import hashlib
import os
import shutil
import tempfile
import weakref
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from serving.common.cli import note
from serving.common.errors import UserError
from serving.formats.entries import MANIFEST
from serving.formats.puzzle import PANEL_SIDE, SPLITS
from training.common.overrides import keys_of
from training.data import sprites
from training.data.families import table as families
from training.data.families.family import Family
from training.data.fixed_set import CACHE_VARIABLE, cache_root
from training.data.generated import GeneratedPuzzles
from training.data.shards import Feed, ShardedPuzzles, path_feed, prepare
from training.data.shards.index import FORMAT_VERSION, read_manifest
from training.data.shards.preparing import SKIPPED, holds
from training.data.source import FittedPuzzles, PuzzleSource
from training.data.tfds import reading as tfds

GENERATED = "generated"
Data = str | os.PathLike[str]
#: Opens a prepared folder.
_Reader = Callable[[Path], ShardedPuzzles]


class Shapes(NamedTuple):
    """The numbers of context panels in a source, and of candidates if all puzzles agree."""

    context_panels: tuple[int, ...]
    candidates: int | None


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
    side: int = PANEL_SIDE,
    colour: bool | None = False,
    new_split: bool = False,
    **settings: Any,
) -> PuzzleSource:
    """Returns a generator, or the puzzles of a path or of TFDS, prepared if need be.

    Panels come with `side` pixels along each side, and in RGB if `colour`; None leaves that to
    the data. With `new_split`, files are split as if they named no split.
    `settings` are the generator's; the other arguments are those of `load` and
    `GeneratedPuzzles`.
    """
    known = families.named(family)
    versions = given_versions(known, regime, variant)
    if data != GENERATED:
        if settings:
            raise UserError(
                f"{min(settings)} is a setting of the generator; leave it out for {data}"
            )
        reader = partial(ShardedPuzzles, workers=workers, side=side, colour=colour)
        files = _open_files(known, data, regime, variant, reader, new_split)
        if colour is False and files.manifest["colour"]:
            note(f"warning: {data} is in colour, and this model sees only greys")
        return files
    if known.generate is None:
        raise UserError(
            "puzzles of any kind have no generator; give your own as --data PATH, "
            "or generate PGM or RAVEN with python -m training.pgm or training.raven"
        )
    source = known.generate(
        seed=seed, balanced=balanced, workers=workers, by_slot=by_slot, **versions, **settings
    )
    has_colour = bool(source.description.get("colour"))
    colour = has_colour if colour is None else colour
    if has_colour and not colour:
        note(f"warning: {source.description['name']}: the colours are turned into greys")
    if (known.side, has_colour) == (side, colour):
        return source
    if isinstance(source, GeneratedPuzzles):
        return source.fitted(side, colour)
    return FittedPuzzles(source, side, colour)


def training_digests(source: PuzzleSource) -> np.ndarray:
    """Lists the training puzzles for `serving.trained_on`, if they come from files."""
    return source.digests("train") if isinstance(source, ShardedPuzzles) else np.empty(0, np.int64)


def leave_out_learned(source: PuzzleSource, learned: np.ndarray) -> None:
    """Keeps the files that a starting model has learned from out of validation and the test."""
    if not (isinstance(source, ShardedPuzzles) and len(learned)):
        return
    name, count = source.description["name"], source.leave_out(learned)
    for split in SPLITS[1:]:
        if not source.size(split):
            raise UserError(
                f"{name}: the --init model was trained on all its {split} puzzles, so they "
                f"measure nothing; put new puzzles in a folder {split}"
            )
    if count:
        note(f"Left out {count} validation and test puzzles that the --init model was trained on.")


def given_versions(family: Family, regime: str | None, variant: str | None) -> dict[str, str]:
    """Returns the regime or variant that was given, by name, if the family has such."""
    given = {key: name for key, name in (("regime", regime), ("variant", variant)) if name}
    for key, name in given.items():
        versions = family.regimes if key == "regime" else family.variants
        if versions is None:
            raise UserError(f"{family} has no {name}, nor any other {key}; leave it out")
        if name not in versions.names:
            raise UserError(
                f"{family} has no {name}; choose the {key} from {', '.join(versions.names)}"
            )
    return given


def generator_arguments(family: Family, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the `--set` keys that are the generator's, in the form that it takes."""
    own = keys_of(family.settings)
    others = {key for x in families.FAMILIES.values() for key in keys_of(x.settings)} - set(own)
    if misplaced := others & overrides.keys():
        whose = f"the {family} generator has no" if family.generate else "files have no generator's"
        raise UserError(f"{whose} setting {min(misplaced)}; leave it out")
    return family.convert({key: value for key, value in overrides.items() if key in own})


def shapes_of(source: PuzzleSource) -> Shapes:
    """Reads one puzzle, since all of a source's batches have the same shapes."""
    batch = source.take(next(split for split in SPLITS if source.size(split)), [0])
    context, candidates = (batch.inputs[key].shape[1] for key in ("context", "candidates"))
    return Shapes(
        context_panels=tuple(source.description.get("context_panels", [context])),
        candidates=None if "candidate_count" in batch.labels else candidates,
    )


def _open_files(
    family: Family,
    data: Data,
    regime: str | None,
    variant: str | None,
    reader: _Reader,
    new_split: bool,
) -> ShardedPuzzles:
    if (Path(data) / MANIFEST).is_file():
        kept_in: Path | None = Path(data)
        source = reader(Path(data))
    else:
        feed = open_feed(data, family.name, "-".join(family.unusual(regime, variant)))
        source, kept_in = _prepared(feed, regime, reader)
    _check_kind(family, data, source)
    if new_split:
        source.split_anew()
    elif unclear := source.manifest.get("unclear_split"):
        raise UserError(f"{data}: {unclear}, or give --new-split to ignore all names")
    report_faults(source.manifest, regime, kept_in)
    if regime and source.manifest["regime"] not in (None, regime):
        raise UserError(f"{data}: holds the regime {source.manifest['regime']}, not {regime}")
    return source


def _check_kind(family: Family, data: Data, source: ShardedPuzzles) -> None:
    """Names the right command for puzzles that are not this family's."""
    if family.any_shape or source.manifest["family"] == family.name:
        return
    if other := families.FAMILIES.get(source.manifest["family"]):
        raise UserError(
            f"{data}: holds {other} puzzles, not {family}; train on them with {other.command}"
        )
    if shapes_of(source) != Shapes(context_panels=(8,), candidates=8):
        raise UserError(
            f"{data}: holds puzzles that are not 3 x 3 with 8 candidates, as those of {family} "
            "are; train on them with python -m training.puzzles"
        )


def open_feed(data: Data, family: str = "pgm", config: str | None = None) -> Feed:
    """Opens a path, or TFDS's dataset for a family and its regime or variant."""
    if tfds.names_tfds(data):
        # A dataset that is one family's own is read as that family's, whoever asks.
        asked = families.named(family)
        dataset = str(data).partition(":")[2] or asked.tfds
        if dataset is None:
            raise UserError("--data tfds: name the dataset, as in tfds:abstract_reasoning/neutral")
        owner = next((x for x in families.FAMILIES.values() if x.tfds == dataset), asked)
        if "/" not in dataset and (version := config or owner.usual_version):
            dataset = f"{dataset}/{version}"
        return tfds.puzzle_feed(dataset, family)
    if (Path(data) / MANIFEST).exists():
        raise UserError(f"{data}: is prepared already; give it to a training command as --data")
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
    root = cache_root()
    key = hashlib.sha256(f"{FORMAT_VERSION} {feed.stamp}".encode()).hexdigest()[:16]
    name = "".join(c if c.isalnum() else "-" for c in Path(feed.name).name[:40]).strip("-")
    for manifest in sorted(root.glob(f"*-{key}-*/{MANIFEST}")):
        if holds(read_manifest(manifest.parent), feed, regime):
            return manifest.parent
    return root / f"{name or 'puzzles'}-{key}-{regime or 'all'}"


def report_faults(manifest: dict[str, Any], regime: str | None, kept_in: Path | None) -> None:
    """Says what was left out of prepared data, or is doubtful in it."""
    faults = [
        *manifest["warnings"],
        *filter(None, map(manifest.get, ("cut_short", "unclear_split"))),
    ]
    if manifest["skipped"]:
        listed = f"; {kept_in / SKIPPED} lists them" if kept_in else ""
        faults.append(f"bad files left out: {manifest['skipped']}{listed}")
    if regime and not manifest["regime"]:
        faults.append(f"no file's name gives a regime, so all count as {regime}")
    for fault in faults:
        note(f"warning: {manifest['name']}: {fault}")


def _prepared(
    feed: Feed, regime: str | None, reader: _Reader
) -> tuple[ShardedPuzzles, Path | None]:
    """Returns the puzzles, and the folder of their shards if that is kept for the next run.

    They are kept only if `prepare` has begun them or the user has named a cache. Others go when
    the source does.
    """
    folder = cache_folder(feed, regime)
    kept = feed.large and (folder.exists() or bool(os.environ.get(CACHE_VARIABLE)))
    if kept and not (folder / MANIFEST).exists():
        note(f"Preparing {feed.name} once, in {folder}; {CACHE_VARIABLE} moves that.")
    elif not kept and feed.large:
        # The system's temporary folder may be small, or lie in memory.
        folder.parent.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp("-temporary", dir=folder.parent))
        note(f"Preparing {feed.name} for this run; python -m training.data prepare does it once.")
    elif not kept:
        folder = Path(tempfile.mkdtemp("-shards"))
    try:
        manifest = prepare(feed, folder, regime)
        if manifest["cut_short"]:
            raise UserError(
                f"{manifest['cut_short']}, or keep what can be read with "
                "python -m training.data prepare"
            )
        source = reader(folder)
    except BaseException:
        if not kept:
            shutil.rmtree(folder)
        raise
    if not kept:
        weakref.finalize(source, shutil.rmtree, folder, ignore_errors=True)
    return source, folder if kept else None
