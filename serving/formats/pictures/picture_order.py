"""The order of one puzzle's pictures, from their names. What could be read two ways is refused."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from serving.common.errors import UserError
from serving.formats.puzzle import CONTEXT_PANELS, MATRIX_SHAPES, index_of, letter_of

#: A context is one picture of the whole matrix, or its panels, with or without the empty cell.
CONTEXT_COUNTS = (1, *sorted(count + gap for count in MATRIX_SHAPES for gap in (0, 1)))
_CONTEXT = re.compile("context|matrix|question|problem|(?<![a-z])q[ _-]?[0-9]")
_CANDIDATE = re.compile("candidate|choice|answer|option|(?<![a-z])(cand|opt?|ans)(?![a-z])")
#: A step this long between two numbers is no hole, but the next row, as from `13` to `21`.
_NEW_ROW = 7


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
    stems = _stems(names)
    indices = sorted(range(len(names)), key=lambda index: _sorting_key(stems[index]))
    context = _context_by_words(stems, indices) or _context_by_series(stems, indices, source)
    rest = [index for index in indices if index not in context]
    if len(names) > 2:
        first, second = ([stems[index] for index in part] for part in (context, rest))
        _check_series(first, source, may_skip_gap=False)
        _check_series(second, source, may_skip_gap=not context)
        _check_start(first, [], source)
        _check_start(second, first, source)
        for one, other in pairwise(context + rest):
            if stems[one] == stems[other] and names[one] != names[other]:
                raise UserError(f"{source}: has both {names[one]} and {names[other]}; keep one")
    return Order(context + rest, len(context) or None)


def mark_of(name: str) -> str:
    """Returns the letter or the number that a picture has in its series: C, or 3."""
    stem = _stem(name)
    return letter_of(_number(stem) - 1) if _series(stem).endswith("@") else str(_number(stem))


def are_halves(names: Sequence[str]) -> bool:
    """Whether the names alone say that these are one puzzle's matrix and its candidates."""
    offered = [x for x in _stems(names) if _CANDIDATE.search(x) and "ans" not in x]
    is_pair = len(names) == 2 and any("matrix" in x for x in _stems(names))
    return len(offered) + is_pair > 1 and len(names) - len(offered) in CONTEXT_COUNTS


def _stems(names: Sequence[str]) -> list[str]:
    """Drops an item's number that all the names start with, and numbers a browser's first file."""
    stems = list(map(_stem, names))
    parts = [re.split("(?<=[0-9])(?=[a-z])", stem, maxsplit=1) for stem in stems]
    if len({(x[0], len(x)) for x in parts}) == 1:
        stems = [x[-1] for x in parts]
    # `image` comes before `image (1)`, or on Windows before `image (2)`.
    return [f"{x} ({int(f'{x} (1)' not in stems)})" if f"{x} (2)" in stems else x for x in stems]


def _stem(name: str) -> str:
    """Puts a name in lower case, with a letter set apart from its word, as in `optionA`."""
    stem = re.sub("(?<=[a-z])(?=[A-Z]$)", " ", Path(name).stem)
    return stem.lower()


def _sorting_key(stem: str) -> list[tuple[int, str]]:
    return natural(_series(stem) + str(_number(stem)) if _series(stem).endswith("@") else stem)


def _context_by_words(stems: list[str], indices: list[int]) -> list[int]:
    unnamed = [i for i in indices if not _CANDIDATE.search(stems[i])]
    named = [i for i in unnamed if _CONTEXT.search(stems[i])]
    for part in (named, unnamed):
        if len(part) in CONTEXT_COUNTS and part != indices:
            return part
    return []


def _context_by_series(stems: list[str], indices: list[int], source: str) -> list[int]:
    """Of a lettered series and a numbered one, takes that which has the length of a context."""
    letters = [i for i in indices if _series(stems[i]).endswith("@")]
    numbers = [i for i in indices if i not in letters]
    if len(letters) < 2 or len(numbers) < 2:
        return []
    # Nine are a matrix with its empty cell, which is checked. Four and six are usually candidates.
    for counts in ((9,), MATRIX_SHAPES, CONTEXT_COUNTS):
        fitting = [part for part in (letters, numbers) if len(part) in counts]
        if len(fitting) == 1:
            return fitting[0]
        if fitting:
            both = " or ".join(f"{stems[part[0]]} to {stems[part[-1]]}" for part in fitting)
            raise UserError(
                f"{source}: either {both} could be the matrix; name its pictures context1, "
                "context2..., or put them in a subfolder named context"
            )
    return []


def _series(stem: str) -> str:
    """Returns a name with `#` for its number, or `@` for its letter, from A to BL."""
    if letter := _letter(stem):
        return f"{stem.removesuffix(letter)}@"
    return re.sub(r"[0-9].*", "#", stem)


def _letter(stem: str) -> str:
    last = re.findall("[a-z0-9]*$", stem)[0]
    return last if index_of(last) is not None else ""


def _number(stem: str) -> int:
    if (index := index_of(_letter(stem))) is not None:
        return index + 1
    return int((re.findall("[0-9]{1,9}", stem) or ["0"])[-1])


def _check_series(stems: list[str], source: str, may_skip_gap: bool) -> None:
    """Names must agree up to their number or letter, and none may be missing."""
    series = sorted(set(map(_series, stems)))
    if len(series) > 1:
        raise UserError(
            f"{source}: the names {' and '.join(series[:3])} do not say which are the context; "
            "keep only the panels, in one numbered series, or name them context# and candidate#"
        )
    numbers = [_number(stem) for stem in stems]
    steps = np.diff(numbers).tolist()
    # The number of the empty ninth cell may be left out.
    holes = [at for at, step in enumerate(steps) if step > 1 and not (may_skip_gap and at == 7)]
    if not holes or min(steps) < 1:
        return
    # A camera's numbers, or the time of day, rise in any steps.
    counts_up = 1 in steps and max(steps) < (_NEW_ROW if numbers[0] <= 1 else 3)
    if counts_up or series[0].endswith("@"):
        raise UserError(f"{source}: the panel after {stems[holes[0]]} is missing; add it")


def _check_start(stems: list[str], before: list[str], source: str) -> None:
    """Without its first picture, every letter of an answer would mean the next candidate."""
    if len(stems) < 2 or _number(stems[1]) != (first := _number(stems[0])) + 1:
        return
    same_kind = len(before) > 1 and _series(stems[0])[-1] == _series(before[-1])[-1]
    if same_kind and first - _number(before[-1]) in (1, 2):
        return  # The candidates count on from the context.
    if first == 2 or (before and 2 < first <= CONTEXT_PANELS):
        raise UserError(f"{source}: the panel before {stems[0]} is missing; add it")
