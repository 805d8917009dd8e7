"""`python -m training.puzzles`: train a solver for any kind of matrix puzzle, and export it."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from serving.common import cli
from serving.common.errors import UserError
from serving.shipped import GENERAL
from training.commands import puzzle_command
from training.commands.flags import puzzle_parser
from training.commands.job import Job, accuracy_summary
from training.commands.puzzle_settings import SHAPING
from training.commands.request import Request
from training.common import plugins
from training.data.families import own_files
from training.data.families.drawn import VARIANTS
from training.data.families.table import FAMILIES, GENERATED_OF_ANY_KIND
from training.data.opening import GENERATED
from training.runs.run_folder import RunFolder


def parser() -> cli.Parser:
    parser = puzzle_parser(own_files.FAMILY.name)
    parser.add_argument(
        "--family",
        metavar="mixed|MODULE:NAME",
        help="mixed: generate the puzzles of all our families; or your own family NAME, which "
        "MODULE registers; default: drawn",
    )
    parser.add_argument("--variant", choices=VARIANTS, help="of the drawn puzzles; default: wide")
    return parser


def plan(argv: Sequence[str], root: Path | None = None) -> Job:
    """Turns flags into a job. Without `--out`, its folder is in `root`."""
    flags = parser().parse_args(argv)
    request = Request.from_flags(flags, argv)
    if not flags.family and _tunes_the_shipped_solver(request):
        request = replace(request, init=GENERAL)
    family = _family(flags.family, request.data)
    is_drawn = family == GENERATED_OF_ANY_KIND and request.data == GENERATED
    if is_drawn and not (request.variant or _has_begun(request)):
        request = replace(request, variant="wide")
    return puzzle_command.plan_request(family, request, root)


def _has_begun(request: Request) -> bool:
    return bool(request.out and RunFolder(request.out).resumable)


def _tunes_the_shipped_solver(request: Request) -> bool:
    """A run on files does, unless it has begun otherwise or asks for another model."""
    shapes_a_model = request.model or request.size or set(request.settings) & set(SHAPING)
    is_plain = request.supervision in (None, "answers") and not (request.init or shapes_a_model)
    return request.data != GENERATED and is_plain and not _has_begun(request)


def _family(asked: str | None, data: str) -> str:
    if asked is None:
        return GENERATED_OF_ANY_KIND if data == GENERATED else own_files.FAMILY.name
    name = asked.rpartition(":")[2]
    if plugins.is_plugin(asked):
        plugins.module_of(asked)
    if name not in FAMILIES:
        raise UserError(
            f"--family {asked}: no such family; give MODULE:NAME, "
            "where importing MODULE calls training.families.register"
        )
    if FAMILIES[name].command != own_files.FAMILY.command:
        raise UserError(f"--family {asked}: has a command of its own; use {FAMILIES[name].command}")
    return name


def main(argv: Sequence[str] | None = None) -> int:
    return plan(sys.argv[1:] if argv is None else argv).main(accuracy_summary)


if __name__ == "__main__":
    cli.run(main)
