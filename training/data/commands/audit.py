"""Check puzzles for balance, duplicates and answers that show without the context."""

import argparse
import json
from collections.abc import Iterator
from itertools import islice

from tqdm import tqdm

from serving.common import cli
from serving.formats import Puzzle
from training.data.audit import as_text, audit
from training.data.commands import common


def add_flags(parser: argparse.ArgumentParser) -> None:
    flag = parser.add_argument
    common.add_data_argument(parser)
    most = "the most puzzles; default: all files, or 2100 generated"
    flag("--count", type=cli.integer_from(1), metavar="N", help=most)
    flag("--json", action="store_true", help="print JSON")
    common.add_generator_flags(parser)


def run(flags: argparse.Namespace) -> int:
    failures = cli.Failures()
    if flags.data in common.generators():
        puzzles = _generated(flags)
    else:
        stored = common.stored_puzzles(flags, None, failures.report, ordered=bool(flags.count))
        puzzles = islice(stored, flags.count)
    report = audit(tqdm(puzzles, "Auditing", unit=" puzzles", leave=False, disable=None))
    if report:
        print(json.dumps({**report, "failed": failures.count}) if flags.json else as_text(report))
    return failures.status


def _generated(flags: argparse.Namespace) -> Iterator[Puzzle]:
    source = common.generator_of(flags.data, flags)
    for split, count in source.share_out(flags.count or 2100).items():
        for index in range(count):
            yield common.generated_puzzle(source, split, index)
