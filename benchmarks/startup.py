"""`python -m benchmarks.startup`: `serving score` on one file against importing ONNX Runtime.

Each is a whole process. Both find their modules compiled, as they do after `pip install`.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.targets import report
from benchmarks.timing import median_seconds

FLOOR = "import onnxruntime"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as scratch:
        environment = {**os.environ, "PYTHONPYCACHEPREFIX": str(Path(scratch, "compiled"))}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)

        def python(*arguments: str | Path) -> None:
            command = [sys.executable, *arguments]
            subprocess.run(command, stdout=subprocess.DEVNULL, env=environment, check=True)

        cases = {FLOOR: partial(python, "-c", FLOOR)}
        for family in ("pgm", "raven"):
            folder = Path(scratch, family)
            python("-m", "training.data", "generate", family, "--count", "1", "--out", folder)
            cases[family] = partial(python, "-m", "serving", "score", *folder.rglob("*.npz"))
        seconds = median_seconds(cases, rounds)
    floor = seconds.pop(FLOOR)
    print(f"Medians of {rounds} turns\n\n| process | time |\n|---|---|")
    print(f"| `{FLOOR}` | {floor * 1e3:.0f} ms |")
    for family, each in seconds.items():
        print(f"| `score`, one {family.upper()} file | {each * 1e3:.0f} ms |")
    report("startup", {family: each / floor for family, each in seconds.items()})


if __name__ == "__main__":
    main()
