"""The flags of the training commands."""

import argparse
import math
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

from serving.common import cli
from training.common import plugins
from training.common.backend import BACKENDS
from training.common.overrides import accepted, meanings
from training.curricula import CURRICULA
from training.data.families import table as families
from training.data.opening import GENERATED
from training.data.source import SUPERVISION
from training.loop.team import MULTI_WORKER
from training.settings import LoopSettings, Settings
from training.solvers.table import RETIRED, SIZES, SOLVERS

_HELP_WIDTH = 78


def puzzle_parser(family_name: str) -> cli.Parser:
    """Makes the parser of `python -m training.pgm`, `training.raven` or `training.puzzles`."""
    family = families.named(family_name)
    puzzles = "any kind of matrix puzzle" if family.any_shape else f"{family} puzzles"
    parser = cli.Parser(
        family.command, f"Trains a solver for {puzzles} and exports it. The same command resumes."
    )
    flag = parser.add_argument
    files = "npz files or of pictures with an answer key" if family.any_shape else "npz files"
    flag(
        "--data",
        default=GENERATED,
        metavar="generated|PATH|tfds" if family.tfds else "generated|PATH",
        help=f"PATH: a folder or archive of {files}, or a prepared folder",
    )
    flag("--new-split", action="store_true", help="ignore the files' own splits, and make others")
    if regimes := family.regimes:
        listed = f"one of {', '.join(regimes.names)}"
        flag("--regime", choices=regimes.names, metavar="NAME", help=listed)
    if variants := family.variants:
        meaning = f"the kind of puzzles to generate; default: {variants.usual}"
        flag("--variant", choices=variants.names, help=meaning)
    served = [x.name for x in SOLVERS.values() if not x.families or family.name in x.families]
    default = family.model
    if family.labelled_model:
        default = f"{family.labelled_model}, or {family.model} without attribute labels"
    add_plugin_flag(parser, "--model", served, default, [*SOLVERS, *RETIRED])
    flag("--size", choices=SIZES, help="default: compact; paper also brings the paper's recipe")
    supervision = family.supervision or "all that the data offers"
    flag("--supervision", choices=SUPERVISION, help=f"cumulative; default: {supervision}")
    add_plugin_flag(parser, "--curriculum", CURRICULA, "ddpg, the teacher")
    flag("--init", metavar="MODEL", help="start from a shipped or exported model's weights")
    flag("--workers", type=cli.integer_from(0), metavar="N", help="cores that make batches")
    add_pretraining_flags(parser)
    add_loop_flags(parser)
    return parser


def add_plugin_flag(
    parser: cli.Parser, flag: str, names: Sequence[str], default: str, unlisted: Sequence[str] = ()
) -> None:
    """Adds a flag that takes one of `names` or a plug-in, and imports nothing."""
    listed, own = ", ".join(names), "MODULE:FUNCTION" if flag == "--model" else "MODULE:CLASS"

    def check(text: str) -> str:
        if text in (*names, *unlisted) or plugins.is_plugin(text):
            return text
        raise argparse.ArgumentTypeError(
            f"invalid choice: {text!r} (choose from {listed}, or give {own})"
        )

    meaning = f"{listed}, or your own as {own}; default: {default}"
    parser.add_argument(flag, type=check, metavar="NAME", help=meaning)


def add_model_flags(parser: cli.Parser, names: Sequence[str]) -> None:
    """Adds `--model` and `--size` for a task that is no puzzle. The first name is the default."""
    add_plugin_flag(parser, "--model", names, names[0])
    add_size_flag(parser, default=None)


def add_size_flag(parser: argparse.ArgumentParser, default: str | None = "compact") -> None:
    parser.add_argument("--size", choices=SIZES, default=default, help="paper: the paper's setting")


def add_pretraining_flags(parser: argparse.ArgumentParser) -> None:
    """Adds the flags of the β-VAE, which runs first if `pretrain_steps` is set."""
    flag = parser.add_argument
    flag(
        "--pretraining",
        type=Path,
        metavar="DIR",
        help="the β-VAE's run, which others may share; default: pretraining/ in --out",
    )
    flag("--pretrain-data", metavar="generated|PATH|tfds", help="its pictures; default: as --data")


def add_device_flags(parser: argparse.ArgumentParser, several_machines: bool = False) -> None:
    flag, count = parser.add_argument, cli.integer_from(1)
    strategies = {"default": "one device", "mirrored": "all GPUs"}
    if several_machines:
        strategies[MULTI_WORKER] = "the machines in TF_CONFIG"
    flag(
        "--strategy",
        choices=tuple(strategies),
        default="default",
        help="; ".join(f"{name}: {devices}" for name, devices in strategies.items()),
    )
    flag("--replicas", type=count, metavar="N", help="mirror over N GPUs, or N logical CPUs")
    flag("--backend", choices=BACKENDS, default=BACKENDS[0], help="jax: one device, under XLA")
    flag("--xla", choices=("auto", "on", "off"), default="auto", help="auto: on GPUs only")


def add_loop_flags(parser: argparse.ArgumentParser, kind: type[LoopSettings] = Settings) -> None:
    """Adds the flags that mean the same for every task."""
    flag, count = parser.add_argument, cli.integer_from(1)
    add_device_flags(parser, several_machines=True)
    length = parser.add_mutually_exclusive_group().add_argument
    length("--steps", type=count, metavar="N", help="the length of the whole run")
    length("--epochs", type=_positive, metavar="N", help="the same, in training sets")
    length("--minutes", type=_positive, metavar="M", help="the same, in training time")
    flag("--batch-size", type=count, metavar="N", help="over all replicas")
    flag("--seed", type=cli.integer_from(0), metavar="N", help="default: 0")
    flag("--out", type=Path, metavar="DIR", help="default: under runs/, named after the settings")
    flag("--set", action="append", default=[], metavar="KEY=VALUE", help="repeatable; see below")
    parser.description = textwrap.fill(parser.description or "", _HELP_WIDTH)
    parser.epilog = "\n".join(["the keys of --set, with their usual defaults:", *_key_help(kind)])
    parser.formatter_class = argparse.RawDescriptionHelpFormatter


def _key_help(kind: type[LoopSettings]) -> Iterator[str]:
    defaults = kind()
    for key, meaning in meanings(kind).items():
        default = getattr(defaults, key)
        yield f"  {key}" if default in (None, "") else f"  {key}={default}"
        text = f"{meaning} It takes {accepted(kind, key) or 'text'}."
        yield textwrap.indent(textwrap.fill(text, _HELP_WIDTH - 6), " " * 6)


def _positive(text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"expected a number above 0, got {text!r}")
