"""The one score by which all readings of a picture are ranked, and the doubts that follow."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from serving.formats.pictures.empty_cell import Sign
from serving.formats.pictures.geometry import Cell, hull, middles_of
from serving.formats.pictures.picture import Picture

#: A reading whose faults cost this much gets a warning, and this much is not taken at all.
DOUBTFUL, HOPELESS = 2, 6
#: The best reading gets a warning unless it leads every other by this much.
_CLEAR_LEAD = 0.7
_RIVAL = "the picture could also be read as another matrix or other candidates"


class Fault(NamedTuple):
    """What speaks against a reading. A fault `of_edges` leaves no doubt which panel is which."""

    cost: float
    words: str
    of_edges: bool = False


@dataclass(frozen=True, eq=False)
class Reading:
    """One way to cut a picture. Either half is empty if only the other was looked for.

    Attributes:
        picture: The one that the cells lie in. It may be straightened, or have its text erased.
        matrix: Its cells in reading order, the gap too.
        gap: Which of them is empty.
        sign: How clearly it is.
        bare: How many of the two halves have no lines.
        rough: Whether straightening or the lack of lines may have put the cells a little off.
        oddness: What is unusual about it, but no reason for a warning.
        slack: How loosely bare figures fit their rows and columns.
        refine: Places the cells exactly, which only the best reading is worth.
    """

    picture: Picture
    matrix: list[Cell]
    candidates: list[Cell]
    gap: int = 0
    sign: Sign = Sign.BLANK
    faults: tuple[Fault, ...] = ()
    bare: int = 0
    rough: bool = False
    oddness: float = 0
    slack: float = 0
    refine: Callable[["Reading"], "Reading"] = lambda reading: reading

    @property
    def cells(self) -> list[Cell]:
        return self.matrix + self.candidates

    @property
    def cost(self) -> float:
        return sum(fault.cost for fault in self.faults)

    @cached_property
    def places(self) -> np.ndarray:
        """`(cells, 2)`: the middles, as x and y in the picture as it was given."""
        return self._given(middles_of(self.cells))

    @cached_property
    def side(self) -> float:
        """The first cell's, in the picture as it was given."""
        y, x = self.cells[0]
        return math.dist(*self._given(np.array([(y.start, x.start), (y.stop, x.start)])))

    @cached_property
    def score(self) -> float:
        """Rises with the area that the cells explain, their lines, and the signs of a puzzle."""
        score = 2 * math.log(len(self.cells) * self.side**2) + 0.75 * (len(self.candidates) == 8)
        if self.matrix:
            score += self.sign + 0.75 * (
                (self.gap == len(self.matrix) - 1) + (len(self.matrix) == 9)
            )
        if self.matrix and self.candidates:
            score += 0.75 * (self.places[0] < self.places[len(self.matrix) :].mean(axis=0)).all()
        return score - self.cost - self.oddness - self.slack

    @property
    def is_plain(self) -> bool:
        """Whether so little speaks against it that no other need be looked for."""
        return self.cost + self.oddness < 1.2

    def with_faults(self, *faults: Fault) -> "Reading":
        return replace(self, faults=(*self.faults, *(x for x in faults if x.cost)))

    def doubt(self, of_edges: bool) -> str | None:
        """Names the worst fault of one kind, if those of that kind are worth a warning."""
        faults = [fault for fault in self.faults if fault.of_edges == of_edges]
        return max(faults).words if sum(fault.cost for fault in faults) >= DOUBTFUL else None

    def agrees_with(self, other: "Reading") -> bool:
        shape = self.gap, len(self.matrix), len(self.candidates)
        if shape != (other.gap, len(other.matrix), len(other.candidates)):
            return False
        return bool(abs(self.places - other.places).max() < 0.3 * self.side)

    def _given(self, places: np.ndarray) -> np.ndarray:
        x, y, depth = self.picture.to_given @ np.vstack([places.T[::-1], np.ones(len(places))])
        return np.stack([x / depth, y / depth], axis=1)


def best_of(readings: list[Reading]) -> Reading | None:
    """Returns the reading with the highest score, with a fault if another comes near."""
    ranked = sorted((x for x in readings if x.cost < HOPELESS), key=lambda x: -x.score)
    if not ranked:
        return None
    best = ranked[0]
    near = (x for x in ranked if x.score > best.score - _CLEAR_LEAD)
    return best.with_faults(Fault(DOUBTFUL * (not all(map(best.agrees_with, near))), _RIVAL))


def left_out(reading: Reading, things: np.ndarray, most: float = HOPELESS) -> Fault:
    """Counts what stands where one more panel would. `things` is `(things, 2, 2)`, as marks are."""
    cells = reading.cells
    offsets = abs(things.mean(axis=2)[:, None] - middles_of(cells))  # (thing, cell, axis)
    offsets /= np.array([(cell.y.size, cell.x.size) for cell in cells])
    in_none = (offsets.max(axis=2) > 0.55).all(axis=1)
    in_line = ((offsets.min(axis=2) < 0.55 + reading.bare) & (offsets.max(axis=2) < 2.1)).any(
        axis=1
    )
    count = len(np.unique(things[in_none & in_line].mean(axis=2) // cells[0].side, axis=0))
    words = "some figures beside the panels were left out, and may be candidates"
    return Fault(min(0.5 + 2 * count, most) if count else 0, words)


def faults_of_place(reading: Reading) -> list[Fault]:
    """Finds what a crop may have taken: parts of panels, whole rows, or one candidate."""
    cells = [x for i, x in enumerate(reading.cells) if not reading.matrix or i != reading.gap]
    shape, side, faults = reading.picture.grey.shape, cells[0].side, []

    def room(cells: list[Cell]) -> list[float]:
        spans = zip(hull(cells), shape, strict=True)
        return [x / side for span, length in spans for x in (span.start, length - span.stop)]

    if not reading.bare and min(room(cells)) < -0.05:
        faults.append(Fault(DOUBTFUL, "the picture's edge cuts through panels", of_edges=True))
    if offered := reading.candidates:
        few = f"found {len(offered)} candidates; if there are more, state the grid"
        is_cropped = len(offered) == 4 and len(reading.matrix) == 9 and room(offered)[1] < 0.2
        faults.append(Fault(DOUBTFUL * (len(offered) < 4 or is_cropped), few))
        steps = np.diff(middles_of(offered)[:, 1])
        steps = steps[steps > side / 2]
        has_hole = len(steps) > 1 and (abs(steps / steps.min() - 2) < 0.05).any()
        faults.append(Fault(DOUBTFUL * has_hole, "a candidate seems to be missing from its row"))
    return faults
