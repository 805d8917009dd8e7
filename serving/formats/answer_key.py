"""The files that label a folder of puzzle pictures."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import NamedTuple

from serving.common.errors import UserError
from serving.formats.labels import category_name
from serving.formats.puzzle import index_of
from serving.formats.splits import Split, split_named, split_of
from serving.formats.stored import plain_name
from serving.formats.tables import NAME_TITLES, Row, column_of, read_rows, read_table

ANSWER_KEY = "answers.tsv"
#: The names that a key may have, in any case. Of several in one folder, the first is used.
KEY_NAMES = (ANSWER_KEY, "answers.csv", "answers.txt", "answers.tsv.txt")
#: The key of a single puzzle, in the layout of Georgia Tech's course CS 7637.
PROBLEM_ANSWER = "problemanswer.txt"

_ANSWER_TITLES = ("answer", "correctanswer", "letter", "solution", "correct", "target", "label")
_CATEGORY_TITLES = ("category", "group", "kind", "type", "class", "rule")
_SPLIT_TITLES = ("split", "datasplit", "partition")
_ENCODING = " (the cause may be an encoding: save the key, and pack any archive, in UTF-8)"


class Label(NamedTuple):
    """A puzzle's answer, counted from 0, its category and split, and the line that gives them."""

    answer: int
    category: str | None
    split: str | None
    origin: str


def is_key(name: str) -> bool:
    return PurePosixPath(plain_name(name)).name.lower() in (*KEY_NAMES, PROBLEM_ANSWER)


def parse_problem_answer(data: bytes, source: str) -> Label:
    """Reads the number of the right candidate's file, which counts from 1."""
    cells = [cell for row in read_rows(data, source) for cell in row.cells]
    if len(cells) != 1 or not re.fullmatch("[1-9][0-9]?", cells[0]):
        raise UserError(
            f"{source}: holds {' '.join(cells)[:40]!r}; expected the right candidate's number, "
            "counted from 1"
        )
    return Label(int(cells[0]) - 1, None, None, source)


class Names:
    """The pictures and folders that a key's rows can name, by their paths from the key."""

    def __init__(self, pictures: Iterable[str], folders: Iterable[str]) -> None:
        spellings = [(path, path) for path in folders]
        for path in pictures:
            spellings += [(path, path), (path.rpartition(".")[0], path)]
        self._exact, self._loose, self._bare = (defaultdict[str, list[str]](list) for _ in range(3))
        for spelling, path in spellings:
            self._exact[spelling].append(path)
            self._loose[_loosely(spelling)].append(path)
            self._bare[_loosely(spelling.rpartition("/")[2])].append(path)

    def find(self, name: str) -> list[str]:
        """Tries the name as it is, then as it may have been retyped, then in the subfolders."""
        name = plain_name(name)
        loose = _loosely(name)
        return self._exact.get(name) or self._loose.get(loose) or self._bare.get(loose, [])


def parse_answer_key(data: bytes, source: str, names: Names) -> tuple[dict[str, Label], list[str]]:
    """Returns each puzzle's label by its path, and a message for each row that names nothing.

    A row holds a name, a letter (A for the first candidate) and, if wanted, a category and a
    split. Numbers are refused, since they do not say whether they count from 0 or 1. With a header,
    the columns may have any order.

    Raises:
        UserError: The key is empty, or a row is unclear.
    """
    header, rows = read_table(data, source, lambda row: _is_header(row, names))
    name_column, answer_column, category_column = _columns(header)
    split_column = _split_column(header, rows, source, taken=(name_column, answer_column))
    if category_column == split_column:
        category_column = None if header else 3
    labels: dict[str, Label] = {}
    strays = []
    for row in rows:
        name, answer = row.cell(name_column), index_of(row.cell(answer_column))
        if not name or answer is None:
            raise row.mistake(
                source, "expected a puzzle's name, then a tab and the answer as a letter from A"
            )
        category = category_name(row.cell(category_column)) or None
        split = split_named(row.cell(split_column))
        if row.cell(split_column) and not split:
            raise row.mistake(source, f"write train, val or test for {row.cell(split_column)!r}")
        label = Label(answer, category, split, f"line {row.line} of {source}")
        paths = names.find(name)
        if not paths:
            stray = f"{source}: line {row.line} names {name}, which is no picture or folder"
            strays.append(stray if name.isascii() else stray + _ENCODING)
        elif len(paths) > 1:
            raise row.mistake(source, f"that fits {paths[0]} and {paths[1]}, so name one in full")
        elif (earlier := labels.setdefault(paths[0], label))[:3] != label[:3]:
            raise row.mistake(source, f"{earlier.origin} says otherwise, so remove one of them")
    return labels, strays


def _is_header(row: Row, names: Names) -> bool:
    """Tells titles, in any language, from a first row with a typo in it."""
    if names.find(row.cell(0)):
        return False
    if column_of(row, _ANSWER_TITLES) is not None:
        return True
    return len(row.cell(1)) > 2 and not re.search(r"[0-9.]", row.cell(0) + row.cell(1))


def _columns(header: Row | None) -> tuple[int, int, int | None]:
    """Returns the columns of the name, the answer and the category."""
    if header is None or (answer := column_of(header, _ANSWER_TITLES)) is None:
        return 0, 1, 2
    name = column_of(header, (*NAME_TITLES, "folder"))
    if name is None:
        name = 1 if answer == 0 else 0
    return name, answer, column_of(header, _CATEGORY_TITLES)


def _split_column(
    header: Row | None, rows: list[Row], source: str, taken: tuple[int, int]
) -> int | None:
    """Finds it by its title, or else by its cells, since `set` may also be a kind of puzzle."""
    if header and (titled := column_of(header, _SPLIT_TITLES)) is not None:
        return titled
    for column in sorted(set(range(max(len(row.cells) for row in rows))).difference(taken)):
        cells = [row.cell(column).lower() for row in rows if row.cell(column)]
        if sum(map(bool, map(split_named, cells))) > len(cells) / 3:
            return column
        if header and cells and set(cells) <= {"0", "1", "true", "false", "yes", "no", "x"}:
            title = header.cell(column)
            if split_of(title) != Split():
                raise header.mistake(
                    source, f"in place of {title!r}, give a column 'split' of train, val or test"
                )
    return None


def _loosely(name: str) -> str:
    """Drops what retyping changes: the case, the coding of accents and spaces, leading zeros."""
    name = unicodedata.normalize("NFKC", name).casefold()
    return str(int(name)) if re.fullmatch("[0-9]{1,18}", name) else name
