"""`python -m training.study NAME`: make one of the papers' tables or figures."""

import argparse
import shlex
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from pkgutil import resolve_name

from serving.common import cli
from serving.common.errors import UserError
from training.commands.flags import add_device_flags, add_size_flag
from training.data.opening import GENERATED
from training.data.source import SUPERVISION
from training.studies import STUDIES
from training.studies.lab import Lab


def parser() -> cli.Parser:
    parser = cli.Parser(
        "python -m training.study",
        "Trains the runs of a table or figure, and writes its tables and plot. The same command "
        "resumes, and several at once share the work.",
    )
    flag, count, data = parser.add_argument, cli.integer_from(1), "generated|PATH|tfds"
    listed = "; ".join(f"{name}: {study.shows}" for name, study in STUDIES.items())
    flag("name", choices=STUDIES, metavar="NAME", help=listed)
    flag("--data", default=GENERATED, metavar=data, help="the puzzles or sprites")
    flag("--test-data", metavar=data, help="the sprites to test on; default: as --data")
    flag("--pretrain-data", metavar=data, help="the β-VAE's pictures; default: as --data")
    add_size_flag(parser)
    repeatable = partial(flag, action="append", default=[], metavar="NAME")
    repeatable("--row", help="repeatable: only these rows")
    added = "repeatable: one more row, for your own MODULE:FUNCTION or another of our models"
    repeatable("--model", dest="models", help=added)
    flag("--supervision", choices=SUPERVISION, help="for those rows; default: as for the others")
    chosen = "repeatable: these regimes; default: the study's own"
    repeatable("--regime", dest="regimes", help=chosen)
    flag("--seeds", type=count, metavar="N", help="for every row; default: the study's own")
    flag("--out", type=Path, default="runs/studies", metavar="DIR", help="default: runs/studies")
    flag("--steps", type=count, metavar="N", help="the length of every run, β-VAEs too")
    flag("--batch-size", type=count, metavar="N", help="that of every run")
    repeatable("--set", metavar="KEY=VALUE", help="for every run")
    add_device_flags(parser)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    flags = parser().parse_args(argv)
    _refuse_idle_flags(flags)
    # A study is imported only now, so that `--help` is quick.
    findings = resolve_name(f"training.studies.{STUDIES[flags.name].function}")(Lab(flags))
    stem = flags.name if flags.size == "compact" else f"{flags.name}-{flags.size}"
    paths = findings.write(flags.out / stem, shlex.join(["python", "-m", "training.study", *argv]))
    print(findings.table())
    print(*paths, sep="\n")
    return 0


def _refuse_idle_flags(flags: argparse.Namespace) -> None:
    def takers(flag: str) -> list[str]:
        return [name for name, study in STUDIES.items() if flag in study.takes]

    if flags.row and flags.name not in takers("--row"):
        raise UserError(f"--row: the study {flags.name} needs all its rows; leave it out")
    if flags.models and flags.name not in takers("--model"):
        others = ", ".join(takers("--model"))
        raise UserError(f"--model: the rows of {flags.name} are not models; use one of {others}")
    if flags.regimes and flags.name not in takers("--regime"):
        others = " or ".join(takers("--regime"))
        raise UserError(f"--regime: the study {flags.name} has no choice of them; use {others}")
    if flags.supervision and not flags.models:
        raise UserError("--supervision: is for the rows that --model adds; leave it out")


if __name__ == "__main__":
    cli.run(main)
