"""Cells that a client marks one by one, and those that it can start from."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from serving.common.errors import UserError
from serving.formats.pictures import picture, sheet
from serving.formats.pictures.cleaning import cleaned_puzzle
from serving.formats.pictures.cutout import Cutout, Outline, Reading
from serving.formats.pictures.empty_cell import find_gap
from serving.formats.pictures.geometry import moved
from serving.formats.pictures.loose_panels import loose_cutouts
from serving.formats.pictures.picture import Picture
from serving.formats.puzzle import MATRIX_SHAPES, MAX_CANDIDATES, Puzzle

_LEAST_SIDE, _LARGEST_SIDE = 12, 480
#: A frame is looked for this far outside a marked cell, as a share of its side.
_SLACK = 0.1
_CORNERS = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
_FORM = (
    'cells: write {"context": [CELL, ...], "candidates": [CELL, ...]}, where a CELL is '
    '{"picture": 0, "corners": [[x, y], ...]}, with four corners clockwise from the top left'
)
_UNFRAMED = "the marked cells have no frames to go by"
_NO_GAP = "no cell of the matrix is clearly the empty one, so the last was taken for it"

#: A picture, and four corners in its pixels as given.
_Mark = tuple[Picture, np.ndarray]


def described(outline: Outline) -> dict[str, Any]:
    """Returns a cell in the form that replies have and `cut` takes."""
    index, corners = outline
    return {"picture": index, "corners": np.round(corners, 1).tolist()}


def find(whole: Picture) -> dict[str, list[dict[str, Any]]]:
    """Returns the best reading's cells, or else a matrix or candidates alone. They may be wrong."""
    found = sheet.search_in(whole, "puzzle")
    found = found if found.matrix else sheet.search_in(whole, "matrix")
    found = found if found.matrix else sheet.search_in(whole, "candidates")
    halves = found.matrix, found.candidates
    return {
        name: [described(x.outline()) for x in half]
        for name, half in zip(("context", "candidates"), halves, strict=True)
    }


def cut(files: Sequence[tuple[str, bytes]], text: str, source: str) -> Puzzle:
    """Cuts the cells that `text` lists, in its order. The context may hold the empty cell."""
    matrix, offered = _marks(text, picture.decode_all(files))
    if not {len(matrix), len(matrix) - 1} & set(MATRIX_SHAPES):
        raise UserError(f"cells: the matrix has {len(matrix)} cells; mark 4, 6 or 9")
    if not 1 <= len(offered) <= MAX_CANDIDATES:
        raise UserError(f"cells: there are {len(offered)} candidates; mark 1 to {MAX_CANDIDATES}")
    place: int | None = None
    warnings: tuple[str, ...] = ()
    if len(matrix) not in MATRIX_SHAPES:
        as_marked = _cutouts(matrix, 0)
        place = find_gap([x.reframed(1 - 2 * _SLACK) for x in as_marked])
        place, warnings = (len(matrix) - 1, (_NO_GAP,)) if place is None else (place, ())
    # The gap need have no frame, so it does not count when frames are looked for.
    context, unsure = _half([mark for index, mark in enumerate(matrix) if index != place])
    if place is not None:
        context.insert(place, as_marked[place])
    candidates, also_unsure = _half(offered)
    return cleaned_puzzle(
        Reading(context, candidates, place, warnings, unsure or also_unsure), source
    )


def _marks(text: str, pictures: list[Picture]) -> list[list[_Mark]]:
    by_index = dict(enumerate(pictures))
    try:
        cells = json.loads(text)
        halves = [
            [(by_index[x["picture"]], np.array(x["corners"], float).reshape(4, 2)) for x in half]
            for half in (cells["context"], cells["candidates"])
        ]
    except (ValueError, LookupError, TypeError, OverflowError, RecursionError) as error:
        raise UserError(_FORM) from error
    for whole, corners in (*halves[0], *halves[1]):
        # The reader's own outlines may reach a little beyond the picture.
        if not (abs(corners / whole.given_size - 0.5) < 1).all():
            raise UserError("cells: a cell lies outside its picture; move it")
        sides = np.roll(corners, -1, axis=0) - corners
        turns = np.linalg.det(np.stack([sides, np.roll(sides, -1, axis=0)], axis=1))
        if turns.min() < _LEAST_SIDE**2:
            raise UserError(
                f"cells: a cell is under {_LEAST_SIDE} pixels, or its corners are not clockwise; "
                "enlarge or correct it"
            )
    return halves


def _half(marks: list[_Mark]) -> tuple[list[Cutout], str | None]:
    """Goes by the frames if every cell has one near its marks, and else by the marks."""
    exact, wide = _cutouts(marks, 0), _cutouts(marks, _SLACK)
    if wide[0].size[0] < (1 + _SLACK) * exact[0].size[0]:
        return wide, None
    are_whole = all(np.allclose(x, _CORNERS * whole.given_size, atol=1) for whole, x in marks)
    return exact, None if are_whole else _UNFRAMED


def _cutouts(marks: list[_Mark], margin: float) -> list[Cutout]:
    """Reads the cells, all at one size, as if each had come as a picture of its own."""
    size = np.median([np.hypot(*(x[[1, 3]] - x[0]).T) for _, x in marks], axis=0)
    size = (size * min(1, _LARGEST_SIDE / size.max())).round().clip(_LEAST_SIDE)
    crops = [_crop(*mark, size, (margin * size).round()) for mark in marks]
    return loose_cutouts(crops, ["cells"] * len(crops))[0]


def _crop(whole: Picture, corners: np.ndarray, size: np.ndarray, margin: np.ndarray) -> Picture:
    """Straightens a cell to this width and height, with a margin round it."""
    # Reading an npz file must not wait for OpenCV.
    import cv2

    from serving.formats.pictures.finding.straightening import warped

    corners = moved(corners, np.linalg.inv(whole.to_given)).astype(np.float32)
    back = cv2.getPerspectiveTransform((margin + _CORNERS * size).astype(np.float32), corners)
    scale = np.hypot(*(corners[1] - corners[0])) / size[0]
    return warped(whole, back, size + 2 * margin, scale, is_fine=True)
