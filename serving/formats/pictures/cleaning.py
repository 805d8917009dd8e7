"""From cutouts to a puzzle. Sheets, stated grids and loose panels all get this same care."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from serving.formats.pictures.cutout import Cutout
from serving.formats.pictures.geometry import alike, quantile
from serving.formats.pictures.labels import has_blank_margin, without_labels
from serving.formats.pictures.paper import on_white
from serving.formats.puzzle import CONTEXT_PANELS, PANEL_SIDE, Puzzle

#: Marks this near their places, in pixels, leave no doubt about a framing.
_GOOD_FIT = 0.7
#: What a rounded frame may cover of a panel's top left corner.
_ROUNDED_OFF = np.hypot(*(24 - np.indices((24, 24)))) > 24.5


@dataclass(frozen=True)
class Parts:
    """A puzzle's cutouts.

    Attributes:
        context: In reading order.
        gap: The empty cell, if a picture shows it.
        candidates: In reading order.
        warnings: Doubts about which panel is which.
        unsure: Why the panels' edges may be misplaced, if they may.
        loose: Whether any came as a picture of its own, with nothing to tell where its edges were.
    """

    context: list[Cutout]
    gap: Cutout | None
    candidates: list[Cutout]
    warnings: tuple[str, ...] = ()
    unsure: str | None = None
    loose: bool = False


class _Reframed(NamedTuple):
    cutouts: list[Cutout]
    misfit: float
    is_certain: bool


def cleaned_puzzle(parts: Parts, source: str) -> Puzzle:
    """Takes paper, labels and padding away, and scales the panels to 160 pixels."""
    context, _ = without_labels(on_white(parts.context))
    candidates, depth = without_labels(on_white(parts.candidates))
    cutouts, count = context + candidates, len(context)
    # If every cell has a blank margin as deep as the labels, that margin is padding.
    if depth and all(has_blank_margin(x, depth, x in candidates) for x in cutouts):
        cutouts = [cutout.reframed(1 - 2 * depth) for cutout in cutouts]
    panels, unsure = _panels(cutouts), parts.unsure
    # Lines that run from frame to frame, as PGM's do, leave no room for padding.
    whole = not (unsure or parts.loose) and all(cutout.is_whole() for cutout in cutouts)
    settled = whole and _reaches_every_edge(panels[:count], panels[count:])
    coloured = [cutout.is_coloured() for cutout in cutouts]
    may_be_known = count == CONTEXT_PANELS and np.mean(coloured) < 0.5
    if may_be_known and not settled and (reframed := _as_first_drawn(cutouts, panels)):
        if reframed.cutouts != cutouts:
            cutouts, panels = reframed.cutouts, _panels(reframed.cutouts)
        unsure = None if reframed.is_certain else "the width of the panels' margin is a guess"
    warnings = parts.warnings
    if unsure:
        warnings += (f"{unsure}, so the panels may be cut a little wrongly; check them",)
    outlines = [cutout.outline() for cutout in cutouts]
    share = cutouts[0].size[0] / parts.context[0].size[0]
    gap = parts.gap.reframed(share).outline() if parts.gap else None
    return Puzzle(
        panels[:count],
        panels[count:],
        source,
        warnings=warnings,
        colours=np.stack([cutout.colour_panel() for cutout in cutouts]) if any(coloured) else None,
        outlines=(*outlines[:count], gap, *outlines[count:]),
    )


def _panels(cutouts: list[Cutout]) -> np.ndarray:
    """Scales the cutouts, and whitens what rounded frames have left in their corners."""
    panels = np.stack([cutout.panel() for cutout in cutouts])
    corners = [panels[:, ::down, ::across][:, :24, :24] for down in (1, -1) for across in (1, -1)]
    # A diagonal line would go on inwards.
    if all(quantile(x[:, 0, 0], 0.6) < 240 < quantile(x[:, 7, 7], 0.4) for x in corners):
        for corner in corners:
            corner[:, _ROUNDED_OFF] = 255
    return panels


def _reaches_every_edge(*halves: np.ndarray) -> bool:
    rims = (rim for x in halves for rim in (x[:, 1], x[:, -2], x[:, :, 1], x[:, :, -2]))
    return all(rim.min() < 200 for rim in rims)


def _as_first_drawn(cutouts: list[Cutout], panels: np.ndarray) -> _Reframed | None:
    """Returns RAVEN's or PGM's cutouts in their family's framing, and None for any others."""
    whole = _reframed(cutouts, panels)
    if whole and (whole.misfit < _GOOD_FIT or alike(cutouts[0].size[0], cutouts[-1].size[0])):
        return whole
    # The context and the candidates may have been padded differently.
    halves = (slice(CONTEXT_PANELS), slice(CONTEXT_PANELS, None))
    context = _reframed(cutouts[halves[0]], panels[halves[0]])
    candidates = context and _reframed(cutouts[halves[1]], panels[halves[1]])
    if not (context and candidates):
        return whole
    both = context.cutouts + candidates.cutouts
    return _Reframed(both, context.misfit, context.is_certain and candidates.is_certain)


def _reframed(cutouts: list[Cutout], panels: np.ndarray) -> _Reframed | None:
    from serving.formats.pictures.framing import known_framing  # It loads OpenCV.

    # Panels are often padded without being scaled, and can then be copied exactly.
    unscaled = float(np.median([cutout.size for cutout in cutouts])) / PANEL_SIDE
    framing = known_framing(panels, likely_zoom=unscaled)
    if framing is None:
        return None
    if framing.changes_little():
        return _Reframed(cutouts, framing.misfit, is_certain=True)
    zoom = unscaled if abs(framing.zoom / unscaled - 1) < 0.012 else framing.zoom
    pairs = zip(cutouts, framing.shifts / PANEL_SIDE, strict=True)
    moved = [cutout.reframed(1 / zoom, shift) for cutout, shift in pairs]
    return _Reframed(moved, framing.misfit, is_certain=not framing.has_rival)
