"""Makes the paper white, whatever its colour and however it was lit."""

import numpy as np

from serving.formats.pictures.cutout import Cutout, rim_of
from serving.formats.pictures.geometry import Cell, quantile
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

    areas = [cell.clean(picture.grey) for cell in cells]
    papers = np.array([quantile(picture.grey[x][::6, ::6].ravel(), 0.9) for x in areas])
    darker, usual, lighter = (int(quantile(papers, x)) for x in (0.15, 0.5, 1))
    if usual < _DIMMEST_LIGHT or darker >= 254 or (lighter - darker < 3 and usual > DARKEST_PAPER):
        return picture
    rows, columns = (
        slice(min(x.start for x in axis), max(x.stop for x in axis))
        for axis in zip(*areas, strict=True)
    )
    grey, step = picture.grey[rows, columns], max(x.side for x in cells) / _LIGHT_STEPS
    size = [max(round(length / step), 1) for length in grey.shape[::-1]]
    light = _light_on(cv2.resize(grey, size, interpolation=cv2.INTER_AREA))
    light = cv2.resize(light.round().astype(np.uint8), grey.shape[::-1])

    def divided(pixels: np.ndarray) -> np.ndarray:
        # Paper is left short of white, so that `on_white` can measure its noise and its tint.
        return cv2.divide(pixels, light if pixels.ndim == 2 else cv2.merge([light] * 3), scale=225)

    return picture.retouched((rows, columns), divided)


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
    tints = [_border(x.colour) for x in cutouts if x.colour is not None] or [np.zeros((1, 3))]
    papers = np.append(paper, quantile(np.vstack(tints), 0.6))  # in grey, red, green and blue
    levels = np.arange(256)[:, None] * 255 / papers.clip(1)
    levels = np.where(levels > 255 - noise, 255, levels).round().astype(np.uint8)
    return [x.mapped(lambda y: levels[y, 0 if y.ndim == 2 else [1, 2, 3]]) for x in cutouts]


def _border(pixels: np.ndarray) -> np.ndarray:
    inset = min(pixels.shape[:2]) // 40
    return rim_of(pixels[inset : len(pixels) - inset, inset : pixels.shape[1] - inset])[::3]
