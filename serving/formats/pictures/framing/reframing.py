"""Moves cutouts to their family's framing, where the evidence for it is good enough."""

from typing import NamedTuple

import cv2
import numpy as np

from serving.formats.pictures.cutout import Cutout
from serving.formats.pictures.framing.framing import Framing
from serving.formats.pictures.framing.pgm import could_be_pgm, pgm_framing
from serving.formats.pictures.framing.raven import GREY_STEP, raven_framing
from serving.formats.pictures.geometry import alike
from serving.formats.puzzle import CONTEXT_PANELS, PANEL_SIDE

#: Halves always fit a little better apart. They are framed apart if they gain this many pixels.
_CLEAR_GAIN = 0.15
#: Both families fill shapes with greys. Fewer such pixels than this mean black and white.
_FEWEST_GREYS = 20
#: In fills smaller than this in all, a JPEG's ripples hide the exact grey.
_ENOUGH_GREYS = 3000


class Leeway(NamedTuple):
    """How much may have happened to the panels.

    Attributes:
        scatter: How many pixels a panel may be shifted otherwise than those beside it. More than
            that is part of some other puzzle, whose shapes move.
        exact_greys: Whether the greys are still those that were drawn.
    """

    scatter: float
    exact_greys: bool


class Reframed(NamedTuple):
    cutouts: list[Cutout]
    misfit: float
    is_certain: bool


def as_first_drawn(cutouts: list[Cutout], panels: np.ndarray, leeway: Leeway) -> Reframed | None:
    """Returns RAVEN's or PGM's cutouts in their family's framing, and None for any others."""
    whole = _reframed(cutouts, panels, leeway)
    of_one_size = alike(cutouts[0].size[0], cutouts[-1].size[0])
    if whole and of_one_size:
        return whole
    # The context and the candidates may have been padded differently.
    first = CONTEXT_PANELS
    context = _reframed(cutouts[:first], panels[:first], leeway)
    candidates = context and _reframed(cutouts[first:], panels[first:], leeway)
    if not (context and candidates):
        return whole
    misfit = (context.misfit + candidates.misfit) / 2
    if whole and whole.misfit < misfit + _CLEAR_GAIN:
        return whole
    both = context.cutouts + candidates.cutouts
    # Halves that one picture shows at one size should not have needed framings of their own.
    is_odd = cutouts[0].index == cutouts[-1].index and of_one_size
    return Reframed(both, misfit, context.is_certain and candidates.is_certain and not is_odd)


def _reframed(cutouts: list[Cutout], panels: np.ndarray, leeway: Leeway) -> Reframed | None:
    # Panels are often padded without being scaled, and can then be copied exactly.
    unscaled = float(np.median([cutout.size for cutout in cutouts])) / PANEL_SIDE
    as_raven = raven_framing(panels, likely_zoom=unscaled)
    framing = as_raven or pgm_framing(panels)
    if framing is None:
        return None
    if framing.changes_little():
        return Reframed(cutouts, framing.misfit, is_certain=True)
    # Shapes of other puzzles fit some zoom by chance, so the greys must bear the family out.
    greys = _flat_greys(panels)
    if len(greys) < _FEWEST_GREYS or _scatter(framing) > leeway.scatter:
        return None
    off_step = abs((greys + GREY_STEP / 2) % GREY_STEP - GREY_STEP / 2) > 4
    if as_raven and leeway.exact_greys and len(greys) > _ENOUGH_GREYS and off_step.mean() > 0.2:
        return None
    zoom = unscaled if abs(framing.zoom / unscaled - 1) < 0.012 else framing.zoom
    pairs = zip(cutouts, framing.shifts / PANEL_SIDE, strict=True)
    moved = [cutout.reframed(1 / zoom, shift) for cutout, shift in pairs]
    if not as_raven and not could_be_pgm(np.stack([cutout.panel() for cutout in moved])):
        return None
    return Reframed(moved, framing.misfit, is_certain=not framing.has_rival)


def _flat_greys(panels: np.ndarray) -> np.ndarray:
    """Returns the pixels within grey fills: neither black, nor white, nor on an edge."""
    pixels = np.concatenate(panels)
    roughness = cv2.morphologyEx(pixels, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    return pixels[(roughness < 20) & (pixels > 18) & (pixels < 238)]


def _scatter(framing: Framing) -> float:
    parts = (x for x in np.split(framing.shifts, [CONTEXT_PANELS]) if len(x))
    return max(np.ptp(shifts, axis=0).max() / 2 for shifts in parts)
