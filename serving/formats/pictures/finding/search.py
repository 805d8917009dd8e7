"""Finds a puzzle: a look at the whole picture, a closer one at its cells, and the exact cut."""

from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from serving.formats.pictures.cutout import Cutout
from serving.formats.pictures.empty_cell import Sign, find_gap, sign_of, turns_of
from serving.formats.pictures.finding.ruled import goes_on
from serving.formats.pictures.finding.placing import UNCLEAR, placed, tiles_of
from serving.formats.pictures.finding.arranging import SHAKY, Arrangement, Wanted, arranged, has_hole
from serving.formats.pictures.finding.detector import BARE, DIVIDER, GAP, Seen, detect
from serving.formats.pictures.finding.straightening import carried, levelling, region, scaling
from serving.formats.pictures.geometry import MIN_SIDE, nearest, square
from serving.formats.pictures.paper import evenly_lit
from serving.formats.pictures.picture import Picture

#: The whole picture is shown to the detector with as many pixels as squares of these sides, in turn.
_LOOKS = {"puzzle": (272, 520, 160), "matrix": (150, 210, 100), "candidates": (150, 210, 100)}
#: A cell's side in the closer look, and its largest in a straightened picture.
_CLOSE, _LARGEST = (38, 48, 30), 320


@dataclass
class Reading:
    """What was found. A half that was not wanted, or not found, is empty.

    Attributes:
        matrix: Its cells in reading order, the gap too.
        warnings: Doubts about which panel is which.
        unsure: Why the panels' edges may be misplaced, if they may.
        bare: How many of the halves have no lines.
        rough: Whether straightening or the lack of lines may have put the cells a little off.
        has_several: Whether the picture shows more than one puzzle.
        is_cut_off: Whether its edge runs through the candidates.
    """

    matrix: list[Cutout] = field(default_factory=list)
    candidates: list[Cutout] = field(default_factory=list)
    gap: int = 0
    warnings: tuple[str, ...] = ()
    unsure: str | None = None
    bare: int = 0
    rough: bool = False
    has_several: bool = False
    is_cut_off: bool = False

    def rank(self) -> tuple[bool, ...]:
        return bool(self.candidates), bool(self.matrix), not self.warnings, not self.unsure


def find(picture: Picture, wanted: Wanted, may_turn: bool = True) -> Reading:
    """Looks for a whole puzzle or one half of it, until a reading leaves no doubt."""
    best, grey = Reading(), replace(picture, colour=None)
    whole = np.array(picture.grey.shape[::-1])
    if whole.min() < MIN_SIDE:
        return best
    for look, side in zip(_LOOKS[wanted], _CLOSE, strict=True):
        size = np.ceil(whole * min(look / np.sqrt(whole.prod()), 0.8)).astype(int)
        seen = detect(_shrunk(picture.grey, size), 0.4)
        seen = carried(seen, np.diag([*whole / size, 1]))
        if len(seen.middles) < 2 or seen.side < 0.75 * MIN_SIDE:
            continue
        for _ in range(2):
            close, back = region(grey, seen, levelling(seen), side, margin=1.4)
            before, level = len(seen.middles), detect(close.grey, 0.25)
            seen = carried(level, back)
            if len(seen.middles) < 2 or (len(seen.middles) == before and 0.8 < level.side / side < 1.2):
                break
        if len(seen.middles) < 2 or seen.side < 0.9 * MIN_SIDE:
            continue
        asks, gaps = np.zeros(len(seen.middles), bool), np.argsort(-seen.roles[:, GAP])[:2]
        panels = [Cutout.of(grey, square(y, x, 0.9 * seen.side)).panel() for x, y in seen.middles[gaps]]
        asks[gaps] = [sign_of(x) == Sign.QUESTION_MARK for x in panels]
        if may_turn and not asks.any() and (turns := turns_of(panels[0])):
            return max(find(_turned(picture, turns[0]), wanted, False), best, key=Reading.rank)
        found = arranged(level, close.grey, asks, wanted)
        reading = _cut(picture, found, back)
        if (reading.has_several or reading.is_cut_off) and not best.matrix:
            return reading
        if best.candidates and len(reading.candidates) < len(best.candidates):
            continue  # A doubt is not settled by seeing less.
        best = max(best, reading, key=Reading.rank)
        is_found = best.matrix if wanted == "matrix" else best.candidates
        if is_found and not found.doubt and best.unsure != UNCLEAR:
            break
    return best


