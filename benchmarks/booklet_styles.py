"""Draws a puzzle's panels in the styles of printed test booklets."""

import math

import numpy as np
from PIL import Image, ImageChops, ImageDraw, ImageFont

from benchmarks.sheet_styles import Box, Sheet
from serving.formats.puzzle import MATRIX_SHAPES, PANEL_SIDE

#: The outline of the matrix's cells, and of the candidates. A `tab` is pointed at its left end.
BOOKLET_STYLES = {
    "cards": ("rounded", "rounded"),
    "oblong frames": ("oblong", "oblong"),
    "open matrix": (None, "square"),
    "boxed matrix": (None, "square"),
    "tabs": (None, "tab"),
    "no lines": (None, None),
}


def draw_booklet(panels: np.ndarray, style: str, rng: np.random.Generator, context: int) -> Sheet:
    """Draws uint8 `(panels, 160, 160)` on white, with a number over each candidate."""
    in_matrix, round_candidates = BOOKLET_STYLES[style]
    line, ink = int(rng.integers(1, 4)), int(rng.choice([0, 0, 60, 130]))
    is_wide = round_candidates in ("oblong", "tab")
    height = PANEL_SIDE + 2 * int(rng.integers(2, 10))
    width = 2 * round(height * rng.uniform(0.62, 0.75)) if is_wide else height
    gutter, caption = int(rng.integers(14, 40)), 30
    count, (down, across) = len(panels) - context, MATRIX_SHAPES[context]
    rows = 1 if count < 7 and rng.random() < 0.4 else 2
    columns = math.ceil(count / rows)
    step_x, step_y = width + gutter, height + gutter
    left, top = 60 + max(columns - across, 0) * step_x // 2, 90
    matrix = (left, top, left + across * step_x - gutter, top + down * step_y - gutter)
    below = matrix[3] + caption + int(rng.integers(60, 100))
    bottom = below + rows * (step_y + caption) - gutter - caption
    options = (60, below, 60 + columns * step_x - gutter, bottom)
    image = Image.new("L", (max(matrix[2], options[2]) + 60, bottom + 50), 255)
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(20)
    draw.text((left, 20), f"Problem {rng.integers(1, 60)}", 0, font)

    def cell(x: int, y: int, tile: np.ndarray | None, outline: str | None) -> None:
        _draw_outline(draw, (x, y, x + width - 1, y + height - 1), outline, ink, line)
        if tile is not None:
            x, y = x + (width - PANEL_SIDE) // 2, y + (height - PANEL_SIDE) // 2
            under = image.crop((x, y, x + PANEL_SIDE, y + PANEL_SIDE))
            image.paste(ImageChops.darker(under, Image.fromarray(tile)), (x, y))

    for index, tile in enumerate(panels[:context]):
        cell(left + index % across * step_x, top + index // across * step_y, tile, in_matrix)
    x, y = matrix[2] - width, matrix[3] - height
    if style == "tabs" or rng.random() < 0.6:
        cell(x, y, None, round_candidates)
    if style != "tabs" and rng.random() < 0.6:
        draw.text((x + width / 2, y + height / 2), "?", ink, ImageFont.load_default(60), "mm")
    if style in ("boxed matrix", "tabs"):
        matrix = (matrix[0] - 20, matrix[1] - 20, matrix[2] + 20, matrix[3] + 20)
        draw.rectangle(matrix, outline=ink, width=line)
    for index, tile in enumerate(panels[context:]):
        x, y = 60 + index % columns * step_x, below + index // columns * (step_y + caption)
        cell(x, y, tile, round_candidates)
        draw.text((x + width / 2, y - 8), str(index + 1), 0, font, "ms")
    return Sheet(image, matrix, options, rows, context)


def _draw_outline(
    draw: ImageDraw.ImageDraw, box: Box, outline: str | None, ink: int, line: int
) -> None:
    left, top, right, bottom = box
    if outline == "tab":
        point, middle = (right - left - PANEL_SIDE) // 2, (top + bottom) // 2
        corners = [(left + point, top), (right, top), (right, bottom), (left + point, bottom)]
        draw.polygon([*corners, (left, middle)], outline=ink, width=line)
    elif outline:
        draw.rounded_rectangle(box, 14 if outline == "rounded" else 0, outline=ink, width=line)
