"""`python -m benchmarks.cuts`: how often pictures are cut rightly, and how apt the warnings are.

A cut is right if the gap is in its place and `likeness.are_the_same` holds. No solver is asked.
"""

import argparse
import io
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count, islice
from typing import NamedTuple

import cv2
import numpy as np
from PIL import ImageOps

from benchmarks.distortions import DISTORTIONS, Upload
from benchmarks.layouts import FOR_TUNING, KEPT_OUT, Layout, draw_layout
from benchmarks.likeness import are_the_same
from benchmarks.pictures import drawn_case
from serving import UserError
from serving.formats import Puzzle
from serving.formats.gap import REORDERED

CAPTURES = ("clean", "colour", "screenshot", "scan", "photo")
#: How many of its 160 pixels a panel may be out of line with the others.
SLACK = 4
_TITLES = {
    "right": "cut rightly",
    "right, warned": "cut rightly, with a warning",
    "refused": "refused",
    "wrong, warned": "cut wrongly, with a warning",
    "wrong": "cut wrongly, with none",
}


class Sample(NamedTuple):
    """A picture, and the puzzle that it shows."""

    upload: Upload
    drawn: Puzzle
    layout: Layout
    capture: str


def sample(layout: Layout, capture: str, seed: int, index: int) -> Sample:
    """Draws a sheet. A third of the matrices have their gap in any cell."""
    rng = np.random.default_rng([seed, index])
    is_analogy = layout.place == "under an analogy"
    puzzles = (drawn_case(int(rng.integers(10**6)), "", seed).puzzle for _ in count())
    drawn = next(x for x in puzzles if len(x.context) == 3 or not is_analogy)
    context = gap = len(drawn.context)
    if not is_analogy and rng.random() < 1 / 3:
        gap = int(rng.integers(context + 1))
    sheet = draw_layout(drawn.panels, context, gap, layout, rng)
    if capture == "colour":
        ink = tuple(rng.integers(0, 90, 3).tolist())
        ImageOps.colorize(sheet.image, ink, (255, 250, 236)).save(file := io.BytesIO(), "PNG")
        upload = Upload([file.getvalue()])
    else:
        upload = DISTORTIONS[capture](sheet, drawn.panels, rng)
    return Sample(upload, replace(drawn, gap=None if gap == context else gap), layout, capture)


def samples(layouts: Sequence[Layout], seed: int) -> Iterator[Sample]:
    for index in count():
        turn, place = divmod(index, len(layouts))
        yield sample(layouts[place], CAPTURES[(turn + place) % len(CAPTURES)], seed, index)


def outcome_of(found: Puzzle | None, drawn: Puzzle, slack: float = SLACK) -> str:
    """Returns `right`, `wrong`, either with `, warned`, or `refused`."""
    if found is None:
        return "refused"
    is_right = found.gap == drawn.gap and are_the_same(found, drawn, slack)
    # That one is about the solver, and not about the cut.
    return ("right" if is_right else "wrong") + ", warned" * bool(set(found.warnings) - {REORDERED})


def summary(counts: Counter[str]) -> str:
    total, right = counts.total(), counts["right"] + counts["right, warned"]
    return (
        f"of {total:3}: cut rightly {right / total:6.1%}, of which warned "
        f"{counts['right, warned'] / max(right, 1):6.1%}; refused {counts['refused']:3}, wrong "
        f"with a warning {counts['wrong, warned']:3}, without {counts['wrong']:3}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=190, help="sheets")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--kept-out", action="store_true", help="the layouts not for tuning")
    options = parser.parse_args()
    cv2.setNumThreads(1)  # Threads that wait for work would add to the processor time.
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    layouts = KEPT_OUT if options.kept_out else FOR_TUNING
    for x in islice(samples(layouts, options.seed), options.count):
        found = None
        with suppress(UserError):
            found = x.upload.read()
        outcome = outcome_of(found, x.drawn)
        counts["all, with no slack"][outcome_of(found, x.drawn, slack=0)] += 1
        parts = {"place": x.layout.place, "lines": x.layout.lines, "capture": x.capture}
        for name in ("all", *map(": ".join, parts.items())):
            counts[name][outcome] += 1
    total = counts["all"].total()
    print(f"| outcome | of {total:,} sheets |\n|---|---|")
    for outcome, title in _TITLES.items():
        print(f"| {title} | {counts['all'][outcome]} ({counts['all'][outcome] / total:.1%}) |")
    print()
    for name in sorted(counts):
        print(f"{name:26}{summary(counts[name])}")


if __name__ == "__main__":
    main()
