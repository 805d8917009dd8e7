"""Cuts the cells of an arrangement, and decides what to warn of and what to refuse."""

from dataclasses import replace

import numpy as np

from serving.formats.pictures.cutout import Cutout, Reading
from serving.formats.pictures.empty_cell import Sign, find_gap, sign_of
from serving.formats.pictures.finding.arranging import Arrangement, has_hole
from serving.formats.pictures.finding.detector import BARE, CANDIDATE, DIVIDER, GAP, Seen, joined
from serving.formats.pictures.finding.lines import goes_on
from serving.formats.pictures.finding.placing import UNCLEAR, placed, tiles_of
from serving.formats.pictures.finding.straightening import carried, levelling, region
from serving.formats.pictures.geometry import Cell, middles_of, nearest, rectangle
from serving.formats.pictures.picture import Picture

#: A cell's largest side in a straightened picture.
_LARGEST = 320


def cut(picture: Picture, found: Arrangement, back: np.ndarray) -> Reading:
    """Straightens the picture and cuts the cells, which `back` takes to it."""
    halves = [carried(x, back) for x in (found.matrix, found.candidates) if len(x.middles)]
    if found.has_several or not halves:
        return Reading(flaw="several puzzles" if found.has_several else None)
    both, count = joined(halves), len(found.matrix.middles)
    is_tiled = both.kind == BARE and tiles_of(both.middles, picture.grey) is not None
    level = np.eye(3) if is_tiled else levelling(both, replace(picture, colour=None))
    if is_slanted := bool((level != np.eye(3)).any()):
        picture, back = region(picture, both, level, min(both.side, _LARGEST), margin=0.5)
        halves = [carried(x, np.linalg.inv(back)) for x in halves]
    elif count == 9 and found.matrix.kind == DIVIDER:
        width, height = np.ptp(halves[0].middles, axis=0)
        if abs(np.log(width / height)) > 0.1:  # Dividers go round squares, so it is stretched.
            return Reading()
    picture, cells, bare, unsure = placed(picture, halves, is_slanted)
    cutouts = [Cutout.of(picture, cell) for cell in cells]
    gap, gap_doubt = _gap(cutouts[:count], found.matrix, bool(bare)) if count else (0, None)
    if gap is None or nearest(middles_of(cells)).min() < 0.6 * min(x.side for x in cells):
        return Reading()
    matrix, offered = cutouts[:count], cutouts[count:]
    # (cell, before or after, axis), in sides
    spans = np.array([[(x.start, y.start), (x.stop, y.stop)] for y, x in cells])
    room = np.stack([spans[:, 0], picture.grey.shape[::-1] - spans[:, 1]], axis=1) / cells[0].side
    lost = -room.min(axis=(1, 2)) - 0.15 * bool(bare and unsure != UNCLEAR)
    doubts = [found.doubt, gap_doubt]
    if offered:
        is_lined = found.candidates.kind != BARE
        goes_further = is_lined and not is_slanted and goes_on(picture.grey, halves[-1])
        if goes_further or np.sum(lost[count:] > 0.17) > 1:
            return Reading(matrix, flaw="candidates cut off")
        # The detector expects full rows, and may see a cell where there is nothing at all.
        are_void = [is_lined and _is_void(picture, cell) for cell in cells[count:]]
        if are_void.pop() or (not is_lined and sign_of(offered[-1].panel()) == Sign.BLANK):
            offered.pop()
        is_shaky = unsure == UNCLEAR or found.candidates.roles[:, CANDIDATE].mean() < 0.65
        if any(are_void) or (bare and len(offered) < 3) or (unsure and found.doubt and is_shaky):
            return Reading(matrix)
        is_cropped = (count, len(offered)) == (9, 4) and room[count:, 1, 1].min() < 0.2
        if len(offered) < 4 or is_cropped:
            doubts.append(f"found {len(offered)} candidates; if there are more, state the grid")
        if has_hole(found.candidates):
            doubts.append("a candidate seems to be missing from its row")
    if lost.max() > 0.05 and unsure != UNCLEAR:
        unsure = "the picture's edge cuts through panels"
    warnings = tuple(filter(None, doubts))
    return Reading(matrix, offered, gap, warnings, unsure, bare, is_slanted)


def _gap(matrix: list[Cutout], seen: Seen, is_bare: bool) -> tuple[int | None, str | None]:
    """Checks the detector's gap at full size. Returns the empty cell, if any, and a doubt."""
    likely = int(seen.roles[:, GAP].argmax())
    if (sign := sign_of(matrix[likely].panel())) == Sign.QUESTION_MARK:
        return likely, None
    if is_bare and sign_of((inner := matrix[likely].reframed(0.6)).panel()) > sign:
        # The gap has a frame all the same.
        matrix, sign = [*matrix[:likely], inner, *matrix[likely + 1 :]], sign_of(inner.panel())
    if (plain := find_gap(matrix)) == likely:
        return likely, None
    if plain is not None and (other := sign_of(matrix[plain].panel())) > sign:
        likely, sign = plain, other
    if plain is None and sign < Sign.BLANK:
        return None, None
    return likely, None if sign == Sign.QUESTION_MARK else "two cells could be the empty one"


def _is_void(picture: Picture, cell: Cell) -> bool:
    """Whether there is neither a figure nor a frame."""
    around = rectangle(cell.x.middle, cell.y.middle, 1.1 * cell.y.size)
    return bool(np.ptp(picture.grey[around.clean(picture.grey)]) < 8)
