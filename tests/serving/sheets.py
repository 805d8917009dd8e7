"""Draws puzzles as sheets of several styles, and measures how well they were cut."""

import io
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from serving.formats.puzzle import Puzzle
from serving.plot import save_plot
from serving.scorer import Result
from tests import helpers

panels = cache(helpers.panels)


def encoded(image, kind="PNG", scale=1, **options):
    if scale != 1:
        size = (round(image.width * scale), round(image.height * scale))
        image = image.resize(size, Image.Resampling.LANCZOS)
    file = io.BytesIO()
    image.save(file, kind, **{"quality": 85, "compress_level": 1, "method": 0, **options})
    return file.getvalue()


def ruled(tiles, inset=0, letters=False, gap=255):
    """RAVEN's own sheet, whose dividers cover the panels' edges. Cells may be larger."""
    cell = 160 + 2 * inset
    sheet = Image.new("L", (4 * cell, 5 * cell + 20), 255)
    draw, left, top = ImageDraw.Draw(sheet), cell // 2, 3 * cell + 20
    for k, tile in enumerate([*tiles[:8], np.full((160, 160), gap, np.uint8)]):
        sheet.paste(Image.fromarray(tile), (left + k % 3 * cell + inset, k // 3 * cell + inset))
    for k, tile in enumerate(tiles[8:]):
        x, y = k % 4 * cell + inset, top + k // 4 * cell + inset
        sheet.paste(Image.fromarray(tile), (x, y))
        if letters:
            place = (x, y - 2) if inset else (x + 24, y + 16)
            draw.text(place, "ABCDEFGH"[k], 0, ImageFont.load_default(16), anchor="ls")
    for at in (int(0.33 * 3 * cell), int(0.67 * 3 * cell)):
        draw.rectangle((left, at - 1, left + 3 * cell - 1, at), 0)
        draw.rectangle((left + at - 1, 0, left + at, 3 * cell - 1), 0)
    draw.rectangle((0, top + cell - 1, sheet.width, top + cell), 0)
    for at in (cell, 2 * cell, 3 * cell):
        draw.rectangle((at - 1, top, at, sheet.height), 0)
    return sheet


def lettered(tiles):
    return ruled(tiles, inset=30, letters=True)


def plotted(tiles, copies=1):
    """What `score --plot` draws."""
    count = len(tiles) - 8
    shares = np.arange(1, count + 1, dtype=np.float32) ** 4
    scored = Puzzle(tiles[:8], tiles[8:], "puzzle.npz"), Result(count - 1, shares / shares.sum(), 0)
    file = io.BytesIO()
    file.name = "plot.bmp"
    save_plot(file, [scored] * copies)
    return Image.open(file)


def boxed(tiles, page=255, frame=2, step=176, beside=False):
    """Panels at a fixed step, with no last cell. At a step of 162 they share their frames."""
    sheet = Image.new("L", (1340, 600) if beside else (780, 1020), page)
    x, y = (600, 120) if beside else (30, 620)
    places = [(30 + k % 3 * step, 40 + k // 3 * step) for k in range(8)]
    places += [(x + k % 4 * step, y + k // 4 * step) for k in range(8)]
    for tile, (x, y) in zip(tiles, places, strict=True):
        sheet.paste(ImageOps.expand(Image.fromarray(tile), frame), (x - frame, y - frame))
    return sheet


def halves(sheet, at=590):
    """The context and the candidates as pictures of their own."""
    return sheet.crop((0, 0, sheet.width, at)), sheet.crop((0, at, *sheet.size))


def misplacement(found, tiles):
    """The furthest that an edge of any panel is off, in pixels, by a fit of shift and zoom."""
    assert found.shape == tiles.shape
    worst, ramp = 0, np.linspace(-1, 1, 40)[1:-1]
    for pair in zip(found, tiles, strict=True):
        one, other = (tile.reshape(40, 4, 40, 4).mean((1, 3))[1:-1, 1:-1] for tile in pair)
        dy, dx = np.gradient((one + other) / 2, 4)
        terms = np.stack([dy, dy * ramp[:, None], dx, dx * ramp]).reshape(4, -1)
        # The damping holds still what a nearly blank panel leaves open.
        fit = np.linalg.solve(terms @ terms.T + 500 * np.eye(4), terms @ (one - other).ravel())
        assert abs((one - other).ravel() - fit @ terms).mean() < 6
        worst = max(worst, abs(fit).reshape(2, 2).sum(axis=1).max())
    return worst
