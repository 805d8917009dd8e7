"""The label `values`, which says what each panel shows of each plain attribute."""

from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from serving.formats.puzzle import CONTEXT_PANELS
from serving.formats.rules import PLAIN_ATTRIBUTES
from training.data.drawn.generator import MOST_CANDIDATES

#: So many series of one attribute are labelled with their levels, such as the left and right sizes.
_MOST_LEVELS = 2


class Series(NamedTuple):
    """One thing's value in each panel: the context's, and then the candidates'.

    Attributes:
        word: One of `PLAIN_ATTRIBUTES`.
        values: None where it is unknown.
        evenly_spaced: Whether they are whole numbers that count equal steps.
    """

    word: str
    values: Sequence[Hashable]
    evenly_spaced: bool = False


def value_label(series: Sequence[Series], context_panels: int) -> np.ndarray:
    """Returns int8 `(panels, attributes, 3)`, padded as the panels are, and -1 where unknown.

    The first number is equal for two panels just if they agree in all of that attribute's series.
    The others are the levels of those that are evenly spaced and vary.
    """
    shape = (CONTEXT_PANELS + MOST_CANDIDATES, len(PLAIN_ATTRIBUTES), 1 + _MOST_LEVELS)
    label = np.full(shape, -1, np.int8)
    places = [*range(context_panels), *range(CONTEXT_PANELS, len(label))][: len(series[0].values)]
    for index, word in enumerate(PLAIN_ATTRIBUTES):
        if own := [x for x in series if x.word == word]:
            panels = list(zip(*(x.values for x in own), strict=True))
            columns: list[Sequence] = [[None if None in x else panels.index(x) for x in panels]]
            columns += [x.values for x in own if x.evenly_spaced and len({*x.values} - {None}) > 1]
            for column, values in enumerate(columns[: shape[-1]]):
                label[places, index, column] = [-1 if x is None else x for x in values]
    return label


def series_of_sets(word: str, sets: Iterable[Iterable[int]], evenly_spaced: bool) -> Series:
    """For shapes that may differ within a panel. Levels need one value in each."""
    values = [tuple(sorted(set(x))) for x in sets]
    if evenly_spaced and all(len(x) == 1 for x in values):
        return Series(word, [x for (x,) in values], evenly_spaced=True)
    return Series(word, values)
