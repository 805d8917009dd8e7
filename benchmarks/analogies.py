"""Draws simple 2 x 2 analogies as a folder of pictures, for the guide "Your own puzzles"."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from serving.common import cli
from serving.common.errors import UserError
from serving.formats.puzzle import letter_of

SIDE = 96
#: A puzzle's three context panels, its five candidates, and the index of the right one.
Analogy = tuple[list[Image.Image], list[Image.Image], int]


def growing(rng: np.random.Generator) -> Analogy:
    """A square grows by 4, 8, 12 or 16 pixels. Which candidate has grown by as much?"""

    def square(side: int) -> Image.Image:
        panel = Image.new("L", (SIDE, SIDE), "white")
        left, top = ((SIDE - side) // 2 + rng.integers(-3, 4, size=2)).tolist()
        panel.paste("black", (left, top, left + side, top + side))
        return panel

    first, third = rng.integers(16, 50, size=2).tolist()
    growth = int(rng.choice([4, 8, 12, 16]))
    offered = rng.permutation([0, 4, 8, 12, 16]).tolist()
    context = [square(first), square(first + growth), square(third)]
    return context, [square(third + step) for step in offered], offered.index(growth)


def turning(rng: np.random.Generator) -> Analogy:
    """A random outline is kept, mirrored or turned. Which candidate has changed in that way?"""

    def outline() -> Image.Image:
        panel = Image.new("L", (SIDE, SIDE), "white")
        corners = rng.integers(10, SIDE - 10, size=10).tolist()
        ImageDraw.Draw(panel).polygon(corners, outline="black", width=2)
        return panel

    def changed(panel: Image.Image) -> list[Image.Image]:
        mirrored = [ImageOps.mirror(panel), ImageOps.flip(panel)]
        return [panel, *mirrored, panel.rotate(90), panel.rotate(180)]

    first, third = outline(), outline()
    change, offered = int(rng.integers(5)), rng.permutation(5).tolist()
    context = [first, changed(first)[change], third]
    return context, [changed(third)[index] for index in offered], offered.index(change)


KINDS = {"growing": growing, "turning": turning}


def write(folder: Path, kind: str, count: int, seed: int) -> None:
    """Writes a folder for each puzzle, and the answer key beside them."""
    if folder.exists():
        raise UserError(f"{folder}: exists already; remove it or name another folder")
    rng, key = np.random.default_rng(seed), []
    for number in range(1, count + 1):
        context, candidates, answer = KINDS[kind](rng)
        puzzle = folder / f"puzzle-{number}"
        puzzle.mkdir(parents=True)
        for index, panel in enumerate(context, start=1):
            panel.save(puzzle / f"context-{index}.png")
        for index, panel in enumerate(candidates):
            panel.save(puzzle / f"candidate-{letter_of(index)}.png")
        key.append(f"{puzzle.name}\t{letter_of(answer)}\n")
    (folder / "answers.tsv").write_text("".join(key))


def main(argv: Sequence[str] | None = None) -> int:
    parser = cli.Parser("python -m benchmarks.analogies", "Draws simple 2 x 2 analogies.")
    parser.add_argument("folder", type=Path, help="the new folder")
    parser.add_argument("--kind", choices=KINDS, default="growing")
    parser.add_argument("--count", type=cli.integer_from(1), default=1500)
    parser.add_argument("--seed", type=cli.integer_from(0), default=0)
    flags = parser.parse_args(argv)
    write(flags.folder, flags.kind, flags.count, flags.seed)
    return 0


if __name__ == "__main__":
    cli.run(main)
