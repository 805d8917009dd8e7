"""`python -m benchmarks.precision`: the training step in each precision, with and without XLA."""

from functools import partial

import numpy as np
import tensorflow as tf

from benchmarks.timing import median_seconds
from training.data.opening import open_source
from training.loop.devices import Devices, describe_cpu
from training.loop.optimization import build_optimizer
from training.loop.step import Step
from training.precision import architecture_of, from_architecture
from training.settings import Settings
from training.tasks.puzzles import PuzzleTask

BATCH = 16


def main() -> None:
    source, settings = open_source("pgm"), Settings()
    batch = source.draw(range(BATCH), np.random.default_rng(0))
    print(f"Training puzzles a second on one cached batch of {BATCH}; {describe_cpu()}\n")
    print("| model | float32 | bfloat16 | float32, XLA | bfloat16, XLA |\n|---|---|---|---|---|")
    for name in ("comparator", "len"):
        task = PuzzleTask(source, name, "compact", "attributes", settings)
        architecture, cases = architecture_of(task.build_model()), {}
        for xla in (False, True):
            for policy in ("float32", "mixed_bfloat16"):
                model, optimizer = (
                    from_architecture(architecture, policy),
                    build_optimizer(settings),
                )
                optimizer.build(model.trainable_variables)
                devices = Devices(tf.distribute.get_strategy(), xla, policy, hardware="")
                step = Step(task, model, optimizer, devices, settings)
                cases[f"{policy} {xla}"] = partial(step.train, step.shard(batch), 1e-4)
        seconds = list(median_seconds(cases, rounds=20).values())
        cells = [f"{BATCH / each:.0f} ({seconds[0] / each:.2f} x)" for each in seconds]
        print(f"| `{name}` | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
