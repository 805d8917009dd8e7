"""The order of one puzzle's pictures, from their names. What could be read two ways is refused."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from serving.common.errors import UserError
from serving.formats.puzzle import CONTEXT_PANELS

#: A context is 8 panels, or 9 with its empty cell.
CONTEXT_COUNTS = (CONTEXT_PANELS, CONTEXT_PANELS + 1)
_CONTEXT = re.compile("context|matrix|question|problem")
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
    """Sorts naturally, except that words in the names may set the context apart."""
    stems = [Path(name).stem.lower() for name in names]
    indices = sorted(range(len(names)), key=lambda index: natural(stems[index]))
    unnamed = [i for i in indices if not _CANDIDATE.search(stems[i])]
    named = [i for i in unnamed if _CONTEXT.search(stems[i])]
    counts = (1,) if len(names) == 2 else CONTEXT_COUNTS
    context = next((x for x in (named, unnamed) if len(x) in counts and x != indices), [])
    rest = [index for index in indices if index not in context]
    for part in (context, rest) if len(names) > 2 else ():
        _check_series([stems[index] for index in part], source)
    return Order(context + rest, len(context) or None)


def _check_series(stems: list[str], source: str) -> None:
    """Names must agree up to their number or letter, and no number may be missing."""
    series = sorted({re.sub(r"[0-9].*", "#", re.sub(r"(?<![a-z])[a-z]$", "@", x)) for x in stems})
    if len(series) > 1:
        raise UserError(
            f"{source}: the names {' and '.join(series[:3])} do not say which are the context; "
            "keep only the panels, in one numbered series, or name them context# and candidate#"
        )
    numbers = [re.findall("[0-9]{1,9}", stem)[-1:] or ["0"] for stem in stems]
    steps = np.diff([int(number) for (number,) in numbers]).tolist()
    # The number of the empty ninth cell may be left out.
    holes = [at for at, step in enumerate(steps) if step == 2 and at != CONTEXT_PANELS - 1]
    if holes and set(steps) == {1, 2}:
        raise UserError(f"{source}: the panel after {stems[holes[0]]} is missing; add it")
