"""The order of one puzzle's pictures, from their names. What could be read two ways is refused."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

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
    context: int | None


class _Name(NamedTuple):
    """`series` is the stem with `#` for its number, or `@` for its letter, where A counts as 1."""

    place: int
    stem: str
    series: str
    number: int


def natural(name: str) -> list[tuple[int, str]]:
    """A sorting key that puts 2 before 10."""
    parts = re.split("([0-9]+)", name)
    return [(len(x.lstrip("0")), x.lstrip("0")) if i % 2 else (0, x) for i, x in enumerate(parts)]


def in_order(files: Sequence[str], source: str) -> Order:
    """Sorts naturally, except that the names may set the context apart."""
    names = _parsed(files)
    names.sort(key=lambda x: natural(f"{x.series}{x.number}" if x.series[-1:] == "@" else x.stem))
    context = _context_by_words(names) or _context_by_series(names, source)
    rest = [name for name in names if name not in context]
    if len(names) > 2:
        _check_series(context, [], source, may_skip_gap=False)
        _check_series(rest, context, source, may_skip_gap=not context)
        for one, other in pairwise(context + rest):
            first, second = files[one.place], files[other.place]
            if one.stem == other.stem and first != second:
                raise UserError(f"{source}: has both {first} and {second}; keep one")
    return Order([name.place for name in context + rest], len(context) or None)


def mark_of(file: str) -> str:
    """Returns the letter or the number that a picture has in its series: C, or 3."""
    (name,) = _parsed([file])
    return letter_of(name.number - 1) if name.series.endswith("@") else str(name.number)


def are_halves(files: Sequence[str]) -> bool:
    """Whether the names alone say that these are one puzzle's matrix and its candidates."""
    stems = [name.stem for name in _parsed(files)]
    offered = [x for x in stems if _CANDIDATE.search(x) and "ans" not in x]
    is_pair = len(stems) == 2 and any("matrix" in x for x in stems)
    return len(offered) + is_pair > 1 and len(stems) - len(offered) in CONTEXT_COUNTS


def _parsed(files: Sequence[str]) -> list[_Name]:
    # A capital is set apart from its word, as in `optionA`.
    stems = [re.sub("(?<=[a-z])(?=[A-Z]$)", " ", Path(file).stem).lower() for file in files]
    parts = [re.split("(?<=[0-9])(?=[a-z])", stem, maxsplit=1) for stem in stems]
    # An item's number that starts every name is passed over. A name alone cannot show that.
    if len(parts) > 1 and len({(x[0], len(x)) for x in parts}) == 1:
        stems = [x[-1] for x in parts]
    # `image` comes before `image (1)`, or on Windows before `image (2)`.
    stems = [f"{x} ({int(f'{x} (1)' not in stems)})" if f"{x} (2)" in stems else x for x in stems]
    names = []
    for place, stem in enumerate(stems):
        last = re.findall("[a-z0-9]*$", stem)[0]
        if (index := index_of(last)) is not None:
            names.append(_Name(place, stem, stem.removesuffix(last) + "@", index + 1))
        else:
            number = int(["0", *re.findall("[0-9]{1,9}", stem)][-1])
            names.append(_Name(place, stem, re.sub("[0-9].*", "#", stem), number))
    return names


def _context_by_words(names: list[_Name]) -> list[_Name]:
    unnamed = [x for x in names if not _CANDIDATE.search(x.stem)]
    named = [x for x in unnamed if _CONTEXT.search(x.stem)]
    return next((x for x in (named, unnamed) if len(x) in CONTEXT_COUNTS and x != names), [])


def _context_by_series(names: list[_Name], source: str) -> list[_Name]:
    """Of a lettered series and a numbered one, takes that which has the length of a context."""
    letters = [x for x in names if x.series.endswith("@")]
    numbers = [x for x in names if x not in letters]
    if len(letters) < 2 or len(numbers) < 2:
        return []
    # Nine are a matrix with its empty cell, which is checked. Four and six are usually candidates.
    for counts in ((9,), MATRIX_SHAPES, CONTEXT_COUNTS):
        fitting = [part for part in (letters, numbers) if len(part) in counts]
        if len(fitting) == 1:
            return fitting[0]
        if fitting:
            both = " or ".join(f"{part[0].stem} to {part[-1].stem}" for part in fitting)
            raise UserError(
                f"{source}: either {both} could be the matrix; name its pictures context1, "
                "context2..., or put them in a subfolder named context"
            )
    return []


def _check_series(names: list[_Name], before: list[_Name], source: str, may_skip_gap: bool) -> None:
    """Names must agree up to their number or letter, and none may be missing."""
    if len(names) < 2:
        return
    if len(series := sorted({x.series for x in names})) > 1:
        raise UserError(
            f"{source}: the names {' and '.join(series[:3])} do not say which are the context; "
            "keep only the panels, in one numbered series, or name them context# and candidate#"
        )
    first, kind = names[0].number, series[0][-1:]
    steps = [other.number - one.number for one, other in pairwise(names)]
    # The number of the empty ninth cell may be left out.
    holes = [at for at, step in enumerate(steps) if step > 1 and not (may_skip_gap and at == 7)]
    # A camera's numbers, or the time of day, rise in any steps.
    counts_up = 1 in steps and max(steps) < (_NEW_ROW if first <= 1 else 3)
    if holes and min(steps) > 0 and (counts_up or kind == "@"):
        raise UserError(f"{source}: the panel after {names[holes[0]].stem} is missing; add it")
    # Without the first picture, every letter of an answer would mean the next candidate.
    starts_late = steps[0] == 1 and (first == 2 or (before and 2 < first <= CONTEXT_PANELS))
    is_same_kind = len(before) > 1 and before[-1].series.endswith(kind)
    if starts_late and not (is_same_kind and first - before[-1].number in (1, 2)):
        raise UserError(f"{source}: the panel before {names[0].stem} is missing; add it")
