"""A table of another program's answers, in the place of a model."""

import re
import unicodedata
from collections import defaultdict
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from serving.common.csv_output import unguarded
from serving.common.errors import UserError
from serving.formats.npz import read_bytes
from serving.formats.pictures.picture_folder import is_picture
from serving.formats.puzzle import Puzzle, index_of
from serving.formats.stored import plain_name
from serving.formats.tables import NAME_TITLES, Row, column_of, from_header, read_rows
from serving.scorer import Result

_ANSWER_TITLES = ("prediction", "predicted", "pred", "answer", "choice", "letter")

#: A path as its folders and its last name, without a suffix.
_Parts = tuple[str, ...]


class UnusablePredictions(UserError):
    """A fault that puts all the rows in doubt, so that no accuracy should be given."""


class _Prediction(NamedTuple):
    line: int
    parts: _Parts
    answer: int


class Predictions:
    """Answers each puzzle from the row that names it.

    A row holds a puzzle's name and its answer, as a number from 0 or a letter from A. The name is
    its path, or as much of the path's end as tells it from the others.

    Args:
        path: The table.
        data: The file, folder or archive that the puzzles come from.
    """

    def __init__(self, path: Path, data: Path) -> None:
        self._path, self._data = path, data
        self._by_last_name: dict[str, list[_Prediction]] = defaultdict(list)
        #: The puzzle that each line has answered.
        self._used: dict[int, str] = {}
        self._predictions = _read(path)
        for prediction in self._predictions:
            self._by_last_name[prediction.parts[-1]].append(prediction)

    def score_puzzle(self, puzzle: Puzzle) -> Result:
        prediction, count = self._find(puzzle.source), len(puzzle.candidates)
        where = f"{self._path}: line {prediction.line}"
        if (other := self._used.setdefault(prediction.line, puzzle.source)) != puzzle.source:
            raise UnusablePredictions(
                f"{where} fits both {other} and {puzzle.source}; give each name with its folder"
            )
        if prediction.answer >= count:
            raise UnusablePredictions(
                f"{where} answers {prediction.answer}, but {puzzle.source} has the candidates 0 to "
                f"{count - 1}; count from 0, or give letters from A"
            )
        unknown = np.full(count, np.nan, np.float32)
        return Result(prediction.answer, unknown, unknown, model=self._path.name).of(puzzle)

    def about_unused_rows(self) -> str | None:
        unused = [x.line for x in self._predictions if x.line not in self._used]
        if not unused:
            return None
        return (
            f"warning: {self._path}: rows that name no puzzle that was scored: {len(unused)}, "
            f"the first on line {unused[0]}"
        )

    def _find(self, source: str) -> _Prediction:
        whole = _parts(source)
        # The table may have been made from a copy of the data in another place.
        within_data = _parts(source.removeprefix(str(self._data))) or whole[-1:]
        rows = self._by_last_name.get(whole[-1], [])
        fitting = [x for x in rows if _ends_with(whole, x.parts)]
        fitting = fitting or [x for x in rows if _ends_with(x.parts, within_data)]
        if not fitting:
            raise UserError(f"{self._path}: has no row for {source}; add one")
        if len(fitting) > 1:
            raise UnusablePredictions(
                f"{self._path}: lines {fitting[0].line} and {fitting[1].line} both name {source}; "
                "keep one, or give each name with its folder"
            )
        return fitting[0]


def _read(path: Path) -> list[_Prediction]:
    rows = from_header(read_rows(read_bytes(path), str(path)), _ANSWER_TITLES)
    name_column, answer_column = 0, 1
    if rows and (titled := column_of(rows[0], _ANSWER_TITLES)) is not None:
        named = column_of(rows.pop(0), NAME_TITLES)
        name_column, answer_column = int(titled == 0) if named is None else named, titled
    elif rows and len(rows[0].cells) > 2:
        raise rows[0].mistake(
            str(path), "with over two columns, title them 'file' and 'prediction' in a first row"
        )
    elif rows and re.fullmatch(r"[^\W\d][\w ]{2,}", rows[0].cell(1)):
        rows.pop(0)  # Two titles of the user's own.
    if not rows:
        raise UserError(f"{path}: is empty; write a line for each puzzle, with its name and answer")
    return [_prediction(row, name_column, answer_column, path) for row in rows]


def _prediction(row: Row, name_column: int, answer_column: int, path: Path) -> _Prediction:
    parts, text = _parts(unguarded(row.cell(name_column))), row.cell(answer_column)
    answer = _answer(text)
    if not parts or answer is None:
        raise row.mistake(
            str(path), "expected a puzzle's name, then a whole number from 0 or a letter from A"
        )
    return _Prediction(row.line, parts, answer)


def _answer(text: str) -> int | None:
    """Takes a letter, or a whole number however it is printed: 3, 3.0, 3,0 or 3.000e+00."""
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        return index_of(text)
    return int(number) if number >= 0 and number.is_integer() else None


def _parts(name: str) -> _Parts:
    path = PurePosixPath(plain_name(unicodedata.normalize("NFC", name).replace(":", "/")))
    if path.suffix.lower() == ".npz" or is_picture(path):
        path = path.with_suffix("")
    return path.parts


def _ends_with(parts: _Parts, end: _Parts) -> bool:
    return parts[-len(end) :] == end
