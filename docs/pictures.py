"""`python -m docs.pictures` draws the page's examples and the manual's two pictures."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from playwright.sync_api import sync_playwright

from benchmarks.client import running
from serving import ShippedScorer
from serving.formats import read_pictures
from serving.http.app import PAGE
from serving.plot import save_plot
from training.data.generated import open_generated

#: The index of each example among the generator's test puzzles.
EXAMPLES = {"raven": 3, "pgm": 6}


def draw_example(family: str) -> Path:
    inputs = open_generated(family).take("test", [EXAMPLES[family]]).inputs
    places = [(104 + k % 3 * 176, 16 + k // 3 * 176) for k in range(8)]
    places += [(16 + k % 4 * 176, 576 + k // 4 * 176) for k in range(8)]
    sheet = Image.new("L", (724, 932), 255)
    for panel, place in zip(np.concatenate([*inputs.values()], axis=1)[0], places, strict=True):
        sheet.paste(ImageOps.expand(Image.fromarray(panel), 2), place)
    sheet.save(path := PAGE / f"example-{family}.png", optimize=True)
    return path


def main() -> None:
    docs, paths = Path(__file__).parent, {family: draw_example(family) for family in EXAMPLES}
    puzzle = replace(read_pictures(paths["pgm"]), source=paths["pgm"].name)
    save_plot(docs / "answer.png", [(puzzle, ShippedScorer().score(puzzle))])
    with running() as server, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1060, "height": 700})
        page.goto(server.url)
        page.get_by_text("a RAVEN puzzle").click()
        page.wait_for_selector("#candidates img")
        page.screenshot(path=docs / "page.png", full_page=True)


if __name__ == "__main__":
    main()
