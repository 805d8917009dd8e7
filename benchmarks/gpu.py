"""`python -m benchmarks.gpu run|compiling FLAGS`: `comparator` at `paper` size, under JAX.

`run` trains it, and sets the rate of a whole lesson, with its sampling, drawing and validation,
against that of the step on one batch of pixels that is already on the device. `compiling` sets that
step as one XLA program against the same operations run one by one. FLAGS go to `training.pgm`.
"""

import argparse

import numpy as np

from training.commands.job import Job
from training.commands.puzzle_command import plan
from training.common import backend
from training.runs import checkpoint

_FLAGS = ("--model=comparator", "--size=paper", "--backend=jax", "--curriculum=uniform")
_SECONDS = 2


def whole_run(job: Job) -> None:
    from training.loop.rig import Rig

    rig = Rig(job.make_task(), job.config, most_steps=1)
    rig.train(rig.examples())
    results = job.run(export=False)
    cached = rig.device_rate(_SECONDS)
    finished = checkpoint.load_newest(job.folder.checkpoints)
    assert finished
    # The first lesson, which compiles, is left out.
    steps, seconds = np.diff([(x["step"], x["seconds"]) for x in finished.history], axis=0).T
    rates = job.config.batch_size * steps / seconds
    rate = job.config.batch_size * steps.sum() / seconds.sum()
    print(
        f"{rig.devices.describe()}: {cached:,.0f} puzzles a second on a cached batch, and "
        f"{rate:,.0f} in the run ({rates.min():,.0f} to {rates.max():,.0f} by lesson), which is "
        f"{rate / cached:.0%}; test accuracy {results['test_accuracy']:.1%}"
    )


def compiling(job: Job) -> None:
    import jax

    from training.loop.rig import Rig

    rig = Rig(job.make_task(), job.config, most_steps=1)
    rig.train(rig.examples())
    with jax.disable_jit():
        rig.train(rig.examples())
        one_by_one = rig.device_rate(_SECONDS)
    print(
        f"{rig.devices.describe()}: {rig.device_rate(_SECONDS):,.0f} puzzles a second as one "
        f"program, and {one_by_one:,.0f} operation by operation; batch {job.config.batch_size}"
    )


def main() -> None:
    cases = {"run": whole_run, "compiling": compiling}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=cases)
    flags, own = parser.parse_known_args()
    job = plan("pgm", [*_FLAGS, *own])
    backend.start("jax")
    cases[flags.case](job)


if __name__ == "__main__":
    main()
