"""The order of one puzzle's pictures, from their names. What could be read two ways is refused."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from serving.common.errors import UserError
from serving.formats.puzzle import MATRIX_SHAPES

#: A context is one picture of the whole matrix, or its panels, with or without the empty cell.
CONTEXT_COUNTS = (1, *sorted(count + gap for count in MATRIX_SHAPES for gap in (0, 1)))
_CONTEXT = re.compile("context|matrix|question|problem|(?<![a-z])q[ _-]?[0-9]")
_CANDIDATE = re.compile("candidate|choice|answer|option")


class Order(NamedTuple):
    """Indices into the names, and how many of the first are the context, if the names say."""

    indices: list[int]
    context: int | None = None


def natural(name: str) -> list[tuple[int, str]]:
    """A sorting key that puts 2 before 10."""
    parts = re.split("([0-9]+)", name)
    return [(len(x.lstrip("0")), x.lstrip("0")) if i % 2 else (0, x) for i, x in enumerate(parts)]


def in_order(names: Sequence[str], source: str) -> Order:
    """Sorts naturally, except that the names may set the context apart."""
    stems = [Path(name).stem.lower() for name in names]
    indices = sorted(range(len(names)), key=lambda index: natural(stems[index]))
    context = _context_by_words(stems, indices) or _context_by_series(stems, indices)
    rest = [index for index in indices if index not in context]
    if len(names) > 2:
        _check_series([stems[index] for index in context], source, may_skip_gap=False)
        _check_series([stems[index] for index in rest], source, may_skip_gap=not context)
    return Order(context + rest, len(context) or None)


def _context_by_words(stems: list[str], indices: list[int]) -> list[int]:
    unnamed = [i for i in indices if not _CANDIDATE.search(stems[i])]
    named = [i for i in unnamed if _CONTEXT.search(stems[i])]
    for part in (named, unnamed):
        if len(part) in CONTEXT_COUNTS and part != indices:
            return part
    return []


def _context_by_series(stems: list[str], indices: list[int]) -> list[int]:
    """Reads a lettered series beside a numbered one. `A` to `H` come before `1` to `8`."""
    letters = [i for i in indices if _series(stems[i]).endswith("@")]
    numbers = [i for i in indices if i not in letters]
    if len(letters) < 2 or len(numbers) < 2:
        return []
    # Candidates are seldom counted from 0, and seldom nine.
    numbers_first = _number(stems[numbers[0]]) == 0 or len(numbers) == 9
    parts = (numbers, letters) if numbers_first else (letters, numbers)
    fitting = [part for part in parts if len(part) in (*MATRIX_SHAPES, 9)]
    return next(iter(fitting or [part for part in parts if len(part) in CONTEXT_COUNTS]), [])


def _series(stem: str) -> str:
    """Returns a name with `#` for its number, or `@` for its last letter if that stands alone."""
    if re.search(r"(?<![a-z0-9])[a-z]$", stem):
        return f"{stem[:-1]}@"
    return re.sub(r"[0-9].*", "#", stem)


def _number(stem: str) -> int:
    if _series(stem).endswith("@"):
        return ord(stem[-1]) - ord("a") + 1
    return int((re.findall("[0-9]{1,9}", stem) or ["0"])[-1])


def _check_series(stems: list[str], source: str, may_skip_gap: bool) -> None:
    """Names must agree up to their number or letter, and none may be missing."""
    series = sorted(set(map(_series, stems)))
    if len(series) > 1:
        raise UserError(
            f"{source}: the names {' and '.join(series[:3])} do not say which are the context; "
            "keep only the panels, in one numbered series, or name them context# and candidate#"
        )
    steps = np.diff([_number(stem) for stem in stems]).tolist()
    # The number of the empty ninth cell may be left out.
    holes = [at for at, step in enumerate(steps) if step == 2 and not (may_skip_gap and at == 7)]
    if holes and set(steps) <= {1, 2} and (1 in steps):
        raise UserError(f"{source}: the panel after {stems[holes[0]]} is missing; add it")
