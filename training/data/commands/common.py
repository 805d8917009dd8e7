"""The flags that choose a generator, and the puzzles that a command's argument names."""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from serving.common import cli
from serving.common.errors import UserError
from serving.formats import Puzzle
from serving.formats.entries import find_entries
from serving.formats.npz import from_arrays
from serving.formats.sources import ErrorHandler, read_entries
from training.data.generated import GeneratedPuzzles, open_generated
from training.data.opening import open_feed
from training.data.pgm.regimes import REGIMES
from training.data.raven.generator import VARIANTS
from training.data.tfds.reading import names_tfds
from training.settings import GENERATOR_KEYS, generator_settings, parse_overrides

FAMILIES = ("pgm", "raven")


def add_generator_flags(parser: argparse.ArgumentParser) -> None:
    flag = parser.add_argument
    flag("--seed", type=cli.integer_from(0), metavar="N", help="the generator's; default: 0")
    flag("--regime", choices=REGIMES, metavar="NAME", help=f"PGM: one of {', '.join(REGIMES)}")
    flag("--variant", choices=VARIANTS, help="RAVEN; default: i-raven")
    keys = f"PGM, repeatable: {', '.join(GENERATOR_KEYS)}"
    flag("--set", action="append", default=[], metavar="KEY=VALUE", help=keys)


def generator_of(family: str, flags: argparse.Namespace) -> GeneratedPuzzles:
    overrides = parse_overrides(flags.set, GENERATOR_KEYS)
    return open_generated(family, **_given(flags), **generator_settings(overrides))


def refuse_generator_flags(flags: argparse.Namespace, data: str, *allowed: str) -> None:
    """Says so when a flag would have no effect."""
    for name in [*_given(flags), *["set"] * bool(flags.set)]:
        if name not in allowed:
            raise UserError(f"--{name} does not apply to {data}; leave it out")


def generated_puzzle(source: GeneratedPuzzles, split: str, index: int) -> Puzzle:
    arrays = source.arrays(source.generator.scene(split, index))
    return from_arrays(arrays, str(source.path(split, index)))


def stored_puzzles(
    flags: argparse.Namespace,
    select: Callable[[str], bool] | None,
    on_error: ErrorHandler,
    ordered: bool = True,
) -> Iterator[Puzzle]:
    """Reads the path, or the TFDS dataset, that `flags.data` names."""
    if not names_tfds(flags.data):
        refuse_generator_flags(flags, flags.data)
        return read_entries(find_entries(Path(flags.data), ordered=ordered), select, on_error)
    refuse_generator_flags(flags, flags.data, "regime", "variant")
    feed = open_feed(flags.data, "raven" if flags.variant else "pgm", flags.regime or flags.variant)
    return read_entries((entry for _, entry in feed.entries()), select, on_error)


def _given(flags: argparse.Namespace) -> dict[str, Any]:
    values = {name: getattr(flags, name) for name in ("seed", "regime", "variant")}
    return {name: value for name, value in values.items() if value is not None}