def _shrunk(grey: np.ndarray, size: np.ndarray) -> np.ndarray:
    while min(np.array(grey.shape[::-1]) // size) >= 3:  # Halving is much the quickest.
        grey = cv2.resize(grey, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return cv2.resize(grey, size.tolist(), interpolation=cv2.INTER_AREA)


def _turned(picture: Picture, turns: int) -> Picture:
    for _ in range(turns):
        grey = np.ascontiguousarray(np.rot90(picture.grey))
        colour = None if picture.colour is None else np.ascontiguousarray(np.rot90(picture.colour))
        back = np.array([[0, -1, len(grey)], [1, 0, 0], [0, 0, 1]])
        picture = replace(picture, grey=grey, colour=colour, to_given=picture.to_given @ back)
    return picture


def _cut(picture: Picture, found: Arrangement, back: np.ndarray) -> Reading:
    """Straightens the picture and cuts the cells, which `back` takes to it."""
    halves = [carried(x, back) for x in found[:2] if len(x.middles)]
    if found.has_several or not halves:
        return Reading(has_several=found.has_several)
    both = Seen(*map(np.concatenate, zip(*halves, strict=True)))
    is_tiled = both.kind == BARE and tiles_of(both.middles, picture.grey.shape) is not None
    level = np.eye(3) if is_tiled else levelling(both, replace(picture, colour=None))
    if is_slanted := (level != np.eye(3)).any():
        picture, back = region(picture, both, level, min(both.side, _LARGEST), margin=0.5)
        halves = [carried(x, np.linalg.inv(back)) for x in halves]
    elif both.kind == DIVIDER and np.ptp(np.log(np.median(both.sizes, axis=0))) > 0.1:
        return Reading()  # Dividers are round squares, so the picture is stretched.
    picture, cells, bare, unsure = placed(picture, halves, is_slanted)
    cutouts, count = [Cutout.of(picture, cell) for cell in cells], len(found.matrix.middles)
    reading = Reading(cutouts[:count], cutouts[count:], unsure=unsure, bare=bare)
    reading.rough, doubts = bool(is_slanted or bare), [found.doubt]
    if count:
        signs = [sign_of(x.panel()) for x in reading.matrix]
        likely = int(found.matrix.roles[:, GAP].argmax())
        if bare:  # Its gap may have a frame all the same.
            signs[likely] = max(signs[likely], sign_of(cutouts[likely].reframed(0.6).panel()))
        plain = find_gap(signs)
        if plain is None and signs[likely] < Sign.BLANK:
            return Reading()
        reading.gap = likely if plain is None or signs[plain] <= signs[likely] else plain
        if plain != likely and signs[reading.gap] < Sign.QUESTION_MARK:
            doubts.append("two cells could be the empty one")
    # The detector expects full rows, and may see a cell where there is nothing at all.
    around = (square(y.middle, x.middle, 1.1 * y.size).clean for y, x in cells[count:])
    are_void = [np.ptp(x.within(picture.grey).of(picture.grey)) < 8 for x in around]
    if reading.candidates and found.candidates.kind == BARE:
        are_void = [False] * len(are_void[1:]) + [sign_of(cutouts[-1].panel()) == Sign.BLANK]
    if any(are_void[-1:]):
        del reading.candidates[-1], are_void[-1]
    offered = len(reading.candidates)
    spans = np.array([[(x.start, y.start), (x.stop, y.stop)] for y, x in cells])
    room = np.stack([spans[:, 0], picture.grey.shape[::-1] - spans[:, 1]], 1) / cells[0].side
    is_cropped = (count, offered) == (9, 4) and room[count:, 1, 1].min() < 0.2
    if 0 < offered < 4 or is_cropped:
        doubts.append(f"found {offered} candidates; if there are more, state the grid")
    if offered and has_hole(found.candidates):
        doubts.append("a candidate seems to be missing from its row")
    lost = -room.min(axis=(1, 2)) - 0.15 * bool(bare)
    if lost.max() > 0.05:
        reading.unsure = "the picture's edge cuts through panels"
    reading.warnings = tuple(filter(None, doubts))
    is_doubtful = reading.unsure and (found.doubt == SHAKY or (found.doubt and unsure == UNCLEAR))
    if is_doubtful or nearest(spans.mean(axis=1)).min() < 0.6 * min(x.side for x in cells):
        return Reading()
    is_lined = offered and found.candidates.kind != BARE and not is_slanted
    if np.sum(lost[count:] > 0.17) > 1 or (is_lined and goes_on(picture.grey, halves[-1])):
        return Reading(reading.matrix, is_cut_off=True)
    return Reading(reading.matrix) if any(are_void) or (bare and 0 < offered < 3) else reading
