"""The flags of the training commands."""

import argparse
import math
from dataclasses import fields
from pathlib import Path

from serving.common import cli
from training.common import plugins
from training.common.backend import BACKENDS
from training.curricula import CURRICULA
from training.data.opening import GENERATED
from training.data.pgm.regimes import REGIMES
from training.data.raven.generator import VARIANTS
from training.data.source import SUPERVISION
from training.loop.distributed.cluster import MULTI_WORKER
from training.settings import LoopSettings, Settings
from training.solvers.recipes import RECIPES


def puzzle_parser(family: str) -> cli.Parser:
    """Makes the parser of `python -m training.pgm` or `python -m training.raven`."""
    parser = cli.Parser(
        f"python -m training.{family}",
        f"Trains a solver for {family.upper()} puzzles and exports it. The same command resumes.",
    )
    flag = parser.add_argument
    flag(
        "--data",
        default=GENERATED,
        metavar="generated|PATH|tfds",
        help="PATH: a folder or archive of npz files, or a prepared folder",
    )
    if family == "pgm":
        flag("--regime", choices=REGIMES, metavar="NAME", help=f"one of {', '.join(REGIMES)}")
    else:
        flag("--variant", choices=VARIANTS, help="how wrong answers are made; default: i-raven")
    models, sizes = (list(dict.fromkeys(names)) for names in zip(*RECIPES, strict=True))
    flag(
        "--model",
        type=plugins.or_one_of(models),
        metavar="NAME",
        help=f"{', '.join(models)}, or your own as MODULE:FUNCTION; "
        "default: slots, or latent without attribute labels",
    )
    flag("--size", choices=sizes, help="default: compact; paper also brings the paper's recipe")
    flag("--supervision", choices=SUPERVISION, help="cumulative; default: all that the data offers")
    flag(
        "--curriculum",
        type=plugins.or_one_of(CURRICULA),
        metavar="NAME",
        help=f"{', '.join(CURRICULA)}, or your own as MODULE:CLASS; "
        "default: ddpg, if tf-agents is installed",
    )
    flag("--init", metavar="MODEL", help="start from a shipped or exported model's weights")
    flag("--workers", type=cli.integer_from(0), metavar="N", help="cores that make batches")
    add_pretraining_flags(parser)
    add_loop_flags(parser)
    return parser


def add_size_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--size", choices=("compact", "paper"), default="compact", help="paper: the paper's setting"
    )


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
    flag("--seed", type=cli.integer_from(0), default=0, metavar="N", help="default: 0")
    flag("--out", type=Path, metavar="DIR", help="default: under runs/, named after the settings")
    keys = ", ".join(setting.name for setting in fields(kind))
    flag("--set", action="append", default=[], metavar="KEY=VALUE", help=f"repeatable: {keys}")


def _positive(text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"expected a number above 0, got {text!r}")
