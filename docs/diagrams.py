"""`python -m docs.diagrams` draws how a solver works, and the architecture.

Every number in the solver's picture is what the shipped `pgm` computes for the puzzle shown.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.patches import FancyBboxPatch, Rectangle

from keras_relational.models.slots.families import PGM
from serving import Scorer, model_folder
from training.data.pgm import PgmGenerator, draw

DOCS = Path(__file__).parent
BLUE, ORANGE, GREY, INK = "#0969da", "#bc4c00", "#6e7781", "#1f2328"
#: The solver's example: its one rule, its index among the test puzzles, and the panel enlarged.
ATTRIBUTE, RELATION, INDEX, ENLARGED = "shape size", "progression", 7, 2
LETTERS = "ABCDEFGH"


def _stage(part: SubFigure, title: str, text: str) -> None:
    part.text(0.04, 0.97, title, size=13, weight="bold", color=INK, va="top")
    part.text(0.04, 0.90, text, size=10, color=INK, va="top")


def _cells(part: SubFigure, rows: int, columns: int, **margins: float) -> list[Axes]:
    space = {"left": 0.05, "right": 0.95, "top": 0.76, "bottom": 0.06, **margins}
    cells = list(part.subplots(rows, columns, squeeze=False, gridspec_kw=space).ravel())
    for cell in cells:
        cell.set(xticks=[], yticks=[])
    return cells


def _show_panel(cell: Axes, panel: np.ndarray) -> None:
    cell.imshow(panel, cmap="gray", vmin=0, vmax=255)


def _show_gap(cell: Axes) -> None:
    cell.text(0.5, 0.5, "?", size=20, color=GREY, ha="center", va="center")
    cell.axis("off")


def _show_chances(
    cell: Axes, chances: np.ndarray, rows: Sequence[str], columns: Sequence[str], colours: str
) -> None:
    cell.imshow(chances, cmap=colours, vmin=0, vmax=1.2, aspect="auto")
    cell.set_yticks(range(len(rows)), rows, size=9)
    cell.set_xticks(range(len(columns)), columns, size=9)
    cell.tick_params(length=0)
    for (row, column), chance in np.ndenumerate(chances):
        colour = "white" if chance > 0.6 else GREY
        cell.text(
            column, row, f"{100 * chance:.0f}", size=8, color=colour, ha="center", va="center"
        )


def _value_sets(panels: np.ndarray) -> np.ndarray:
    """Returns `(8, attributes, values)`: the chance that a context panel shows each value."""
    model = keras.saving.load_model(model_folder.find("pgm") / "model.keras")
    front_half = keras.Model(model.input, model.get_layer("sets").output)
    sets = front_half({"context": panels[None, :8], "candidates": panels[None, 8:]})
    reach = model.get_layer("sets").reach
    return np.asarray(sets)[0, :8, :, reach:-reach]


def draw_solver() -> Figure:
    generator = PgmGenerator(most_rules=1, distractors=("shape position", "shape type"))
    scene = generator.scene("test", INDEX, rule=f"{ATTRIBUTE} {RELATION}")
    panels = draw(scene.shapes, scene.lines)
    result = Scorer.load("pgm").score(panels[:8], panels[8:])
    attributes = PGM.attributes[0]

    figure = Figure(figsize=(12, 8.4))
    puzzle, windows, values, rules, breaks, answer = figure.subfigures(2, 3, squeeze=False).ravel()

    _stage(puzzle, "1. The context", "Eight panels and a gap. The eight\ncandidates are in step 6.")
    *cells, gap = _cells(puzzle, 3, 3, left=0.13, right=0.87, wspace=0.08, hspace=0.08)
    for cell, panel in zip(cells, panels[:8], strict=True):
        _show_panel(cell, panel)
    _show_gap(gap)

    _stage(
        windows,
        "2. Find the objects",
        "One small network looks through a fixed\nwindow at each slot of every panel.",
    )
    (cell,) = _cells(windows, 1, 1)
    _show_panel(cell, panels[ENLARGED])
    for row, column, width in PGM.windows:
        corner = (column - width / 2, row - width / 2)
        cell.add_patch(Rectangle(corner, width, width, fill=False, color=BLUE, linewidth=1))

    _stage(
        values,
        "3. List each panel's values",
        f"For every attribute. Here: which\n{ATTRIBUTE} each context panel shows.",
    )
    *cells, gap = _cells(values, 3, 3, wspace=0.12, hspace=0.45)
    sizes = _value_sets(panels)[:, attributes.index(ATTRIBUTE), :10]
    for cell, chances in zip(cells, sizes, strict=True):
        cell.bar(range(1, 11), chances, color=BLUE)
        cell.set_ylim(0, 1.1)
        cell.set_xticks([1, 4, 7, 10], ["1", "4", "7", "10"], size=8)
    _show_gap(gap)

    _stage(
        rules,
        "4. Compare, to find the rules",
        f"One comparator gives each rule's chance, in %.\nIt finds {result.explanation.rules[0]}.",
    )
    (cell,) = _cells(rules, 1, 1, left=0.29, bottom=0.1)
    either_direction = result.outputs["rule_probabilities"].sum(axis=0).clip(max=1)
    relations = ["progres-\nsion", "XOR", "OR", "AND", "union"]
    _show_chances(cell, either_direction, attributes, relations, "Blues")

    _stage(
        breaks,
        "5. Try each candidate in the gap",
        "Each on its own. The chance, in %, that\nit breaks an attribute's rule:",
    )
    (cell,) = _cells(breaks, 1, 1, left=0.29, bottom=0.1)
    _show_chances(cell, result.outputs["break_probabilities"].T, attributes, LETTERS, "Oranges")

    _stage(answer, "6. Answer", "A candidate's score is the chance\nthat it breaks no rule.")
    cells = _cells(answer, 2, 4, top=0.72, bottom=0.16, wspace=0.08, hspace=0.1)
    for index, cell in enumerate(cells):
        _show_panel(cell, panels[8 + index])
        colour = BLUE if index == result.answer else INK
        cell.set_xlabel(f"{LETTERS[index]}: {result.probabilities[index]:.0%}", color=colour)
        if index == result.answer:
            cell.spines[:].set(color=BLUE, linewidth=3)
    return figure


def _package(sheet: Axes, name: str, job: str, left: float, bottom: float, width: float) -> None:
    frame = FancyBboxPatch((left, bottom), width, 17, "round,pad=0.6", fc="#f6f8fa", ec=GREY)
    sheet.add_patch(frame)
    sheet.text(left + 1, bottom + 15.1, name, size=13, weight="bold", family="monospace", color=INK)
    sheet.text(left + 1, bottom + 12.6, job, size=10, color=INK)


def _part(sheet: Axes, name: str, job: str, left: float, bottom: float) -> None:
    sheet.add_patch(FancyBboxPatch((left, bottom), 14, 10, "round,pad=0.3", fc="white", ec=BLUE))
    middle: dict[str, Any] = {"ha": "center", "va": "center"}
    sheet.text(left + 7, bottom + 8.2, name, size=11, family="monospace", color=BLUE, **middle)
    sheet.text(left + 7, bottom + 3.7, job, size=9.5, color=INK, **middle)


def _arrow(sheet: Axes, start: tuple[float, float], end: tuple[float, float], colour: str) -> None:
    style = {"arrowstyle": "-|>", "color": colour, "linewidth": 1.6, "shrinkA": 0, "shrinkB": 0}
    sheet.annotate("", end, start, arrowprops=style)


def draw_architecture() -> Figure:
    figure = Figure(figsize=(12, 5.6))
    sheet = figure.add_axes((0, 0, 1, 1), xlim=(0, 120), ylim=(0, 56))
    sheet.axis("off")

    _package(sheet, "training", "From puzzles to an exported model", 2, 36, 116)
    steps = {
        "commands": "turn flags and\nsettings into\na job",
        "data": "generates puzzles\nor reads files",
        "tasks": "join data, model\nand losses",
        "loop": "trains in lessons,\nas the curriculum\nmixes them",
        "runs": "keep checkpoints,\nlogs and results",
        "export": "writes and checks\nthe model folder",
    }
    for index, (name, job) in enumerate(steps.items()):
        left = 3.5 + 19.8 * index
        _part(sheet, name, job, left, 37.2)
        if index > 0:
            _arrow(sheet, (left - 5.3, 42.2), (left - 0.5, 42.2), BLUE)

    _package(sheet, "keras_relational", "The library, in Keras alone", 2, 2, 54)
    _part(sheet, "layers", "comparators,\nrelation networks,\nencoders", 3.5, 3.2)
    _part(sheet, "models", "solvers and the\npapers' baselines", 22, 3.2)
    _part(sheet, "analysis", "measures and plots\nof extrapolation", 40.5, 3.2)

    _package(sheet, "serving", "From a file to an answer, without TensorFlow", 64, 2, 54)
    _part(sheet, "formats", "reads puzzle files,\narchives and\npictures", 65.5, 3.2)
    _part(sheet, "scorer", "runs a model,\nexplains and warns", 84, 3.2)
    _part(sheet, "http", "the server\nand its page", 102.5, 3.2)
    for right_edge in (17.5, 36, 79.5, 98):
        _arrow(sheet, (right_edge + 0.5, 8.2), (right_edge + 4, 8.2), BLUE)

    for x, reason in ((20.4, "imports the\nmodels"), (79.8, "imports the\nfile readers")):
        _arrow(sheet, (x, 35.3), (x, 19.8), GREY)
        sheet.text(x + 1, 27.5, reason, size=10, color=GREY, va="center")
    folder = {"boxstyle": "round,pad=0.5", "fc": "#fff8f2", "ec": ORANGE}
    label = "a model folder:\ncard, ONNX, SavedModel, Keras"
    sheet.text(103, 27.5, label, size=10, color=INK, ha="center", va="center", bbox=folder)
    _arrow(sheet, (109.5, 36.8), (109.5, 30), ORANGE)
    _arrow(sheet, (97.3, 25), (97.3, 13.7), ORANGE)
    return figure


def main() -> None:
    draw_solver().savefig(DOCS / "solver.png", dpi=100)
    draw_architecture().savefig(DOCS / "architecture.png", dpi=100)


if __name__ == "__main__":
    main()
