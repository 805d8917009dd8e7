"""The page in headless Chromium, over the shipped models. `make test-slow` installs a browser."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.client import running
from serving import ShippedScorer
from serving.formats import read_pictures
from serving.http.app import PAGE
from tests.helpers import environment, panels, pgm_bytes
from tests.serving.sheets import boxed, encoded

pytestmark = pytest.mark.slow
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser, request):
    """Fails a test whose page throws, or asks for anything from another server."""
    with running(*getattr(request, "param", ()), env=environment()) as server:
        page, errors, asked = browser.new_page(), [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: asked.append(request.url))
        page.goto(server.url)
        yield page
        page.close()
    assert not errors and all(url.startswith((server.url, "data:")) for url in asked)


def upload(page, name, data):
    page.set_input_files("#files", {"name": name, "mimeType": "image/png", "buffer": data})


@pytest.mark.parametrize("tabs, family", [(2, "raven"), (3, "pgm")])
def test_an_example_by_keyboard_at_phone_width(page, tabs, family):
    page.set_viewport_size({"width": 340, "height": 700})
    for key in [*["Tab"] * tabs, "Enter"]:
        page.keyboard.press(key)
    result = ShippedScorer().score(read_pictures(PAGE / f"example-{family}.png"))
    assert not result.warnings and result.probabilities.max() > 0.9
    expect(page.get_by_role("status")).to_contain_text(f"answer {result.answer} (")
    expect(page.get_by_role("status")).to_contain_text(f"by {family}")
    expect(page.locator("#rules li")).to_have_text(list(map(str, result.explanation.rules)))
    expect(page.locator("#candidates li", has_text="breaks")).to_have_count(7)
    shares = "bars => bars.map(x => x.firstChild.offsetWidth / x.offsetWidth)"
    assert page.locator(".bar").evaluate_all(shares) == pytest.approx(
        result.probabilities, abs=0.02
    )
    assert page.locator("img").evaluate_all("x => x.map(x => x.naturalWidth)") == [160] * 16
    assert page.evaluate("document.documentElement.scrollWidth") == 340


def test_a_dropped_files_name_stays_text_in_results_and_errors(page):
    name = f"<img src=x onerror=alert(1)>{'W' * 150}.npz"
    drop = """([name, bytes]) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
        const event = new DragEvent("drop", { dataTransfer, bubbles: true });
        document.getElementById("drop").dispatchEvent(event);
    }"""
    page.evaluate(drop, [name, list(pgm_bytes())])
    expect(page.get_by_role("status")).to_contain_text(f"{name}: answer")
    upload(page, name, b"broken")
    expect(page.get_by_role("alert")).to_contain_text(f"{name}: not a readable")
    expect(page.locator("#result")).to_be_hidden()
    assert page.locator("img[src=x]").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_grid_can_be_stated_and_warnings_show(page):
    upload(page, "bare.png", encoded(boxed(panels(1), frame=0)))
    expect(page.get_by_role("alert")).to_contain_text("found no grid")
    page.get_by_label("Model").select_option("raven")
    page.get_by_label("Grid").fill("context=30,40,542,552 candidates=30,620,718,956 side=160")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text(
        "Warning: no context panel looks like a RAVEN"
    )


@pytest.mark.parametrize("page", [("--token", "sesame")], indirect=True)
def test_the_page_asks_for_the_token(page):
    page.get_by_label("Token").fill("sesame")
    page.get_by_text("a RAVEN puzzle").click()
    expect(page.get_by_role("status")).to_contain_text("by raven")
