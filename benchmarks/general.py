"""`python -m benchmarks.general FOLDER`: `general`'s answers, warnings and reasons.

It scores the outside sets in FOLDER, and generated puzzles of a seed that no run has met.
"""

import argparse
import tarfile
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from benchmarks.targets import report
from serving import Scorer
from serving.evaluation import wilson_interval
from serving.formats import Puzzle, read_puzzles
from serving.formats.fitting import fit_panels, to_grey
from serving.formats.gap import gap_last
from serving.formats.puzzle import PANEL_SIDE
from training.data.mixed_wide import PARTS, WideMixGenerator

COURSE, I_RAVEN, PGM_LIKE = "course-matrices.tar.gz", "i-raven.tar.gz", "pgm-like.tar.gz"
SETS = (COURSE, I_RAVEN, "sheets", "mesh.tar.gz", PGM_LIKE)
_COLUMNS = "set, and its puzzles | right | wrong, no warning | right, with a warning | no answer"
_TITLES = {
    **{"course-2014": "the course of 2014", COURSE: "course CS 7637", "imak": "IMak"},
    **{"mars-ib": "MaRs-IB", "sandia": "Sandia Matrices", "sheets": "RAVEN as sheets"},
    **{I_RAVEN: "official I-RAVEN", PGM_LIKE: "PGM-like, second generator"},
    "mesh.tar.gz": "Mesh, with unknown rules",
}


class Shares(NamedTuple):
    """Of all puzzles, but `warned` is of the right answers.

    Attributes:
        no_answer: Those that get a warning once their right candidate is taken out.
    """

    right: float
    unwarned: float
    warned: float
    no_answer: float


def puzzle_of(panels: np.ndarray, context: int, answer: int | None) -> Puzzle:
    greys = to_grey(panels)
    colours = panels if panels.ndim == 4 else None
    return Puzzle(greys[:context], greys[context:], answer=answer, colours=colours)


def shares_of(scorer: Scorer, puzzles: Sequence[Puzzle]) -> Shares:
    right, warned, no_answer = np.zeros((3, len(puzzles)), bool)
    for index, puzzle in enumerate(map(gap_last, puzzles)):
        result, context = scorer.score_puzzle(puzzle), len(puzzle.context)
        right[index], warned[index] = result.answer == puzzle.answer, bool(result.warnings)
        assert puzzle.answer is not None
        others = np.delete(puzzle.panels, context + puzzle.answer, axis=0)
        no_answer[index] = bool(scorer.score_puzzle(puzzle_of(others, context, None)).warnings)
    return Shares(right.mean(), (~right & ~warned).mean(), warned[right].mean(), no_answer.mean())


def row(name: str, scorer: Scorer, puzzles: Sequence[Puzzle]) -> Shares:
    shares = shares_of(scorer, puzzles)
    low, high = 100 * np.array(wilson_interval(shares.right, len(puzzles)))
    right, *others = (f"{100 * x:.1f}" for x in shares)
    cells = f"{_TITLES.get(name, name)}, {len(puzzles)}", f"{right} ({low:.0f} to {high:.0f})"
    print(f"| {' | '.join([*cells, *others])} |", flush=True)
    return shares


def _warped(scale: float, shift: int = 0) -> Callable[[np.ndarray], np.ndarray]:
    """The panels' own edges fill what comes in, since their paper need not be white."""
    matrix = np.column_stack([scale * np.eye(2), [shift + (1 - scale) * PANEL_SIDE / 2] * 2])
    shape, edge = (PANEL_SIDE, PANEL_SIDE), cv2.BORDER_REPLICATE
    return lambda panels: np.stack(
        [cv2.warpAffine(x, matrix, shape, borderMode=edge) for x in panels]
    )


_CHANGES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "as they are": np.asarray,
    "moved by 6 of 160 pixels": _warped(1, 6),
    "scaled by 0.9": _warped(0.9),
    "scaled by 1.1": _warped(1.1),
    "on paper of grey 220": lambda panels: np.rint(panels * (220 / 255)).astype(np.uint8),
}


