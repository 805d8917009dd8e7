"""Draw a puzzle as a labelled sheet, or write its panels as PNG files."""

import argparse
from itertools import count
from pathlib import Path

from PIL import Image

from serving.common import cli
from serving.common.errors import UserError, printable
from serving.common.outputs import check_apart
from serving.formats import Puzzle
from serving.formats.entries import raise_error
from serving.formats.entry import Entry
from serving.formats.puzzle import SPLITS
from serving.plot import check_plot_path, save_plot
from training.data.commands import common


def add_flags(parser: argparse.ArgumentParser) -> None:
    flag = parser.add_argument
    common.add_data_argument(parser)
    flag("--index", type=cli.integer_from(0), default=0, metavar="N", help="from 0; default: 0")
    flag("--split", choices=SPLITS, help="default: any for files, test for a generator")
    flag("--out", type=Path, metavar="FILE", help="the sheet; default: a new puzzle.png")
    flag("--panels", type=Path, metavar="DIR", help="write the panels here, as 0.png, 1.png...")
    common.add_generator_flags(parser)


def run(flags: argparse.Namespace) -> int:
    sheet = flags.out or (None if flags.panels else _free_name())
    inputs = [] if flags.data in common.generators() else [Path(flags.data)]
    if sheet:
        check_plot_path(sheet)
        check_apart(sheet, inputs, "--out")
    if flags.panels:
        check_apart(flags.panels, inputs, "--panels")
    puzzle = _find(flags)
    if flags.panels:
        _write_panels(puzzle, flags.panels)
        print(printable(flags.panels))
    if sheet:
        save_plot(sheet, [(puzzle, None)])
        print(printable(sheet))
    return 0


def _free_name() -> Path:
    """A `puzzle.png` that is there already may well be the user's own."""
    names = (Path(f"puzzle-{number}.png" if number > 1 else "puzzle.png") for number in count(1))
    return next(name for name in names if not name.exists())


def _find(flags: argparse.Namespace) -> Puzzle:
    if flags.data in common.generators():
        source = common.generator_of(flags.data, flags)
        return common.generated_puzzle(source, flags.split or "test", flags.index)
    places = count()

    def select(entry: Entry) -> bool:
        return flags.split in (None, entry.split.name) and next(places) == flags.index

    if puzzle := next(common.stored_puzzles(flags, select, raise_error), None):
        return puzzle
    kind = f"{flags.split} puzzles" if flags.split else "puzzles"
    raise UserError(
        f"{flags.data}: holds {next(places)} {kind}, so none has the index {flags.index}"
    )


def _write_panels(puzzle: Puzzle, folder: Path) -> None:
    grey = [*puzzle.context, *puzzle.candidates]
    panels = grey if puzzle.colours is None else list(puzzle.colours)
    paths = [folder / f"{index}.png" for index in range(len(panels))]
    if taken := next((path for path in paths if path.exists()), None):
        raise UserError(f"{taken}: already exists; remove it or choose another folder")
    folder.mkdir(parents=True, exist_ok=True)
    for path, panel in zip(paths, panels, strict=True):
        Image.fromarray(panel).save(path)
