"""From cutouts to a puzzle. Sheets, stated grids and loose panels all get this same care."""

from dataclasses import dataclass

import numpy as np

from serving.formats.pictures.cutout import Cutout
from serving.formats.pictures.labels import has_blank_margin, without_labels
from serving.formats.pictures.paper import on_white
from serving.formats.puzzle import CONTEXT_PANELS, PANEL_SIDE, Puzzle


@dataclass(frozen=True)
class Parts:
    """A puzzle's cutouts.

    Attributes:
        context: In reading order.
        gap: The empty cell, if a picture shows it.
        candidates: In reading order.
        warnings: Doubts about which panel is which.
        unsure: Why the panels' edges may be misplaced, if they may.
    """

    context: list[Cutout]
    gap: Cutout | None
    candidates: list[Cutout]
    warnings: tuple[str, ...] = ()
    unsure: str | None = None


def cleaned_puzzle(parts: Parts, source: str) -> Puzzle:
    """Takes paper, labels and padding away, and scales the panels to 160 pixels."""
    context, _ = without_labels(on_white(parts.context))
    candidates, depth = without_labels(on_white(parts.candidates))
    cutouts, count = context + candidates, len(context)
    # If every cell has a blank margin as deep as the labels, that margin is padding.
    if depth and all(has_blank_margin(x, depth, x in candidates) for x in cutouts):
        cutouts = [cutout.reframed(1 - 2 * depth) for cutout in cutouts]
    panels, unsure = np.stack([cutout.panel() for cutout in cutouts]), parts.unsure
    if count == CONTEXT_PANELS and (reframed := _as_first_drawn(cutouts, panels)):
        if reframed != cutouts:
            cutouts, panels = reframed, np.stack([cutout.panel() for cutout in reframed])
        unsure = None
    warnings = parts.warnings
    if unsure:
        warnings += (f"{unsure}, so the panels may be cut a little wrongly; check them",)
    coloured = any(cutout.is_coloured() for cutout in cutouts)
    outlines = [cutout.outline() for cutout in cutouts]
    share = cutouts[0].size[0] / parts.context[0].size[0]
    gap = parts.gap.reframed(share).outline() if parts.gap else None
    return Puzzle(
        panels[:count],
        panels[count:],
        source,
        warnings=warnings,
        colours=np.stack([cutout.colour_panel() for cutout in cutouts]) if coloured else None,
        outlines=(*outlines[:count], gap, *outlines[count:]),
    )


def _as_first_drawn(cutouts: list[Cutout], panels: np.ndarray) -> list[Cutout] | None:
    """Returns RAVEN's or PGM's cutouts in their family's framing, and None for any others."""
    if whole := _reframed(cutouts, panels):
        return whole
    # The context and the candidates may have been padded differently.
    context = _reframed(cutouts[:CONTEXT_PANELS], panels[:CONTEXT_PANELS])
    candidates = context and _reframed(cutouts[CONTEXT_PANELS:], panels[CONTEXT_PANELS:])
    return context + candidates if context and candidates else None


def _reframed(cutouts: list[Cutout], panels: np.ndarray) -> list[Cutout] | None:
    from serving.formats.pictures.framing import known_framing  # It loads OpenCV.

    # Panels are often padded without being scaled, and can then be copied exactly.
    unscaled = float(np.median([cutout.size for cutout in cutouts])) / PANEL_SIDE
    framing = known_framing(panels, likely_zoom=unscaled)
    if framing is None or framing.changes_little():
        return cutouts if framing else None
    zoom = unscaled if abs(framing.zoom / unscaled - 1) < 0.012 else framing.zoom
    shifts = framing.shifts / PANEL_SIDE
    return [x.reframed(1 / zoom, shift) for x, shift in zip(cutouts, shifts, strict=True)]
