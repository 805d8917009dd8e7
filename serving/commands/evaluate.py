"""Print the accuracy on labelled puzzles: overall, and by rule, layout and category."""

import argparse
import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from serving import trained_on
from serving.commands import common
from serving.common import cli
from serving.common.csv_output import print_row
from serving.common.errors import UserError, printable
from serving.comparing.failures import FailuresPage
from serving.comparing.predictions import Predictions, UnusablePredictions
from serving.evaluation import GROUPINGS, Evaluation, compare, headline, wilson_interval
from serving.formats import Grid, Puzzle
from serving.formats.entries import find_entries
from serving.formats.entry import Entry
from serving.formats.labels import no_answer
from serving.formats.puzzle import SPLITS
from serving.formats.sources import read_entries
from serving.scorer import Scorer

Solver = common.Model | Predictions
_COLUMNS = ("model", "supervision", "by", "group", "count", "accuracy", "low", "high", "p_value")


def add_flags(parser: argparse.ArgumentParser) -> None:
    flag = parser.add_argument
    flag("path", type=Path, metavar="PATH", help=common.PATH_HELP)
    flag("--split", choices=(*SPLITS, "all"), help="default: test, or else val, or else all")
    common.add_flags(parser)
    flag("--predictions", type=Path, metavar="FILE", help="a CSV of answers, in place of --model")
    flag("--against", metavar="NAME|DIR|FILE", help="a second model or CSV, for a paired test")
    flag("--failures", type=Path, metavar="FILE.html", help="write a page of the wrong answers")


def run(flags: argparse.Namespace) -> int:
    solvers, failures = _solvers(flags), cli.Failures()
    page = FailuresPage(flags.failures) if flags.failures else None
    selection = _Selection(flags, failures)
    scorers = [x for x in solvers if isinstance(x, Scorer)]
    cards = [x.card if isinstance(x, Scorer) else {} for x in solvers]
    evaluations = [Evaluation(card.get("supervision")) for card in cards]
    for puzzle in selection.puzzles():
        # A puzzle that either model refuses counts for neither, so that the two stay paired.
        try:
            results = [solver.score_puzzle(puzzle) for solver in solvers]
        except UnusablePredictions:
            raise
        except UserError as error:
            failures.report(error)
            continue
        learned = flags.split != "train" and any(x.was_trained_on(puzzle) for x in scorers)
        for evaluation, result in zip(evaluations, results, strict=True):
            evaluation.update(puzzle, result, learned)
        if page and not learned and results[0].answer != puzzle.answer:
            page.add(puzzle, results[0])
    if not (report := evaluations[0].report()):
        return failures.status

    report |= {"split": selection.split, "failed": failures.count}
    if flags.against:
        report["against"] = evaluations[1].report()
        report["paired"] = compare(evaluations[0].rights, evaluations[1].rights)
    for solver in solvers:
        if isinstance(solver, Predictions) and (remark := solver.about_unused_rows()):
            cli.note(remark)
    for scorer in scorers:  # Earlier releases exported no list of the files that were learned from.
        data = scorer.card.get("data") or {}
        if "puzzles" in data and trained_on.FILE not in scorer.card["files"]:
            cli.note(
                f"warning: {scorer.name} does not list the files that it learned from, so they "
                "are counted too; its training command, run again, exports it with the list"
            )
    if page:  # First, since printing ends the command if its reader, such as `head`, has left.
        cli.note(page.write(report))
    if flags.json:
        print(json.dumps(report))
    elif flags.csv:
        _print_csv(report)
    else:
        print("\n".join(map(printable, _lines(report))))
    return failures.status


def _solvers(flags: argparse.Namespace) -> list[Solver]:
    if flags.predictions and flags.model:
        raise UserError("--predictions takes the place of --model; to compare, use --against")
    common.check_input_layout(flags, flags.model, flags.against)

    def load(model: str | None) -> Solver:
        if model and common.names_file(model, ".csv", ".tsv", ".txt"):
            return Predictions(Path(model), flags.path)
        return common.load_solver(model, flags, [flags.path])

    first = Predictions(flags.predictions, flags.path) if flags.predictions else load(flags.model)
    return [first, load(flags.against)] if flags.against else [first]


