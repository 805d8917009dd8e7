"""Check puzzles for balance, duplicates and answers that show without the context."""

import argparse
import hashlib
import json
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import combinations, islice
from typing import Any

import numpy as np
from tqdm import tqdm

from serving.common import cli
from serving.common.errors import printable
from serving.evaluation import wilson_interval
from serving.formats import Puzzle
from serving.formats.panels import count_differences
from training.data.commands import common

#: A guesser is flagged when its whole 95% interval lies this far above chance: over 20% with 8
#: candidates.
BLIND_MARGIN = 0.075
#: Answers are flagged when even positions would be this unlikely to look so uneven.
_BALANCE_LIMIT = 0.001
_GUESSERS = {"most_typical": np.min, "least_typical": np.max}
_NAMED = 10


def add_flags(parser: argparse.ArgumentParser) -> None:
    flag = parser.add_argument
    common.add_data_argument(parser)
    most = "the most puzzles; default: all files, or 2100 generated"
    flag("--count", type=cli.integer_from(1), metavar="N", help=most)
    flag("--json", action="store_true", help="print JSON")
    common.add_generator_flags(parser)


def run(flags: argparse.Namespace) -> int:
    failures = cli.Failures()
    if flags.data in common.generators():
        puzzles = _generated(flags)
    else:
        stored = common.stored_puzzles(flags, None, failures.report, ordered=bool(flags.count))
        puzzles = islice(stored, flags.count)
    report = audit(tqdm(puzzles, "Auditing", unit=" puzzles", leave=False, disable=None))
    if report:
        print(json.dumps({**report, "failed": failures.count}) if flags.json else as_text(report))
    return failures.status


def _generated(flags: argparse.Namespace) -> Iterator[Puzzle]:
    source = common.generator_of(flags.data, flags)
    for split, count in source.share_out(flags.count or 2100).items():
        for index in range(count):
            yield common.generated_puzzle(source, split, index)


