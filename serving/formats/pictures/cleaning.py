"""From cutouts to a puzzle. Sheets, stated grids and loose panels all get this same care."""

from dataclasses import replace

import numpy as np

from serving.formats.gap import with_gap
from serving.formats.pictures.cutout import Cutout, Reading
from serving.formats.pictures.geometry import quantile
from serving.formats.pictures.labels import has_blank_margin, without_labels
from serving.formats.pictures.paper import on_white, paper_of
from serving.formats.puzzle import MATRIX_SHAPES, Puzzle

#: What a rounded frame may cover of a panel's top left corner.
_ROUNDED_OFF = np.hypot(*(24 - np.indices((24, 24)))) > 24.5
_GUESSED_MARGIN = "the width of the panels' margin is a guess"


def cleaned_puzzle(found: Reading, source: str) -> Puzzle:
    """Takes the gap, paper, labels and padding away, and scales the panels to 160 pixels."""
    given, has_gap = list(found.matrix), len(found.matrix) not in MATRIX_SHAPES
    place = len(given) - has_gap if found.gap is None else found.gap
    gap = given.pop(place) if has_gap else None
    context, _ = without_labels(on_white(given))
    candidates, depth = without_labels(on_white(found.candidates))
    cutouts, count = context + candidates, len(context)
    # If every cell has a blank margin as deep as the labels, that margin is padding.
    if depth and all(has_blank_margin(x, depth, x in candidates) for x in cutouts):
        cutouts = [cutout.reframed(1 - 2 * depth) for cutout in cutouts]
    cutouts, is_guessed = _with_one_margin(cutouts[:count], cutouts[count:])
    unsure = found.unsure or (_GUESSED_MARGIN if is_guessed else None)
    panels, warnings = _panels(cutouts), found.warnings
    is_rough = unsure or found.is_slanted or found.bare
    if is_rough and paper_of(given) < 254 and _have_pale_lines(panels):
        warnings += ("some lines are so pale that a scan or a photo may have falsified them",)
    if unsure:
        warnings += (f"{unsure}, so the panels may be cut a little wrongly; check them",)
    shown = [cutout.outline() for cutout in cutouts]
    empty = gap.reframed(cutouts[0].size[0] / given[0].size[0]).outline() if gap else None
    outlines = (*shown[:place], empty, *shown[place:])
    puzzle = Puzzle(panels[:count], panels[count:], source, warnings=warnings, outlines=outlines)
    if any(cutout.is_coloured() for cutout in cutouts):
        puzzle = replace(puzzle, colours=np.stack([x.panel(in_colour=True) for x in cutouts]))
    return with_gap(puzzle, place)


def _with_one_margin(context: list[Cutout], candidates: list[Cutout]) -> tuple[list[Cutout], bool]:
    """Trims the larger panels to the smaller, if their figures are then nearer in size.

    Pictures that were cut from one page differ in their margins, and not in their scale.
    Also returns whether the figures still differ.
    """
    halves, both = (context, candidates), context + candidates
    sides = np.array([np.median([cutout.size for cutout in half]) for half in halves])
    if context[0].index == candidates[0].index or not 1.06 < sides.max() / sides.min() < 1.7:
        return both, False
    reaches = np.array([max(cutout.reach() for cutout in half) for half in halves])
    shares = reaches / sides
    is_nearer_in_pixels = reaches.max() * shares.min() < shares.max() * reaches.min()
    if not is_nearer_in_pixels or reaches.max() > sides.min() / 2:
        return both, False
    trimmed = [x.reframed(sides.min() / sides[int(x in candidates)]) for x in both]
    return trimmed, reaches.max() > 1.15 * reaches.min()


def _panels(cutouts: list[Cutout]) -> np.ndarray:
    """Scales the cutouts, and whitens what rounded frames have left in their corners."""
    panels = np.stack([cutout.panel() for cutout in cutouts])
    corners = [panels[:, ::down, ::across][:, :24, :24] for down in (1, -1) for across in (1, -1)]
    # PGM has a dot in one corner. Some of a frame's arcs may have been cut off with its sides.
    if sum(map(_are_rounded, corners)) > 1:
        for corner in corners:
            corner[:, _ROUNDED_OFF] = 255
    return panels


def _are_rounded(corners: np.ndarray) -> bool:
    """Whether most panels' corners are cut off by ink. A diagonal line would go on inwards."""
    on_both_edges = np.maximum(corners[:, 0, :16].min(axis=1), corners[:, :16, 0].min(axis=1))
    on_the_diagonal = corners[:, range(7), range(7)].min(axis=1)
    outer = np.maximum(on_both_edges, on_the_diagonal)
    return bool(quantile(outer, 0.35) < 240 < quantile(corners[:, 8, 8], 0.4))


def _have_pale_lines(panels: np.ndarray) -> bool:
    """Whether there are many thin marks that hardly stand out from the paper."""
    import cv2

    pixels = cv2.GaussianBlur(np.concatenate(panels), (0, 0), 1)  # Noise is no line.
    around = np.ones((7, 7), np.uint8)
    is_thin = cv2.morphologyEx(pixels, cv2.MORPH_BLACKHAT, around) > 6
    is_pale = cv2.erode(pixels, around) > 222
    return bool(np.mean(is_thin & is_pale) > 0.004)
