"""What happens to a puzzle on its way to us: screenshots, crops, scans and photos."""

import io
import math
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps

from benchmarks.sheet_styles import Box, Sheet
from serving.formats import Grid, Puzzle
from serving.formats.pictures.picture_sets import parse_pictures

_WORDS = "Which figure completes the pattern? Choose one answer below, then go on to question 12."


class Upload(NamedTuple):
    """Files, how many of them are the context, and a stated grid."""

    files: list[bytes]
    context: int | None = None
    grid: Grid | None = None

    def read(self) -> Puzzle:
        return parse_pictures([("file", x) for x in self.files], "upload", self.grid, self.context)


def clean(sheet: Sheet, panels: np.ndarray, rng: Generator) -> Upload:
    return Upload([_saved(_scaled(sheet.image, rng.choice([1, rng.uniform(0.7, 1.5)])), rng)])


def screenshot(sheet: Sheet, panels: np.ndarray, rng: Generator) -> Upload:
    """A browser window in a light or a dark theme, with bars, buttons and text round the puzzle."""
    paper, ink = [(255, 20), (242, 30), (28, 225), (50, 240)][rng.integers(4)]
    page = Image.new("L", (1920, 1080), paper)
    draw, font = ImageDraw.Draw(page), ImageFont.load_default(int(rng.integers(14, 24)))
    draw.rectangle((0, 0, 1920, 80), abs(paper - 30))
    draw.rounded_rectangle((140, 40, 1500, 70), 14, paper, ink)
    draw.rectangle((0, 1040, 1920, 1080), 35)
    draw.line((260, 80, 260, 1040), 128)
    for y in range(110, 1000, 45):
        draw.text((16, y), _WORDS[rng.integers(60) :][:18], ink, font)
    for y in range(120, 700, 150):
        draw.rectangle((1780, y, 1880, y + 100), int(rng.integers(256)), ink)
    scale = min(1440 / sheet.image.width, 860 / sheet.image.height) * rng.uniform(0.8, 1)
    image = _scaled(sheet.image, scale)
    left = int(rng.integers(290, 1750 - image.width))
    draw.text((left, 100), _WORDS, ink, font)
    page.paste(image, (left, 140))
    draw.rectangle((left, 146 + image.height, left + 130, 176 + image.height), 110)
    return Upload([_saved(page, rng)])


def trimmed(sheet: Sheet, panels: np.ndarray, rng: Generator) -> Upload:
    corners = np.array([sheet.matrix, sheet.candidates])
    whole = (*corners[:, :2].min(axis=0), *corners[:, 2:].max(axis=0))
    return Upload([_saved(_cropped(sheet.image, whole, rng), rng)])


def two_crops(sheet: Sheet, panels: np.ndarray, rng: Generator) -> Upload:
    halves = (_cropped(sheet.image, box, rng) for box in (sheet.matrix, sheet.candidates))
    return Upload([_saved(half, rng) for half in halves])


def stated(sheet: Sheet, panels: np.ndarray, rng: Generator) -> Upload:
    first, second = (_roughly(box, sheet.image, rng) for box in (sheet.matrix, sheet.candidates))
    count = len(panels) - sheet.context
    columns = math.ceil(count / sheet.rows)
    grid = Grid(first, second, sheet.rows, columns, count if count % columns else None)
    return Upload([_saved(sheet.image, rng)], grid=grid)


def loose_panels(sheet: Sheet, panels: np.ndarray, rng: Generator) -> Upload:
    """Panels as they were drawn, at any size, and perhaps with a frame along their edges."""
    scale, frame = rng.uniform(0.6, 1.6), int(rng.choice([0, 0, 1, 3]))
    images = (ImageOps.expand(Image.fromarray(panel), frame) for panel in panels)
    return Upload([_saved(_scaled(image, scale), rng) for image in images], sheet.context)


def padded_panels(sheet: Sheet, panels: np.ndarray, rng: Generator) -> Upload:
    """Panels with a margin of 8 to 40 pixels, and perhaps letters, frames or grey paper."""
    padding, scale = int(rng.integers(8, 41)), rng.choice([1, rng.uniform(0.8, 1.6)])
    lettered, framed, grey = rng.random(3) < (0.5 * (padding > 22), 0.25, 0.25)
    files = []
    for index, panel in enumerate(panels):
        image = ImageOps.expand(Image.fromarray(panel), padding, 255)
        if lettered and index >= sheet.context:
            letter, font = "ABCDEFGH"[index - sheet.context], ImageFont.load_default(16)
            ImageDraw.Draw(image).text((10, 4), letter, 0, font)
        image = ImageOps.expand(image, 2 * int(framed), 0)
        files.append(_saved(_scaled(image.point(lambda x: x * (0.94 if grey else 1)), scale), rng))
    return Upload(files, sheet.context)


