"""A table of another program's answers, in the place of a model."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from serving.common.csv_output import unguarded
from serving.common.errors import UserError
from serving.formats import tables
from serving.formats.answer_key import is_key
from serving.formats.npz import read_bytes
from serving.formats.pictures.picture_folder import is_picture
from serving.formats.pictures.picture_order import mark_of
from serving.formats.puzzle import Puzzle, index_of
from serving.formats.stored import plain_name
from serving.formats.tables import Row
from serving.scorer import Result

_ANSWER_TITLES = ("prediction", "predicted", "pred", "answer", "choice", "letter")
#: Titles that say whose answers a column holds. `answer` says neither.
_PREDICTED = re.compile("pred|guess|chosen|output|response|yhat|modelanswer")
_TRUE = re.compile("true|truth|gold|correct|right|solution|expected|actual|^gt")
#: These hold the truth beside another column of answers, and a competition's entry alone.
_USUALLY_TRUE = re.compile("target|label")
#: How what `score --csv` prints begins.
_OWN_TITLES = ["source", "answer", "letter"]

#: A path as its folders and its last name, without a suffix.
_Parts = tuple[str, ...]


class UnusablePredictions(UserError):
    """A fault that puts all the rows in doubt, so that no accuracy should be given."""


class _Prediction(NamedTuple):
    line: int
    parts: _Parts
    answer: int
    is_number: bool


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
        if is_key(path.name) and path.resolve().is_relative_to(data.resolve()):
            raise UserError(f"{path}: is the answer key itself; give a model's predictions")
        self._predictions = list(_read(path))
        self._has_zero = any(x.is_number and not x.answer for x in self._predictions)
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
        marks = [mark_of(name) for name in puzzle.candidate_files]
        if prediction.is_number and marks[:1] == ["1"] and not self._has_zero:
            raise UnusablePredictions(
                f"{where} answers {prediction.answer}, which may count from 0 or, as the files of "
                f"{puzzle.source} do, from 1; give letters from A"
            )
        unknown = np.full(count, np.nan, np.float32)
        return Result(prediction.answer, unknown, unknown).of(puzzle, self._path.name)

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


def _read(path: Path) -> Iterator[_Prediction]:
    header, rows = tables.read_table(read_bytes(path), str(path), _is_header)
    if header is None and len(rows[0].cells) > 2:
        raise rows[0].mistake(
            str(path), "with over two columns, title them 'file' and 'prediction' in a first row"
        )
    name_column, answer_column = _columns(header, rows, path) if header else (0, 1)
    for row in rows:
        parts, text = _parts(unguarded(row.cell(name_column))), row.cell(answer_column)
        if not parts or (answer := _answer(text)) is None:
            raise row.mistake(
                str(path), "expected a puzzle's name, then a whole number from 0 or a letter from A"
            )
        yield _Prediction(row.line, parts, answer, is_number=index_of(text) is None)


def _is_header(row: Row) -> bool:
    if tables.has_name_title(row) or tables.column_of(row, _ANSWER_TITLES) is not None:
        return True
    return len(row.cells) > 1 and all(re.fullmatch(r"[^\W\d].{2,}", x) for x in row.cells[1:])


def _columns(header: Row, rows: list[Row], path: Path) -> tuple[int, int]:
    """Finds the names and the predictions, in a table that may hold the true answers too."""
    titles = tables.titles_of(header)
    if titles[:3] == _OWN_TITLES:
        return 0, 2
    answers = {at: [_answer(row.cell(at)) for row in rows] for at in range(len(titles))}
    filled = [at for at, values in answers.items() if values.count(None) < len(rows) / 2]
    name = tables.column_of(header, tables.NAME_TITLES)
    if name is None:
        name = next((at for at in answers if at not in filled), 0)
    # pandas writes its row numbers under an empty title.
    others = [at for at in answers if at != name and header.cells[at]]
    predicted = [at for at in others if _PREDICTED.search(titles[at])]
    possible = predicted or [at for at in others if not _TRUE.search(titles[at])]
    possible = [at for at in possible if at in filled] or possible[:1]
    possible = [at for at in possible if not _USUALLY_TRUE.search(titles[at])] or possible
    if not possible:
        raise header.mistake(str(path), "no column holds predictions; title one 'prediction'")
    if any(answers[at] != answers[possible[0]] for at in possible):
        listed = " and ".join(repr(header.cells[at]) for at in possible)
        raise UserError(
            f"{path}: the columns {listed} could each hold the predictions; "
            "title only the right one 'prediction'"
        )
    return name, possible[0]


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
