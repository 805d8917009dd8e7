"""Makes the paper white, whatever its colour and however it was lit."""

from dataclasses import replace

import numpy as np

from serving.formats.pictures.cutout import Cutout, rim_of
from serving.formats.pictures.geometry import Cell, hull, quantile
from serving.formats.pictures.picture import Picture

#: A background darker than this is part of the drawing, and no paper.
DARKEST_PAPER = 160
#: In a dim photo, paper may be as dark as this.
_DIMMEST_LIGHT = 90
#: The light is measured at this many places along each side of a panel.
_LIGHT_STEPS = 24


def paper_of(cutouts: list[Cutout]) -> float:
    """Returns the grey behind the shapes, which shows round the edges of most panels."""
    return float(quantile(np.concatenate([_border(x.grey) for x in cutouts]), 0.6))


def evenly_lit(picture: Picture, cells: list[Cell]) -> Picture:
    """Divides out the light over these cells, if their paper is lighter in some than in others."""
    import cv2

    papers = [
        quantile(x.clean.within(picture.grey).of(picture.grey)[::6, ::6].ravel(), 0.9)
        for x in cells
    ]
    darker, usual, lighter = (int(quantile(np.array(papers), x)) for x in (0.15, 0.5, 1))
    if usual < _DIMMEST_LIGHT or darker >= 254 or (lighter - darker < 3 and usual > DARKEST_PAPER):
        return picture
    area = hull(cells).clean.within(picture.grey)
    # The light is what remains once everything dark and smaller than a panel is wiped out.
    steps = _LIGHT_STEPS / max(cell.side for cell in cells)
    size = (max(round(area.width * steps), 1), max(round(area.height * steps), 1))
    wipe = np.ones((_LIGHT_STEPS + 1, _LIGHT_STEPS + 1), np.uint8)

    def lit(pixels: np.ndarray) -> np.ndarray:
        small = cv2.resize(area.of(pixels), size, interpolation=cv2.INTER_AREA)
        padded = np.pad(small, [(_LIGHT_STEPS, _LIGHT_STEPS)] * 2 + [(0, 0)] * (small.ndim - 2))
        inner = slice(_LIGHT_STEPS, -_LIGHT_STEPS)
        light = cv2.blur(cv2.morphologyEx(padded, cv2.MORPH_CLOSE, wipe)[inner, inner], (3, 3))
        light = cv2.resize(light, (area.width, area.height))
        pixels = pixels.copy()
        # Paper is left a little short of white, so that `on_white` can measure its noise.
        area.of(pixels)[:] = cv2.divide(area.of(pixels), light, scale=240)
        return pixels

    colour = None if picture.colour is None else lit(picture.colour)
    return replace(picture, grey=lit(picture.grey), colour=colour)


def on_white(cutouts: list[Cutout]) -> list[Cutout]:
    """Whitens the paper of panels from one source, and clears it of noise."""
    greys = np.concatenate([_border(cutout.grey) for cutout in cutouts])
    paper, lightest = (float(quantile(greys, share)) for share in (0.6, 0.95))
    if not DARKEST_PAPER <= paper < 254:
        return cutouts
    # The lighter half of the paper's noise tells how far down its darker half reaches.
    noise = min(2.5 * (lightest - paper) + 1, 14)
    levels = _levels(paper, noise)
    cutouts = [replace(cutout, grey=levels[cutout.grey]) for cutout in cutouts]
    tints = [_border(cutout.colour) for cutout in cutouts if cutout.colour is not None]
    if not tints:
        return cutouts
    tint = quantile(np.concatenate(tints), 0.6).tolist()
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