def worst_loss(scorer: Scorer, puzzles: Sequence[Puzzle]) -> float:
    """Prints the accuracy after each change, and returns the most points that one costs."""
    found = []
    for name, change in _CHANGES.items():
        right = []
        for puzzle in map(gap_last, puzzles):
            panels = change(fit_panels(puzzle.panels, PANEL_SIDE, colour=True))
            right.append(
                scorer.score(*np.split(panels, [len(puzzle.context)])).answer == puzzle.answer
            )
        found.append(100 * np.mean(right))
        print(f"The banks and the course, {name}: {found[-1]:.1f}%")
    return found[0] - min(found[1:])


def read_banks(archive: Path) -> dict[str, list[Puzzle]]:
    with tempfile.TemporaryDirectory() as folder, tarfile.open(archive) as tar:
        for member in tar:
            path = Path(member.name)
            if path.parent.name == "panels" and (content := tar.extractfile(member)):
                file = Path(folder, path.parents[1].name, path.name)
                file.parent.mkdir(exist_ok=True)
                file.write_bytes(content.read())
        return {x.name: list(read_puzzles(x)) for x in sorted(Path(folder).iterdir())}


def outside(folder: Path, scorer: Scorer) -> dict[str, float]:
    banks = read_banks(folder / "item-banks.tar.gz")
    mean = np.mean([row(name, scorer, puzzles).right for name, puzzles in banks.items()])
    items = [puzzle for puzzles in banks.values() for puzzle in puzzles]
    pooled = row("those five banks", scorer, items)
    sets = {name: list(read_puzzles(folder / name)) for name in SETS}
    right = {x: row(x, scorer, sets[x]).right for x in SETS}
    print()
    return {
        "banks": float(mean),
        **{"course": right[COURSE], "i-raven": right[I_RAVEN], "pgm-like": right[PGM_LIKE]},
        "disturbed": worst_loss(scorer, items + sets[COURSE]),
        **{"unwarned": pooled.unwarned, "warned": pooled.warned, "no answer": pooled.no_answer},
    }


def generated(part: str, count: int) -> list[tuple[Puzzle, set]]:
    """Returns puzzles with the rules that they obey."""
    found = []
    for index in range(count):
        scene = WideMixGenerator(seed=77).scene("val", index, part)
        context, candidates = scene.draw()
        panels = np.concatenate([context, candidates])
        found.append((puzzle_of(panels, len(context), scene.answer), scene.rules))
    return found


def true_reasons(scorer: Scorer, cases: Sequence[tuple[Puzzle, set]]) -> float:
    """Returns the share of right answers that name a rule which holds."""
    named = []
    for puzzle, rules in cases:
        if (result := scorer.score_puzzle(puzzle)).answer == puzzle.answer:
            own = result.explanation.rules if result.explanation else ()
            named.append(
                [(x.attribute, x.relation, x.direction == "columns") in rules for x in own]
            )
    first, each = [x[:1] == [True] for x in named], [x for own in named for x in own]
    print(f"Of {len(named)} right answers, {np.mean(first):.1%} name a true rule first.")
    print(f"Of their {len(each)} rules, {np.mean(each):.1%} are known to be true.")
    return float(np.mean([any(x) for x in named]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", help="default: generated puzzles alone")
    parser.add_argument("--model", default="general", help="another model in its place")
    parser.add_argument("--count", type=int, default=300, help="generated puzzles of each part")
    flags = parser.parse_args()
    scorer, cases = Scorer.load(flags.model, threads=1), []
    print(f"| {_COLUMNS} |\n{'|---' * 5}|")
    for part in PARTS:
        cases += (own := generated(part, flags.count))
        row(f"generated: {part}", scorer, [puzzle for puzzle, _ in own])
    figures = outside(flags.folder, scorer) if flags.folder else {}
    print()
    report("general", figures | {"reasons": true_reasons(scorer, cases)})


if __name__ == "__main__":
    main()