def audit(puzzles: Iterable[Puzzle]) -> dict[str, Any] | None:
    """Returns what `audit --json` prints, or None if there were no puzzles."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    # How often each position holds the answer, apart for each number of candidates.
    answers: dict[int, Counter[int]] = defaultdict(Counter)
    credit = dict.fromkeys(_GUESSERS, 0.0)
    # An empty name makes a database on disk that ends with its connection.
    with closing(sqlite3.connect("")) as db:
        db.execute("CREATE TABLE seen (digest BLOB, split TEXT, source TEXT)")
        for puzzle in puzzles:
            split = puzzle.split or "unnamed"
            counts["by_split"][split] += 1
            counts["by_rule"].update(puzzle.rules)
            counts["by_layout"].update([puzzle.layout] if puzzle.layout else [])
            if puzzle.category:
                counts["by_category"][puzzle.category] += 1
            context, candidates = _panels(puzzle)
            digest = hashlib.sha256(np.ascontiguousarray(context).data).digest()[:16]
            source = puzzle.source.encode(errors="backslashreplace").decode()
            db.execute("INSERT INTO seen VALUES (?, ?, ?)", (digest, split, source))
            if puzzle.answer is not None:
                answers[len(candidates)][puzzle.answer] += 1
                distances = _distances(candidates)
                for name, extreme in _GUESSERS.items():
                    tied = distances == extreme(distances)
                    credit[name] += float(tied[puzzle.answer] / tied.sum())
        duplicates = _duplicates(db)
    if not counts:
        return None
    labelled = sum(places.total() for places in answers.values())
    by_place = sum(answers.values(), Counter())
    right_by_chance = sum(places.total() / choices for choices, places in answers.items())
    report = {
        "count": counts["by_split"].total(),
        **{key: dict(sorted(found.items())) for key, found in counts.items()},
        "answers": [by_place[place] for place in range(max(answers, default=8))],
        "chance": right_by_chance / labelled if labelled else None,
        "answer_balance_p": _evenness(answers) if labelled else None,
        "duplicates": duplicates,
        "blind_guess": {name: _rate(total, labelled) for name, total in credit.items() if labelled},
    }
    return {**report, "flags": _flags(report)}


def _panels(puzzle: Puzzle) -> tuple[np.ndarray, np.ndarray]:
    """Returns the context and the candidates. Colours lie side by side, as in a wider panel."""
    if puzzle.colours is None:
        return puzzle.context, puzzle.candidates
    widened = puzzle.colours.reshape(*puzzle.colours.shape[:2], -1)
    return widened[: len(puzzle.context)], widened[len(puzzle.context) :]


def _rate(right: float, count: int) -> dict[str, Any]:
    return {"accuracy": right / count, "interval": wilson_interval(right / count, count)}


def _distances(candidates: np.ndarray) -> np.ndarray:
    """Counts, for each candidate, the pixels in which the others differ from it."""
    totals = np.zeros(len(candidates), int)
    for i, j in combinations(range(len(candidates)), 2):
        totals[[i, j]] += count_differences(candidates[i], candidates[j])
    return totals


def _evenness(answers: dict[int, Counter[int]]) -> float:
    """Returns the p-value of Pearson's test that each puzzle's positions are equally likely."""
    # SciPy's statistics take a second to load, which `--help` should not wait for.
    from scipy.stats import chi2, chisquare

    # Each number of candidates is a test of its own. Independent chi-squared statistics add up.
    tables = [[places[place] for place in range(choices)] for choices, places in answers.items()]
    statistic = sum(chisquare(table).statistic for table in tables)
    return float(chi2.sf(statistic, df=sum(len(table) - 1 for table in tables)))


def _duplicates(db: sqlite3.Connection) -> dict[str, Any]:
    """Puzzles are the same if their contexts are, whatever their candidates."""
    db.execute("CREATE INDEX by_digest ON seen (digest)")
    within = across = 0
    examples: list[list[str]] = []
    for digest, copies, splits in db.execute(
        "SELECT digest, count(*), count(DISTINCT split) FROM seen "
        "GROUP BY digest HAVING count(*) > 1 ORDER BY 3 DESC"
    ):
        within, across = within + copies - splits, across + (splits > 1)
        if len(examples) < _NAMED:
            rows = db.execute(
                "SELECT source FROM seen WHERE digest = ? "
                "ORDER BY row_number() OVER (PARTITION BY split), rowid LIMIT 3",
                (digest,),
            )
            examples.append([source for (source,) in rows])
    return {"across_splits": across, "within_splits": within, "examples": examples}


def _flags(report: dict[str, Any]) -> dict[str, str]:
    flags = {}
    leaks = [
        guess["accuracy"]
        for guess in report["blind_guess"].values()
        if guess["interval"][0] > report["chance"] + BLIND_MARGIN
    ]
    if leaks:
        flags["blind_guess"] = f"the candidates alone give away {max(leaks):.1%} of the answers"
    if across := report["duplicates"]["across_splits"]:
        flags["duplicates"] = f"puzzles that are in more than one split: {across}"
    if (evenness := report["answer_balance_p"]) is not None and evenness < _BALANCE_LIMIT:
        flags["answers"] = "some positions hold the answer more often than others"
    return flags


def as_text(report: dict[str, Any]) -> str:
    """Lays out the result of `audit` for a terminal."""
    lines = [f"{report['count']} puzzles"]
    for title in ("split", "layout", "rule", "category"):
        if groups := {printable(x): n for x, n in report.get(f"by_{title}", {}).items()}:
            width = max(map(len, [title, *groups]))
            lines += ["", f"{title:<{width}}  puzzles"]
            lines += [f"{name:<{width}}  {count:>7}" for name, count in groups.items()]
    duplicates = report["duplicates"]
    lines += [
        "",
        f"duplicates: {duplicates['across_splits']} across splits, "
        f"{duplicates['within_splits']} within",
        *(f"  {printable(' = '.join(sources))}" for sources in duplicates["examples"]),
    ]
    if report["blind_guess"]:
        spread = " ".join(map(str, report["answers"]))
        lines.append(
            f"answers by position: {spread} (p = {report['answer_balance_p']:.2g} if even)"
        )
        lines.append(f"guessing from the candidates alone (chance is {report['chance']:.1%}):")
        for name, guess in report["blind_guess"].items():
            low, high = guess["interval"]
            lines.append(
                f"  {name.replace('_', ' ')}: {guess['accuracy']:.1%} "
                f"(95% interval {low:.1%} to {high:.1%})"
            )
    else:
        lines.append("no puzzle gives its answer, so the answers were not checked")
    verdicts = [f"FLAGGED: {text}" for text in report["flags"].values()]
    if not verdicts:
        highest = max((x["interval"][1] for x in report["blind_guess"].values()), default=1)
        unsure = "nothing stands out, but there are too few answers to rule out a leak"
        verdicts = ["clear" if highest <= (report["chance"] or 0) + BLIND_MARGIN else unsure]
    return "\n".join([*lines, "", *verdicts])
