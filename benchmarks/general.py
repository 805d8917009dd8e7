"""`python -m benchmarks.general FOLDER`: `general`, and the choice of solver, on outside sets.

It also measures `general`'s warnings and explanations on generated validation puzzles.
"""

import argparse
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.targets import report
from serving import Result, Scorer, ShippedScorer
from serving.evaluation import wilson_interval
from serving.explanation import NINTHS, ninth_of
from serving.formats import read_puzzles
from training.data.mixed import PARTS, MixedGenerator, Picture

COURSE, I_RAVEN = "course-matrices.tar.gz", "i-raven.tar.gz"
SETS = (
    *(COURSE, I_RAVEN, "raven.tar.gz", "raven-fair.tar.gz", "a-i-raven.tar.gz", "mesh.tar.gz"),
    *("pgm-like.tar.gz", "pgm-published", "sheets"),
)
_HEAD = "| set | puzzles | by | right | 95% interval | warned of | right if not | misleading |"
#: The places along each side of a panel at which a candidate is compared with the answer.
_PLACES = 5


def row(name: str, results: Sequence[Result], answers: Sequence[int | None]) -> tuple[float, float]:
    """Prints a row. Returns the accuracy, and the share wrong at over 0.9 with no warning."""
    right = np.array([x.answer for x in results]) == answers
    quiet = np.array([not x.warnings for x in results])
    sure = np.array([x.probabilities.max() > 0.9 for x in results])
    accuracy, misleading = float(right.mean()), float((sure & quiet & ~right).mean())
    models = ", ".join(f"`{x}` {count}" for x, count in Counter(x.model for x in results).items())
    interval = "{:.1%} to {:.1%}".format(*wilson_interval(accuracy, len(right)))
    unwarned = f"{right[quiet].mean():.1%}" if quiet.any() else ""
    cells = (name, len(right), models, f"{accuracy:.1%}", interval, (~quiet).sum(), unwarned)
    print(f"| {' | '.join(map(str, cells))} | {misleading:.1%} |", flush=True)
    return accuracy, misleading


def outside(folder: Path, general: Scorer) -> dict[str, float]:
    shipped, figures, worst = ShippedScorer(), {}, 0.0
    print(f"{_HEAD}\n{'|---' * 8}|")
    for name in SETS:
        puzzles = list(read_puzzles(folder / name))
        answers, title = [x.answer for x in puzzles], name.removesuffix(".tar.gz")
        figures[name], _ = row(title, [general.score_puzzle(x) for x in puzzles], answers)
        _, misleading = row(f"{title}, by default", [shipped.score(x) for x in puzzles], answers)
        worst = max(worst, misleading)
    banks(folder / "item-banks", general)
    return {"course": figures[COURSE], "i-raven": figures[I_RAVEN], "misleading": worst}


def banks(folder: Path, general: Scorer) -> None:
    """Scores the cut panels of each bank in `item-banks/`."""
    for panels in sorted(folder.glob("*/panels")):
        puzzles = list(read_puzzles(panels))
        row(
            panels.parent.name,
            list(map(general.score_puzzle, puzzles)),
            [x.answer for x in puzzles],
        )


def generated(general: Scorer, count: int) -> None:
    """Uses a seed of its own, so no run has been validated on these puzzles."""
    scored: list[tuple[Picture, Result]] = []
    print(f"\n{_HEAD}\n{'|---' * 8}|")
    for part in PARTS:
        pictures = [MixedGenerator(seed=1).scene("val", index, part) for index in range(count)]
        results = [general.score(x.context, x.candidates) for x in pictures]
        row(f"generated: {part}", results, [x.answer for x in pictures])
        if part not in ("RAVEN", "PGM-like"):
            scored += zip(pictures, results, strict=True)
    explanations([(picture, result) for picture, result in scored if result.explanation])


def explanations(scored: Sequence[tuple[Picture, Result]]) -> None:
    """Sets what `general` says against the truth, and against the best answer that never varies."""
    named_true, true_named, direction_true, place_true = [], [], [], []
    true_rules: Counter[tuple[str, bool]] = Counter()
    true_places: Counter[str] = Counter()
    for picture, result in scored:
        named = [(x.relation, x.direction == "columns") for x in result.explanation.rules]
        named_true += [rule in picture.rules for rule in named]
        true_named += [rule in named for rule in picture.rules]
        true_rules.update(picture.rules)
        if named and len(directions := {down for _, down in picture.rules}) == 1:
            direction_true.append(named[0][1] in directions)
        for index, place in enumerate(result.explanation.places):
            if place and index != picture.answer:
                wrong_ninths = _wrong_ninths(picture, index)
                place_true.append(place in wrong_ninths)
                true_places.update(wrong_ninths)
    commonest_rule = max(true_rules.values()) / len(scored)
    print(
        f"\nOf {len(named_true):,} named rules, {np.mean(named_true):.1%} hold in that direction "
        f"(always naming the commonest: {commonest_rule:.1%}); {np.mean(true_named):.1%} of the "
        f"rules that hold are named.\nWhere all rules run one way, the first named has that way in "
        f"{np.mean(direction_true):.1%} of {len(direction_true):,}."
    )
    if place_true:  # only `general:1` names places
        commonest_place = max(true_places[x] for x in NINTHS) / len(place_true)
        print(
            f"Of {len(place_true):,} named places, {np.mean(place_true):.1%} are right "
            f"(the commonest: {commonest_place:.1%})."
        )


def _wrong_ninths(picture: Picture, index: int) -> set[str]:
    """Returns the ninths with a place that differs from the answer at least half as much as any."""
    difference = np.abs(picture.candidates[index].astype(int) - picture.candidates[picture.answer])
    side = len(difference) // _PLACES
    by_place = difference.reshape(_PLACES, side, _PLACES, side).sum(axis=(1, 3)).ravel()
    return {ninth_of(int(x), _PLACES) for x in np.flatnonzero(by_place >= by_place.max() / 2)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", help="default: generated puzzles alone")
    parser.add_argument("--model", default="general", help="another model in its place")
    parser.add_argument("--count", type=int, default=300, help="generated puzzles of each part")
    flags = parser.parse_args()
    general = Scorer.load(flags.model)
    if flags.count:
        generated(general, flags.count)
    if flags.folder:
        print()
        report("general", outside(flags.folder, general))


if __name__ == "__main__":
    main()
