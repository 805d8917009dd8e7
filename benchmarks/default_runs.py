"""`python -m benchmarks.default_runs CHECKOUT`: the default runs, here and in another release.

Each whole command is timed, from its start to its export, the other release's first.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.lessons import FAMILIES

_HERE = Path(__file__).parent.parent


def timed_run(checkout: Path, family: str, out: Path, steps: int | None) -> tuple[float, float]:
    """Returns the seconds that the command takes in a checkout, and its test accuracy."""
    command = [sys.executable, "-m", f"training.{family}", "--out", str(out.resolve())]
    if steps:
        command.append(f"--steps={steps}")
    started = time.perf_counter()
    subprocess.run(command, cwd=checkout, stdout=subprocess.DEVNULL, check=True)
    seconds = time.perf_counter() - started
    return seconds, json.loads((out / "results.json").read_text())["test_accuracy"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="a folder with the other release's source")
    parser.add_argument("--family", nargs="+", choices=FAMILIES, default=FAMILIES)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="where to leave the run folders")
    parser.add_argument(
        "--steps", type=int, nargs=2, default=(None, None), help="shorter runs: there, and here"
    )
    flags = parser.parse_args()
    print("| run | there | here | sooner |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        root = flags.keep or Path(scratch)
        for family in flags.family:
            there = timed_run(flags.checkout, family, root / f"{family}-there", flags.steps[0])
            here = timed_run(_HERE, family, root / f"{family}-here", flags.steps[1])
            cells = [f"{accuracy:.2%} in {seconds:.0f} s" for seconds, accuracy in (there, here)]
            row = [f"`training.{family}`", *cells, f"{there[0] / here[0]:.2f} x"]
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
