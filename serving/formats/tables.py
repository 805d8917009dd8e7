"""Reads a small table of text as people type it and as spreadsheets save it."""

import csv
import io
import re
from collections.abc import Callable
from typing import NamedTuple

from serving.common.errors import UserError
from serving.formats.stored import decoded

#: What editors and Excel save: its Unicode text is UTF-16, and its plain CSV is Windows-1252.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
#: Where two split as many lines, the earlier is taken: a name may hold a comma, but hardly a tab.
_SEPARATORS = "\t;,|"
#: Spaces that editors and web pages leave around a cell, some of them invisible.
_BLANKS = " \t\r\n\xa0\u202f\u3000\u200b\ufeff\x1a"
#: The titles that a column of puzzles' names may have.
NAME_TITLES = ("source", "file", "filename", "path", "name", "picture", "image", "puzzle", "id")
#: A table's header is looked for among its first rows.
_MOST_TITLE_ROWS = 5


class Row(NamedTuple):
    """The line on which a row starts, counted from 1, and its cells up to the last filled one."""

    line: int
    cells: list[str]

    def cell(self, column: int | None) -> str:
        return self.cells[column] if column is not None and column < len(self.cells) else ""

    def mistake(self, source: str, advice: str) -> UserError:
        return UserError(f"{source}: line {self.line} is {' '.join(self.cells)[:60]!r}; {advice}")


def read_rows(data: bytes, source: str) -> list[Row]:
    """Returns the rows that are neither empty nor comments, which start with `# `.

    Cells may be quoted, and are separated by tabs, semicolons, commas or bars, or else by spaces.
    """
    text = decoded(data, _ENCODINGS)
    if text is None or "\0" in text:
        raise UserError(f"{source}: is not plain text; save it as CSV in UTF-8")
    text = re.sub("\r*\n|\r", "\n", text)
    # Excel's `sep=;` goes with the comments. Both leave an empty line, to keep the numbering.
    text = re.sub(r'(?m)^("?sep=.?"?|#( .*)?)$', "", text)
    lines = text.split("\n")
    # `csv.Sniffer` gives up on a title, and on rows of different lengths.
    separator = max(_SEPARATORS, key=lambda mark: sum(mark in line for line in lines))
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    rows, line = [], 1
    try:
        for raw in reader:
            cells = [cell.strip(_BLANKS) for cell in raw]
            while cells and not cells[-1]:
                cells.pop()
            if len(raw) == 1 and cells:
                cells = _split_by_spaces(cells[0], line, source)
            if cells:
                rows.append(Row(line, cells))
            line = reader.line_num + 1
    except csv.Error as error:
        raise UserError(f"{source}: line {line} cannot be read ({error}); correct it") from error
    return rows


def titles_of(header: Row) -> list[str]:
    """Returns the cells in lower case, without spaces or punctuation."""
    return [re.sub(r"[\W_]", "", cell.lower()) for cell in header.cells]


def column_of(header: Row, names: tuple[str, ...]) -> int | None:
    """Finds the column with the earliest of `names` as its title."""
    titles = titles_of(header)
    return next((titles.index(name) for name in names if name in titles), None)


def read_table(
    data: bytes, source: str, is_header: Callable[[Row], bool]
) -> tuple[Row | None, list[Row]]:
    """Returns the header of a table of answers, if it has one, and the rows below it."""
    rows = read_rows(data, source)
    # A title may stand above the header, and itself have a word such as `puzzle` in it.
    places = [place for place, row in enumerate(rows[:_MOST_TITLE_ROWS]) if has_name_title(row)]
    rows = rows[max(places, default=0) :]
    header = rows.pop(0) if rows and is_header(rows[0]) else None
    if not rows:
        raise UserError(
            f"{source}: is empty, with no answer on any line; write a line for each puzzle, with "
            "its name, a tab and a letter from A"
        )
    return header, rows


def has_name_title(row: Row) -> bool:
    """Whether a row has one of `NAME_TITLES`, and no answer, as a puzzle called `image` has."""
    has_answer = any(re.fullmatch("[A-Za-z]|[0-9.]+", cell) for cell in row.cells)
    return len(row.cells) > 1 and column_of(row, NAME_TITLES) is not None and not has_answer


def _split_by_spaces(text: str, line: int, source: str) -> list[str]:
    if "\n" in text:
        raise UserError(f"{source}: line {line} opens a quotation mark; close or remove it")
    # Wide gaps, as an editor puts for a tab, leave the single spaces within a name alone.
    return re.split(r"\s{2,}" if "  " in text else r"\s", text)
