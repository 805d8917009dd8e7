"""`python -m docs.pictures` draws the page's examples and the manual's pictures of puzzles."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from playwright.sync_api import sync_playwright

from benchmarks.client import running
from serving import Scorer
from serving.formats import read_pictures
from serving.formats.puzzle import MATRIX_SHAPES, PANEL_SIDE
from serving.http.app import PAGE
from serving.plot import save_plot
from training.data.drawn.rich.generator import RichGenerator
from training.data.opening import open_source

#: The index of each example among the generator's test puzzles.
EXAMPLES = {"mixed": 283, "raven": 3, "pgm": 6}


def example_panels(family: str) -> np.ndarray:
    if family == "mixed":
        return np.concatenate(RichGenerator().scene("test", EXAMPLES[family]).draw(PANEL_SIDE))
    inputs = open_source(family).take("test", [EXAMPLES[family]]).inputs
    return np.concatenate([*inputs.values()], axis=1)[0]


def draw_gallery(path: Path) -> None:
    """Draws the first twelve rich test puzzles, three to a row."""
    step, page = 82, Image.new("L", (3 * 540 - 20, 4 * 270 - 20), 215)
    for index in range(12):
        scene = RichGenerator().scene("test", index)
        (context, candidates), (row, column) = scene.draw(80), divmod(index, 3)
        matrix = [*context, candidates[scene.answer]]
        wrong = np.delete(candidates, scene.answer, axis=0)
        for panels, across, left in ((matrix, MATRIX_SHAPES[len(context)][1], 2), (wrong, 3, 270)):
            for cell, panel in enumerate(panels):
                place = (
                    column * 540 + left + cell % across * step,
                    row * 270 + 2 + cell // across * step,
                )
                page.paste(Image.fromarray(panel), place)
    page.save(path, optimize=True)


def draw_example(family: str) -> Path:
    places = [(104 + k % 3 * 176, 16 + k // 3 * 176) for k in range(8)]
    places += [(16 + k % 4 * 176, 576 + k // 4 * 176) for k in range(8)]
    sheet = Image.new("L", (724, 932), 255)
    for panel, place in zip(example_panels(family), places, strict=True):
        sheet.paste(ImageOps.expand(Image.fromarray(panel), 2), place)
    sheet.save(path := PAGE / f"example-{family}.png", optimize=True)
    return path


def main() -> None:
    docs, paths = Path(__file__).parent, {family: draw_example(family) for family in EXAMPLES}
    draw_gallery(docs / "drawn.png")
    for family, solver, name in (("pgm", "pgm", "answer.png"), ("mixed", "general", "solved.png")):
        puzzle = replace(read_pictures(paths[family]), source=paths[family].name)
        save_plot(docs / name, [(puzzle, Scorer.load(solver).score_puzzle(puzzle))])
    with running() as server, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1150, "height": 700})
        page.goto(server.url)
        page.get_by_text("a drawn puzzle").click()
        page.wait_for_selector("#candidates img")
        page.evaluate("document.querySelector('#about').remove()")
        page.screenshot(path=docs / "page.png", full_page=True)


if __name__ == "__main__":
    main()
