"""Draws puzzles as sheets: with the scores and the reasons, or with their labels."""

import math
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from serving.common.errors import UserError, printable
from serving.formats.puzzle import PANEL_SIDE, Puzzle
from serving.formats.rules import decode_raven_rules
from serving.scorer import Result

_GAP, _TITLE, _LINE, _CAPTION, _COLUMNS = 16, 64, 22, 40, 4
_STEP = PANEL_SIDE + _GAP
_WIDTH = _COLUMNS * _STEP + _GAP
_INK, _FRAME, _TRACK, _CHOSEN = "#1f2328", "#8c959f", "#e6e9ec", "#0969da"
_WARNING = "#b3261e"
#: The lines under a candidate that name what it breaks.
_REASON_LINES, _REASON_LINE = 3, 17


def check_plot_path(path: Path) -> None:
    """Refuses a path that `save_plot` could not write, before any work is done."""
    if path.suffix.lower() not in (".png", ".jpg", ".jpeg", ".webp", ".pdf"):
        raise UserError(
            f"{path}: unknown picture format; end the name in .png, .jpg, .webp or .pdf"
        )
    if not path.parent.is_dir():
        raise UserError(f"{path}: the folder {path.parent} does not exist; create it first")


def save_plot(path: Path, scored: Sequence[tuple[Puzzle, Result | None]]) -> None:
    """Writes one picture of all the puzzles, four to a row. Unscored ones show their labels."""
    sheets = [_sheet(puzzle, result) for puzzle, result in scored]
    across, height = min(len(sheets), 4), max(sheet.height for sheet in sheets)
    pitch = _WIDTH + 2 * _GAP
    size = (across * pitch - 2 * _GAP, math.ceil(len(sheets) / across) * height)
    page = Image.new("RGB", size, "white")
    for index, sheet in enumerate(sheets):
        page.paste(sheet, (index % across * pitch, index // across * height))
    page.save(path)


def _sheet(puzzle: Puzzle, result: Result | None) -> Image.Image:
    headings = _findings(puzzle, result) if result else _labels(puzzle)
    broken = result.explanation.broken if result and result.explanation else ()
    caption = _CAPTION + _REASON_LINES * _REASON_LINE * bool(broken)
    title = _TITLE + _LINE * (len(headings) - 1)
    top = title + 3 * _STEP + _GAP
    rows = math.ceil(len(puzzle.candidates) / _COLUMNS)
    sheet = Image.new("RGB", (_WIDTH, top + rows * (_STEP + caption)), "white")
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
    for line, text in enumerate(headings):
        color = _WARNING if text.startswith("warning") else _INK if line else _CHOSEN
        draw.text((_GAP, 34 + _LINE * line), text, color, font)
    for cell, panel in enumerate([*puzzle.context, None]):
        place(panel, _GAP + _STEP // 2 + cell % 3 * _STEP, title + cell // 3 * _STEP)
    for index, panel in enumerate(puzzle.candidates):
        x = _GAP + index % _COLUMNS * _STEP
        y = top + index // _COLUMNS * (_STEP + caption)
        chosen = bool(index == (result or puzzle).answer)
        place(panel, x, y, chosen)
        y += PANEL_SIDE + 8
        if result is None:
            draw.text((x, y), f"{index}{': the answer' * chosen}", _INK, font)
            continue
        probability = result.probabilities[index]
        draw.rectangle((x, y, x + PANEL_SIDE - 1, y + 9), _TRACK)
        if length := round(float(probability) * PANEL_SIDE):
            draw.rectangle((x, y, x + length - 1, y + 9), _CHOSEN if chosen else _FRAME)
        label = " (labelled)" if index == puzzle.answer else ""
        draw.text((x, y + 13), f"{index}: {probability:.1%}{label}", _INK, font)
        if broken and broken[index]:
            text = f"breaks {', '.join(broken[index])}"
            for line, part in enumerate(
                textwrap.wrap(text, 24, max_lines=_REASON_LINES, placeholder=" ...")
            ):
                draw.text((x, y + 34 + _REASON_LINE * line), part, _INK, ImageFont.load_default(14))
    return sheet


def _findings(puzzle: Puzzle, result: Result) -> list[str]:
    rules = result.explanation.rule_lines() if result.explanation else []
    return [
        verdict(puzzle, result),
        *_wrapped([*(f"warning: {x}" for x in result.warnings), *rules]),
    ]


def _wrapped(texts: Iterable[str]) -> list[str]:
    return [line for text in texts for line in textwrap.wrap(text, 84, subsequent_indent="    ")]


def _labels(puzzle: Puzzle) -> list[str]:
    answer = "no answer given" if puzzle.answer is None else f"answer {puzzle.answer}"
    groups = {"rules": puzzle.rules}
    matrix = puzzle.labels.get("meta_matrix")
    if puzzle.family == "raven" and matrix is not None and matrix.ndim == 2 and matrix[4:].any():
        halves = {"first component": matrix[:4], "second": matrix[4:]}
        groups = {name: decode_raven_rules(rows) for name, rows in halves.items()}
    texts = (f"{name}: {', '.join(rules)}" for name, rules in groups.items() if rules)
    return [", ".join(filter(None, [answer, puzzle.layout])), *_wrapped(texts)]


def verdict(puzzle: Puzzle, result: Result) -> str:
    """Says in a few words what was chosen, and whether the file's label agrees."""
    # A sheet that has lost a row of candidates still reads as a puzzle.
    among = "" if (count := len(puzzle.candidates)) == 8 else f" among {count} candidates"
    text = f"answer {result.answer}{among} ({result.probabilities.max():.1%})"
    if puzzle.answer is None:
        return text
    return (
        f"{text}, right" if puzzle.answer == result.answer else f"{text}, label is {puzzle.answer}"
    )
