"""The `answers.tsv` that labels a folder of puzzle pictures."""

import csv
import re
from pathlib import Path

from serving.common.errors import UserError

ANSWER_KEY = "answers.tsv"


def read_answer_key(path: Path) -> dict[str, int]:
    """Maps each picture's name to its answer, counted from 0.

    A row holds a name and a letter, A for the first candidate. Numbers are refused, since
    they do not say whether they count from 0 or 1. The first row may be a header.
    """
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = [[cell.strip() for cell in row] for row in csv.reader(file, delimiter="\t")]
    except (UnicodeDecodeError, csv.Error) as error:
        raise UserError(f"{path}: cannot be read ({error}); save it as UTF-8 text") from error
    answers: dict[str, int] = {}
    filled = [(number, row) for number, row in enumerate(rows, 1) if any(row)]
    for number, row in filled:
        if len(row) > 1 and row[0] not in answers and re.fullmatch("[A-Za-z]", row[1]):
            answers[row[0]] = ord(row[1].upper()) - ord("A")
        elif number != filled[0][0] or len(row) < 2 or row[1].isdecimal():
            raise UserError(
                f"{path}: line {number} is {' '.join(row)[:40]!r}; expected a picture's name, "
                "given once, then a tab and a letter from A"
            )
    return answers
