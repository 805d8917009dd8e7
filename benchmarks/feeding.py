"""`python -m benchmarks.feeding`: the default runs against the same steps on one cached batch.

A run samples uniformly. Its rate counts making and copying the batches and each lesson's
validation pass, but not its start, checkpoints, test or export.
"""

import numpy as np

from benchmarks.lessons import DefaultRun, parse_flags
from benchmarks.targets import report
from training.common import backend


def main() -> None:
    flags, shares = parse_flags(__doc__), {}
    backend.start()
    from training.loop.rig import Rig

    print(f"Puzzles a second, as medians of {flags.rounds} turns\n")
    print("| run | on | cached | fresh batches | and validation | share of cached |")
    print("|---|---|---|---|---|---|")
    for family in flags.family:
        run = DefaultRun(family, "uniform", flags.set)
        run.end_lesson(flags.turn)  # traces the step, and fills the generator's caches
        rig, puzzles = Rig(run.task, run.config), run.length * run.config.batch_size
        turns = [
            (puzzles / rig.device_rate(1), *run.lesson(flags.turn)) for _ in range(flags.rounds)
        ]
        cached, fresh, ending = np.transpose(turns)
        each = cached / (fresh + ending)
        shares[family] = float(np.median(each))
        rates = (f"{puzzles / np.median(x):,.0f}" for x in (cached, fresh, fresh + ending))
        print(
            f"| `training.{family}` | {run.devices.hardware}, {run.devices.policy} | "
            f"{' | '.join(rates)} | {shares[family]:.0%} ({each.min():.0%} to {each.max():.0%}) |",
            flush=True,
        )
    report("feeding", shares)


if __name__ == "__main__":
    main()
