"""Write generated data in the official layout."""

import argparse
import io
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from tqdm import tqdm

from serving.common import cli
from serving.common.errors import UserError
from serving.formats.npz import from_arrays, read_npz
from serving.formats.puzzle import SPLITS
from training.common.threads import map_ahead
from training.data import sprites
from training.data.commands import common
from training.data.families import table as families


def add_flags(parser: argparse.ArgumentParser) -> None:
    flag = parser.add_argument
    flag("family", choices=(*common.generators(), "dsprites"))
    flag("--count", type=cli.integer_from(1), default=100, metavar="N", help="in all; default: 100")
    shares = "default: all, in the real dataset's proportions"
    flag("--split", choices=(*SPLITS, "all"), default="all", help=shares)
    flag("--out", type=Path, default=Path("puzzles"), metavar="DIR", help="default: puzzles")
    common.add_generator_flags(parser)


def run(flags: argparse.Namespace) -> int:
    print(_write_sprites(flags) if flags.family == "dsprites" else _write_puzzles(flags))
    return 0


def _write_puzzles(flags: argparse.Namespace) -> Path:
    source = common.generator_of(flags.family, flags)
    counts = source.share_out(flags.count) if flags.split == "all" else {flags.split: flags.count}

    def places() -> Iterator[tuple[str, int]]:
        return ((split, index) for split, count in counts.items() for index in range(count))

    def write(place: tuple[str, int]) -> None:
        scene, path = source.generator.scene(*place), flags.out / source.path(*place)
        path.parent.mkdir(parents=True, exist_ok=True)
        arrays, file = source.arrays(scene), io.BytesIO()
        if not path.exists():
            np.savez_compressed(file, allow_pickle=False, **arrays)
            _put(path, file.getvalue())
        elif not _holds(path, arrays):
            raise UserError(f"{path}: holds something else; remove it or choose another --out")
        for suffix, content in families.named(flags.family).companions(scene).items():
            if not path.with_suffix(suffix).exists():
                _put(path.with_suffix(suffix), content)

    # What is there is checked first, so that a folder from another seed is left as it is.
    for split in SPLITS:
        if (flags.out / source.path(split, 0)).exists():
            write((split, 0))
    written = map_ahead(write, places())
    for _ in tqdm(written, "Writing", flags.count, unit=" puzzles", disable=None):
        pass
    return flags.out / source.path("train", 0).parts[0]


def _holds(path: Path, arrays: dict[str, np.ndarray]) -> bool:
    """Recognises the work of the same command, which may have been stopped."""
    try:
        found = read_npz(path)
    except UserError:
        return False
    expected = from_arrays(arrays, str(path))
    return np.array_equal(found.context, expected.context) and np.array_equal(
        found.candidates, expected.candidates
    )


def _put(path: Path, data: bytes) -> None:
    """Writes by renaming, but unlike `replacing` does not wait for the disk a million times."""
    partial = path.with_name(f".{path.name}.partial")
    partial.write_bytes(data)
    partial.replace(path)


def _write_sprites(flags: argparse.Namespace) -> Path:
    common.refuse_generator_flags(flags, "dSprites", "seed")
    if flags.split not in ("all", "train"):
        raise UserError("dSprites has no splits; leave out --split")
    if flags.count > sprites.latents.COUNT:
        raise UserError(f"dSprites has {sprites.latents.COUNT} pictures; lower --count")
    path = flags.out / "dsprites_ndarray_co1sh3sc6or40x32y32_64x64.npz"
    if flags.count < sprites.latents.COUNT:
        path = path.with_name("dsprites_subset.npz")
    if path.exists():
        raise UserError(f"{path}: already exists; remove it or choose another --out")
    flags.out.mkdir(parents=True, exist_ok=True)
    sprites.write_sprites(path, sprites.generated_sprites(flags.count, flags.seed or 0))
    return path
