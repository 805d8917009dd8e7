"""`python -m benchmarks.pictures`: how often distorted pictures of puzzles are answered rightly."""

import argparse
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from benchmarks.distortions import DISTORTIONS, Upload
from benchmarks.sheet_styles import STYLES, Sheet, draw_sheet
from serving import ShippedScorer, UserError
from serving.formats import Puzzle, read_puzzles
from training.data.generated import open_generated

#: Sheets with neither frames nor dividers are counted apart, since they are much harder.
KINDS = (*DISTORTIONS, "bare")


class Case(NamedTuple):
    """A puzzle, the style in which it is drawn, and its own sheet if it came as one."""

    puzzle: Puzzle
    style: str
    sheet: Sheet | None = None

    def upload(self, kind: str, seed: int, index: int) -> Upload:
        rng = np.random.default_rng([seed, index, KINDS.index(kind)])
        panels = np.concatenate([self.puzzle.context, self.puzzle.candidates])
        if kind == "bare":
            return DISTORTIONS["clean"](draw_sheet(panels, "bare", rng), panels, rng)
        return DISTORTIONS[kind](self.sheet or draw_sheet(panels, self.style, rng), panels, rng)


def generated_cases(family: str, count: int, seed: int) -> Iterator[Case]:
    batch = open_generated(family, seed=seed).take("test", range(count))
    puzzles = zip(
        batch.inputs["context"], batch.inputs["candidates"], batch.labels["answers"], strict=True
    )
    for index, (context, candidates, answer) in enumerate(puzzles):
        yield Case(
            Puzzle(context, candidates, answer=int(answer), family=family),
            STYLES[index % len(STYLES)],
        )


def outside_cases(folder: Path) -> Iterator[Case]:
    """The 880 x 1120 sheets of apple/ml-rpm-bench, with their `answers.tsv`."""
    for puzzle in read_puzzles(folder):
        with Image.open(puzzle.source) as image:
            sheet = Sheet(image.convert("L"), (110, 0, 770, 660), (0, 680, 880, 1120))
        yield Case(puzzle, "outside", sheet)


def outcome(scorer: ShippedScorer, upload: Upload, answer: int | None) -> tuple[str, float]:
    """Returns what became of an upload, and the processor seconds that reading it took."""
    start = time.process_time()
    try:
        puzzle = upload.read()
        seconds = time.process_time() - start
        result = scorer.score(puzzle)
    except UserError:
        return "refused", time.process_time() - start
    if result.answer == answer:
        return "right", seconds
    return "warned" if result.warnings else "silent", seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=12, help="generated puzzles of each family")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--sheets", type=Path, help="a folder of apple/ml-rpm-bench's sheets")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    options = parser.parse_args()
    scorer = ShippedScorer(threads=1)
    sets = {x: list(generated_cases(x, options.count, options.seed)) for x in ("raven", "pgm")}
    if options.sheets:
        sets["outside"] = list(outside_cases(options.sheets))
    for name, cases in sets.items():
        # What a solver gets wrong from its own panels says nothing about reading.
        solved = [x for x in cases if scorer.score(x.puzzle).answer == x.puzzle.answer]
        print(f"{name}: {len(solved)} of {len(cases)} are answered rightly from their own panels")
        for kind in options.kinds:
            results = [
                outcome(scorer, case.upload(kind, options.seed, index), case.puzzle.answer)
                for index, case in enumerate(solved)
            ]
            counts = Counter(word for word, _ in results)
            print(
                f"  {kind:18} right {counts['right']:3}, refused {counts['refused']:2}, wrong with "
                f"a warning {counts['warned']:2}, without {counts['silent']:2}; "
                f"{1000 * np.median([seconds for _, seconds in results]):.0f} ms to read",
                flush=True,
            )


if __name__ == "__main__":
    main()
