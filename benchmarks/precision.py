"""`python -m benchmarks.precision`: the training step in each precision, with and without XLA."""

from functools import partial
from itertools import product

import numpy as np

from benchmarks.timing import median_seconds
from training.common import backend
from training.data.opening import open_source
from training.settings import Settings

BATCH = 16


def main() -> None:
    backend.start()
    import tensorflow as tf

    from training.common.precision import architecture_of
    from training.loop.backends.assembly import assemble
    from training.loop.devices import Devices, describe_cpu
    from training.tasks.puzzles import PuzzleTask

    source, settings = open_source("pgm"), Settings()
    batch = source.draw(range(BATCH), np.random.default_rng(0))
    print(f"Training puzzles a second on one cached batch of {BATCH}; {describe_cpu()}\n")
    print("| model | float32 | bfloat16 | float32, XLA | bfloat16, XLA |\n|---|---|---|---|---|")
    for name in ("comparator", "len"):
        task = PuzzleTask(source, name, "compact", "attributes", settings)
        architecture, cases = architecture_of(task.build_model()), {}
        for xla, policy in product((False, True), ("float32", "mixed_bfloat16")):
            devices = Devices(tf.distribute.get_strategy(), xla, policy, hardware="")
            step = assemble(task, architecture, devices, settings).step
            cases[f"{policy} {xla}"] = partial(step.train, step.shard(batch), 1e-4)
        seconds = list(median_seconds(cases, rounds=20).values())
        cells = [f"{BATCH / each:.0f} ({seconds[0] / each:.2f} x)" for each in seconds]
        print(f"| `{name}` | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
