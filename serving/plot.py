"""Draws scored puzzles, with a bar under each candidate."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from serving.errors import UserError, printable
from serving.formats.puzzle import PANEL_SIDE, Puzzle
from serving.scorer import Result

_GAP, _TITLE, _CAPTION, _COLUMNS = 16, 64, 40, 4
_STEP = PANEL_SIDE + _GAP
_WIDTH = _COLUMNS * _STEP + _GAP
_INK, _FRAME, _TRACK, _CHOSEN = "#1f2328", "#8c959f", "#e6e9ec", "#0969da"


def check_plot_path(path: Path) -> None:
    """Refuses a path that `save_plot` could not write, before any work is done."""
    if path.suffix.lower() not in (".png", ".jpg", ".jpeg", ".webp", ".pdf"):
        raise UserError(
            f"{path}: unknown picture format; end the name in .png, .jpg, .webp or .pdf"
        )
    if not path.parent.is_dir():
        raise UserError(f"{path}: the folder {path.parent} does not exist; create it first")


def save_plot(path: Path, scored: Sequence[tuple[Puzzle, Result]]) -> None:
    """Writes one picture of all the puzzles, four to a row."""
    sheets = [_sheet(puzzle, result) for puzzle, result in scored]
    across, height = min(len(sheets), 4), max(sheet.height for sheet in sheets)
    pitch = _WIDTH + 2 * _GAP
    size = (across * pitch - 2 * _GAP, math.ceil(len(sheets) / across) * height)
    page = Image.new("RGB", size, "white")
    for index, sheet in enumerate(sheets):
        page.paste(sheet, (index % across * pitch, index // across * height))
    page.save(path)


def _sheet(puzzle: Puzzle, result: Result) -> Image.Image:
    top = _TITLE + 3 * _STEP + _GAP
    rows = math.ceil(len(puzzle.candidates) / _COLUMNS)
    sheet = Image.new("RGB", (_WIDTH, top + rows * (_STEP + _CAPTION)), "white")
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(16)

    def place(panel: np.ndarray | None, x: int, y: int, chosen: bool = False) -> None:
        edge = 4 if chosen else 1
        box = (x - edge, y - edge, x + PANEL_SIDE + edge - 1, y + PANEL_SIDE + edge - 1)
        draw.rectangle(box, outline=_CHOSEN if chosen else _FRAME, width=edge)
        if panel is None:
            middle = (x + PANEL_SIDE / 2, y + PANEL_SIDE / 2)
            draw.text(middle, "?", _FRAME, ImageFont.load_default(64), anchor="mm")
        else:
            sheet.paste(Image.fromarray(panel), (x, y))

    name = printable(puzzle.source)
    draw.text((_GAP, 10), name if len(name) <= 70 else f"...{name[-67:]}", _INK, font)
    draw.text((_GAP, 34), verdict(puzzle, result), _CHOSEN, font)
    for cell, panel in enumerate([*puzzle.context, None]):
        place(panel, _GAP + _STEP // 2 + cell % 3 * _STEP, _TITLE + cell // 3 * _STEP)
    for index, probability in enumerate(result.probabilities):
        x = _GAP + index % _COLUMNS * _STEP
        y = top + index // _COLUMNS * (_STEP + _CAPTION)
        chosen = bool(index == result.answer)
        place(puzzle.candidates[index], x, y, chosen)
        y += PANEL_SIDE + 8
        draw.rectangle((x, y, x + PANEL_SIDE - 1, y + 9), _TRACK)
        if length := round(float(probability) * PANEL_SIDE):
            draw.rectangle((x, y, x + length - 1, y + 9), _CHOSEN if chosen else _FRAME)
        label = " (labelled)" if index == puzzle.answer else ""
        draw.text((x, y + 13), f"{index}: {probability:.1%}{label}", _INK, font)
    return sheet


def verdict(puzzle: Puzzle, result: Result) -> str:
    """Says in a few words what was chosen, and whether the file's label agrees."""
    text = f"answer {result.answer} ({result.probabilities.max():.1%})"
    if puzzle.answer is None:
        return text
    return (
        f"{text}, right" if puzzle.answer == result.answer else f"{text}, label is {puzzle.answer}"
    )
