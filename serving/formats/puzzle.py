"""The puzzle that every reader returns, and what a file's name says about it."""

import re
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from string import ascii_uppercase

import numpy as np

PANEL_SIDE = 160
CONTEXT_PANELS = 8
#: The rows and columns of each kind of matrix, by the number of its context panels.
MATRIX_SHAPES = {3: (2, 2), 5: (2, 3), 8: (3, 3)}
MAX_CANDIDATES = 64
SPLITS = ("train", "val", "test")


@dataclass(frozen=True, eq=False)
class Puzzle:
    """A matrix with one cell missing, and the candidates for that cell.

    Attributes:
        context: uint8 `(c, height, width)` in reading order; white is 255. `c` is 3 for a 2 x 2
            matrix, 5 for 2 x 3 and 8 for 3 x 3. Panels from pictures, and from PGM's and RAVEN's
            files, are 160 pixels square.
        candidates: uint8 `(n, height, width)`.
        source: The file, or `archive:member`.
        answer: The right candidate, counted from 0, if the file gives it.
        family: `"pgm"` or `"raven"`, if the file's keys or name tell.
        rules: The names of its rules, if the file gives them.
        meta_target: The family's 12 or 9 rule bits, if the file gives them.
        layout: A RAVEN puzzle's layout, by its official folder name.
        labels: The label arrays that were read, as stored and under the file's keys.
        warnings: Doubts about how it was read.
        category: The group that its file or answer key puts it in, if any.
        colours: If the panels are in colour, uint8 `(c + n, height, width, 3)`: the context and
            then the candidates, in RGB. `context` and `candidates` are always grey.
        outlines: If it was read from pictures, where each cell of the matrix and then each
            candidate lies: the index of its picture, and its four `(x, y)` corners in that upright
            picture, clockwise from the top left. The gap's is None if no picture shows it.
        ignored: The optional keys of its file that were not understood, and so left out.
        candidate_files: If each candidate came as a picture of its own, their file names.
        split: `"train"`, `"val"` or `"test"`, if its folders, its name or its key tell.
        gap: The empty cell, counted from 0 in reading order, unless it is the last.
    """

    context: np.ndarray
    candidates: np.ndarray
    source: str = ""
    answer: int | None = None
    family: str | None = None
    rules: tuple[str, ...] = ()
    meta_target: np.ndarray | None = None
    layout: str | None = None
    labels: dict[str, np.ndarray] = field(default_factory=dict, repr=False)
    warnings: tuple[str, ...] = ()
    category: str | None = None
    colours: np.ndarray | None = field(default=None, repr=False)
    outlines: tuple[tuple[int, tuple[tuple[float, float], ...]] | None, ...] | None = field(
        default=None, repr=False
    )
    ignored: tuple[str, ...] = ()
    candidate_files: tuple[str, ...] = ()
    split: str | None = None
    gap: int | None = None

    @property
    def panels(self) -> np.ndarray:
        """The context and then the candidates, in colour if they have any."""
        if self.colours is not None:
            return self.colours
        return np.concatenate([self.context, self.candidates])

    @property
    def gap_cell(self) -> int:
        """The empty cell, counted from 0 in reading order."""
        return len(self.context) if self.gap is None else self.gap

    @property
    def matrix_shape(self) -> tuple[int, int]:
        """The rows and columns of the matrix."""
        return MATRIX_SHAPES[len(self.context)]

    @property
    def candidate_names(self) -> tuple[str, ...] | None:
        """How the user finds each candidate: by its file's name, or by its place in the picture.

        A sheet's own labels may run in any order, so ours would mislead. None for arrays.
        """
        if self.candidate_files:
            return self.candidate_files
        outlines = list(filter(None, (self.outlines or ())[len(self.context) + 1 :]))
        if len({picture for picture, _ in outlines}) != 1:
            return None
        return _rows_and_columns(np.array([corners for _, corners in outlines]))


def _rows_and_columns(corners: np.ndarray) -> tuple[str, ...]:
    """Takes `(panels, 4, 2)`. On a tilted photo the rows tilt with the panels."""
    edges = (corners[:, [1, 3]] - corners[:, :1]).mean(axis=0)
    across, down = (corners[:, 0] @ np.linalg.pinv(edges)).T  # in panels
    tops = np.sort(down)
    rows = np.searchsorted(tops[np.diff(tops, prepend=-np.inf) > 0.5], down, side="right")
    columns = ((rows == rows[:, None]) & (across <= across[:, None])).sum(axis=1)
    return tuple(f"row {row}, column {column}" for row, column in zip(rows, columns, strict=True))


def file_of(source: str) -> str:
    """Drops the row from a source such as `test.parquet:7`, also as a shard stores it."""
    return re.sub(r"(?i)(?<=\.parquet):[0-9]+(\.npz)?$", "", source)


def name_fields(source: str) -> list[str]:
    """Splits a name such as `PGM_neutral_train_2.npz` or `RAVEN_7_val.npz` into its fields."""
    return PurePosixPath(file_of(source).replace(":", "/").replace("\\", "/")).stem.split("_")


def matrix_name(context_panels: int) -> str:
    """Returns `"2 x 3"` for a context of 5 panels, and so on."""
    rows, columns = MATRIX_SHAPES[context_panels]
    return f"{rows} x {columns}"


def letter_of(index: int) -> str:
    """Names a candidate for people: A for the first, and AA after Z, as in a spreadsheet."""
    turns, place = divmod(index, len(ascii_uppercase))
    return (letter_of(turns - 1) if turns else "") + ascii_uppercase[place]


def index_of(letter: str) -> int | None:
    """Undoes `letter_of`, in either case. Returns None for what names no candidate."""
    return _INDICES.get(letter.upper())


_INDICES = {letter_of(index): index for index in range(MAX_CANDIDATES)}
