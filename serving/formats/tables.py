"""Reads a small table of text as people type it and as spreadsheets save it."""

import csv
import io
import json
import re
from typing import NamedTuple

from serving.common.errors import UserError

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

    The text may be UTF-8, or the UTF-16 of Excel's Unicode text. Cells may be quoted, and are
    separated by tabs, semicolons, commas or bars, or else by spaces.
    """
    text = re.sub("\r*\n|\r", "\n", _decoded(data, source))
    # Excel's `sep=;` goes with the comments. Both leave an empty line, to keep the numbering.
    text = re.sub(r'(?m)^("?sep=.?"?|#( .*)?)$', "", text)
    lines = text.split("\n")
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


def column_of(header: Row, names: tuple[str, ...]) -> int | None:
    """Finds the column with the earliest of `names` as its title, whatever the case and spaces."""
    titles = [re.sub("[^a-z0-9]", "", cell.lower()) for cell in header.cells]
    return next((titles.index(name) for name in names if name in titles), None)


def from_header(rows: list[Row], titles: tuple[str, ...]) -> list[Row]:
    """Drops any title above a header that has one of `titles`, beside one of `NAME_TITLES`."""
    for place, row in enumerate(rows[:_MOST_TITLE_ROWS]):
        if column_of(row, titles) is not None and column_of(row, NAME_TITLES) is not None:
            return rows[place:]
    return rows


def _split_by_spaces(text: str, line: int, source: str) -> list[str]:
    if "\n" in text:
        raise UserError(f"{source}: line {line} opens a quotation mark; close or remove it")
    # Wide gaps, as an editor puts for a tab, leave the single spaces within a name alone.
    return re.split(r"\s{2,}" if "  " in text else r"\s", text)


def _decoded(data: bytes, source: str) -> str:
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = len(data[: error.start + 1].splitlines())
        raise UserError(f"{source}: line {line} is not UTF-8; save the file as UTF-8") from error
    if "\0" in text:
        raise UserError(f"{source}: is not plain text; save it as CSV or tab-separated text")
    return text
