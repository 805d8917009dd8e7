"""Draws a puzzle's panels as a sheet in any layout: where the candidates stand, and which lines."""

from itertools import product
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageChops, ImageDraw, ImageFont

from benchmarks.sheet_styles import Sheet
from serving.formats.puzzle import MATRIX_SHAPES, PANEL_SIDE

PLACES = ("below", "right", "above", "left", "two groups", "both sides", "under an analogy")
#: What is drawn round the matrix's cells, and round the candidates.
LINES = {
    "frames": ("frame", "frame"),
    "tables": ("table", "table"),
    "cards": ("card", "card"),
    "grey page": ("white", "white"),
    "dividers": ("divider", "frame"),
    "open matrix": (None, "frame"),
    "open candidates": ("frame", None),
    "no lines": (None, None),
}
_TITLES = ("Question 12", "Which figure completes the pattern?", "Set B, problem 7 of 36")


class Layout(NamedTuple):
    place: str
    lines: str


_ALL = list(product(enumerate(PLACES), enumerate(LINES)))
#: Every third layout is kept out: measure with it, and never change the reader to suit it.
KEPT_OUT = tuple(Layout(place, lines) for (i, place), (j, lines) in _ALL if (i + j) % 3 == 1)
FOR_TUNING = tuple(Layout(place, lines) for (i, place), (j, lines) in _ALL if (i + j) % 3 != 1)


def draw_layout(
    panels: np.ndarray, context: int, gap: int, layout: Layout, rng: np.random.Generator
) -> Sheet:
    """Draws uint8 `(panels, 160, 160)`. An analogy has a context of 3."""
    lines = LINES[layout.lines]
    width, ink = int(rng.integers(1, 4)), int(rng.choice([0, 0, 60, 130]))
    cell, gutter = PANEL_SIDE + 2 * int(rng.integers(2, 12)), int(rng.integers(12, 36))
    caption = 30 * (lines[1] != "table" and rng.random() < 0.6)
    steps = [cell + {"table": width, "divider": 0}.get(x or "", gutter) for x in lines]
    matrix = _block(context + 1, MATRIX_SHAPES[context][1], steps[0], steps[0])
    if layout.place == "under an analogy":
        matrix = _block(4, 4, steps[0], 0)
        matrix[2:, 0] += rng.integers(40, 90)
    offered = _offered(len(panels) - context, layout.place, matrix, steps[1], caption, rng)
    corners = np.concatenate([matrix, offered])
    corners += np.array([0, 50]) + rng.integers(25, 70, 2) - corners.min(axis=0)
    size = corners.max(axis=0) + cell + caption + rng.integers(25, 70, 2)
    page = int(rng.integers(170, 230)) if layout.lines == "grey page" else 255
    image = Image.new("L", size.tolist(), page)
    draw = ImageDraw.Draw(image)
    if rng.random() < 0.6:
        draw.text((25, 15), rng.choice(_TITLES), 0, ImageFont.load_default(rng.uniform(16, 26)))

    tiles = [*panels[:gap], None, *panels[gap:]]
    is_marked = layout.place == "under an analogy" or rng.random() < 0.75
    first = "1A"[rng.integers(2)]
    for index, ((x, y), tile) in enumerate(zip(corners.tolist(), tiles, strict=True)):
        kind = lines[index > context]
        box = (x - width, y - width, x + cell + width - 1, y + cell + width - 1)
        if kind in ("frame", "table", "card", "white"):
            edge = page if kind == "white" else ink
            draw.rounded_rectangle(box, 14 * (kind == "card"), 255, edge, width)
        if tile is not None:
            left, top = x + (cell - PANEL_SIDE) // 2, y + (cell - PANEL_SIDE) // 2
            under = image.crop((left, top, left + PANEL_SIDE, top + PANEL_SIDE))
            image.paste(ImageChops.darker(under, Image.fromarray(tile)), (left, top))
        elif is_marked:
            font = ImageFont.load_default(rng.uniform(40, 100))
            draw.text((x + cell / 2, y + cell / 2), "?", ink, font, "mm")
        if index > context and caption:
            label = chr(ord(first) + index - context - 1)
            draw.text((x + cell / 2, y + cell + 24), label, 0, ImageFont.load_default(18), "ms")
    halves = np.split(corners, [context + 1])
    boxes = [(*x.min(axis=0).tolist(), *(x.max(axis=0) + cell).tolist()) for x in halves]
    if lines[0] == "divider":
        left, top, right, bottom = boxes[0]
        for x in np.unique(halves[0][:, 0])[1:].tolist():
            draw.rectangle((x - 1, top, x, bottom - 1), ink)
        for y in np.unique(halves[0][:, 1])[1:].tolist():
            draw.rectangle((left, y - 1, right - 1, y), ink)
    return Sheet(image, boxes[0], boxes[1], len(np.unique(halves[1][:, 1])), context)


def _block(count: int, columns: int, across: int, down: int) -> np.ndarray:
    """Returns the top left corners, `(count, 2)` as x and y, of cells in rows."""
    return np.array([(k % columns * across, k // columns * down) for k in range(count)])


def _offered(
    count: int, place: str, matrix: np.ndarray, step: int, caption: int, rng: np.random.Generator
) -> np.ndarray:
    """Returns the candidates' corners, in the order in which they are counted."""
    half, reach = -(-count // 2), step + int(rng.integers(50, 110))
    columns = {"right": 2, "left": 2, "both sides": 1, "two groups": half}.get(place)
    columns = columns or (count if count < 7 and rng.random() < 0.5 else half)
    cells = _block(count, columns, step, step + caption)
    if place == "two groups":
        cells[cells[:, 0] >= half // 2 * step, 0] += rng.integers(60, 140)
    if place == "both sides":
        cells[half:] += (matrix[:, 0].max() + 2 * reach, -cells[half, 1])
    x, y = (matrix.max(axis=0) - cells.max(axis=0)) // 2
    if place in ("right", "left"):
        x = matrix[:, 0].max() + reach if place == "right" else -cells[:, 0].max() - reach
    elif place == "above":
        y = -cells[:, 1].max() - reach - caption
    elif place != "both sides":
        y = matrix[:, 1].max() + reach
    return cells + np.array([x, y])
