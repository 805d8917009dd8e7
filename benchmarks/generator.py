"""`python -m benchmarks.generator`: how fast each generator feeds training."""

from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.pgm_atlas import draw_panel
from benchmarks.targets import report
from benchmarks.timing import median_seconds
from serving.common.cores import cores
from training.common import backend
from training.data import sprites
from training.data.opening import open_source
from training.data.pgm import PgmGenerator
from training.data.source import PuzzleSource

BATCH = 64
#: The batches that fill the sprite caches, as the first seconds of a run do.
WARM_UP = 40


def feeding(source: PuzzleSource) -> Callable[[], object]:
    """Draws a batch with all its labels, as a training step does."""
    rng = np.random.default_rng(0)

    def draw() -> object:
        return source.draw(rng.integers(len(source.categories), size=BATCH).tolist(), rng)

    for _ in range(WARM_UP):
        draw()
    return draw


def main() -> None:
    backend.start()
    from training.loop.devices import describe_cpu

    kinds: dict[str, tuple[str, dict[str, Any]]] = {
        "pgm neutral": ("pgm", {}),
        "pgm extrapolation": ("pgm", {"regime": "extrapolation"}),
        **{name: ("raven", {"variant": name}) for name in ("i-raven", "raven", "raven-fair")},
    }
    cases = {
        f"{name}/{workers}": feeding(open_source(family, workers=workers, **settings))
        for name, (family, settings) in kinds.items()
        for workers in (0, cores())
    }
    scene, found = PgmGenerator().scene("train", 0), sprites.generated_sprites(BATCH)
    cases["matplotlib"] = lambda: [*map(draw_panel, scene.shapes, scene.lines)]
    cases["dsprites"] = lambda: found.images(range(BATCH))
    seconds = median_seconds(cases, rounds=40)

    print(f"Puzzles a second, in batches of {BATCH}; {describe_cpu()}\n")
    print(f"| generator | one core | {cores()} workers | gain |\n|---|---|---|---|")
    for name in kinds:
        one, many = (BATCH / seconds[f"{name}/{workers}"] for workers in (0, cores()))
        print(f"| {name} | {one:,.0f} | {many:,.0f} | {many / one:.2f} x |")
    ratio = BATCH * seconds["matplotlib"] / seconds["pgm neutral/0"]
    print(f"\nPGM from sprites is {ratio:.0f} x as fast as drawing each panel with Matplotlib.")
    print(f"dSprites: {BATCH / seconds['dsprites']:,.0f} pictures a second on one core.")
    report("generator", {"rate": min(BATCH / seconds[f"{name}/0"] for name in kinds)})


if __name__ == "__main__":
    main()
