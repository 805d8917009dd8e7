"""`python -m benchmarks.generator`: generating with sprites, against drawing each panel."""

from itertools import count

from benchmarks.timing import median_seconds
from training.data.generated import GeneratedPgm
from training.data.pgm import PgmGenerator
from training.data.pgm.atlas import draw_panel
from training.loop.devices import describe_cpu

BATCH = 16


def main() -> None:
    source, starts = GeneratedPgm(PgmGenerator()), count(0, BATCH)

    def with_sprites() -> None:
        start = next(starts)
        source.take("train", range(start, start + BATCH))

    def with_matplotlib() -> None:
        scene = source.scene("train", next(starts))
        for shapes, lines in zip(scene.shapes, scene.lines, strict=True):
            draw_panel(shapes, lines)

    seconds = median_seconds({"sprites": with_sprites, "matplotlib": with_matplotlib}, rounds=60)
    fast, slow = BATCH / seconds["sprites"], 1 / seconds["matplotlib"]
    print(f"Puzzles a second on one thread; {describe_cpu()}")
    print(f"sprites, with labels: {fast:.0f}; Matplotlib: {slow:.1f}; ratio: {fast / slow:.0f} x")


if __name__ == "__main__":
    main()
