"""`python -m benchmarks.xla`: the models under XLA, through Keras's JAX backend.

It uses JAX's first device, which is a GPU if there is one. The batch is already there, so the
times leave out making and copying puzzles. A model's turn ends when its result is on the host.
"""

import argparse
from functools import partial

import numpy as np

from benchmarks.timing import median_seconds
from training import backend
from training.data.generated import open_generated
from training.model_choice import EXPLAINING
from training.recipes import RECIPES
from training.settings import Settings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch-size", type=int, default=128)
    parser.add_argument("--rounds", type=int, default=20)
    models, sizes = (list(dict.fromkeys(names)) for names in zip(*RECIPES, strict=True))
    parser.add_argument("--model", nargs="+", choices=models, default=models, help="default: all")
    parser.add_argument("--size", nargs="+", choices=sizes, default=sizes, help="default: all")
    flags = parser.parse_args()
    chosen = [(name, size) for name, size in RECIPES if name in flags.model and size in flags.size]
    if not chosen:
        parser.error(f"no {' or '.join(flags.model)} comes in the size {flags.size[0]}")
    backend.start("jax")
    from training.loop.devices import jax_device
    from training.loop.jax_step import JaxStep
    from training.loop.optimization import build_optimizer
    from training.precision import architecture_of, from_architecture
    from training.tasks.puzzles import PuzzleTask
    from training.tasks.slots import SlotTask

    print(f"PGM puzzles a second in batches of {flags.batch_size}; {jax_device('auto').hardware}\n")
    print("| model | precision | scoring | training |\n|---|---|---|---|")
    for name, size in chosen:
        settings, by_slot = Settings(**RECIPES[name, size].settings), name in EXPLAINING
        source = open_generated("pgm", by_slot=by_slot)
        supervision = "attributes" if by_slot else "rules"
        task = (SlotTask if by_slot else PuzzleTask)(source, name, size, supervision, settings)
        policy = jax_device(settings.precision).policy
        model = from_architecture(architecture_of(task.build_model()), policy)
        optimizer = build_optimizer(settings)
        optimizer.build(model.trainable_variables)
        step = JaxStep(task, model, optimizer, settings)
        batch = step.shard(task.draw([0] * flags.batch_size, np.random.default_rng(0)))
        cases: dict[str, partial] = {"scoring": partial(step.logits, batch)}
        cases["training"] = partial(step.train, batch, 1e-4)
        rates = [flags.batch_size / x for x in median_seconds(cases, flags.rounds).values()]
        print(f"| `{name}`, {size} | {policy} | {rates[0]:,.0f} | {rates[1]:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
