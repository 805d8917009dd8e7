"""From cutouts to a puzzle. Sheets, stated grids and loose panels all get this same care."""

from dataclasses import dataclass

import numpy as np

from serving.formats.pictures.cutout import Cutout
from serving.formats.pictures.labels import has_blank_margin, without_labels
from serving.formats.pictures.paper import on_white
from serving.formats.puzzle import Puzzle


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
    cutouts, gap = context + candidates, parts.gap
    # If every cell has a blank margin as deep as the labels, that margin is padding.
    if depth and all(has_blank_margin(x, depth, x in candidates) for x in cutouts):
        cutouts = [cutout.reframed(1 - 2 * depth) for cutout in cutouts]
        gap = gap and gap.reframed(1 - 2 * depth)
    panels, count = np.stack([cutout.panel() for cutout in cutouts]), len(context)
    coloured = any(cutout.is_coloured() for cutout in cutouts)
    outlines = [cutout.outline() for cutout in cutouts]
    return Puzzle(
        panels[:count],
        panels[count:],
        source,
        warnings=(*parts.warnings, *filter(None, [parts.unsure])),
        colours=np.stack([cutout.colour_panel() for cutout in cutouts]) if coloured else None,
        outlines=(*outlines[:count], gap.outline() if gap else None, *outlines[count:]),
    )
