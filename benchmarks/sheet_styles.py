"""Draws a puzzle's panels as a sheet, in a style that is chosen at random."""

from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from serving.formats.puzzle import MATRIX_SHAPES

STYLES = ("dividers", "lettered", "framed", "table", "grey page", "padded frames")
#: A left, top, right and bottom.
Box = tuple[int, int, int, int]


class Sheet(NamedTuple):
    """A picture, the boxes round its two halves, the candidates' rows and the context's panels."""

    image: Image.Image
    matrix: Box
    candidates: Box
    rows: int = 2
    context: int = 8


def draw_sheet(panels: np.ndarray, style: str, rng: np.random.Generator, context: int = 8) -> Sheet:
    """Draws uint8 `(panels, 160, 160)`. Besides `STYLES`, there is `"bare"`: no lines at all."""
    ruled = style in ("dividers", "lettered", "bare")
    line, ink = int(rng.integers(1, 4)), int(rng.choice([0, 0, 60, 130]))
    paddings: dict[str, Any] = {
        "lettered": 30,
        "bare": rng.integers(15, 35),
        "padded frames": rng.integers(6, 25),
    }
    padding = int(paddings.get(style, 0))
    gutter = 0 if ruled else line if style == "table" else int(rng.integers(10, 36))
    captions = 26 if style in ("framed", "grey page") and rng.random() < 0.6 else 0
    cell, count = 160 + 2 * padding, len(panels) - context
    rows = 1 if count % 2 or (not ruled and rng.random() < 0.2) else 2
    (down, across), columns, step = MATRIX_SHAPES[context], count // rows, cell + gutter
    margin, space = int(rng.integers(12, 50)), gutter + int(rng.integers(24, 70))
    left = margin + max(columns - across, 0) * step // 2
    matrix = (left, margin, left + across * step - gutter, margin + down * step - gutter)
    x, y = margin, matrix[3] + space
    if rows == 2 and rng.random() < 0.2:
        x, y = matrix[2] + space, margin
    options = (x, y, x + columns * step - gutter, y + rows * (step + captions) - gutter - captions)
    size = [max(matrix[i], options[i]) + margin + captions for i in (2, 3)]
    image = Image.new("L", size, int(rng.integers(150, 235)) if style == "grey page" else 255)
    draw = ImageDraw.Draw(image)

    places = [(left + k % across * step, margin + k // across * step) for k in range(context + 1)]
    places += [(x + k % columns * step, y + k // columns * (step + captions)) for k in range(count)]
    names = "ABCDEFGH" if style == "lettered" or rng.random() < 0.5 else "12345678"
    tiles = [*panels[:context], None, *panels[context:]]
    for index, ((x, y), tile) in enumerate(zip(places, tiles, strict=True)):
        if not ruled and style != "grey page":
            draw.rectangle((x - line, y - line, x + cell + line - 1, y + cell + line - 1), ink)
        draw.rectangle((x, y, x + cell - 1, y + cell - 1), 255)
        if tile is not None:
            image.paste(Image.fromarray(tile), (x + padding, y + padding))
        elif rng.random() < 0.7:
            draw.text((x + cell / 2, y + cell / 2), "?", ink, ImageFont.load_default(60), "mm")
        if index > context and (captions or style == "lettered"):
            place = (x + cell / 2, y + cell + 22) if captions else (x + 34, y + 28)
            draw.text(place, names[index - context - 1], 0, ImageFont.load_default(18), "ms")
    for box in (matrix, options) if ruled and style != "bare" else ():
        for at in range(box[0] + cell, box[2], cell):
            draw.rectangle((at - 1, box[1], at, box[3] - 1), ink)
        for at in range(box[1] + cell, box[3], cell):
            draw.rectangle((box[0], at - 1, box[2] - 1, at), ink)
    return Sheet(image, matrix, options, rows, context)
