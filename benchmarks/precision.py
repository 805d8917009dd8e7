"""`python -m benchmarks.precision`: the training step in each precision, with and without XLA."""

from functools import partial
from itertools import product

from benchmarks.timing import median_seconds
from training.commands.puzzle_command import plan_request
from training.commands.request import Request
from training.common import backend

BATCH = 16


def main() -> None:
    backend.start()
    from training.loop.devices import describe_cpu
    from training.loop.rig import Rig

    print(f"Training puzzles a second on one cached batch of {BATCH}; {describe_cpu()}\n")
    print("| model | float32 | bfloat16 | float32, XLA | bfloat16, XLA |\n|---|---|---|---|---|")
    for name in ("comparator", "len"):
        cases = {}
        for xla, precision in product(("off", "on"), ("float32", "bfloat16")):
            request = Request(
                model=name,
                xla=xla,
                batch_size=BATCH,
                curriculum="uniform",
                settings={"precision": precision},
            )
            job = plan_request("pgm", request)
            rig = Rig(job.make_task(), job.config, most_steps=1)
            cases[f"{precision} {xla}"] = partial(rig.train, rig.examples())
        seconds = list(median_seconds(cases, rounds=20).values())
        cells = [f"{BATCH / each:.0f} ({seconds[0] / each:.2f} x)" for each in seconds]
        print(f"| `{name}` | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
