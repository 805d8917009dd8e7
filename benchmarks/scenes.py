"""`python -m benchmarks.scenes`: how much of the host's work is left when the device draws."""

import statistics
import time

import numpy as np

from benchmarks.targets import report
from training.data.families.pgm import GeneratedPgm
from training.data.families.raven import GeneratedRaven
from training.data.generated import ScenePuzzles

BATCH = 64
#: The batches that fill the sprite caches, as the first seconds of a run do.
WARM_UP = 40
SOURCES: dict[str, type[ScenePuzzles]] = {"pgm": GeneratedPgm, "raven": GeneratedRaven}


def rates(source: ScenePuzzles, rounds: int = 100) -> tuple[float, float]:
    """Returns the fresh puzzles a second of processor time: as scenes, and as pictures.

    Both come with every label that the host makes for them. They take turns, on new puzzles.
    """
    rng = np.random.default_rng(0)
    seconds: tuple[list[float], list[float]] = ([], [])
    sources = source.for_training(None, as_scenes=True), source
    for _ in range(WARM_UP + rounds):
        for times, own in zip(seconds, sources, strict=True):
            categories = rng.integers(len(source.categories), size=BATCH).tolist()
            started = time.process_time()
            own.draw(categories, rng)
            times.append(time.process_time() - started)
    scenes, pictures = (BATCH / statistics.median(times[WARM_UP:]) for times in seconds)
    return scenes, pictures


def main() -> None:
    print(f"Fresh puzzles a second on one core, in batches of {BATCH}\n")
    print("| family | attribute labels | scenes | pictures | gain |\n|---|---|---|---|---|")
    least_gains: dict[str, float] = {}
    for name, kind in SOURCES.items():
        for labels, by_slot in (("by slot", True), ("bits", False)):
            scenes, pictures = rates(kind.open(by_slot=by_slot))
            gain = scenes / pictures
            print(f"| {name} | {labels} | {scenes:,.0f} | {pictures:,.0f} | {gain:.2f} x |")
            least_gains[name] = min(gain, least_gains.get(name, gain))
    report("scenes", least_gains)


if __name__ == "__main__":
    main()
