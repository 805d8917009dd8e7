"""`python -m benchmarks.fast_path`: what is left of the host's work with a fixed training set.

A student that ignores its pixels trains under XLA in batches of 512, in turns: on a fixed set that
stays on the device, and on puzzles that the host makes and draws one by one. Validation is left
out. Then two whole runs, each in a process of its own, make a small set and a large one.
"""

import argparse
import tempfile

import numpy as np

from benchmarks import memory
from benchmarks.lessons import DefaultRun
from benchmarks.targets import report

_FLAGS = ("--model=benchmarks.blind_student:build", "--xla=on", "--batch-size=512")
_SMALL, _LARGE = 20_000, 200_000


def speed_up(rounds: int) -> float:
    short = "validation_size=512"
    fixed = DefaultRun("pgm", "uniform", [f"train_size={_SMALL}", short], _FLAGS)
    fresh = DefaultRun("pgm", "uniform", ["train_size=0", "drawing=host", short], _FLAGS)
    turns = [(fixed.lesson(200).steps, fresh.lesson(5).steps) for _ in range(1 + rounds)]
    # The first turn compiles.
    rates = fixed.length * fixed.config.batch_size / np.array(turns[1:])
    ratios = rates[:, 0] / rates[:, 1]
    on_device, on_host = np.median(rates, axis=0)
    print(
        f"{fixed.devices.hardware}: {on_device:,.0f} puzzles a second from the fixed set, and "
        f"{on_host:,.0f} from the host ({ratios.min():.0f} to {ratios.max():.0f} times)"
    )
    return float(np.median(ratios))


def peak_megabytes(train_size: int) -> float:
    """Returns the peak memory of a run's largest process, with the set made anew."""
    with tempfile.TemporaryDirectory() as folder:
        flags = [*_FLAGS, "--curriculum=uniform", "--steps=20", "--set=test_size=512"]
        flags += [f"--set=train_size={train_size}", f"--out={folder}/run"]
        peak = memory.peak_megabytes("training.pgm", *flags, KERAS_RELATIONAL_CACHE=folder)
    print(f"train_size={train_size}: {peak:,.0f} MB at the peak", flush=True)
    return peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    small, large = peak_megabytes(_SMALL), peak_megabytes(_LARGE)
    report("fast_path", {"rate": speed_up(rounds), "memory": large - small})


if __name__ == "__main__":
    main()
