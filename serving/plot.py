"""Draws puzzles as sheets: with the scores and the reasons, or with their labels."""

import math
import textwrap
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from serving.common.errors import UserError, printable
from serving.formats.fitting import fit_panels
from serving.formats.puzzle import PANEL_SIDE, Puzzle, letter_of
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
    sheets = [draw_sheet(puzzle, result) for puzzle, result in scored]
    across, height = min(len(sheets), 4), max(sheet.height for sheet in sheets)
    pitch = _WIDTH + 2 * _GAP
    size = (across * pitch - 2 * _GAP, math.ceil(len(sheets) / across) * height)
    page = Image.new("RGB", size, "white")
    for index, sheet in enumerate(sheets):
        page.paste(sheet, (index % across * pitch, index // across * height))
    page.save(path)


def draw_sheet(puzzle: Puzzle, result: Result | None) -> Image.Image:
    """Draws the headings, the matrix and then the candidates, each with its caption."""
    texts = _findings(puzzle, result) if result else _labels(puzzle)
    headings = [x for text in texts for x in textwrap.wrap(text, 84, subsequent_indent="    ")]
    panels = fit_panels(puzzle.panels, PANEL_SIDE, colour=puzzle.colours is not None)
    context, candidates = panels[: len(puzzle.context)], panels[len(puzzle.context) :]
    rows, columns = puzzle.matrix_shape
    matrix_left = (_WIDTH - columns * _STEP + _GAP) // 2
    matrix_top = _TITLE + _LINE * (len(headings) - 1)
    candidates_top = matrix_top + rows * _STEP + _GAP
    row_height = _STEP + _CAPTION
    if result and result.explanation:
        row_height += _REASON_LINES * _REASON_LINE
    height = candidates_top + math.ceil(len(candidates) / _COLUMNS) * row_height
    sheet = Image.new("RGB", (_WIDTH, height), "white")
    draw = ImageDraw.Draw(sheet)

    name = printable(puzzle.source)
    draw.text((_GAP, 10), name if len(name) <= 70 else f"...{name[-67:]}", _INK, _font(16))
    for line, text in enumerate(headings):
        color = _WARNING if text.startswith("warning") else _INK if line else _CHOSEN
        draw.text((_GAP, 34 + _LINE * line), text, color, _font(16))
    for cell, panel in enumerate([*context[: puzzle.gap_cell], None, *context[puzzle.gap_cell :]]):
        row, column = divmod(cell, columns)
        _place(sheet, panel, matrix_left + column * _STEP, matrix_top + row * _STEP)
    for index, panel in enumerate(candidates):
        row, column = divmod(index, _COLUMNS)
        x, y = _GAP + column * _STEP, candidates_top + row * row_height
        chosen = bool(index == (result or puzzle).answer)
        _place(sheet, panel, x, y, chosen)
        if result is None:
            _name(draw, puzzle, index, ": the answer" * chosen, x, y + PANEL_SIDE + 8)
        else:
            _caption(draw, puzzle, result, index, x, y + PANEL_SIDE + 8)
    return sheet


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def _place(
    sheet: Image.Image, panel: np.ndarray | None, x: int, y: int, chosen: bool = False
) -> None:
    """Draws a framed panel, or the gap, with its top left corner at `x` and `y`."""
    draw, edge = ImageDraw.Draw(sheet), 4 if chosen else 1
    box = (x - edge, y - edge, x + PANEL_SIDE + edge - 1, y + PANEL_SIDE + edge - 1)
    draw.rectangle(box, outline=_CHOSEN if chosen else _FRAME, width=edge)
    if panel is None:
        draw.text((x + PANEL_SIDE / 2, y + PANEL_SIDE / 2), "?", _FRAME, _font(64), anchor="mm")
    else:
        sheet.paste(Image.fromarray(panel), (x, y))


def _name(draw: ImageDraw.ImageDraw, puzzle: Puzzle, index: int, rest: str, x: int, y: int) -> None:
    """Writes a candidate's name and then `rest`, small and short enough for the panel's width."""
    names = puzzle.candidate_names
    name = printable(names[index]).replace(", column ", ", col ") if names else letter_of(index)
    if puzzle.candidate_files:
        name = Path(name).stem
    text = (name if len(name) <= 14 else f"...{name[-11:]}") + rest
    size = next((x for x in range(16, 10, -1) if _font(x).getlength(text) < _STEP - 6), 10)
    draw.text((x, y), text, _INK, _font(size))


def _caption(
    draw: ImageDraw.ImageDraw, puzzle: Puzzle, result: Result, index: int, x: int, y: int
) -> None:
    """Draws a candidate's probability as a bar and in figures, and what it breaks."""
    text, probability = "", float(result.probabilities[index])
    if not math.isnan(probability):  # A file of predictions gives none.
        text += f": {probability:.1%}"
        draw.rectangle((x, y, x + PANEL_SIDE - 1, y + 9), _TRACK)
        if length := round(probability * PANEL_SIDE):
            color = _CHOSEN if index == result.answer else _FRAME
            draw.rectangle((x, y, x + length - 1, y + 9), color)
    if index == puzzle.answer:
        text += " (labelled)"
    _name(draw, puzzle, index, text, x, y + 13)
    if result.explanation and (reason := result.explanation.objection(index)):
        lines = textwrap.wrap(reason, 24, max_lines=_REASON_LINES, placeholder=" ...")
        for line, part in enumerate(lines):
            draw.text((x, y + 34 + _REASON_LINE * line), part, _INK, _font(14))


def _findings(puzzle: Puzzle, result: Result) -> list[str]:
    rules = result.explanation.rule_lines() if result.explanation else []
    return [verdict(puzzle, result), *(f"warning: {x}" for x in result.warnings), *rules]


def _labels(puzzle: Puzzle) -> list[str]:
    answer = "no answer given"
    if puzzle.answer is not None:
        answer = f"answer {candidate_name(puzzle, puzzle.answer)}"
    groups = {"rules": puzzle.rules}
    matrix = puzzle.labels.get("meta_matrix")
    if puzzle.family == "raven" and matrix is not None and matrix.ndim == 2 and matrix[4:].any():
        parts = {"first component": matrix[:4], "second": matrix[4:8], "mesh": matrix[8:]}
        groups = {name: decode_raven_rules(rows) for name, rows in parts.items()}
    texts = (f"{name}: {', '.join(rules)}" for name, rules in groups.items() if rules)
    first = ", ".join(filter(None, [answer, puzzle.layout, puzzle.category]))
    return [printable(first), *texts]


def candidate_name(puzzle: Puzzle, index: int) -> str:
    """Returns a picture's name for it, or else `6 (G)`: its index, and its letter in a plot."""
    names = puzzle.candidate_names
    return printable(names[index]) if names else f"{index} ({letter_of(index)})"


def verdict(puzzle: Puzzle, result: Result) -> str:
    """Says in a few words what was chosen, and whether the file's label agrees."""
    answer, count = int(result.answer), len(puzzle.candidates)
    text = f"answer {candidate_name(puzzle, answer)}"
    if not math.isnan(probability := float(result.probabilities[answer])):
        text = f"{text} (" if puzzle.candidate_names else f"{text.removesuffix(')')}, "
        text += f"{probability:.1%})"
    if count != 8:  # A sheet that has lost a row of candidates still reads as a puzzle.
        text += f" among {count} candidates"
    if puzzle.answer is None:
        return text
    if puzzle.answer == answer:
        return f"{text}, right"
    return f"{text}, label is {candidate_name(puzzle, puzzle.answer)}"
