"""`python -m benchmarks.shipped FOLDER`: the shipped models on the outside sets in FOLDER."""

import argparse
import io
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from benchmarks.targets import report
from serving import Scorer
from serving.evaluation import Evaluation
from serving.formats import Puzzle, read_puzzles
from serving.formats.rules import decode_raven_rules
from training.data.generated import open_generated

SETS = {
    "raven": ("i-raven.tar.gz", "raven.tar.gz", "raven-fair.tar.gz", "sheets"),
    "pgm": ("pgm-like.tar.gz", "pgm-published"),
}
_SECOND = ("second", "right", "bottom", "inner")

#: A component, and a rule as the files name it, with one attribute.
Rule = tuple[int, str]


def evaluate(scorer: Scorer, puzzles: Iterable[Puzzle]) -> dict[str, Any]:
    """Returns what `evaluate --json` would print of these puzzles."""
    evaluation = Evaluation(scorer.card.get("supervision"))
    for puzzle in puzzles:
        evaluation.update(puzzle, scorer.score_puzzle(puzzle), scorer.was_trained_on(puzzle))
    return evaluation.report()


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


def extrapolation(count: int = 2000) -> float:
    """Returns `pgm-extrapolation`'s accuracy on test puzzles of a seed that it has not met."""
    scorer = Scorer.load("pgm-extrapolation")
    source = open_generated("pgm", regime="extrapolation", seed=77)
    batches = (source.take("test", range(start, start + 100)) for start in range(0, count, 100))
    right = [scorer.score(**x.inputs).answer == x.labels["answers"] for x in batches]
    print(f"pgm-extrapolation on generated puzzles: {np.mean(right):.1%} of {count}")
    return float(np.mean(right))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    for name in SETS:
        parser.add_argument(f"--{name}", default=name, help="another model in this one's place")
    flags = parser.parse_args()
    found: dict[str, dict[str, Any]] = {}
    agreements: list[float] = []
    for name, sets in SETS.items():
        scorer = Scorer.load(getattr(flags, name))
        for path in sets:
            puzzles = list(read_puzzles(flags.folder / path))
            cases = {path: puzzles}
            if path == sets[0]:
                cases[f"{path}, JPEG 75"] = list(map(through_jpeg, puzzles))
            for title, case in cases.items():
                found[title.replace(".tar.gz", "")] = result = evaluate(scorer, case)
                print(
                    f"{name} on {title}: {result['accuracy']:.1%} of {result['count']} "
                    "({:.1%} to {:.1%}), ".format(*result["interval"])
                    + "calibration error {calibration_error:.3f}, {warned} warned".format(**result)
                )
                if title == sets[0]:
                    layouts = {key: x["accuracy"] for key, x in result["by_layout"].items()}
                    agreement = rule_agreement(scorer, case)
                    agreements += agreement.values()
                    for key, share in (layouts | agreement).items():
                        print(f"  {key}: {share:.1%}")
    accuracy = {title: result["accuracy"] for title, result in found.items()}
    others = ("raven", "raven-fair")
    figures = {
        **{key: accuracy[key] for key in ("i-raven", "sheets", "pgm-like", "pgm-published")},
        "layout": min(x["accuracy"] for x in found["i-raven"]["by_layout"].values()),
        "jpeg": 100 * (accuracy["i-raven"] - accuracy["i-raven, JPEG 75"]),
        "others": np.average(
            [accuracy[x] for x in others], weights=[found[x]["count"] for x in others]
        ),
        "extrapolation": extrapolation(),
        "rules": min(agreements),
        "calibration": max(found[x]["calibration_error"] for x in ("i-raven", *others, "pgm-like")),
    }
    report("shipped", figures)


if __name__ == "__main__":
    main()
