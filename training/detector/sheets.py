"""Draws a training sheet: figures, lines, labels and whatever else may stand on a page."""

from functools import cache
from pathlib import Path
from string import ascii_letters
from typing import Any

import cv2
import matplotlib
import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont

from training.detector.layouts import Block, arranged, random_layout

_FONTS = ("DejaVuSans", "DejaVuSans-Bold", "DejaVuSerif-Bold", "STIXGeneral", "cmss10", "")
#: The index of each kind of lines in the detector's `KINDS`.
_KINDS = {None: 0, "frame": 1, "table": 1, "card": 1, "white": 1, "divider": 2, "outline": 3}


@cache
def _lettering(text: str, font: str) -> np.ndarray:
    path = Path(matplotlib.get_data_path(), "fonts", "ttf", f"{font}.ttf")
    face = ImageFont.truetype(path, 40) if font else ImageFont.load_default(40)
    image = Image.new("L", (int(face.getlength(text)) + 2, 48), 255)
    ImageDraw.Draw(image).text((1, 24), text, 0, face, "lm")
    return np.asarray(image)


def words(rng: Generator, most: int) -> str:
    """Returns one of 200 lines of made-up words, cut to a random length."""
    letters = np.random.default_rng(rng.integers(200)).choice([*ascii_letters[:30], *" " * 6], 64)
    return "".join(letters[: rng.choice([most // 4, most // 2, most])]).capitalize()


class Page:
    """Grey pixels to draw on. Places and sizes are `(x, y)` in pixels."""

    def __init__(self, pixels: np.ndarray, rng: Generator) -> None:
        self.pixels, self.font = pixels, str(rng.choice(_FONTS))

    def stamp(self, ink: np.ndarray, middle: np.ndarray, size: np.ndarray, pale: float = 0) -> None:
        width, height = max(round(size[0]), 1), max(round(size[1]), 1)
        ink = cv2.resize(ink, (width, height), interpolation=cv2.INTER_LINEAR_EXACT)
        left, top = round(middle[0] - width / 2), round(middle[1] - height / 2)
        under = self.pixels[max(top, 0) : max(top + height, 0), max(left, 0) : max(left + width, 0)]
        ink = ink[max(-top, 0) :, max(-left, 0) :][: len(under), : under.shape[1]]
        under[:] = under * (pale + ink * np.float32((1 - pale) / 255))

    def write(self, text: str, middle: np.ndarray, height: float, pale: float = 0) -> None:
        ink = _lettering(text, self.font)
        ink = cv2.blur(ink, (max(round(48 / height), 1),) * 2)
        self.stamp(ink, middle, np.array(ink.shape[::-1]) * height / 48, pale)

    def box(self, middle: np.ndarray, size: np.ndarray, **style: Any) -> None:
        """Takes the `radius`, `fill`, `outline` and `width` of Pillow's `rounded_rectangle`."""
        start, stop = np.rint([middle - size / 2, middle + size / 2 - 1]).astype(int).tolist()
        image = Image.fromarray(self.pixels)
        ImageDraw.Draw(image).rounded_rectangle((*start, *np.maximum(start, stop)), **style)
        self.pixels = np.array(image)


def draw_sheet(
    panels: np.ndarray, rng: Generator, longest: float, is_table: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Returns a page, and each cell's x, y, width, height, role and kind of lines.

    In a table, the panels touch and fill their cells.
    """
    place, lines = random_layout(rng)
    while is_table and not {*lines} <= {"table", "divider"}:
        place, lines = random_layout(rng)
    caption = rng.uniform(0.12, 0.24) * (rng.random() < 0.55)
    blocks = dict(enumerate(arranged(place, lines, caption, rng)))
    if rng.random() < (0.3 if is_table else 0.15):  # One half has the picture to itself.
        del blocks[int(place == "both sides" or rng.random() < 0.55)]
    ends = np.concatenate([x.middles + k * x.size / 2 for x in blocks.values() for k in (-1, 1)])
    is_tight = rng.random() < (0.12 if len(blocks) == 2 else 0.6)
    margins = rng.uniform(-0.04, 0.05, (2, 2)) if is_tight else rng.uniform(0.1, 0.8, (2, 2))
    start, stop = ends.min(axis=0) - margins[0], ends.max(axis=0) + margins[1]
    unit = min(longest / (stop - start).max(), rng.uniform(70, 150))
    paper = int(rng.uniform(215, 255) if rng.random() < 0.12 else 255)
    if "white" in lines:
        paper = int(rng.uniform(60 if all(x == "white" for x in lines) else 160, 246))
    page = Page(np.full(np.rint((stop - start) * unit).astype(int)[::-1], paper, np.uint8), rng)
    for y in (margins[0, 1] * rng.uniform(0.3, 0.7), stop[1] - start[1] - margins[1, 1] * 0.3):
        if rng.random() < 0.5 and min(margins[:, 1]) > 0.25:
            middle = np.array([rng.uniform(0.1, 0.6) * (stop - start)[0], y]) * unit
            page.write(words(rng, 32), middle, unit * rng.uniform(0.1, 0.26))
    width = max(round(unit * rng.choice([0.005, 0.01, 0.02, 0.035], p=[0.3, 0.35, 0.28, 0.07])), 1)
    ink = int(rng.choice([0, 0, 0, 60, 110, 150, 190, 220]))
    share = rng.choice([1, rng.uniform(0.85, 1), rng.uniform(0.85, 1), rng.uniform(0.68, 0.9)])
    share = 1 if is_table else share
    pale, is_boxed = rng.uniform(0, 0.7) * (rng.random() < 0.15), rng.random() < 0.2
    if all(lines) and rng.random() < (
        0.3 if is_table else 0.1
    ):  # Lines within every panel are no dividers.
        panels, at = panels.copy(), panels.shape[1] // 2
        for view in (panels, panels.transpose(0, 2, 1))[:: rng.choice([1, -1])][
            : rng.integers(1, 3)
        ]:
            view[:, at] = 0
    cells, worded = [], rng.integers(1, 3) * (lines[1] is None and rng.random() < 0.15)
    for half, (middles, size, kind) in blocks.items():
        block = Block((middles - start) * unit, size * unit, kind)
        count = len(middles)
        gap = count - 1 if rng.random() < 0.7 or np.ptp(middles[:, 1]) == 0 else rng.integers(count)
        gap = -1 if half else int(gap)
        if is_boxed and rng.random() < 0.7 and not (half and place == "both sides"):
            low, high = block.middles.min(axis=0), block.middles.max(axis=0)
            around = high - low + block.size + unit * rng.uniform(0.08, 0.3)
            fill = int(rng.uniform(205, 250)) if rng.random() < 0.3 else None
            page.box((low + high) / 2, around, fill=fill, outline=ink, width=width)
        _draw_lines(page, block, gap, (width, ink, kind or lines[1]), rng)
        order = rng.permutation(len(panels)) if half or rng.random() < 0.3 else range(len(panels))
        for index, middle in enumerate(block.middles):
            role = 2 if half else int(index == gap)
            inside = block.size - width * (kind == "table")
            if index == gap:
                _draw_gap(page, middle, inside, rng)
            elif half and index >= max(count - int(worded), 4):
                rows, height = rng.integers(1, 4), unit * rng.uniform(0.15, 0.27)
                for y in np.arange(rows) - (rows - 1) / 2:  # An option in words is no cell.
                    page.write(words(rng, 8) + "no", middle + np.array([0, y * height]), height)
                continue
            else:
                panel = panels[order[index % len(panels)]]
                panel = cv2.blur(panel, (max(round(len(panel) / inside[1] / share), 1),) * 2)
                page.stamp(panel, middle, np.full(2, inside[1] * share), pale)
            cells.append((*middle, *inside, role, _KINDS[kind]))
        if caption if half else rng.random() < 0.15:
            _draw_labels(page, block, caption * unit or 0.15 * unit, rng)
        if not half and np.ptp(middles[:, 1]) == 0 and rng.random() < 0.4:
            for index, text in enumerate((":", "::", ":")):
                page.write(text, block.middles[index : index + 2].mean(axis=0), 0.3 * unit)
    return page.pixels, np.array(cells)


def _draw_lines(
    page: Page, block: Block, gap: int, pen: tuple[int, int, str | None], rng: Generator
) -> None:
    """`pen` is the width, the grey and the shape. A bare matrix's gap may have a frame too."""
    (middles, size, kind), (width, ink, shape) = block, pen
    radius = round(size[1] * rng.uniform(0.05, 0.14)) * (shape == "card")
    fill = 255 if kind == "white" or rng.random() < 0.8 else None
    is_gap_drawn, point = (
        rng.random() < (0.75 if kind or shape == "outline" else 0.25),
        (size[0] - size[1]) / size[0],
    )
    blunt = rng.choice([1, 1, 1 - point])
    tab = np.array([[point - 1, -1], [blunt, -1], [1, 0], [blunt, 1], [point - 1, 1], [-1, 0]])
    image = Image.fromarray(page.pixels)
    draw, grown = ImageDraw.Draw(image), size / 2 + width / (1 + (kind == "table"))
    for index, middle in enumerate(middles):
        left, top, right, bottom = np.rint([*(middle - grown), *(middle + grown - 1)]).tolist()
        if kind == "divider":
            for axis in (0, 1):
                if middle[axis] > middles[:, axis].min() + 1:
                    end = (left + width - 1, bottom) if axis == 0 else (right, top + width - 1)
                    draw.rectangle((np.add((left, top, *end), width // 2)).tolist(), ink)
        elif not (is_gap_drawn if index == gap else kind):
            continue
        elif shape == "outline":
            draw.polygon((middle + tab * grown).ravel().tolist(), fill, ink, width)
        elif kind == "white":
            draw.rectangle((left + width, top + width, right - width, bottom - width), 255)
        else:
            draw.rounded_rectangle((left, top, right, bottom), radius, fill, ink, width)
    page.pixels = np.array(image)


def _draw_gap(page: Page, middle: np.ndarray, size: np.ndarray, rng: Generator) -> None:
    luck, pale = rng.random(), rng.choice([0, 0, 0.3, 0.55, 0.75])
    if luck < 0.06:
        page.box(middle, size * rng.choice([1, 0.85]), fill=int(rng.choice([0, 150, 200, 230])))
    if 0.04 < luck < 0.7:
        mark = np.rot90(_lettering("?", page.font), int(rng.integers(4) * (rng.random() < 0.1)))
        scale = size[1] * rng.uniform(0.15, 0.9) / 48
        mark = cv2.blur(np.ascontiguousarray(mark), (max(round(1 / scale), 1),) * 2)
        page.stamp(mark, middle, np.array(mark.shape[::-1]) * scale, pale)


def _draw_labels(page: Page, block: Block, height: float, rng: Generator) -> None:
    """Labels stand under the cells, over them, at their left, or in a corner."""
    spots = [(0, 1), (0, 1), (0, 1), (0, -1), (-1, -0.8), (-0.8, -1), (-0.72, -0.78), (0, 0.8)]
    spot = np.array(spots[rng.integers(6 * (block.lines in ("table", "divider")), 8)])
    offset = spot * block.size / 2 + np.trunc(spot) * height * rng.uniform(0.45, 0.7)
    first, form = ord(rng.choice([*"1Aa"])), rng.choice(["{}", "{}", "{}", "({})", "{}."])
    height *= rng.uniform(0.6, 1)
    for index, middle in enumerate(block.middles):
        page.write(form.format(chr(first + index % 9)), middle + offset, height)
