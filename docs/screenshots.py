"""Makes the README's pictures, of the real page with a real model. Every reply in them is the model's own.

.venv/bin/python docs/screenshots.py MODEL [PLIMSOLL'S FLAGS]
"""

import argparse
import io
import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, expect, sync_playwright

DOCS = Path(__file__).resolve().parent
QUESTION = "Write a one-line Python function that reverses a string, and explain it in a sentence."
OPENING = "The harbour was quiet that morning. The captain walked down to the quay, and saw that the"
PATIENCE_MS = 900_000
DAY = 24 * 60 * 60
# Each with its age in days. They fill the sidebar, and have no replies.
OTHER_CHATS = {
    "Reading list for the winter": 9,
    "Why do ships float?": 0,
    "A polite reminder about an invoice": 1,
    "A weekend in Seoul": 1,
    "Window functions in SQLite": 3,
    "Sourdough without a Dutch oven": 5,
}


def save(page: Page, name: str) -> None:
    page.mouse.move(0, 0)
    page.wait_for_timeout(1500)  # for the indicators and the context meter
    picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    small = picture.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
    small.save(DOCS / f"{name}.png", optimize=True)
    print(DOCS / f"{name}.png")


def open_tab(page: Page, name: str) -> None:
    page.get_by_role("tab", name=name).click()


def photograph(page: Page, url: str) -> None:
    chats = [
        {
            "messages": [{"role": "user", "content": title}],
            "updated_at": time.time() - age * DAY,
            "pinned": age > 7,
        }
        for title, age in OTHER_CHATS.items()
    ]
    page.request.post(f"{url}/chats/import", data=json.dumps(chats))
    page.goto(url)
    page.fill("#message", QUESTION)
    page.click("#send")
    page.locator("#transcript .assistant[data-state=done]").wait_for()
    save(page, "chat")

    open_tab(page, "Model")
    page.locator("#model-tab .legend").first.wait_for()
    save(page, "model")

    page.emulate_media(color_scheme="dark")
    page.reload()
    open_tab(page, "Notebook")
    page.fill("#notebook-text", OPENING)
    page.click("#notebook-continue")
    expect(page.locator("#notebook-text")).to_have_value(re.compile(r"[\s\S]{350}"), timeout=PATIENCE_MS)
    page.keyboard.press("Escape")
    page.locator("#notebook-continue").wait_for()
    page.get_by_role("button", name="Next token").click()
    page.locator(".odds[aria-busy=false] .odd").first.wait_for()
    save(page, "notebook")

    open_tab(page, "Chat")
    page.set_viewport_size({"width": 390, "height": 760})
    save(page, "phone")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    arguments, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as data, sync_playwright() as playwright:
        flags += [
            "--model",
            arguments.model,
            "--user-data-dir",
            data,
            "--listen-port",
            "0",
            "--no-auto-launch",
        ]
        command = [sys.executable, str(DOCS.parent / "server.py"), "--seed", "1", *flags]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            try:
                addresses = (re.search(r"http://127\.0\.0\.1:\d+", line) for line in server.stderr or ())
                if not (address := next(filter(None, addresses), None)):
                    raise SystemExit("Plimsoll did not start. Run it with these flags to see why.")
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
                page = browser.new_page(viewport={"width": 1280, "height": 760})
                page.set_default_timeout(PATIENCE_MS)
                photograph(page, address[0])
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
