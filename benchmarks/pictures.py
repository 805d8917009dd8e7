"""`python -m benchmarks.pictures`: how well distorted pictures of puzzles are read.

A picture counts as right if the shipped solver answers it rightly. Puzzles that it gets wrong from
their own panels are left out.
"""

import argparse
import io
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from benchmarks.booklet_styles import BOOKLET_STYLES, draw_booklet
from benchmarks.course import compare_with_loose_panels, outcome_of, problems
from benchmarks.distortions import DISTORTIONS, Upload
from benchmarks.refusals import time_refusals
from benchmarks.sheet_styles import STYLES, Sheet, draw_sheet
from serving import ShippedScorer, UserError
from serving.formats import Puzzle, read_puzzles
from serving.formats.fitting import fit_panels
from serving.formats.puzzle import PANEL_SIDE
from training.data.drawn import DrawnGenerator
from training.data.opening import open_source

#: Sheets with neither frames nor dividers are counted apart, since they are much harder.
KINDS = (*DISTORTIONS, "bare")
#: These need no knowledge of where the matrix and the candidates lie on a sheet.
_OF_WHOLE_SHEETS = ("clean", "screenshot", "scan", "crooked_scan", "photo")


class Case(NamedTuple):
    """A puzzle, the style in which it is drawn, and its own sheet if it came as one."""

    puzzle: Puzzle
    style: str
    sheet: Sheet | None = None

    def upload(self, kind: str, seed: int, index: int) -> Upload:
        rng = np.random.default_rng([seed, index, KINDS.index(kind)])
        panels, context = self.puzzle.panels, len(self.puzzle.context)
        if kind == "bare":
            return DISTORTIONS["clean"](draw_sheet(panels, "bare", rng, context), panels, rng)
        draw = draw_booklet if self.style in BOOKLET_STYLES else draw_sheet
        return DISTORTIONS[kind](self.sheet or draw(panels, self.style, rng, context), panels, rng)


def generated_cases(family: str, count: int, seed: int) -> Iterator[Case]:
    batch = open_source(family, seed=seed).take("test", range(count))
    puzzles = zip(
        batch.inputs["context"], batch.inputs["candidates"], batch.labels["answers"], strict=True
    )
    for index, (context, candidates, answer) in enumerate(puzzles):
        yield Case(
            Puzzle(context, candidates, answer=int(answer), family=family),
            STYLES[index % len(STYLES)],
        )


def drawn_case(index: int, style: str, seed: int = 0) -> Case:
    """A drawn puzzle at 160 pixels, on white and without frames, which are the sheet's to add."""
    scene = DrawnGenerator(seed).scene("test", index)
    scene = replace(scene, style=replace(scene.style, paper=255, framed=False))
    context, candidates = (fit_panels(panels, PANEL_SIDE) for panels in scene.draw())
    return Case(Puzzle(context, candidates, answer=scene.answer), style)


def outside_cases(folder: Path) -> Iterator[Case]:
    """The 880 x 1120 sheets of apple/ml-rpm-bench, with their `answers.tsv`."""
    for puzzle in read_puzzles(folder):
        with Image.open(puzzle.source) as image:
            sheet = Sheet(image.convert("L"), (110, 0, 770, 660), (0, 680, 880, 1120))
        yield Case(puzzle, "outside", sheet)


def course_cases(archive: Path) -> Iterator[Case]:
    for problem in problems(archive):
        image = Image.open(io.BytesIO(problem.sheet.files[0])).convert("L")
        whole = (0, 0, *image.size)
        yield Case(problem.drawn, "course", Sheet(image, whole, whole))


def measure(cases: list[Case], kind: str, seed: int, scorer: ShippedScorer) -> str:
    """Returns a line of what became of the cases, and of the processor time to read one."""
    counts: Counter[str] = Counter()
    seconds = []
    for index, case in enumerate(cases):
        upload = case.upload(kind, seed, index)
        try:
            start = time.process_time()
            found = upload.read()
            seconds.append(time.process_time() - start)
        except UserError:
            counts["refused"] += 1
            continue
        result = scorer.score(found)
        counts[outcome_of(result, case.puzzle)] += 1
    return (
        f"  {kind:18} right {counts['right']:3}, refused {counts['refused']:2}, wrong with "
        f"a warning {counts['warned']:2}, without {counts['silent']:2}; "
        f"{1000 * np.median(seconds or [np.nan]):.0f} ms to read"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=12, help="generated puzzles of each set")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--sheets", type=Path, help="a folder of apple/ml-rpm-bench's sheets")
    parser.add_argument("--course", type=Path, help="an archive of the course CS 7637's problems")
    parser.add_argument("--kinds", nargs="*", choices=KINDS, default=KINDS, help="default: all")
    parser.add_argument("--refusals", action="store_true", help="time pictures with no puzzle")
    options = parser.parse_args()
    cv2.setNumThreads(1)  # Threads that wait for work would add to the processor time.
    scorer, count, seed = ShippedScorer(threads=1), options.count, options.seed
    if options.course:
        compare_with_loose_panels(options.course, scorer)
    if options.refusals:
        time_refusals(next(generated_cases("raven", 1, seed)).puzzle, scorer)
    if not options.kinds:
        return
    sets = {family: list(generated_cases(family, count, seed)) for family in ("raven", "pgm")}
    for name, styles in {"drawn": STYLES, "drawn, as in booklets": tuple(BOOKLET_STYLES)}.items():
        sets[name] = [drawn_case(x, styles[x % len(styles)], seed) for x in range(count)]
    if options.sheets:
        sets["outside"] = list(outside_cases(options.sheets))
    if options.course:
        sets["course"] = list(course_cases(options.course))
    for name, cases in sets.items():
        # What a solver gets wrong from its own panels says nothing about reading.
        solved = [x for x in cases if scorer.score(x.puzzle).answer == x.puzzle.answer]
        print(f"{name}: {len(solved)} of {len(cases)} are answered rightly from their own panels")
        for kind in options.kinds:
            if name != "course" or kind in _OF_WHOLE_SHEETS:
                print(measure(solved, kind, seed, scorer), flush=True)


if __name__ == "__main__":
    main()
