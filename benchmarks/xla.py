"""`python -m benchmarks.xla`: the models under XLA, through Keras's JAX backend.

It uses JAX's first device, which is a GPU if there is one. The batch is already there, so the
times leave out making and copying puzzles. A model's turn ends when its result is on the host.
"""

import argparse
from functools import partial

from benchmarks.timing import median_seconds
from training.commands.puzzle_command import plan_request
from training.commands.request import Request
from training.common import backend
from training.solvers.table import SOLVERS

RECIPES = [(name, size) for name, solver in SOLVERS.items() for size in solver.recipes]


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
    from training.loop.rig import Rig

    print(f"Puzzles a second in batches of {flags.batch_size}; {jax_device('auto').hardware}\n")
    print("| model | precision | scoring | training |\n|---|---|---|---|")
    for name, size in chosen:
        family = (SOLVERS[name].families or ("pgm",))[0]
        request = Request(
            model=name, size=size, batch_size=flags.batch_size, backend="jax", curriculum="uniform"
        )
        job = plan_request(family, request)
        rig = Rig(job.make_task(), job.config, most_steps=1)
        batch = next(rig.feeder.held_out("test"))
        cases: dict[str, partial] = {"scoring": partial(rig.step.evaluate, batch)}
        cases["training"] = partial(rig.train, rig.examples())
        rates = [flags.batch_size / x for x in median_seconds(cases, flags.rounds).values()]
        cells = (f"`{name}`, {size}", rig.devices.policy, *(f"{rate:,.0f}" for rate in rates))
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
