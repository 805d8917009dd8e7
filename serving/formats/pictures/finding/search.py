"""Shows the detector the whole picture and then its cells, until a reading leaves no doubt."""

from dataclasses import replace

import cv2
import numpy as np

from serving.formats.pictures.cutout import Cutout, Reading, Wanted
from serving.formats.pictures.empty_cell import turns_of
from serving.formats.pictures.finding.arranging import arranged
from serving.formats.pictures.finding.detector import GAP, Seen, detect
from serving.formats.pictures.finding.placing import UNCLEAR
from serving.formats.pictures.finding.reading import cut
from serving.formats.pictures.finding.straightening import carried, levelling, region
from serving.formats.pictures.geometry import MIN_SIDE, rectangle
from serving.formats.pictures.picture import Picture

#: In each try, the whole picture gets as many pixels as a square of this side.
_WHOLE = {"puzzle": (272, 520, 160), "matrix": (150, 210, 100), "candidates": (150, 210, 100)}
#: A cell then has this side in the closer look.
_CLOSE = (38, 48, 30)
#: Cells whose places the detector knows only to this share of a side are shapes of something else.
_VAGUE = 0.048


def find(picture: Picture, wanted: Wanted, may_turn: bool = True) -> Reading:
    """Returns the best reading of a whole puzzle, or of one half. It may be empty."""
    best, grey = Reading(), replace(picture, colour=None)
    for whole, side in zip(_WHOLE[wanted], _CLOSE, strict=True):
        if not (look := _look(grey, whole, side)):
            continue
        seen, close, back = look
        if wanted == "puzzle" and np.median(seen.errors) > _VAGUE:
            continue
        gap = carried(seen.take([seen.roles[:, GAP].argmax()]), back)
        cell = rectangle(gap.middles[0, 0], gap.middles[0, 1], 0.9 * gap.side)
        if may_turn and (turns := turns_of(Cutout.of(grey, cell).panel())):
            may_turn, upright = False, find(_turned(picture, turns[0]), wanted, may_turn=False)
            if upright.matrix:
                return upright
        found = arranged(seen, close, wanted)
        reading = cut(picture, found, back)
        if reading.flaw and not best.matrix:
            return reading
        if len(reading.candidates) < len(best.candidates):
            continue  # A doubt is not settled by seeing less.
        best = max(best, reading, key=_merit)
        is_found = best.matrix if wanted == "matrix" else best.candidates
        if is_found and not found.doubt and best.unsure != UNCLEAR:
            break
    return best


def _merit(reading: Reading) -> tuple[bool, ...]:
    return bool(reading.candidates), bool(reading.matrix), not reading.warnings, not reading.unsure


def _look(picture: Picture, whole: int, side: int) -> tuple[Seen, np.ndarray, np.ndarray] | None:
    """Returns the cells of a closer look, its pixels, and the transform back to the picture."""
    given = np.array(picture.grey.shape[::-1])
    if given.min() < MIN_SIDE:
        return None
    size = np.ceil(given * min(whole / np.sqrt(given.prod()), 0.8)).astype(int)
    rough = carried(detect(_shrunk(picture.grey, size), 0.4), np.diag([*given / size, 1]))
    for _ in range(2):
        if len(rough.middles) < 2 or rough.side < 0.75 * MIN_SIDE:
            return None
        close, back = region(picture, rough, levelling(rough), side, margin=1.4)
        seen = detect(close.grey, 0.25)
        is_settled = len(seen.middles) == len(rough.middles) and 0.8 < seen.side / side < 1.2
        rough = carried(seen, back)
        if is_settled:
            break
    is_read = len(seen.middles) > 1 and rough.side > 0.9 * MIN_SIDE
    return (seen, close.grey, back) if is_read else None


def _shrunk(grey: np.ndarray, size: np.ndarray) -> np.ndarray:
    while min(np.array(grey.shape[::-1]) // size) >= 3:  # Halving is much the quickest.
        grey = cv2.resize(grey, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return cv2.resize(grey, size.tolist(), interpolation=cv2.INTER_AREA)


def _turned(picture: Picture, turns: int) -> Picture:
    for _ in range(turns):
        back = np.array([[0, -1, picture.grey.shape[1]], [1, 0, 0], [0, 0, 1]])
        picture = picture.mapped(lambda x: np.ascontiguousarray(np.rot90(x)), back)
    return picture
