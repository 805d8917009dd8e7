"""Turn puzzles into shards to train on. The same command resumes."""

import argparse
from pathlib import Path

from serving.common import cli
from serving.common.errors import printable
from serving.common.outputs import check_apart
from training.data.families import table as families
from training.data.opening import cache_folder, open_feed, report_faults
from training.data.shards import ShardedPuzzles, prepare


def add_flags(parser: argparse.ArgumentParser) -> None:
    flag = parser.add_argument
    flag("data", metavar="PATH|tfds", help="a folder, a tar or zip archive, tfds or tfds:NAME")
    flag("--regime", choices=families.regimes(), metavar="NAME", help="take only this regime")
    flag("--out", type=Path, metavar="DIR", help="default: the cache that training looks in")


def run(flags: argparse.Namespace) -> int:
    feed = open_feed(flags.data, families.having(flags.regime).name, flags.regime)
    folder = flags.out or cache_folder(feed, flags.regime)
    if flags.out:
        check_apart(flags.out, [Path(flags.data)], "--out")
    prepare(feed, folder, flags.regime)
    manifest = ShardedPuzzles(folder).manifest  # an earlier run's folder may have lost files
    counts = ", ".join(f"{count} {split}" for split, count in manifest["puzzles"].items())
    cli.note(f"Prepared {counts} puzzles.")
    report_faults(manifest, flags.regime, folder)
    print(printable(folder))
    return cli.MISTAKE if any(map(manifest.get, ("skipped", "cut_short", "unclear_split"))) else 0
