"""Print the accuracy on labelled puzzles: overall, and by rule, layout and category."""

import argparse
import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from serving import evaluation, reports, trained_on
from serving.commands import common
from serving.common import cli
from serving.common.errors import UserError
from serving.comparing.failures import FailuresPage
from serving.comparing.paired import compare
from serving.comparing.predictions import Predictions, UnusablePredictions
from serving.evaluation import Outcome, Solver
from serving.formats import Grid, Puzzle
from serving.formats.entries import find_entries
from serving.formats.entry import Entry
from serving.formats.labels import no_answer
from serving.formats.puzzle import SPLITS
from serving.formats.sources import read_entries
from serving.scorer import Scorer

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt")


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
    outcomes: list[list[Outcome]] = [[] for _ in solvers]
    for puzzle in selection.puzzles():
        # A puzzle that either model refuses counts for neither, so that the two stay paired.
        try:
            results = [solver.score_puzzle(puzzle) for solver in solvers]
        except UnusablePredictions:
            raise
        except UserError as error:
            failures.report(error)
            continue
        learned = flags.split != "train" and evaluation.is_trained_on(puzzle, *solvers)
        for own, result in zip(outcomes, results, strict=True):
            own.append(Outcome.of(puzzle, result, learned))
        if page and not learned and results[0].answer != puzzle.answer:
            page.add(puzzle, results[0])
    if not outcomes[0]:
        return failures.status

    report = evaluation.summarise(solvers[0], outcomes[0])
    report |= {"split": selection.split, "failed": failures.count}
    if flags.against:
        report["against"] = evaluation.summarise(solvers[1], outcomes[1])
        report["paired"] = compare(
            *([x.right for x in own if not x.trained_on] for own in outcomes)
        )
    for solver in solvers:
        if isinstance(solver, Predictions) and (remark := solver.about_unused_rows()):
            cli.note(remark)
        if isinstance(solver, Scorer) and trained_on.is_unlisted(solver.card):
            cli.note(
                f"warning: {solver.name} does not list the files that it learned from, so they "
                "are counted too; its training command, run again, exports it with the list"
            )
    if page:  # First, since printing ends the command if its reader, such as `head`, has left.
        cli.note(page.write(report))
    _print(report, flags)
    return failures.status


def _solvers(flags: argparse.Namespace) -> list[Solver]:
    if flags.predictions and flags.model:
        raise UserError("--predictions takes the place of --model; to compare, use --against")
    common.check_input_layout(flags, flags.model, flags.against)

    def load(model: str | None) -> Solver:
        if model and model.lower().endswith(_TABLE_SUFFIXES) and not Path(model).is_dir():
            return Predictions(Path(model), flags.path)
        return common.load_solver(model, flags, [flags.path])

    first = Predictions(flags.predictions, flags.path) if flags.predictions else load(flags.model)
    return [first, load(flags.against)] if flags.against else [first]


def _print(report: dict[str, Any], flags: argparse.Namespace) -> None:
    if flags.json:
        print(json.dumps(report))
    elif flags.csv:
        reports.print_csv(report)
    else:
        print(reports.as_text(report))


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
