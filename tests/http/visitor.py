"""What a visitor does on the page, and sees there."""

import base64
import os
from pathlib import Path

import numpy as np
from playwright.sync_api import expect

DESKTOP, PHONE = {"width": 1200, "height": 900}, {"width": 360, "height": 700}
_SEND = """([type, files]) => {
    const data = new DataTransfer();
    for (const [name, base64] of files) {
        data.items.add(new File([Uint8Array.from(atob(base64), (x) => x.charCodeAt(0))], name));
    }
    if (!files.length) data.setData("text/plain", "some words");
    document.body.dispatchEvent(type === "drop"
        ? new DragEvent(type, { dataTransfer: data, bubbles: true })
        : new ClipboardEvent(type, { clipboardData: data, bubbles: true }));
}"""
_BOXES = """cells => cells.map((cell) => {
    const [box, all] = [cell, cell.closest(".picture")].map((x) => x.getBoundingClientRect());
    const scale = cell.closest(".picture").firstChild.naturalWidth / all.width;
    return [box.left - all.left, box.top - all.top, box.right - all.left, box.bottom - all.top]
        .map((x) => x * scale);
})"""


class Visitor:
    """Has a finger on a phone, and a mouse elsewhere. Places are in the first picture's pixels."""

    def __init__(self, page, has_touch):
        self.page, self.has_touch = page, has_touch
        self.devices = page.context.new_cdp_session(page)

    def give(self, files, by="drop"):
        """Takes contents by their names. With none, it gives text."""
        sent = [[name, base64.b64encode(data).decode()] for name, data in files.items()]
        self.page.evaluate(_SEND, [by, sent])

    def add_candidates(self, files):
        with self.page.expect_file_chooser() as chooser:
            self.page.locator("#add").click()
        chosen = [{"name": name, "mimeType": "", "buffer": data} for name, data in files.items()]
        chooser.value.set_files(chosen)

    def click(self, name):
        button = self.page.get_by_role("button", name=name, exact=True)
        button.tap() if self.has_touch else button.click()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def tap(self, place):
        pointer = self.page.touchscreen.tap if self.has_touch else self.page.mouse.click
        pointer(*self._on_screen(place)[0])

    def drag(self, start, end):
        path = np.linspace(*self._on_screen(start, end), 6).tolist()
        if self.has_touch:
            for kind, (x, y) in zip(["Start", *["Move"] * 5], path, strict=True):
                self._touch(kind, [{"x": x, "y": y}])
            self._touch("End", [])
        else:
            self.page.mouse.move(*path[0])
            self.page.mouse.down()
            self.page.mouse.move(*path[-1], steps=5)
            self.page.mouse.up()

    def boxes(self, selector=".cell"):
        return np.array(self.page.locator(selector).evaluate_all(_BOXES))

    def sees_answer(self, letter):
        expect(self.page.locator(".verdict strong")).to_have_text(f"Answer: {letter}")
        expect(self.page.locator("#stop")).to_be_hidden()

    def sees_problem(self, text):
        problem = self.page.locator(".problem:visible", has_text=text)
        expect(problem).to_be_in_viewport()

    def sees_list(self, *summaries):
        numbered = [f"{number}. {text}" for number, text in enumerate(summaries, 1)]
        expect(self.page.locator("#puzzles li")).to_have_text(numbered)

    def look(self, name, full_page=True):
        if folder := os.environ.get("RPM_SCREENSHOTS"):
            path = Path(folder, f"{name}-{'phone' if self.has_touch else 'desktop'}.png")
            self.page.screenshot(path=path, full_page=full_page)

    def _touch(self, kind, fingers):
        event = {"type": f"touch{kind}", "touchPoints": fingers}
        self.devices.send("Input.dispatchTouchEvent", event)

    def _on_screen(self, *places):
        image = self.page.locator(".picture img").first
        image.evaluate("image => image.scrollIntoView({ block: 'center' })")
        shown = image.bounding_box()
        scale = shown["width"] / image.evaluate("image => image.naturalWidth")
        return (np.array(places) * scale + [shown["x"], shown["y"]]).tolist()
