"""Print the accuracy on labelled puzzles: overall, and by rule, layout and category."""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from serving import evaluation, reports
from serving.commands import common
from serving.common import cli
from serving.common.errors import UserError
from serving.comparing.failures import FailuresPage
from serving.comparing.paired import compare
from serving.comparing.predictions import Predictions, UnusablePredictions
from serving.evaluation import Outcome, Solver
from serving.formats import Puzzle, read_puzzles
from serving.formats.labels import no_answer
from serving.formats.puzzle import SPLITS, split_of

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt")


def add_flags(parser: argparse.ArgumentParser) -> None:
    flag = parser.add_argument
    flag("path", type=Path, metavar="PATH", help=common.PATH_HELP)
    flag("--split", choices=(*SPLITS, "all"), help="default: test, or all if no name says test")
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
            results = [evaluation.score_puzzle(solver, puzzle) for solver in solvers]
        except UnusablePredictions:
            raise
        except UserError as error:
            failures.report(error)
            continue
        for own, result in zip(outcomes, results, strict=True):
            own.append(Outcome.of(puzzle, result))
        if page and results[0].answer != puzzle.answer:
            page.add(puzzle, results[0])
    if not outcomes[0]:
        return failures.status

    report = evaluation.summarise(solvers[0], outcomes[0])
    report |= {"split": selection.split, "failed": failures.count}
    if flags.against:
        report["against"] = evaluation.summarise(solvers[1], outcomes[1])
        report["paired"] = compare(*([x.right for x in own] for own in outcomes))
    for solver in solvers:
        if isinstance(solver, Predictions) and (remark := solver.about_unused_rows()):
            cli.note(remark)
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
        split: The split that counts. It becomes `"all"` if nothing is named `test`.
    """

    def __init__(self, flags: argparse.Namespace, failures: cli.Failures) -> None:
        self._flags, self._failures = flags, failures
        self.split = flags.split or "test"
        self._taken = self._left_out = 0

    def puzzles(self) -> Iterator[Puzzle]:
        yield from self._labelled()
        if self._left_out and self._taken:
            cli.note(
                f"Left out {self._left_out} files not named '{self.split}'; --split all takes them."
            )
        elif self._left_out and self._flags.split:
            raise UserError(
                f"{self._flags.path}: no file's name says '{self.split}'; try --split all"
            )
        elif self._left_out:
            cli.note("No file's name says 'test', so all files count, even any trained on.")
            self.split = "all"
            yield from self._labelled()

    def _labelled(self) -> Iterator[Puzzle]:
        for puzzle in read_puzzles(
            self._flags.path,
            select=self._select,
            on_error=self._failures.report,
            grid=self._flags.grid,
            on_note=self._failures.note,
        ):
            if puzzle.answer is None:
                cause = f"{no_answer(puzzle)} to check against; use the score command"
                self._failures.report(UserError(cause))
                continue
            for key in puzzle.ignored:
                self._failures.note(f"warning: '{key}' is not understood in some files, so unused")
            yield puzzle

    def _select(self, source: str) -> bool:
        if self.split in ("all", split_of(source)):
            self._taken += 1
            return True
        self._left_out += 1
        return False
