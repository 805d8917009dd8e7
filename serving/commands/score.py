"""Print the answer to each puzzle, by the file name, the place or the number of the candidate."""

import argparse
import json
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from serving.commands import common
from serving.common import cli
from serving.common.csv_output import print_row
from serving.common.errors import UserError, printable
from serving.common.outputs import check_apart
from serving.formats import Grid, Puzzle, read_pictures, read_puzzles
from serving.formats.npz import read_bytes
from serving.formats.pictures.picture_folder import are_sheets, is_picture
from serving.formats.puzzle import letter_of
from serving.plot import candidate_name, check_plot_path, save_plot, verdict
from serving.scorer import Result

_MOST_PLOTTED = 16
_COLUMNS = ("source", "answer", "letter", "probability", "target", "model", "version", "warnings")


def add_flags(parser: argparse.ArgumentParser) -> None:
    flag = parser.add_argument
    flag("paths", nargs="+", type=Path, metavar="PATH", help=common.PATH_HELP)
    flag("--explain", action="store_true", help="also print the reasons and the solver")
    flag("--candidates", type=Path, metavar="FILE", help="their picture, if PATH is the context's")
    flag("--plot", type=Path, metavar="FILE", help="draw the puzzles and the scores")
    common.add_flags(parser)


def run(flags: argparse.Namespace) -> int:
    common.check_input_layout(flags, flags.model)
    solver = common.load_solver(flags.model, flags, flags.paths)
    if flags.plot:
        check_plot_path(flags.plot)
        check_apart(flags.plot, filter(None, [*flags.paths, flags.candidates]), "--plot")
    failures, plotted, count = cli.Failures(), [], 0
    for puzzle in _puzzles(flags, failures):
        try:
            result = solver.score_puzzle(puzzle)
        except UserError as error:
            failures.report(error)
            continue
        if flags.csv and not count:
            print_row(_COLUMNS)
        count += 1
        _print(puzzle, result, flags)
        if result.warnings:
            cli.note(f"warning: {puzzle.source}: {'; '.join(result.warnings)}")
        if flags.plot and count <= _MOST_PLOTTED:
            plotted.append((puzzle, result))
    if plotted:
        save_plot(flags.plot, plotted)
        cli.note(f"Drew {len(plotted)} of {count} puzzles in {flags.plot}")
    return failures.status


def _puzzles(flags: argparse.Namespace, failures: cli.Failures) -> Iterator[Puzzle]:
    paths, grid = flags.paths, None if flags.grid is None else Grid.parse(flags.grid)
    if flags.candidates:
        if len(paths) > 1:
            raise UserError("--candidates goes with one picture, the context's; give one PATH")
        yield read_pictures(*paths, flags.candidates, grid=grid)
    elif pair := _pair(paths, grid):
        yield pair
    else:
        for path in paths:
            yield from read_puzzles(path, on_error=failures.report, grid=grid)


def _pair(paths: list[Path], grid: Grid | None) -> Puzzle | None:
    """Reads two pictures as the context and the candidates, if that is what they are."""
    if len(paths) == 2 and all(map(is_picture, paths)):
        with suppress(UserError):  # If they are no pair either, each gets its own error later.
            if not are_sheets([partial(read_bytes, path) for path in paths], grid):
                return read_pictures(*paths, grid=grid)
    return None


def _print(puzzle: Puzzle, result: Result, flags: argparse.Namespace) -> None:
    if flags.json:
        print(json.dumps(result.to_dict(puzzle)))
    elif flags.csv:
        answer = int(result.answer)
        chosen = (answer, letter_of(answer), round(float(result.probabilities[answer]), 6))
        origin = (result.model, result.version)
        print_row([puzzle.source, *chosen, puzzle.answer, *origin, "; ".join(result.warnings)])
    else:
        print(f"{printable(puzzle.source)}: {verdict(puzzle, result)}")
        if flags.explain:
            for line in _reasons(puzzle, result):
                print(f"  {printable(line)}")


def _reasons(puzzle: Puzzle, result: Result) -> list[str]:
    solver = f"answered by {result.pinned_name}"
    if not result.explanation:
        return [solver]
    objections = map(result.explanation.objection, range(len(result.logits)))
    rejected = [f"{candidate_name(puzzle, index)} {x}" for index, x in enumerate(objections) if x]
    return [*result.explanation.rule_lines(), *rejected, solver]