def _lines(report: dict[str, Any]) -> Iterator[str]:
    yield headline(report)
    if learned := report["trained_on"]:
        yield (
            f"left out: {learned['count']} puzzles that were trained on, "
            f"with accuracy {learned['accuracy']:.1%}"
        )
    if report["warned"]:
        yield f"{report['warned']} got a warning; the score command shows which"
    if report["failed"]:
        yield f"errors: {report['failed']}; the puzzles that they name are not counted"
    if other := report.get("against"):
        paired = report["paired"]
        difference, low, high = (100 * x for x in (paired["difference"], *paired["interval"]))
        yield f"against {other['model']}: {headline(other)}"
        yield (
            f"only {report['model']} is right on {paired['only_first']}, and only "
            f"{other['model']} on {paired['only_second']}"
        )
        yield (
            f"difference {difference:+.1f} points (95% interval {low:+.1f} to {high:+.1f}); "
            f"p = {paired['p_value']:.2g} by McNemar's exact test"
        )
    for title in GROUPINGS:
        if groups := report[f"by_{title}"]:
            width = max(map(len, [title, *groups]))
            yield ""
            yield f"{title:<{width}}  accuracy  puzzles" + ("  against" if other else "")
            for name, group in groups.items():
                line = f"{name:<{width}}  {group['accuracy']:>8.1%}  {group['count']:>7}"
                yield f"{line}  {other[f'by_{title}'][name]['accuracy']:>7.1%}" if other else line


def _print_csv(report: dict[str, Any]) -> None:
    """Prints a row for each model and group, and one for the difference of two models."""
    print_row(_COLUMNS)
    for own in filter(None, [report, report.get("against")]):
        groups = [("all", "all", own)]
        groups += [(by, name, x) for by in GROUPINGS for name, x in own[f"by_{by}"].items()]
        if own.get("trained_on"):
            groups.append(("left out", "trained on", own["trained_on"]))
        for by, name, group in groups:
            figures = (group["accuracy"], *wilson_interval(group["accuracy"], group["count"]))
            rounded = [round(figure, 6) for figure in figures]
            print_row([own["model"], own["supervision"], by, name, group["count"], *rounded, None])
    if paired := report.get("paired"):
        rounded = [round(figure, 6) for figure in (paired["difference"], *paired["interval"])]
        print_row(["difference", None, "all", "all", report["count"], *rounded, paired["p_value"]])


class _Selection:
    """The labelled puzzles of the split that was asked for.

    Attributes:
        split: The split that counts. By default it is `"test"`, or else `"val"`, or else `"all"`.
    """

    def __init__(self, flags: argparse.Namespace, failures: cli.Failures) -> None:
        self._flags, self._failures = flags, failures
        self.split = flags.split or "test"
        self._found: Counter[str | None] = Counter()
        self._doubts: list[str] = []

    def puzzles(self) -> Iterator[Puzzle]:
        yield from self._labelled()
        if self._found and not self._found[self.split] and self.split != "all":
            if self._flags.split:
                raise UserError(
                    f"{self._flags.path}: no file's name says '{self.split}'; try --split all"
                )
            self.split = "val" if self._found["val"] else "all"
            if self.split == "all" and self._found["train"]:
                cli.note("No file is named 'test' or 'val', so all files count, even 'train'.")
            yield from self._labelled()
        if self.split != "all" and (others := self._found.total() - self._found[self.split]):
            cli.note(f"Left out {others} files not named '{self.split}'; --split all takes them.")

    def _labelled(self) -> Iterator[Puzzle]:
        for puzzle in read_entries(self._entries(), self._failures.report):
            if puzzle.answer is None:
                cause = f"{no_answer(puzzle)} to check against; use the score command"
                self._failures.report(UserError(cause))
                continue
            for key in puzzle.ignored:
                self._failures.note(f"warning: '{key}' is not understood in some files, so unused")
            yield puzzle
        if self._doubts and self.split != "all":
            raise UserError(f"{self._doubts[0]}, or give --split all")

    def _entries(self) -> Iterator[Entry]:
        self._found.clear()
        grid = None if self._flags.grid is None else Grid.parse(self._flags.grid)
        path, on_note = self._flags.path, self._failures.note
        for entry in find_entries(path, grid=grid, on_note=on_note, on_doubt=self._doubts.append):
            if entry.split.doubt and self.split != "all":
                self._doubts.append(entry.split.doubt)
                return
            self._found[entry.split.name] += 1
            if self.split in ("all", entry.split.name):
                yield entry
