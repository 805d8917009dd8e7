"""`python -m benchmarks.shipped FOLDER`: the shipped models on the outside sets in FOLDER."""

import argparse
import io
from collections.abc import Iterable, Iterator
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
from training.data.opening import open_source

SETS = {
    "raven": ("i-raven.tar.gz", "raven.tar.gz", "raven-fair.tar.gz", "sheets"),
    "pgm": ("pgm-like.tar.gz", "pgm-published"),
}
_TITLES = {
    "i-raven": "official I-RAVEN",
    "raven": "official RAVEN",
    "raven-fair": "official RAVEN-FAIR",
    "sheets": "RAVEN as sheets",
    "pgm-like": "PGM-like, of another generator",
    "pgm-published": "real PGM, blurred",
}
_COLUMNS = "model | set | puzzles | right, % (95% interval) | calibration error | warned of"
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


def generated(family: str, count: int, regime: str | None = None) -> Iterator[Puzzle]:
    """Yields test puzzles of a seed that no run has met."""
    source = open_source(family, regime=regime, seed=77)
    for start in range(0, count, 100):
        batch = source.take("test", range(start, start + 100))
        parts = batch.inputs["context"], batch.inputs["candidates"], batch.labels["answers"]
        for context, candidates, answer in zip(*parts, strict=True):
            yield Puzzle(context, candidates, answer=int(answer))


def row(name: str, title: str, scorer: Scorer, puzzles: Iterable[Puzzle]) -> dict[str, Any]:
    result = evaluate(scorer, puzzles)
    right = "{:.1f} ({:.1f} to {:.1f})".format(*100 * np.r_[result["accuracy"], result["interval"]])
    cells = "{count:,} | {right} | {calibration_error:.3f} | {warned}".format(**result, right=right)
    print(f"| `{name}` | {title} | {cells} |", flush=True)
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    for name in SETS:
        parser.add_argument(f"--{name}", default=name, help="another model in this one's place")
    flags = parser.parse_args()
    found: dict[str, dict[str, Any]] = {}
    agreements = {}
    print(f"| {_COLUMNS} |\n{'|---' * 6}|")
    for name, sets in SETS.items():
        scorer = Scorer.load(getattr(flags, name))
        row(name, "generated", scorer, generated(name, 1000))
        for path in sets:
            key, puzzles = path.removesuffix(".tar.gz"), list(read_puzzles(flags.folder / path))
            found[key] = row(name, _TITLES[key], scorer, puzzles)
            if path == sets[0]:
                agreements[name] = rule_agreement(scorer, puzzles)
                title = "the same, as JPEG of quality 75"
                found[f"{key}, JPEG 75"] = row(name, title, scorer, map(through_jpeg, puzzles))
    name, title = "pgm-extrapolation", "generated, upper-half sizes and colours"
    beyond = row(name, title, Scorer.load(name), generated("pgm", 2000, regime="extrapolation"))
    for name, shares in agreements.items():
        print(f"\n{name}:", "; ".join(f"{key}, {share:.1%}" for key, share in shares.items()))
    accuracy = {title: result["accuracy"] for title, result in found.items()}
    others = ("raven", "raven-fair")
    figures = {
        **{key: accuracy[key] for key in ("i-raven", "sheets", "pgm-like", "pgm-published")},
        "layout": min(x["accuracy"] for x in found["i-raven"]["by_layout"].values()),
        "jpeg": 100 * (accuracy["i-raven"] - accuracy["i-raven, JPEG 75"]),
        "others": np.average(
            [accuracy[x] for x in others], weights=[found[x]["count"] for x in others]
        ),
        "extrapolation": beyond["accuracy"],
        "rules": min(min(x.values()) for x in agreements.values()),
        "calibration": max(found[x]["calibration_error"] for x in ("i-raven", *others, "pgm-like")),
    }
    report("shipped", figures)


if __name__ == "__main__":
    main()
