"""`python -m benchmarks.race`: `general` against SCL at equal seconds, from answers alone.

Both train in turn on generated I-RAVEN puzzles, in the same loop, and are validated on the same
puzzles. SCL has its authors' rate and batch size, with Adam for their AdamW. The clock includes
making batches and validating. To count core-seconds, run it on one core, as with `taskset -c 0`.
"""

import argparse
import tempfile
from typing import Any

from training.commands.puzzle_command import plan
from training.runs import checkpoint

#: Each validates after every 3,200 puzzles.
_RACERS = {
    "SCL": (
        *("--model=benchmarks.scl:student", "--batch-size=128", "--set=lesson_steps=25"),
        *("--set=optimizer=adam", "--set=learning_rate=0.005", "--set=precision=auto"),
    ),
    "general": ("--model=general", "--set=lesson_steps=200"),
}
_SHARED = ("--supervision=answers", "--curriculum=uniform", "--set=validation_size=360")
#: Twice chance.
_LEARNED = 0.25


def _lessons(name: str, minutes: float, seed: int) -> list[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as out:
        own = (f"--minutes={minutes}", f"--seed={seed}", f"--out={out}", "--set=test_size=1024")
        job = plan("raven", [*_RACERS[name], *_SHARED, *own])
        results = job.run(export=False)
        finished = checkpoint.load_newest(job.folder.checkpoints)
    assert finished
    print(
        f"{name}: {results['test_accuracy']:.1%} of {results['test_count']:,} test puzzles, after "
        f"{results['training_examples']:,} puzzles in {results['training_seconds']:.0f} s"
    )
    return finished.history


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=4, help="for each")
    parser.add_argument("--seed", type=int, default=0)
    flags = parser.parse_args()
    theirs, ours = (_lessons(name, flags.minutes, flags.seed) for name in _RACERS)
    goal = theirs[-1]
    times = [x["seconds"] for x in ours if x["val_accuracy"] >= goal["val_accuracy"]]
    if goal["val_accuracy"] < _LEARNED:
        print("SCL is still near chance, so it sets no goal. Give more --minutes.")
    elif times:
        print(f"general is as good as SCL at its end {goal['seconds'] / times[0]:.1f} x sooner")


if __name__ == "__main__":
    main()
