"""Makes the paper white, whatever its colour."""

from dataclasses import replace

import numpy as np

from serving.formats.pictures.cutout import Cutout, rim_of

#: A background darker than this is part of the drawing, and no paper.
DARKEST_PAPER = 160


def paper_of(cutouts: list[Cutout]) -> float:
    """Returns the grey behind the shapes, which shows round the edges of most panels."""
    return float(np.percentile(np.concatenate([_border(x.grey) for x in cutouts]), 60))


def on_white(cutouts: list[Cutout]) -> list[Cutout]:
    """Whitens the paper of panels from one source, and clears it of noise."""
    greys = np.concatenate([_border(cutout.grey) for cutout in cutouts])
    paper, lightest = np.percentile(greys, [60, 95])
    if not DARKEST_PAPER <= paper < 254:
        return cutouts
    # The lighter half of the paper's noise tells how far down its darker half reaches.
    noise = min(2.5 * (lightest - paper) + 1, 14)
    levels = _levels(paper, noise)
    cutouts = [replace(cutout, grey=levels[cutout.grey]) for cutout in cutouts]
    tints = [_border(cutout.colour) for cutout in cutouts if cutout.colour is not None]
    if not tints:
        return cutouts
    tint = np.percentile(np.concatenate(tints), 60, axis=0)
    tables = np.stack([_levels(channel, noise) for channel in tint], axis=1)  # (256, 3)
    return [
        x if x.colour is None else replace(x, colour=tables[x.colour, [0, 1, 2]]) for x in cutouts
    ]


def _border(pixels: np.ndarray) -> np.ndarray:
    inset = min(pixels.shape[:2]) // 40
    return rim_of(pixels[inset : len(pixels) - inset, inset : pixels.shape[1] - inset])[::3]


def _levels(paper: float, noise: float) -> np.ndarray:
    """Returns what each of the 256 levels becomes."""
    levels = np.arange(256) * 255 / max(paper, 1)
    return np.where(levels > 255 - noise, 255, levels).round().astype(np.uint8)
