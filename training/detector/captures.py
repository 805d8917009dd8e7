"""Puts a sheet into the picture that the detector sees: on a screen, a scanner or a table."""

import cv2
import numpy as np
from numpy.random import Generator

from training.detector.sheets import Page, draw_sheet, words

#: The side of a training picture. It is drawn twice as large.
SIDE = 256
MOST_CELLS = 21


def captured(
    panels: np.ndarray, rng: Generator, is_table: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Returns uint8 `(SIDE, SIDE)`, and the cells of `draw_sheet` with rows of zeros after them."""
    drawn = 2 * SIDE
    longest = drawn * min(rng.uniform(0.5, 1.3), rng.uniform(0.9, 1.1))
    sheet, cells = draw_sheet(panels, rng, longest, is_table)
    size = np.array(sheet.shape[::-1])
    paper = int(np.median(sheet[0]))
    surround = int(rng.choice([paper, paper, 255, rng.uniform(200, 255), rng.uniform(15, 200)]))
    page = Page(np.full((drawn, drawn), surround, np.uint8), rng)
    if rng.random() < 0.45:
        _clutter(page, rng)
    move = np.eye(3)
    if rng.random() < 0.35:
        turn = rng.normal(0, 0.08)
        move[:2, :2] = [[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]]
        move[:2, :2] += rng.normal(0, 0.02, (2, 2))
        move[2, :2] = rng.normal(0, 0.07, 2) / size
    room = np.maximum(drawn - size, 0) / 2
    middle = drawn / 2 + rng.uniform(-room - 4, room + 4)
    move = _shift(middle) @ move @ _shift(-size / 2)
    if rng.random() < 0.03:  # There is no puzzle, but perhaps a pattern.
        tile = cv2.resize(panels[0], (int(rng.integers(8, 50)),) * 2, interpolation=cv2.INTER_AREA)
        tile[0], tile[:, 0] = (0, 0) if rng.random() < 0.5 else (255, 255)
        sheet, cells = np.tile(tile, (64, 64))[: size[1], : size[0]], cells[:0]
        sheet = sheet if rng.random() < 0.6 else np.full_like(sheet, paper)
    from_corner = _shift(np.full(2, -0.5)) @ move @ _shift(np.full(2, 0.5))
    cv2.warpPerspective(
        sheet, from_corner, (drawn, drawn), page.pixels, borderMode=cv2.BORDER_TRANSPARENT
    )
    found = np.zeros((MOST_CELLS, 6), np.float32)
    for row, cell in zip(found, cells, strict=False):
        arms = cell[:2] + cell[2:4] / 2 * np.array([[0, 0], [-1, 0], [0, -1], [1, 0], [0, 1]])
        arms = cv2.perspectiveTransform(arms[None], move)[0] / 2
        row[:] = *arms[0], *np.hypot(*(arms[3:] - arms[1:3]).T), *cell[4:]
    return cv2.resize(page.pixels, (SIDE, SIDE), interpolation=cv2.INTER_AREA), found


def worn(picture: np.ndarray, rng: Generator) -> np.ndarray:
    """Adds blur, uneven light and noise, which are new each time that a picture is used."""
    pixels: np.ndarray = picture.astype(np.float32)
    if rng.random() < 0.3:
        pixels = cv2.GaussianBlur(pixels, (3, 3), rng.uniform(0.3, 0.7))
    if rng.random() < 0.3:
        pixels = 255 - (255 - pixels) * rng.uniform(0.5, 1.3)
    if rng.random() < 0.35:
        light = rng.uniform(rng.uniform(0.45, 0.95), 1, (3, 3)).astype(np.float32)
        pixels *= cv2.resize(light, (SIDE, SIDE))
        pixels += rng.uniform(0, 2) * rng.standard_normal(pixels.shape, np.float32)
    return pixels.clip(0, 255).round()


def _clutter(page: Page, rng: Generator) -> None:
    """Bars, buttons, thumbnails and lines of text, as round a puzzle in a browser."""
    side, is_dark = len(page.pixels), page.pixels[0, 0] < 110
    page.pixels = 255 - page.pixels if is_dark else page.pixels
    for _ in range(rng.integers(2, 7)):
        middle, size = rng.uniform(0, side, 2), np.exp(rng.uniform(2.5, 5, 2))
        if (luck := rng.random()) < 0.25:
            size[rng.integers(2)] = 2 * side
        size = np.full(2, rng.uniform(25, 70)) if luck > 0.72 else size
        height, axis = rng.uniform(7, 22), int(luck < 0.6 or rng.random() < 0.6)
        for index in range(1 if luck < 0.25 else rng.integers(1, 7)):
            if 0.25 < luck < 0.6:
                page.write(words(rng, 48), middle + np.array([0, 1.6 * height * index]), height)
            else:
                place = middle + np.eye(2)[axis] * 1.4 * size * index
                page.box(place, size, fill=int(rng.integers(256)), outline=40)
    page.pixels = 255 - page.pixels if is_dark else page.pixels


def _shift(by: np.ndarray) -> np.ndarray:
    return np.array([[1, 0, by[0]], [0, 1, by[1]], [0, 0, 1]])
