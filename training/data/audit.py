"""What to know of a set of puzzles before trusting a score on it."""

import hashlib
import math
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import closing
from itertools import combinations
from typing import Any

import numpy as np

from serving.common.errors import printable
from serving.evaluation import wilson_interval
from serving.formats import Puzzle
from serving.formats.panels import count_differences

#: A guesser is flagged when its whole 95% interval lies above this. Chance is 12.5%.
BLIND_LIMIT = 0.2
#: Answers are flagged when even positions would be this unlikely to look so uneven.
_BALANCE_LIMIT = 0.001
_GUESSERS = {"most_typical": np.min, "least_typical": np.max}
_NAMED = 10


def audit(puzzles: Iterable[Puzzle]) -> dict[str, Any] | None:
    """Returns what `audit --json` prints, or None if there were no puzzles."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    answers: Counter[int] = Counter()
    credit = dict.fromkeys(_GUESSERS, 0.0)
    # An empty name makes a database on disk that ends with its connection.
    with closing(sqlite3.connect("")) as db:
        db.execute("CREATE TABLE seen (digest BLOB, split TEXT, source TEXT)")
        for puzzle in puzzles:
            split = puzzle.split or "unnamed"
            counts["by_split"][split] += 1
            counts["by_rule"].update(puzzle.rules)
            counts["by_layout"].update([puzzle.layout] if puzzle.layout else [])
            digest = hashlib.sha256(np.ascontiguousarray(puzzle.context).data).digest()[:16]
            source = puzzle.source.encode(errors="backslashreplace").decode()
            db.execute("INSERT INTO seen VALUES (?, ?, ?)", (digest, split, source))
            if puzzle.answer is not None and len(puzzle.candidates) == 8:
                answers[puzzle.answer] += 1
                distances = _distances(puzzle.candidates)
                for name, extreme in _GUESSERS.items():
                    tied = distances == extreme(distances)
                    credit[name] += float(tied[puzzle.answer] / tied.sum())
        duplicates = _duplicates(db)
    if not counts:
        return None
    labelled = answers.total()
    report = {
        "count": counts["by_split"].total(),
        **{key: dict(sorted(found.items())) for key, found in counts.items()},
        "answers": [answers[place] for place in range(8)],
        "answer_balance_p": _evenness(answers) if labelled else None,
        "duplicates": duplicates,
        "blind_guess": {name: _rate(total, labelled) for name, total in credit.items() if labelled},
    }
    return {**report, "flags": _flags(report)}


def _rate(right: float, count: int) -> dict[str, Any]:
    return {"accuracy": right / count, "interval": wilson_interval(right / count, count)}


def _distances(candidates: np.ndarray) -> np.ndarray:
    """Counts, for each candidate, the pixels in which the others differ from it."""
    totals = np.zeros(len(candidates), int)
    for i, j in combinations(range(len(candidates)), 2):
        totals[[i, j]] += count_differences(candidates[i], candidates[j])
    return totals


def _evenness(answers: Counter[int]) -> float:
    """Returns the p-value of Pearson's test, by the closed form for 7 degrees of freedom."""
    expected = answers.total() / 8
    x = sum((answers[place] - expected) ** 2 / expected for place in range(8))
    series = 1 + x / 3 + x * x / 15
    return math.erfc(math.sqrt(x / 2)) + math.sqrt(2 * x / math.pi) * math.exp(-x / 2) * series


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
        x["accuracy"] for x in report["blind_guess"].values() if x["interval"][0] > BLIND_LIMIT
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
    for title in ("split", "layout", "rule"):
        if groups := report[f"by_{title}"]:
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
        lines.append("guessing from the candidates alone (chance is 12.5%):")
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
        verdicts = ["clear" if highest <= BLIND_LIMIT else unsure]
    return "\n".join([*lines, "", *verdicts])
