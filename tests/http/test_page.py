"""The page in headless Chromium, over the shipped models. `make test-slow` installs a browser.

With `RPM_SCREENSHOTS` set to a folder, the tests leave pictures of what they saw there.
"""

import base64
import os
import re
import shutil
from pathlib import Path

import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from benchmarks.client import running
from serving import ShippedScorer
from serving.formats import read_pictures
from serving.formats.puzzle import letter_of
from serving.http.app import PAGE
from tests.helpers import environment, npz_bytes, pgm_bytes
from tests.http.models import flat_puzzle, write_matcher
from tests.serving.sheets import encoded

pytestmark = pytest.mark.slow
expect.set_options(timeout=30_000)

DESKTOP, PHONE = {"width": 1100, "height": 800}, {"width": 360, "height": 700}
SHEET = Image.open(PAGE / "example-raven.png").copy()
#: Where the example's panels lie.
MATRIX, CANDIDATES = (104, 16, 620, 532), (16, 576, 708, 916)
SEND = """([type, name, base64]) => {
    const data = new DataTransfer();
    data.items.add(new File([Uint8Array.from(atob(base64), (x) => x.charCodeAt(0))], name));
    document.body.dispatchEvent(type === "drop"
        ? new DragEvent(type, { dataTransfer: data, bubbles: true })
        : new ClipboardEvent(type, { clipboardData: data, bubbles: true }));
}"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture(scope="module")
def shipped():
    with running(env=environment()) as server:
        yield server


@pytest.fixture(scope="module")
def solved():
    scorer = ShippedScorer(threads=1)
    return {
        x: scorer.score(read_pictures(PAGE / f"example-{x}.png")) for x in ("mixed", "raven", "pgm")
    }


@pytest.fixture
def visit(browser):
    """Fails a test whose page throws, overflows, or asks for anything from another server."""
    pages, errors, foreign = [], [], []

    def open_page(server, viewport=DESKTOP):
        page = browser.new_page(viewport=viewport, has_touch=viewport is PHONE)
        own = (server.url, "data:", "blob:")
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda x: x.url.startswith(own) or foreign.append(x.url))
        page.goto(server.url)
        pages.append(page)
        return page

    yield open_page
    for page in pages:
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        page.close()
    assert not errors and not foreign


def look(page, name, full_page=True):
    if folder := os.environ.get("RPM_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"), full_page=full_page)


def give(page, name, data, by="drop"):
    page.evaluate(SEND, [by, name, base64.b64encode(data).decode()])


def expect_answer(page, result):
    expect(page.locator(".verdict strong")).to_have_text(f"Answer: {letter_of(result.answer)}")


def expect_problem(page, text):
    expect(page.locator(".problem")).to_contain_text(text)
    expect(page.locator(".problem")).to_be_in_viewport()
    expect(page.locator("#result")).to_be_hidden()


def refuse_once(page):
    """Whatever the reader can find, the next picture gets its refusal."""
    refusal = {"error": "sheet.png: found no grid; state the grid"}
    page.route("**/score?*", lambda route: route.fulfill(status=400, json=refusal), times=1)


def on_screen(page, x, y):
    shown = page.locator(".picture").bounding_box()
    scale = shown["width"] / SHEET.width
    return shown["x"] + x * scale, shown["y"] + y * scale


@pytest.mark.parametrize(
    "tabs, family, viewport", [(2, "mixed", DESKTOP), (3, "raven", DESKTOP), (4, "pgm", PHONE)]
)
def test_an_example_by_keyboard(visit, shipped, solved, tabs, family, viewport):
    page, result = visit(shipped, viewport), solved[family]
    expect(page.locator("#solvers")).to_contain_text("Right on 73.9% of 4,000 generated")
    expect(page.locator("#limits")).to_contain_text("heed the warnings")
    look(page, f"first-{family}")
    for key in [*["Tab"] * tabs, "Enter"]:
        page.keyboard.press(key)
    expect_answer(page, result)
    row, column = divmod(result.answer, 4)
    expect(page.get_by_role("status")).to_contain_text(
        f"{column + 1} from the left in row {row + 1}"
    )
    expect(page.locator(".verdict")).to_be_in_viewport()
    expect(page.locator("#rules li")).to_have_count(len(result.explanation.rule_lines()))
    expect(page.locator("#rejected li")).to_have_count(7)
    look(page, f"answer-{family}")
    shares = "bars => bars.map(x => x.firstChild.offsetWidth / x.offsetWidth)"
    bars = page.locator(".bar").evaluate_all(shares)
    assert bars == pytest.approx(result.probabilities, abs=0.02)
    tops = page.locator("#candidates li").evaluate_all("x => x.map(x => x.offsetTop)")
    assert tops == [tops[0]] * 4 + [tops[4]] * 4, "the candidates keep the sheet's rows"
    chosen = page.locator("#candidates img").nth(result.answer).get_attribute("src")
    assert page.locator("#context img").last.get_attribute("src") == chosen
    expect(page.locator("polygon")).to_have_count(17)
    mark = page.locator("polygon.answer").bounding_box()
    middle = (mark["x"] + mark["width"] / 2, mark["y"] + mark["height"] / 2)
    assert middle == pytest.approx(on_screen(page, 98 + 176 * column, 658 + 176 * row), abs=4)


@pytest.mark.parametrize("viewport", [DESKTOP, PHONE], ids=["mouse", "touch"])
def test_boxes_are_drawn_on_a_refused_picture_and_do_not_carry_over(
    visit, shipped, solved, viewport
):
    page = visit(shipped, viewport)
    touch = page.context.new_cdp_session(page)

    def drag(start, end):
        start, end = on_screen(page, *start), on_screen(page, *end)
        if viewport is PHONE:
            for kind, points in [("Start", [start]), ("Move", [end]), ("End", [])]:
                fingers = [{"x": x, "y": y} for x, y in points]
                event = {"type": f"touch{kind}", "touchPoints": fingers}
                touch.send("Input.dispatchTouchEvent", event)
        else:
            page.mouse.move(*start)
            page.mouse.down()
            page.mouse.move(*end)
            page.mouse.up()

    refuse_once(page)
    give(page, "sheet.tiff", encoded(SHEET, "TIFF"))  # which a browser cannot show by itself
    expect_problem(page, "found no grid. Mark the matrix and the candidates below")
    look(page, f"refused-{viewport['width']}", full_page=False)
    page.locator(".picture").scroll_into_view_if_needed()
    drag(MATRIX[:2], MATRIX[2:])
    expect(page.locator("#box-help")).to_contain_text("Drag a box around the candidates")
    drag(CANDIDATES[:2], (500, 800))
    drag((500, 800), CANDIDATES[2:])  # by its corner
    page.locator(".box.matrix").focus()
    for key in ("ArrowRight", "Shift+ArrowDown"):
        page.keyboard.press(key)
    look(page, f"boxes-{viewport['width']}")
    with page.expect_request("**/score?*"):
        page.evaluate("""() => {
            const append = FormData.prototype.append;
            FormData.prototype.append = function (key, value) {
                (window.sent ??= {})[key] = value;
                append.call(this, key, value);
            };
        }""")
        page.keyboard.press("Enter")
    numbers = list(map(int, re.findall("[0-9]+", page.evaluate("sent.grid"))))
    assert numbers[:8] == pytest.approx([109, 16, 625, 537, *CANDIDATES], abs=2)
    assert numbers[8:] == [2, 4, 8, 3, 3]
    expect_answer(page, solved["raven"])
    expect(page.get_by_role("status")).to_contain_text("within the boxes that you drew")

    page.get_by_label("Solver").select_option("pgm")
    expect(page.locator(".verdict strong")).to_contain_text("Not sure. Best guess")
    expect(page.locator(".warning").first).to_contain_text("PGM")
    look(page, f"unsure-{viewport['width']}")
    give(page, "next.png", encoded(SHEET))
    expect_answer(page, solved["raven"])
    assert page.evaluate("[sent.grid, sent.model]") == ["", ""]
    page.get_by_text("Adjust the boxes").click()
    label = page.locator(".box.candidates").get_attribute("aria-label")
    assert list(map(int, re.findall("[0-9]+", label))) == pytest.approx(CANDIDATES, abs=4)


@pytest.mark.parametrize("by_button", [False, True])
def test_the_matrix_and_the_candidates_are_pasted_in_turn(visit, shipped, solved, by_button):
    page = visit(shipped)
    give(page, "image.png", encoded(SHEET.crop((0, 0, 724, 554))), by="paste")
    expect_problem(page, "drop or paste the candidates next")
    if by_button:
        page.get_by_text("This is only the matrix: add").click()
        expect(page.locator("#drop")).to_contain_text("choose the candidates")
    give(page, "image.png", encoded(SHEET.crop((0, 554, 724, 932))), by="paste")
    expect_answer(page, solved["raven"])
    expect(page.locator(".picture").last.locator("polygon.answer")).to_have_count(1)
    expect(page.get_by_text("Read together with")).to_have_count(int(not by_button))
    look(page, "pair")


def test_every_problem_is_in_view_on_a_phone_and_names_stay_text(visit, shipped):
    page, name = visit(shipped, PHONE), f"<img src=x onerror=alert(1)>{'W' * 150}.npz"
    give(page, name, pgm_bytes(2))
    expect(page.get_by_role("status")).to_contain_text(name)
    expect(page.get_by_role("status")).to_contain_text("The file's own answer is C")
    give(page, name, b"broken")
    expect_problem(page, f"{name}: ")
    assert page.locator("img[src=x]").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    give(page, "empty.png", b"")
    expect_problem(page, "empty.png is empty")
    folder = {"items": [], "files": [str(PAGE)], "dragOperationsMask": 1}
    session = page.context.new_cdp_session(page)
    for kind in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": kind, "x": 99, "y": 99, "data": folder})
    expect_problem(page, "page is a folder")
    page.route("**/score?*", lambda route: route.abort(), times=1)
    give(page, "a.npz", pgm_bytes())
    expect_problem(page, "The server could not be reached")
    look(page, "problem", full_page=False)
    page.get_by_role("button", name="Try again").click()
    expect(page.locator(".verdict")).to_contain_text("a.npz")


def test_a_hung_request_ends_and_a_slow_example_overwrites_nothing(visit, shipped):
    page, held = visit(shipped), []
    page.clock.install()
    page.route("**/score?*", lambda route: held.append(route), times=1)
    with page.expect_request("**/score?*"):
        give(page, "a.npz", pgm_bytes())
    page.clock.fast_forward(91_000)
    expect_problem(page, "gave no answer in 90 seconds")
    page.route("**/example-raven.png", lambda route: held.append(route))
    with page.expect_event("requestfailed", lambda request: "example" in request.url):
        with page.expect_request("**/example-raven.png"):
            page.get_by_text("Try a RAVEN puzzle").click()
        give(page, "later.npz", pgm_bytes())
    expect(page.locator(".verdict")).to_contain_text("later.npz")


def test_a_token_is_asked_for_and_a_small_matrix_is_shown_as_it_is(visit, tmp_path):
    write_matcher(tmp_path / "own/1")
    with running("--models", tmp_path, "--token", "sesame", env=environment()) as server:
        page = visit(server, PHONE)
        expect(page.get_by_label("Token")).to_be_focused()
        expect(page.locator(".problem")).to_have_count(0)
        for token, cause in [("сезам", "only Latin letters"), ("sesam", "That token is wrong")]:
            page.get_by_label("Token").fill(token)
            page.keyboard.press("Enter")
            expect_problem(page, cause)
        look(page, "token", full_page=False)
        page.get_by_label("Token").fill("sesame")
        page.keyboard.press("Enter")
        expect(page.get_by_role("status")).to_contain_text("The token is right")
        expect(page.locator("#solvers")).to_contain_text("Its accuracy is not recorded")
        expect(page.get_by_text("Try a RAVEN puzzle")).to_be_hidden()
        inputs, _ = flat_puzzle(3, 5, (40, 40))
        inputs["candidates"][:] = 100
        data = npz_bytes(**{name: x[0] for name, x in inputs.items()})
        page.set_input_files("#files", {"name": "a.npz", "mimeType": "", "buffer": data})
        expect(page.locator(".verdict")).to_contain_text("20%, which is little better than chance")
        tops = page.locator("#context img").evaluate_all("x => x.map(x => x.offsetTop)")
        assert tops[0] == tops[1] < tops[2] == tops[3]
        look(page, "small")
