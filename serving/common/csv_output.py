"""Prints CSV that a spreadsheet opens safely."""

import csv
import io
import sys
from collections.abc import Iterable

from serving.common.errors import printable

#: A spreadsheet runs a cell that starts with one of these as a formula.
_FORMULA_STARTS = ("=", "+", "-", "@")


def print_row(cells: Iterable[object]) -> None:
    sys.stdout.write(as_row(cells))


def as_row(cells: Iterable[object]) -> str:
    """Writes None as an empty cell, and text that looks like a formula after an apostrophe."""
    line = io.StringIO()
    csv.writer(line, lineterminator="\n").writerow(map(_guarded, cells))
    return line.getvalue()


def unguarded(cell: str) -> str:
    """Takes off the apostrophe that `print_row` may have put."""
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(_FORMULA_STARTS) else cell


def _guarded(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    return f"'{printable(cell)}" if cell.startswith(_FORMULA_STARTS) else printable(cell)
