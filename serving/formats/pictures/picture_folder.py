"""A folder of pictures: sheets, with or without answers, or the parts of one puzzle."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from serving.common.errors import UserError
from serving.formats.answer_key import ANSWER_KEY, read_answer_key
from serving.formats.entry import Entry
from serving.formats.npz import read_bytes
from serving.formats.pictures.picture import SUFFIXES
from serving.formats.pictures.picture_order import in_order, natural
from serving.formats.pictures.picture_sets import Named, check_count, parse_pictures
from serving.formats.pictures.sheet import parse_sheet
from serving.formats.pictures.stated_grid import Grid
from serving.formats.puzzle import Puzzle


def picture_entries(folder: Path, grid: Grid | None) -> Iterator[Entry]:
    """Yields each sheet, or else one puzzle for all the pictures. Subfolders are left out."""
    visible = (file for file in folder.iterdir() if not file.name.startswith("."))
    files = sorted(filter(is_picture, visible), key=lambda file: natural(file.name))
    labelled = (folder / ANSWER_KEY).is_file()
    if files and not labelled and not are_sheets(files, grid):
        order = in_order([file.name for file in files], str(folder))
        load = partial(_load, [files[index] for index in order.indices])
        parse_all = partial(parse_pictures, grid=grid, context=order.context)
        yield Entry(str(folder), folder.name, load, parse_all)
        return
    answers = read_answer_key(folder / ANSWER_KEY) if labelled else {}
    unused = set(answers)
    for file in files:
        parse = partial(_labelled_sheet, answers.get(file.name, answers.get(file.stem)), grid)
        unused -= {file.name, file.stem}
        yield Entry(str(file), file.name, partial(read_bytes, file), parse)
    if unused:
        raise UserError(f"{folder / ANSWER_KEY}: names {min(unused)}, which is no picture there")


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def are_sheets(files: list[Path], grid: Grid | None) -> bool:
    """Whether one of the first pictures is a whole puzzle."""
    for file in files[:9]:
        try:
            parse_sheet(read_bytes(file), "", grid)
        except UserError:
            continue
        return True
    return len(files) == 1 or bool(grid and len(files) != 2)


def _load(files: list[Path]) -> list[Named]:
    check_count(len(files), str(files[0].parent))
    return [(str(file), read_bytes(file)) for file in files]


def _labelled_sheet(answer: int | None, grid: Grid | None, data: bytes, source: str) -> Puzzle:
    puzzle = parse_sheet(data, source, grid)
    if answer is not None and answer >= len(puzzle.candidates):
        raise UserError(
            f"{source}: shows {len(puzzle.candidates)} candidates, too few for the letter in "
            f"{ANSWER_KEY}; correct one of them"
        )
    return replace(puzzle, answer=answer)
