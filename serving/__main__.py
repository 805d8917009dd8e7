"""`python -m serving`: score puzzle files, measure accuracy on them, or serve models."""

import argparse
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from serving.common import cli
from serving.common.errors import UserError, printable
from serving.evaluation import as_text, evaluate, score_puzzle
from serving.formats import Grid, Puzzle, read_pictures, read_puzzles
from serving.formats.pictures.picture_folder import are_sheets, is_picture
from serving.formats.pictures.stated_grid import EXAMPLE
from serving.formats.puzzle import SPLITS, split_of
from serving.http.command import add_serve_flags
from serving.model_folder import SHIPPED_NAMES
from serving.plot import check_plot_path, save_plot, verdict
from serving.runtimes import RUNTIMES
from serving.scorer import Result, Scorer
from serving.shipped import ShippedScorer

_MOST_PLOTTED = 16
#: So many puzzles take less work than a pool of ONNX Runtime's threads spends on spinning.
_FEW = 16


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    return arguments.command(arguments)


def _scorer(arguments: argparse.Namespace, paths: Sequence[Path]) -> Scorer | ShippedScorer:
    few = len(paths) <= _FEW and all(x.suffix.lower() == ".npz" or is_picture(x) for x in paths)
    threads = 1 if few and arguments.runtime == "onnx" else None
    if arguments.model is None:
        return ShippedScorer(arguments.runtime, threads=threads)
    return Scorer.load(arguments.model, arguments.runtime, threads=threads)


def _parser() -> cli.Parser:
    parser = cli.Parser(
        "python -m serving", "Runs an exported model on puzzle files, or serves it."
    )
    commands = parser.add_subparsers(required=True, metavar="score|evaluate|serve")
    where = "an npz file, a picture, a folder, or a tar or zip archive"

    about = "Print the answer to each puzzle. Candidates count from 0."
    score = commands.add_parser("score", help=about, description=about)
    score.set_defaults(command=_score)
    score.add_argument("paths", nargs="+", type=Path, metavar="PATH", help=where)
    score.add_argument(
        "--explain", action="store_true", help="also print the rules and what breaks them"
    )
    score.add_argument(
        "--candidates", type=Path, metavar="FILE", help="their picture, if PATH is the context's"
    )
    score.add_argument("--plot", type=Path, metavar="FILE", help="draw the puzzles and the scores")

    about = "Print the accuracy on labelled puzzles, by rule and by layout."
    measure = commands.add_parser("evaluate", help=about, description=about)
    measure.set_defaults(command=_evaluate)
    measure.add_argument("path", type=Path, metavar="PATH", help=where)
    measure.add_argument(
        "--split",
        choices=(*SPLITS, "all"),
        help="default: test, or all if no file's name says test",
    )
    for command in (score, measure):
        command.add_argument(
            "--model",
            metavar="NAME|DIR",
            help=f"{', '.join(SHIPPED_NAMES)}, or a run or model folder; default: by the panels",
        )
        command.add_argument("--runtime", choices=RUNTIMES, default="onnx", help="default: onnx")
        command.add_argument("--json", action="store_true", help="print JSON")
        command.add_argument("--grid", help=f'where the panels lie in pictures, like "{EXAMPLE}"')

    about = "Serve models over HTTP: TF Serving's REST API, Open Inference v2, /score and a page."
    add_serve_flags(commands.add_parser("serve", help=about, description=about))
    return parser


def _score(arguments: argparse.Namespace) -> int:
    scorer = _scorer(arguments, arguments.paths)
    if arguments.plot:
        check_plot_path(arguments.plot)
    failures, plotted, count = cli.Failures(), [], 0
    for puzzle in _puzzles(arguments, failures):
        result = score_puzzle(scorer, puzzle)
        count += 1
        if arguments.json:
            print(json.dumps(result.to_dict(puzzle)))
        else:
            print(f"{printable(puzzle.source)}: {verdict(puzzle, result)}")
            for line in _reasons(result) if arguments.explain else ():
                print(f"  {printable(line)}")
        if result.warnings:
            cli.note(f"warning: {puzzle.source}: {'; '.join(result.warnings)}")
        if arguments.plot and count <= _MOST_PLOTTED:
            plotted.append((puzzle, result))
    if plotted:
        save_plot(arguments.plot, plotted)
        cli.note(f"Drew {len(plotted)} of {count} puzzles in {arguments.plot}")
    return failures.status


def _puzzles(arguments: argparse.Namespace, failures: cli.Failures) -> Iterator[Puzzle]:
    paths, grid = arguments.paths, None if arguments.grid is None else Grid.parse(arguments.grid)
    if arguments.candidates:
        if len(paths) > 1:
            raise UserError("--candidates goes with one picture, the context's; give one PATH")
        yield read_pictures(*paths, arguments.candidates, grid=grid)
        return
    if (
        len(paths) == 2
        and all(map(is_picture, paths))
        and not are_sheets([x.read_bytes() for x in paths if x.is_file()], grid)
    ):
        with suppress(UserError):  # if they are no pair either, each gets its own error below
            yield read_pictures(*paths, grid=grid)
            return
    for path in paths:
        yield from read_puzzles(path, on_error=failures.report, grid=grid)


def _reasons(result: Result) -> list[str]:
    if result.explanation is None:
        return []
    broken = enumerate(result.explanation.broken)
    rejected = [f"{index} breaks {', '.join(names)}" for index, names in broken if names]
    return [*result.explanation.rule_lines(), *rejected]


def _evaluate(arguments: argparse.Namespace) -> int:
    scorer, failures = _scorer(arguments, [arguments.path]), cli.Failures()
    selected: Counter[bool] = Counter()

    def labelled(split: str) -> Iterator[Puzzle]:
        def select(source: str) -> bool:
            wanted = split in ("all", split_of(source))
            selected[wanted] += 1
            return wanted

        path, grid = arguments.path, arguments.grid
        for puzzle in read_puzzles(path, select=select, on_error=failures.report, grid=grid):
            if puzzle.answer is None:
                cause = "has no 'target' to check against; use the score command"
                failures.report(UserError(f"{puzzle.source}: {cause}"))
            else:
                yield puzzle

    split = arguments.split or "test"
    report = evaluate(scorer, labelled(split))
    if selected[False] and not selected[True]:
        if arguments.split:
            raise UserError(f"{arguments.path}: no file's name says '{split}'; try --split all")
        cli.note("No file's name says 'test', so all files count.")
        split, selected[False] = "all", 0
        report = evaluate(scorer, labelled(split))
    if report is not None:
        if skipped := selected[False]:
            cli.note(f"Left out {skipped} files not named '{split}'; --split all takes them.")
        report |= {"split": split, "failed": failures.count}
        print(json.dumps(report) if arguments.json else as_text(report))
    return failures.status


if __name__ == "__main__":
    cli.run(main)
