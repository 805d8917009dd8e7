"""`python -m benchmarks`: runs the benchmarks, and writes their figures beside the targets."""

import os
import platform
import shlex
import subprocess
import sys
import time
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from benchmarks.targets import HEADER, TARGETS
from serving.common import cli
from serving.common.cores import cores
from serving.common.errors import UserError
from training.common.writing import write_text

_DATA_VARIABLE = "RPM_REFERENCE_DATA"
_RAVEN = ("i-raven.tar.gz", "raven.tar.gz", "raven-fair.tar.gz")


class Benchmark(NamedTuple):
    """How to run one module of this package, and what it needs beyond a plain install.

    Attributes:
        arguments: `{data}` stands for the folder of outside data.
        extra: The extra of `setup.py` that brings its `modules`.
        files: What it reads in the folder of outside data.
    """

    arguments: tuple[str, ...] = ()
    modules: tuple[str, ...] = ()
    extra: str = "dev"
    files: tuple[str, ...] = ()

    def obstacle(self, data: Path | None) -> str | None:
        if missing := [name for name in self.modules if find_spec(name) is None]:
            return f'{missing[0]} is not installed; run: pip install ".[{self.extra}]"'
        if self.files and data is None:
            return f"it needs outside data; give --data or set {_DATA_VARIABLE}"
        missing = [name for name in self.files if data and not (data / name).exists()]
        return f"the outside data has no {missing[0]}" if missing else None


BENCHMARKS = {
    "relations": Benchmark(),
    "feeding": Benchmark(),
    "scenes": Benchmark(),
    "teaching": Benchmark(modules=("tf_agents",)),
    "fit_teacher": Benchmark(),
    "startup": Benchmark(),
    "server": Benchmark(modules=("psutil",)),
    "generator": Benchmark(),
    "shards": Benchmark(),
    "fidelity": Benchmark(("{data}",), files=(*_RAVEN, "dsprites")),
    "shipped": Benchmark(
        ("{data}",), files=(*_RAVEN, "sheets", "pgm-like.tar.gz", "pgm-published")
    ),
    "general": Benchmark(
        ("{data}",), files=(_RAVEN[0], "course-matrices.tar.gz", "item-banks.tar.gz", "mesh.tar.gz")
    ),
    "candidates_only": Benchmark(modules=("sklearn",)),
    "xla": Benchmark(("--size", "compact", "--batch-size", "16", "--rounds", "5"), ("jax",)),
}


class Outcome(NamedTuple):
    """A benchmark's rows of the table, and its section below that."""

    rows: list[str]
    section: str
    failed: bool = False


def measure(name: str, data: Path | None) -> Outcome:
    """Gives the benchmark a process of its own, since Keras's backend and thread pools last."""
    benchmark, targets = BENCHMARKS[name], TARGETS.get(name, {}).values()
    if obstacle := benchmark.obstacle(data):
        cli.note(f"{name}: skipped, since {obstacle}")
        rows = [f"{target.opening} | skipped |" for target in targets]
        return Outcome(rows, f"## {name}\n\nSkipped, since {obstacle}")

    def arguments(folder: object) -> list[str]:
        return ["-m", f"benchmarks.{name}", *(x.format(data=folder) for x in benchmark.arguments)]

    cli.note(f"{name}: running")
    started = time.monotonic()
    done = subprocess.run([sys.executable, *arguments(data)], stdout=subprocess.PIPE, text=True)
    lines = done.stdout.splitlines()
    rows = [
        next((x for x in lines if x.startswith(target.opening)), f"{target.opening} | failed |")
        for target in targets
    ]
    failed = bool(done.returncode) or not set(rows) <= set(lines)
    ending = f"failed with status {done.returncode} after" if failed else "took"
    summary = f"{ending} {time.monotonic() - started:.0f} s"
    cli.note(f"{name}: {summary}")
    own = "\n".join(line for line in lines if line not in rows).strip()
    own = own if "|---" in own else f"```\n{own}\n```"
    command = shlex.join(["python", *arguments("FOLDER")])
    return Outcome(rows, f"## {name}\n\n`{command}` {summary}.\n\n{own}", failed)


def table(outcomes: Sequence[Outcome]) -> str:
    return "\n".join([HEADER, *(row for outcome in outcomes for row in outcome.rows)])


def main(argv: Sequence[str] | None = None) -> int:
    parser = cli.Parser(
        "python -m benchmarks",
        "Runs benchmarks one after another, and writes a Markdown file. Use an idle machine.",
    )
    flag, default = parser.add_argument, Path("runs/benchmarks.md")
    flag("names", nargs="*", metavar="NAME", help=f"default: all of {', '.join(BENCHMARKS)}")
    flag("--out", type=Path, default=default, metavar="FILE", help=f"default: {default}")
    flag(
        "--data",
        type=Path,
        default=os.environ.get(_DATA_VARIABLE) or None,
        metavar="FOLDER",
        help=f"the outside data; default: ${_DATA_VARIABLE}",
    )
    flags = parser.parse_args(argv)
    if unknown := [name for name in flags.names if name not in BENCHMARKS]:
        raise UserError(f"unknown benchmark {unknown[0]!r}; choose from {', '.join(BENCHMARKS)}")
    flags.out.parent.mkdir(parents=True, exist_ok=True)
    title = f"# Benchmarks\n\nPython {platform.python_version()}, {cores()} cores."
    outcomes: list[Outcome] = []
    for name in dict.fromkeys(flags.names or BENCHMARKS):
        outcomes.append(measure(name, flags.data))
        # Written after each, so that an interruption keeps what was measured.
        parts = [title, table(outcomes), *(outcome.section for outcome in outcomes)]
        write_text(flags.out, "\n\n".join(parts) + "\n")
    print(table(outcomes))
    cli.note(f"Wrote {flags.out}")
    return int(any(outcome.failed for outcome in outcomes))


if __name__ == "__main__":
    cli.run(main)
