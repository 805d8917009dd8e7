"""`python -m benchmarks.shipped FOLDER`: the shipped models on the outside sets in FOLDER."""

import argparse
import io
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from serving import Scorer
from serving.evaluation import evaluate
from serving.formats import Puzzle, read_puzzles
from serving.formats.rules import decode_raven_rules

SETS = {
    "raven": ("i-raven.tar.gz", "raven.tar.gz", "raven-fair.tar.gz", "sheets"),
    "pgm": ("pgm-like.tar.gz", "pgm-published"),
}
_SECOND = ("second", "right", "bottom", "inner")

#: A component, and a rule as the files name it, with one attribute.
Rule = tuple[int, str]


def through_jpeg(puzzle: Puzzle, quality: int = 75) -> Puzzle:
    """Puts the panels on one framed sheet, off JPEG's block grid, and cuts them out again."""
    panels = np.concatenate([puzzle.context, puzzle.candidates])
    framed = np.pad(panels, ((0, 0), (3, 2), (3, 2))).reshape(4, 4, 165, 165)
    file = io.BytesIO()
    Image.fromarray(framed.swapaxes(1, 2).reshape(660, 660)).save(file, "JPEG", quality=quality)
    cells = np.asarray(Image.open(file)).reshape(4, 165, 4, 165).swapaxes(1, 2)
    cut = cells.reshape(16, 165, 165)[:, 3:-2, 3:-2]
    return replace(puzzle, context=cut[:8], candidates=cut[8:])


def rule_agreement(scorer: Scorer, puzzles: Iterable[Puzzle]) -> dict[str, float]:
    """Returns the share of named rules that the files list, and of listed ones that are named.

    The second leaves out what the pictures need not show: RAVEN's constant types, sizes and
    colours, where a rule on number or an arithmetic on position draws new entities.
    """
    right: list[bool] = []
    found: list[bool] = []
    for puzzle in puzzles:
        explanation = scorer.score(puzzle.context, puzzle.candidates).explanation
        named = set()
        for rule in explanation.rules if explanation else ():
            words = rule.attribute.split()
            attribute = words[-1] if puzzle.family == "raven" else rule.attribute
            named.add((int(words[0] in _SECOND), f"{attribute} {rule.relation}"))
        listed, visible = _labelled_rules(puzzle)
        right += [rule in listed for rule in named]
        found += [rule in named for rule in visible]
    return {
        "named rules that are listed": np.mean(right).item(),
        "listed rules that are named": np.mean(found).item(),
    }


def _labelled_rules(puzzle: Puzzle) -> tuple[set[Rule], set[Rule]]:
    if puzzle.family == "pgm":
        return ({(0, rule) for rule in puzzle.rules},) * 2
    listed, visible = set(), set()
    for part, rows in enumerate(np.split(puzzle.labels["meta_matrix"], 2)):
        names = decode_raven_rules(rows)
        redraws = any(name.startswith(("number ", "position arithmetic")) for name in names)
        for name in names:
            attributes, relation = name.split()
            rules = {(part, f"{attribute} {relation}") for attribute in attributes.split("/")}
            listed |= rules
            visible |= set() if redraws and relation == "constant" else rules
    return listed, visible


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    for name in SETS:
        parser.add_argument(f"--{name}", default=name, help="another model in this one's place")
    flags = parser.parse_args()
    for name, sets in SETS.items():
        scorer = Scorer.load(getattr(flags, name))
        for path in sets:
            puzzles = list(read_puzzles(flags.folder / path))
            cases = {path: puzzles}
            if path == sets[0]:
                cases[f"{path}, JPEG 75"] = list(map(through_jpeg, puzzles))
            for title, case in cases.items():
                report = evaluate(scorer, case) or {}
                print(
                    f"{name} on {title}: {report['accuracy']:.1%} of {report['count']} "
                    "({:.1%} to {:.1%}), ".format(*report["interval"])
                    + "calibration error {calibration_error:.3f}, {warned} warned".format(**report)
                )
                if title == sets[0]:
                    layouts = {key: x["accuracy"] for key, x in report["by_layout"].items()}
                    for key, share in (layouts | rule_agreement(scorer, case)).items():
                        print(f"  {key}: {share:.1%}")


if __name__ == "__main__":
    main()
