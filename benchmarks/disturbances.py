"""`python -m benchmarks.disturbances FOLDER`: `raven` and `pgm` on moved, scaled and tinted panels.

All 16 panels of a puzzle get the same change. OpenCV and Pillow make it, and not the code that
disturbs training puzzles.
"""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import ArrayLike

from benchmarks.shipped import SETS, through_jpeg
from benchmarks.timing import median_seconds
from serving import Scorer
from serving.formats import Puzzle, read_puzzles
from serving.formats.puzzle import PANEL_SIDE

#: Changes uint8 `(panels, side, side)`.
Change = Callable[[np.ndarray, np.random.Generator], np.ndarray]
_SHAPE = (PANEL_SIDE, PANEL_SIDE)


def warped(panels: np.ndarray, shift: ArrayLike = (0, 0), scale: float = 1) -> np.ndarray:
    """Scales about the middle, and then moves down and right. White comes in at the edge."""
    down, right = np.add(shift, (1 - scale) * (PANEL_SIDE - 1) / 2)
    matrix = np.array([[scale, 0, right], [0, scale, down]])
    return np.stack([cv2.warpAffine(x, matrix, _SHAPE, borderValue=255) for x in panels])


def tinted(panels: np.ndarray, paper: float, black: float = 0) -> np.ndarray:
    return np.rint(np.linspace(black, paper, 256)).astype(np.uint8)[panels]


def _with_margin(panels: np.ndarray, width: int) -> np.ndarray:
    padded = np.pad(panels, ((0, 0), (width, width), (width, width)), constant_values=255)
    return np.stack([cv2.resize(x, _SHAPE, interpolation=cv2.INTER_AREA) for x in padded])


def _all_at_once(panels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    moved = warped(panels, rng.uniform(-6, 6, 2), rng.uniform(0.8, 1.1))
    return tinted(moved, rng.uniform(220, 255))


def _compressed(panels: np.ndarray) -> np.ndarray:
    puzzle = through_jpeg(Puzzle(panels[:8], panels[8:]))
    return np.concatenate([puzzle.context, puzzle.candidates])


CHANGES: dict[str, Change] = {
    "none": lambda panels, _: panels,
    "moved by 6 pixels along both axes": lambda panels, rng: warped(panels, rng.choice([-6, 6], 2)),
    "scaled by 0.8": lambda panels, _: warped(panels, scale=0.8),
    "scaled by 0.9": lambda panels, _: warped(panels, scale=0.9),
    "scaled by 1.1": lambda panels, _: warped(panels, scale=1.1),
    "a margin of 8 pixels": lambda panels, _: _with_margin(panels, 8),
    "paper of grey 220": lambda panels, _: tinted(panels, 220),
    "ink of grey 50 on paper of 240": lambda panels, _: tinted(panels, 240, 50),
    "any shift, scale and paper up to those": _all_at_once,
    "the same, then JPEG at quality 75": lambda x, rng: _compressed(_all_at_once(x, rng)),
}


def changed(puzzles: Sequence[Puzzle], change: Change, seed: int) -> list[Puzzle]:
    rng = np.random.default_rng(seed)
    each = (change(np.concatenate([x.context, x.candidates]), rng) for x in puzzles)
    return [
        replace(puzzle, context=panels[:8], candidates=panels[8:])
        for puzzle, panels in zip(puzzles, each, strict=True)
    ]


def outcomes(scorer: Scorer, puzzles: Sequence[Puzzle]) -> tuple[float, float, float]:
    """Returns the shares that are right, that are wrong with no warning, and that are warned of."""
    results = [scorer.score(puzzle.context, puzzle.candidates) for puzzle in puzzles]
    right = np.array(
        [x.answer == puzzle.answer for x, puzzle in zip(results, puzzles, strict=True)]
    )
    warned = np.array([bool(result.warnings) for result in results])
    return right.mean(), (~right & ~warned).mean(), warned.mean()


def _print_table(scorers: dict[str, Scorer], puzzles: Sequence[Puzzle], seed: int) -> None:
    print(f"| change | {' | '.join(scorers)} |\n|---|{'---|' * len(scorers)}")
    for title, change in CHANGES.items():
        case = changed(puzzles, change, seed)
        shares = (100 * np.array(outcomes(x, case)) for x in scorers.values())
        cells = ("{:.1f} ({:.1f}; {:.1f})".format(*row) for row in shares)
        print(f"| {title} | {' | '.join(cells)} |", flush=True)


def _print_times(scorers: dict[str, Scorer], puzzles: Sequence[Puzzle]) -> None:
    for size in (1, 16):
        batch = np.stack([(x.context, x.candidates) for x in puzzles[:size]], axis=1)
        calls = {name: partial(scorer.score, *batch) for name, scorer in scorers.items()}
        first, *_ = (seconds := median_seconds(calls, rounds=max(60 // size, 3))).values()
        ratios = (f"{name} {x / first:.2f} x" for name, x in seconds.items())
        print(f"time to score a batch of {size}: {', '.join(ratios)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the outside sets")
    for name in SETS:
        parser.add_argument(f"--{name}", nargs="*", default=[name], help="the models to compare")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, help="so many puzzles of each set, evenly spread")
    flags = parser.parse_args()
    for family, (path, *_) in SETS.items():
        scorers = {name: Scorer.load(name, threads=1) for name in getattr(flags, family)}
        if not scorers:
            continue
        puzzles = list(read_puzzles(flags.folder / path))
        if flags.count:
            puzzles = puzzles[:: max(len(puzzles) // flags.count, 1)][: flags.count]
        print(f"\n{len(puzzles)} of {path}, in %: right (wrong with no warning; warned of)\n")
        _print_table(scorers, puzzles, flags.seed)
        if len(scorers) > 1:
            _print_times(scorers, puzzles)


if __name__ == "__main__":
    main()
