"""The flags that choose a generator, and the puzzles that a command's argument names."""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, cast

from serving.common import cli
from serving.common.errors import UserError
from serving.formats import Puzzle
from serving.formats.entries import find_entries
from serving.formats.entry import Entry
from serving.formats.npz import from_arrays
from serving.formats.sources import ErrorHandler, read_entries
from training.common.overrides import checked, keys_of, split_pairs
from training.data.families import table as families
from training.data.generated import GeneratedPuzzles
from training.data.opening import generator_arguments, open_feed, open_source
from training.data.tfds.reading import names_tfds


def generators() -> tuple[str, ...]:
    """Returns the families whose puzzles these commands can make."""
    return tuple(name for name, family in families.FAMILIES.items() if family.as_files)


def add_data_argument(parser: argparse.ArgumentParser) -> None:
    choices = "|".join(["PATH", *generators(), "tfds"])
    parser.add_argument("data", metavar=choices, help="puzzle files, a generator, or TFDS")


def add_generator_flags(parser: argparse.ArgumentParser) -> None:
    flag, regimes = parser.add_argument, families.regimes()
    flag("--seed", type=cli.integer_from(0), metavar="N", help="the generator's; default: 0")
    flag("--regime", choices=regimes, metavar="NAME", help=f"one of {', '.join(regimes)}")
    flag("--variant", choices=families.variants(), help="RAVEN; default: i-raven")
    keys = "; ".join(
        f"{family}: {', '.join(keys_of(family.settings))}"
        for family in families.FAMILIES.values()
        if keys_of(family.settings)
    )
    flag("--set", action="append", default=[], metavar="KEY=VALUE", help=f"repeatable; {keys}")


def generator_of(name: str, flags: argparse.Namespace) -> GeneratedPuzzles:
    family = families.named(name)
    all_settings = [other.settings for other in families.FAMILIES.values()]
    overrides = checked(split_pairs(flags.set), family.settings, *all_settings)
    arguments = {**_given(flags), **generator_arguments(family, overrides)}
    return cast(GeneratedPuzzles, open_source(name, side=family.side, colour=None, **arguments))


def refuse_generator_flags(flags: argparse.Namespace, data: str, *allowed: str) -> None:
    """Says so when a flag would have no effect."""
    given = [*_given(flags), "set"] if flags.set else list(_given(flags))
    for name in given:
        if name not in allowed:
            raise UserError(f"--{name} does not apply to {data}; leave it out")


def generated_puzzle(source: GeneratedPuzzles, split: str, index: int) -> Puzzle:
    arrays = source.arrays(source.generator.scene(split, index))
    return from_arrays(arrays, str(source.path(split, index)))


def stored_puzzles(
    flags: argparse.Namespace,
    select: Callable[[Entry], bool] | None,
    on_error: ErrorHandler,
    ordered: bool = True,
) -> Iterator[Puzzle]:
    """Reads the path, or the TFDS dataset, that `flags.data` names."""
    if not names_tfds(flags.data):
        refuse_generator_flags(flags, flags.data)
        return read_entries(
            filter(select, find_entries(Path(flags.data), ordered=ordered)), on_error
        )
    refuse_generator_flags(flags, flags.data, "regime", "variant")
    family = families.having(flags.regime, flags.variant)
    feed = open_feed(flags.data, family.name, "-".join(family.unusual(flags.regime, flags.variant)))
    return read_entries(filter(select, (entry for _, entry in feed.entries())), on_error)


def _given(flags: argparse.Namespace) -> dict[str, Any]:
    values = {name: getattr(flags, name) for name in ("seed", "regime", "variant")}
    return {name: value for name, value in values.items() if value is not None}
