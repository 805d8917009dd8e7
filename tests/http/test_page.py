"""The page in headless Chromium, over the shipped models. `make test-slow` installs a browser.

With `RPM_SCREENSHOTS` set to a folder, the tests leave pictures of what they saw there.
"""

import re
import shutil

import numpy as np
import pytest
from PIL import Image, ImageOps
from playwright.sync_api import expect, sync_playwright

from benchmarks.client import running
from serving import Scorer
from serving.formats import read_pictures
from serving.formats.puzzle import letter_of
from serving.http.app import PAGE
from tests.helpers import environment, npz_bytes, pgm_bytes
from tests.http.models import flat_puzzle, write_matcher
from tests.http.proxy import proxy_for
from tests.http.visitor import DESKTOP, PHONE, Visitor
from tests.serving.sheets import encoded

pytestmark = pytest.mark.slow
expect.set_options(timeout=30_000)

IMAGE = Image.open(PAGE / "example-raven.png").copy()
#: Where the example's nine matrix cells and eight candidates lie.
CELLS = [(106 + k % 3 * 176, 18 + k // 3 * 176) for k in range(9)]
CELLS += [(18 + k % 4 * 176, 578 + k // 4 * 176) for k in range(8)]
BOXES = np.hstack([CELLS, np.add(CELLS, 160)])
SHEET, PGM = encoded(IMAGE), (PAGE / "example-pgm.png").read_bytes()
MATRIX, CANDIDATES = encoded(IMAGE.crop((0, 0, 724, 554))), encoded(IMAGE.crop((0, 554, 724, 932)))
LOOSE = {f"{k}.png": encoded(IMAGE.crop([*x])) for k, x in enumerate(np.delete(BOXES, 8, 0))}
OPTIONS = dict(list(LOOSE.items())[8:])
BLANK = encoded(Image.new("L", (400, 400), 255))
JARGON = re.compile(r"context|panel|\bside\b|\bgrid\b|#|\bmodel\b")
on_both = pytest.mark.parametrize("viewport", [DESKTOP, PHONE], ids=["mouse", "touch"])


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
    solvers = {"mixed": "general", "raven": "raven", "pgm": "pgm"}
    return {
        x: Scorer.load(name, threads=1).score_puzzle(read_pictures(PAGE / f"example-{x}.png"))
        for x, name in solvers.items()
    }


@pytest.fixture(scope="module")
def right(solved):
    return letter_of(solved["raven"].answer)


@pytest.fixture
def visit(browser, shipped):
    """Fails a test whose page throws, overflows, or asks for anything from another server."""
    pages, errors, foreign = [], [], []

    def open_page(viewport=DESKTOP, server=shipped):
        is_phone = viewport is PHONE
        page = browser.new_page(viewport=viewport, has_touch=is_phone, is_mobile=is_phone)
        own = (server.url, "data:", "blob:")
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda x: x.url.startswith(own) or foreign.append(x.url))
        page.goto(server.url)
        pages.append(page)
        return Visitor(page, is_phone), page

    yield open_page
    for page in pages:
        assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
        page.close()
    assert not errors and not foreign


def refuse_once(page):
    """Whatever the reader can find, the next picture gets its refusal."""
    refusal = {"error": "grid.png: found no grid of panels; state the grid", "unread": True}
    page.route("**/score?*", lambda route: route.fulfill(status=400, json=refusal), times=1)


def rectangles(page, selector):
    sides = (
        "x => x.map(x => x.getBoundingClientRect()).map(x => [x.left, x.top, x.right, x.bottom])"
    )
    return np.array(page.locator(selector).evaluate_all(sides)).reshape(-1, 4)


@pytest.mark.parametrize(
    "tabs, family, viewport", [(2, "mixed", DESKTOP), (3, "raven", DESKTOP), (4, "pgm", PHONE)]
)
def test_an_example_by_keyboard(visit, solved, tabs, family, viewport):
    (visitor, page), result = visit(viewport), solved[family]
    expect(page.locator("#solvers")).to_contain_text("Right on 73.9% of 4,000 generated")
    expect(page.locator("#limits")).to_contain_text("heed the warnings")
    visitor.look(f"first-{family}")
    visitor.press(*["Tab"] * tabs, "Enter")
    visitor.sees_answer(letter_of(result.answer))
    visitor.look(f"answer-{family}")
    row, column = divmod(result.answer, 4)
    expect(page.locator(".verdict")).to_contain_text(f"{column + 1} from the left in row {row + 1}")
    expect(page.locator(".verdict")).to_be_in_viewport()
    expect(page.locator("#title")).to_be_focused()
    shares = "bars => bars.map(x => x.firstChild.offsetWidth / x.offsetWidth)"
    bars = page.locator(".share").evaluate_all(shares)
    assert bars == pytest.approx(result.probabilities, abs=0.02)
    tops = rectangles(page, "#candidates li")[:, 1].tolist()
    assert tops == [tops[0]] * 4 + [tops[4]] * 4, "the candidates keep the sheet's rows"
    chosen = page.locator("#candidates img").nth(result.answer).get_attribute("src")
    assert page.locator("#matrix img").last.get_attribute("src") == chosen
    np.testing.assert_allclose(visitor.boxes(), BOXES, atol=4)
    np.testing.assert_allclose(visitor.boxes(".cell.answer")[0], BOXES[9 + result.answer], atol=4)
    expect(page.locator("#pictures")).to_have_text("")  # No tag lies over a candidate.
    expect(page.locator(".cell.answer")).to_have_css("background-color", "rgba(0, 0, 0, 0)")
    for rule in result.explanation.rules if result.explanation else ():
        expect(page.locator("#reasons")).to_contain_text(rule.attribute)


@on_both
def test_reasons_stand_by_the_matrix_and_mark_their_rows_or_columns(visit, viewport):
    visitor, page = visit(viewport)

    def answer_with(*directions):
        rules = [{"attribute": f"a{x}", "relation": "progression", **x} for x in directions]
        explanation = {"rules": rules, "broken": [["size"]] * 8} if rules else None

        def reply(route):
            route.fulfill(json={**route.fetch().json(), "explanation": explanation})

        page.route("**/score?*", reply, times=1)
        visitor.give({"a.npz": pgm_bytes(len(directions))})

    answer_with({"direction": "columns"})
    expect(page.locator("#reasons")).to_contain_text("Down each column")
    cells, bands = (rectangles(page, x) for x in ("#matrix img", ".band"))
    np.testing.assert_allclose(bands, np.hstack([cells[:3, :2], cells[6:, 2:]]), atol=9)
    for part in ("#matrix", "#reasons"):
        expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
    if viewport is DESKTOP:
        assert rectangles(page, "#reasons")[0, 1] == rectangles(page, "#matrix")[0, 1]
    expect(page.locator(".objection").first).to_have_text("wrong size")
    answer_with({"direction": "rows"}, {})
    expect(page.locator("#reasons h4")).to_have_text(["→ Along each row", "In the whole matrix"])
    cells, bands = (rectangles(page, x) for x in ("#matrix img", ".band"))
    np.testing.assert_allclose(bands, np.hstack([cells[::3, :2], cells[2::3, 2:]]), atol=9)
    answer_with()
    expect(page.locator("#reasons")).to_contain_text("gives no reasons")
    expect(page.locator(".band")).to_have_count(0)


def test_the_answer_comes_into_view_on_a_phone_though_the_page_was_still_short(visit):
    visitor, page = visit(PHONE)
    page.route("**/models", lambda route: None)
    page.reload()
    visitor.give({"a.npz": pgm_bytes(1)})
    expect(page.locator("#status")).to_have_text("Solving…")
    page.unroute("**/models")  # The held requests go on.
    expect(page.locator("#matrix")).to_be_in_viewport(ratio=0.99)


def test_uploads_are_kept_apart_and_solved_in_turn(visit, solved, right):
    (visitor, page), other = visit(), f"Answer {letter_of(solved['pgm'].answer)}"
    visitor.give({"matrix.png": MATRIX})
    visitor.sees_problem("A matrix was found, but no candidates")
    visitor.give({"options.png": CANDIDATES})
    visitor.sees_problem("no matrix")
    visitor.give({"1.png": SHEET, "2.png": BLANK, "10.png": PGM, "a.npz": pgm_bytes(2)})
    expect(page.locator("#puzzles li").last).to_contain_text(re.compile("Answer|Guess"))
    listed = ["Needs you", "Needs you", f"Answer {right}", "Needs you", other]
    listed.append(page.locator("#puzzles li").last.inner_text().removeprefix("6. "))
    visitor.sees_list(*listed)
    visitor.sees_answer(right)
    visitor.look("several")
    visitor.give({"again.png": MATRIX})
    expect(page.locator("#title")).to_have_text("Puzzle 1: matrix.png")
    visitor.click("Remove this puzzle")
    visitor.sees_list(*listed[1:])
    visitor.click("Undo removing puzzle 1")
    visitor.sees_list(*listed)
    assert len(visitor.boxes()) == 9


def test_a_whole_puzzle_is_set_apart_from_the_pictures_that_came_with_it(visit, right):
    visitor, page = visit()
    visitor.give({"1.png": MATRIX, "2.png": SHEET})
    visitor.sees_list("Needs you", f"Answer {right}")
    unclear = {f"{x}.png": data for x, data in zip("ABCDEFGH12345678", LOOSE.values(), strict=True)}
    visitor.give({"Basic Problem B-01.png": SHEET, **unclear})
    visitor.sees_list("Needs you", f"Answer {right}", "Needs you")
    expect(page.locator("#title")).to_have_text("Puzzle 2: 2.png")
    visitor.click("3. Needs you")
    expect(page.locator("#problems")).to_contain_text("could be the matrix. Check below")
    visitor.click("Swap them all")
    visitor.click("Solve")
    visitor.sees_list("Needs you", f"Answer {right}", f"Answer {right}")


@pytest.mark.parametrize("files", [LOOSE, {"b.png": MATRIX, "a.png": CANDIDATES}], ids=len)
def test_the_pictures_of_one_puzzle_stay_together(visit, right, files):
    visitor, page = visit(PHONE)
    visitor.give(dict(reversed(files.items())))
    visitor.sees_answer(right)
    visitor.look(f"{len(files)}-pictures")
    visitor.click("Edit the cells")
    visitor.click("Solve")
    visitor.sees_answer(right)
    expect(page.locator(".problem:visible")).to_have_count(0)


@pytest.mark.parametrize("files", [{"image.png": CANDIDATES}, OPTIONS], ids=len)
def test_pasted_candidates_join_their_matrix_when_asked_to(visit, right, files):
    visitor, page = visit()
    visitor.give({"image.png": MATRIX}, by="paste")  # The next comes while it is being solved.
    visitor.give(files, by="paste")
    visitor.click("These are the candidates of puzzle 1")
    visitor.sees_list(f"Answer {right}")
    expect(page.locator(".cell.answer")).to_have_count(1)
    visitor.look(f"joined-{len(files)}")
    visitor.click("Undo adding the candidates")
    visitor.sees_problem("A matrix was found, but no candidates")
    expect(page.locator("#puzzles li")).to_have_count(2)


def test_a_matrix_and_its_edits_outlast_every_mishap(visit, right):
    visitor, page = visit()
    visitor.give({"matrix.png": MATRIX})
    visitor.sees_problem("no candidates")
    visitor.look("matrix-alone")
    visitor.drag((186, 98), (194, 98))
    edited = visitor.boxes()
    assert edited[0] == pytest.approx(BOXES[0] + [8, 0, 8, 0], abs=2)
    for files, cause in [({"a.png": b""}, "a.png is empty"), ({"a.png": MATRIX}, "matrix itself")]:
        visitor.add_candidates(files)
        visitor.sees_problem(cause)
    visitor.give({}, by="paste")
    visitor.sees_problem("The clipboard holds no picture")
    visitor.give({})
    visitor.sees_problem("That was text or a link")
    assert visitor.boxes() == pytest.approx(edited, abs=0.1)
    page.context.set_offline(True)
    visitor.add_candidates(OPTIONS)
    visitor.sees_problem("The server could not be reached")
    page.context.set_offline(False)  # It goes on by itself.
    visitor.sees_answer(right)
    visitor.click("Edit the cells")
    assert visitor.boxes(".cell.matrix") == pytest.approx(edited, abs=0.5)


def test_the_answer_and_the_cells_outlast_a_change_of_solver(visit, right):
    visitor, page = visit()
    visitor.give({"sheet.png": SHEET})
    visitor.sees_answer(right)
    page.locator("#candidates img").first.drag_to(page.locator("#matrix"))
    visitor.sees_list(f"Answer {right}")
    visitor.click("Edit the cells")
    visitor.drag((186, 98), (206, 98))
    edited = visitor.boxes()
    page.route("**/score?*", lambda route: route.abort(), times=1)
    page.get_by_label("Solver").focus()
    page.get_by_label("Solver").select_option("pgm")
    expect(page.locator("#problems")).to_contain_text("could not be reached")
    expect(page.get_by_label("Solver")).to_be_focused()
    visitor.sees_answer(right)
    visitor.click("Try again")
    expect(page.locator(".verdict")).to_contain_text("Not sure. Best guess")
    expect(page.locator("#problems")).to_contain_text("PGM")
    assert not JARGON.search(page.locator("#problems").inner_text())
    assert visitor.boxes() == pytest.approx(edited, abs=0.1)
    visitor.look("unsure")
    visitor.click("Close")
    expect(page.get_by_role("status")).to_contain_text("from before you changed the cells")
    visitor.give({"next.png": PGM})
    expect(page.get_by_label("Solver")).to_have_value("")


@on_both
def test_unevenly_spaced_candidates_are_marked_one_by_one(visit, solved, viewport):
    image, places = Image.new("L", (900, 980), 255), [(20, 600), (260, 640), (450, 580), (700, 790)]
    image.paste(IMAGE.crop((0, 0, 724, 554)))
    answer = solved["raven"].answer
    for step, place in zip((1, 2, 0, 3), places, strict=True):
        image.paste(ImageOps.expand(IMAGE.crop([*BOXES[9 + (answer + step) % 8]]), 2), place)
    visitor, page = visit(viewport)
    refuse_once(page)
    found = {"width": 900, "height": 980, "url": "", "cells": {"context": [], "candidates": []}}
    page.route("**/preview?*", lambda route: route.fulfill(json=found))
    visitor.give({"grid.png": encoded(image)})
    visitor.sees_problem("No matrix with an empty cell was found. Mark the cells below")
    visitor.look("refused", full_page=False)
    visitor.click("3 \N{MULTIPLICATION SIGN} 3")
    for corner, wanted in [(np.s_[:2], (100, 12)), (np.s_[2:], (624, 536))]:
        visitor.drag(visitor.boxes(".handles")[0, corner], wanted)
    assert visitor.boxes() == pytest.approx(BOXES[:9], abs=12)
    middles = np.add(places, 82)
    for middle in [middles[3], middles[2], (780, 300), middles[0], middles[1] + (0, 150)]:
        visitor.tap(middle)
    visitor.drag(middles[1] + (0, 150), middles[1])
    visitor.tap((780, 300))
    visitor.click("Remove")
    expect(page.locator("#tally")).to_have_text("9 matrix cells and 4 candidates.")
    visitor.click("Undo")
    expect(page.locator("#tally")).to_contain_text("5 candidates")
    visitor.click("Redo")
    visitor.look("editor", full_page=False)
    visitor.click("Solve")
    visitor.sees_answer("C")
    assert visitor.boxes(".cell.answer")[0] == pytest.approx([452, 582, 612, 742], abs=4)


def test_a_swipe_scrolls_and_only_the_picked_cell_is_dragged(visit, right):
    visitor, page = visit(PHONE)
    refuse_once(page)
    visitor.give({"grid.png": SHEET})
    visitor.sees_problem("Check the cells below")
    found = visitor.boxes()
    np.testing.assert_allclose(found, BOXES, atol=4)
    visitor.tap((186, 98))
    visitor.look("found", full_page=False)
    for start in [(362, 450), (50, 300), (274, 660)]:
        page.evaluate("window.ended = new Promise((x) => (onpointercancel = x)); 0")
        visitor.drag(start, np.add(start, (0, 200)))
        page.evaluate("ended.then(() => 0)")  # The browser took the finger over, to scroll.
    assert visitor.boxes() == pytest.approx(found, abs=0.1)
    expect(page.locator("#undo")).to_have_attribute("aria-disabled", "true")


def test_the_editor_by_keyboard(visit, solved, right):
    visitor, page = visit()
    visitor.give({"sheet.png": SHEET})
    visitor.sees_answer(right)
    visitor.press("Tab", "Enter", *["Tab"] * 5)
    expect(page.get_by_label("Matrix cell 1")).to_be_focused()
    found = visitor.boxes()
    visitor.press("ArrowRight", "Alt+ArrowDown")
    assert visitor.boxes()[0] - found[0] == pytest.approx([20, 2, 20, 2], abs=0.5)
    visitor.press("Shift+ArrowRight")
    widths = np.diff(visitor.boxes()[:, ::2]).ravel()
    assert widths == pytest.approx([180] * 9 + [160] * 8, abs=2), "a matrix's cells have one size"
    visitor.press("Delete", "Enter")
    expect(page.locator("#tally")).to_contain_text("The matrix has rows of 2, 3, 3")
    visitor.press(*["Control+z"] * 4)
    assert visitor.boxes() == pytest.approx(found, abs=0.1)
    visitor.press(*["Tab"] * 16, "Delete", "+")
    expect(page.get_by_label("Candidate H").last).to_be_focused()
    assert visitor.boxes() == pytest.approx(found, abs=1), "a new cell goes on with the row"
    visitor.press("Delete", "Escape")
    expect(page.locator("#edit")).to_be_focused()
    visitor.press("Enter", *["Tab"] * 5, "Enter")
    expect(page.locator("#candidates li")).to_have_count(7)
    visitor.sees_answer(right)
    expect(page.locator("#title")).to_be_focused()


def test_behind_a_failing_proxy_nothing_is_lost(visit, shipped, right):
    html = b"<html><body><h1>nginx says no</h1></body></html>"
    with proxy_for(shipped) as proxy:
        visitor, page = visit(PHONE, proxy)
        proxy.fault = "hang up"
        visitor.give({"sheet.tiff": encoded(IMAGE, "TIFF")})  # which a browser cannot show
        visitor.sees_problem("The server could not be reached")
        for proxy.fault, cause in [
            ((413, html), "Crop the picture or scale it down"),
            ((502, html), "busy or out of order (status 502)"),
            ((200, html), "other than the solver answered (status 200)"),
            ((401, html), "other than the solver answered (status 401)"),
            ((200, b"{}", "application/json"), "other than the solver answered (status 200)"),
            ((400, b'{"error": {"code": 7}}'), "other than the solver answered (status 400)"),
        ]:
            visitor.click("Try again")
            visitor.sees_problem(cause)
            expect(page.locator("main")).not_to_contain_text("nginx")
        expect(page.locator("#token-form")).to_be_hidden()
        visitor.look("proxy", full_page=False)
        proxy.fault = None
        visitor.click("Try again")
        visitor.sees_answer(right)
        visitor.click("Edit the cells")
        visitor.tap((626, 834))
        visitor.click("Remove")
        proxy.fault = (502, html)
        visitor.click("Solve")
        visitor.sees_problem("status 502")
        visitor.sees_answer(right)
        proxy.fault = None
        visitor.click("Try again")
        expect(page.locator("#candidates li")).to_have_count(7)


def test_problems_are_in_view_in_a_visitors_words_and_names_stay_text(visit):
    (visitor, page), name = visit(PHONE), f"<img src=x onerror=alert(1)>{'W' * 150}.npz"
    visitor.give({name: pgm_bytes(2)})
    expect(page.get_by_role("status")).to_contain_text("The file's own answer is C")
    expect(page.locator("#title")).to_contain_text(name)
    assert page.locator("img[src=x]").count() == 0
    for files, cause in [
        ({"grid; box: context.png": b"%PDF-1.4"}, "This is a PDF document"),
        ({"empty.png": b""}, "This is empty"),
        ({"grid.png": BLANK}, "No matrix with an empty cell was found. Mark the cells"),
        ({"b-1.png": BLANK, "c.png": BLANK, "d 2.png": BLANK}, "The files' names do not say"),
        ({**LOOSE, "9.png": b"%PDF-1.4"}, "The file “9.png” is a PDF document"),
    ]:
        visitor.give(files)
        visitor.sees_problem(cause)
        assert not JARGON.search(page.locator("#problems").inner_text())
    folder = {"items": [], "files": [str(PAGE)], "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        event = {"type": kind, "x": 99, "y": 99, "data": folder}
        visitor.devices.send("Input.dispatchDragEvent", event)
    visitor.sees_problem("page is a folder")
    visitor.look("problems", full_page=False)


def test_a_hung_request_ends_or_is_stopped_and_the_next_gets_its_turn(visit, right):
    (visitor, page), held = visit(), []
    page.clock.install()
    page.route("**/score?*", lambda route: held.append(route), times=2)
    with page.expect_request("**/score?*"):
        visitor.give({"a.png": SHEET})
    visitor.click("Stop")
    visitor.sees_problem("You stopped this")
    with page.expect_request("**/score?*"):
        visitor.click("Try again")
    visitor.give({"b.tiff": encoded(IMAGE, "TIFF")})
    visitor.sees_list("Solving…", "Waiting")
    page.clock.fast_forward(91_000)
    visitor.sees_list("Not solved", f"Answer {right}")
    visitor.click("1. Not solved")
    visitor.sees_problem("gave no answer in 90 seconds")


def test_puzzles_wait_for_the_token_and_a_small_matrix_is_shown_as_it_is(visit, tmp_path):
    write_matcher(tmp_path / "own/1")
    with running("--models", tmp_path, "--token", "sesame", env=environment()) as server:
        visitor, page = visit(PHONE, server)
        expect(page.get_by_label("Token")).to_be_focused()
        expect(page.locator(".problem:visible")).to_have_count(0)
        visitor.give({"sheet.tiff": encoded(IMAGE, "TIFF")})
        expect(page.get_by_role("status")).to_contain_text("Enter the token above")
        for token, cause in [("сезам", "only Latin"), ("sesam", "is wrong"), ("sesame", "")]:
            page.get_by_label("Token").fill(token)
            visitor.press("Enter")
            expect(page.locator("#token-problem")).to_contain_text(cause)
        visitor.click("Edit the cells")
        expect(page.locator(".cell")).to_have_count(17)
        expect(page.locator("#token-form")).to_be_hidden()
        expect(page.locator("#solvers")).to_contain_text("Its accuracy is not recorded")
        expect(page.get_by_text("Try a RAVEN puzzle")).to_be_hidden()
        inputs, _ = flat_puzzle(3, 5, (40, 40))
        inputs["candidates"][:] = 100
        data = npz_bytes(**{name: x[0] for name, x in inputs.items()})
        page.set_input_files("#files", {"name": "a.npz", "mimeType": "", "buffer": data})
        expect(page.locator(".verdict")).to_contain_text("20%, which is little better than chance")
        tops = rectangles(page, "#matrix img")[:, 1]
        assert tops[0] == tops[1] < tops[2] == tops[3]
        visitor.look("small")