def cropped_panels(sheet: Sheet, panels: np.ndarray, rng: Generator) -> Upload:
    """Each panel cropped by hand, with or without what the crop caught of its frame."""
    frame = 2 * int(rng.integers(2))
    pages = (
        ImageOps.expand(ImageOps.expand(Image.fromarray(x), frame), 10 - frame, 255) for x in panels
    )
    crops = (_cropped(page, (10, 10, 170, 170), rng) for page in pages)
    return Upload([_saved(crop, rng) for crop in crops], sheet.context)


def matrix_and_panels(sheet: Sheet, panels: np.ndarray, rng: Generator) -> Upload:
    images = [
        _cropped(sheet.image, sheet.matrix, rng),
        *map(Image.fromarray, panels[sheet.context :]),
    ]
    return Upload([_saved(image, rng) for image in images])


def scan(sheet: Sheet, panels: np.ndarray, rng: Generator, most: float = 3) -> Upload:
    page = _scaled(ImageOps.expand(sheet.image, 60, 255), rng.uniform(1, 1.8))
    page = page.rotate(rng.uniform(-most, most), Image.Resampling.BICUBIC, True, fillcolor=255)
    return Upload([_captured(page, rng.uniform(0.92, 1), 2, rng)])


def crooked_scan(sheet: Sheet, panels: np.ndarray, rng: Generator) -> Upload:
    return scan(sheet, panels, rng, most=10)


def photo(sheet: Sheet, panels: np.ndarray, rng: Generator) -> Upload:
    """Paper on a table: turned by up to 6 degrees, seen at a slant, and lit from one side."""
    paper = np.asarray(ImageOps.expand(sheet.image, 70, 255))
    size = np.array(paper.shape[::-1])
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * size
    turn, scale = np.radians(rng.uniform(-6, 6)), rng.uniform(1, 1.5)
    turning = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])
    seen = scale * (corners + rng.uniform(-0.04, 0.04, (4, 2)) * size) @ turning
    seen += 80 - seen.min(axis=0)
    slant = cv2.getPerspectiveTransform(corners.astype(np.float32), seen.astype(np.float32))
    width, height = (seen.max(axis=0) + 80).astype(int).tolist()
    table = int(rng.integers(40, 170))
    view = cv2.warpPerspective(paper, slant, (width, height), borderValue=table)
    light = cv2.resize(rng.uniform(0.62, 0.98, (2, 3)).astype(np.float32), (width, height))
    return Upload([_captured(Image.fromarray(view), light, 4, rng)])


DISTORTIONS: dict[str, Callable[[Sheet, np.ndarray, Generator], Upload]] = {
    distort.__name__: distort
    for distort in (
        *(clean, screenshot, trimmed, two_crops, stated),
        *(padded_panels, cropped_panels, matrix_and_panels, scan, crooked_scan, photo),
        loose_panels,
    )
}


def _roughly(box: Box, image: Image.Image, rng: Generator) -> Box:
    """Moves each edge by up to 6 pixels."""
    return tuple((box + rng.integers(-6, 7, 4)).clip(0, image.size * 2).tolist())


def _cropped(image: Image.Image, box: Box, rng: Generator) -> Image.Image:
    return image.crop(_roughly(box, image, rng))


def _scaled(image: Image.Image, scale: float) -> Image.Image:
    size = (round(image.width * scale), round(image.height * scale))
    return image.resize(size, Image.Resampling.LANCZOS)


def _captured(image: Image.Image, light: np.ndarray | float, noise: float, rng: Generator) -> bytes:
    blurred = np.asarray(image.filter(ImageFilter.GaussianBlur(rng.uniform(0.4, 1))), np.float32)
    pixels = blurred * light + noise * rng.standard_normal(blurred.shape, np.float32)
    return _saved(Image.fromarray(pixels.clip(0, 255).astype(np.uint8)), rng, ("JPEG",))


def _saved(image: Image.Image, rng: Generator, kinds: tuple[str, ...] = ("PNG", "JPEG")) -> bytes:
    file = io.BytesIO()
    image.save(file, rng.choice(kinds), quality=int(rng.integers(75, 95)), compress_level=1)
    return file.getvalue()
