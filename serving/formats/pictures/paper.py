"""Makes the paper white, whatever its colour and however it was lit."""

from dataclasses import replace

import numpy as np

from serving.formats.pictures.cutout import Cutout, rim_of
from serving.formats.pictures.geometry import Block, Cell, hull, quantile
from serving.formats.pictures.picture import Picture

#: A background darker than this is part of the drawing, and no paper.
DARKEST_PAPER = 160
#: In a dim photo, paper may be as dark as this.
DIMMEST_LIGHT = 90
#: The light is measured at this many places along each side of a panel.
_LIGHT_STEPS = 24


def paper_of(cutouts: list[Cutout]) -> float:
    """Returns the grey behind the shapes, which shows round the edges of most panels."""
    return float(quantile(np.concatenate([_border(x.grey) for x in cutouts]), 0.6))


def evenly_lit(picture: Picture, cells: list[Cell]) -> Picture:
    """Divides out the light over these cells, if their paper is lighter in some than in others."""
    papers = [
        quantile(x.clean.within(picture.grey).of(picture.grey)[::6, ::6].ravel(), 0.9)
        for x in cells
    ]
    darker, usual, lighter = (int(quantile(np.array(papers), x)) for x in (0.15, 0.5, 1))
    if usual < DIMMEST_LIGHT or darker >= 254 or (lighter - darker < 3 and usual > DARKEST_PAPER):
        return picture
    area = hull(cells).clean.within(picture.grey)
    return without_shadows(picture, area, max(cell.side for cell in cells))


def without_shadows(picture: Picture, area: Block, side: float) -> Picture:
    """Divides out the light over an area in which no dark shape is larger than `side`."""
    import cv2

    steps = _LIGHT_STEPS / side
    size = (max(round(area.width * steps), 1), max(round(area.height * steps), 1))
    small = cv2.resize(area.of(picture.grey), size, interpolation=cv2.INTER_AREA)
    light = cv2.resize(_light_on(small).round().astype(np.uint8), (area.width, area.height))

    def lit(pixels: np.ndarray, light: np.ndarray) -> np.ndarray:
        pixels = pixels.copy()
        # Paper is left short of white, so that `on_white` can measure its noise and its tint.
        area.of(pixels)[:] = cv2.divide(area.of(pixels), light, scale=225)
        return pixels

    colour = None if picture.colour is None else lit(picture.colour, cv2.merge([light] * 3))
    return replace(picture, grey=lit(picture.grey, light), colour=colour)


def _light_on(grey: np.ndarray) -> np.ndarray:
    """Returns how light blank paper would be at each pixel. A panel is `_LIGHT_STEPS` wide."""
    import cv2

    # A first guess is what remains once everything dark and smaller than a panel is wiped out.
    wipe, inner = np.ones((_LIGHT_STEPS + 1,) * 2, np.uint8), slice(_LIGHT_STEPS, -_LIGHT_STEPS)
    wiped = cv2.morphologyEx(np.pad(grey, _LIGHT_STEPS), cv2.MORPH_CLOSE, wipe)[inner, inner]
    light: np.ndarray = wiped.astype(np.float32)
    # That misses narrow shadows, so we follow the blank paper into them, a little at a time.
    for _ in range(4):
        is_blank = cv2.erode((grey > 0.94 * light).view(np.uint8), np.ones((2, 2), np.uint8))
        weights = np.where(is_blank, 1, 0.002).astype(np.float32)
        known = weights * np.where(is_blank, grey, light)
        light = cv2.GaussianBlur(known, (0, 0), 2) / cv2.GaussianBlur(weights, (0, 0), 2)
    return light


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
