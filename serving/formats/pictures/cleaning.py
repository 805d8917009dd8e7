"""From cutouts to a puzzle. Sheets, stated grids and loose panels all get this same care."""

from dataclasses import dataclass

import numpy as np

from serving.formats.pictures.cutout import Cutout
from serving.formats.pictures.geometry import quantile
from serving.formats.pictures.labels import has_blank_margin, without_labels
from serving.formats.pictures.paper import on_white, paper_of
from serving.formats.puzzle import CONTEXT_PANELS, Puzzle

#: How many pixels a panel may be out of line: after a crop by hand, and after a doubtful cut.
_SCATTER, _UNSURE_SCATTER = 8, 20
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


def cleaned_puzzle(parts: Parts, source: str) -> Puzzle:
    """Takes paper, labels and padding away, and scales the panels to 160 pixels."""
    context, _ = without_labels(on_white(parts.context))
    candidates, depth = without_labels(on_white(parts.candidates))
    cutouts, count = context + candidates, len(context)
    # If every cell has a blank margin as deep as the labels, that margin is padding.
    if depth and all(has_blank_margin(x, depth, x in candidates) for x in cutouts):
        cutouts = [cutout.reframed(1 - 2 * depth) for cutout in cutouts]
    panels, unsure = _panels(cutouts), parts.unsure
    coloured = [cutout.is_coloured() for cutout in cutouts]
    if count == CONTEXT_PANELS and np.mean(coloured) < 0.5 and not _is_settled(parts, panels):
        # This loads OpenCV, which reading an npz file must not wait for.
        from serving.formats.pictures.framing.reframing import Leeway, as_first_drawn

        scatter = _UNSURE_SCATTER if unsure else _SCATTER
        leeway = Leeway(scatter, exact_greys=not unsure and paper_of(parts.context) > 253)
        if reframed := as_first_drawn(cutouts, panels, leeway):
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


def _is_settled(parts: Parts, panels: np.ndarray) -> bool:
    """Lines that run from frame to frame, as PGM's do, leave no room for padding or a shift."""
    if (
        parts.unsure
        or parts.loose
        or not all(map(Cutout.is_whole, parts.context + parts.candidates))
    ):
        return False
    halves = np.split(panels, [CONTEXT_PANELS])
    rims = (rim for x in halves for rim in (x[:, 1], x[:, -2], x[:, :, 1], x[:, :, -2]))
    return all(rim.min() < 200 for rim in rims)
