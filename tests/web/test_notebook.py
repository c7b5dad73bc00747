import re

import pytest
from playwright.sync_api import expect

from tests.support.server import serve
from tests.web.driving import GREEDY, open_tab, serious_violations

COUNTING = "1, 2, 3, 4, 5,"


@pytest.fixture(scope="module")
def server(smollm_gguf, tmp_path_factory):
    flags = ["--model", smollm_gguf, *GREEDY, "--max-new-tokens", 6, "--n-ctx", 256]
    with serve(*flags, data_dir=tmp_path_factory.mktemp("data")) as server:
        yield server


def open_notebook(page, url):
    page.goto(url)
    open_tab(page, "Notebook")
    expect(page.locator("#notebook-text")).to_be_editable()
    return page.locator("#notebook-text")


def press(page, name):
    page.locator("#notebook").get_by_role("button", name=name, exact=True).click()


@pytest.fixture
def text(page, server):
    """The box of a new document."""
    text = open_notebook(page, server.url)
    before = page.locator("#notebook-document").input_value()
    press(page, "New document")
    expect(page.locator("#notebook-document")).not_to_have_value(before)
    expect(text).to_be_focused()
    return text


def generated(page):
    return page.locator("#notebook-marks .generated")


def saved(page):
    expect(page.locator("#notebook-saved")).to_have_text("Saved")


def test_continue_retry_undo_and_the_cursor(page, text):
    press(page, "Continue")
    expect(page.locator("#notebook").get_by_role("alert")).to_contain_text("no text to continue")
    text.fill(f"😀 {COUNTING}")
    text.press("Control+Enter")
    expect(page.locator("#notebook .details")).to_contain_text("tokens/s")
    expect(text).to_have_value(f"😀 {COUNTING} 6, 7,")
    expect(generated(page)).to_have_text(["6, 7,"])
    press(page, "Retry")
    expect(page.locator("#notebook")).to_contain_text("the same text again")
    text.press("Control+z")
    expect(text).to_have_value(f"😀 {COUNTING}")
    press(page, "Redo")
    expect(generated(page)).to_have_count(1)

    for _ in " 7,":
        text.press("ArrowLeft")
    text.press_sequentially(" 7, 8,")
    expect(generated(page)).to_have_text(["6,", "7,"])
    press(page, "At cursor")
    expect(text).to_have_value(re.compile(f"😀 {COUNTING} 6, 7, 8, 9, 10 7,"))
    saved(page)
    page.reload()
    open_tab(page, "Notebook")
    expect(generated(page)).to_have_text(["6,", "9, 10 7,"])


def test_tokens_odds_and_preview(page, text):
    text.fill("The capital of France is")
    expect(page.locator("#notebook-count")).to_have_text("5 of 256 tokens")
    press(page, "Next token")
    bars = page.locator(".odds[aria-busy=false] .odd")
    expect(bars).to_have_count(10)
    expect(bars.first).to_contain_text("␣Paris")
    shares = [float(each.strip("<%")) for each in bars.locator("span").all_inner_texts()]
    assert shares == sorted(shares, reverse=True) and 20 < sum(shares) <= 100.5
    second = bars.nth(1).locator("bdi").inner_text().replace("␣", " ")
    bars.nth(1).press("Enter")
    expect(text).to_have_value(f"The capital of France is{second}")
    expect(generated(page)).to_have_text([second])
    expect(page.locator("#notebook-odds q")).to_contain_text(f"is{second}")
    expect(bars.nth(1)).to_be_focused()
    assert serious_violations(page) == []

    press(page, "Tokens")
    expect(page.locator(".piece")).to_have_text(["The", "capital", "of", "France", "is", second])
    press(page, "Write")
    text.fill("# Title\n\n<b>$5 or $10</b>, and \\(x^2\\)")
    press(page, "Preview")
    preview = page.locator("#notebook-preview")
    expect(preview.get_by_role("heading")).to_have_text("Title")
    expect(preview).to_contain_text("<b>$5 or $10</b>")
    expect(preview.locator("math msup")).to_be_visible()

    page.set_viewport_size({"width": 390, "height": 720})
    press(page, "Write")
    text.press("Home")
    for control in ("#notebook-insert", "#notebook-continue", "#notebook-document", "#notebook-odds"):
        expect(page.locator(control)).to_be_in_viewport(ratio=1)
    assert serious_violations(page) == []


def test_a_text_longer_than_the_context_says_what_the_model_saw(page, text):
    words = " ".join(f"word{count}" for count in range(150))
    text.fill(words)
    expect(page.locator("#notebook-count.over")).to_contain_text("of 256 tokens")
    press(page, "Continue")
    expect(page.locator("#notebook .details")).to_contain_text("tokens/s")
    missed = page.locator("#notebook-marks .unseen").text_content()
    assert words.startswith(missed) and text.input_value().startswith(f"{words} word")
    first_seen = words[len(missed) :].split()[0]
    expect(page.locator("#notebook .seen")).to_contain_text(
        re.compile(rf"saw the last \d+ of \d+ tokens, from “{first_seen} ")
    )
    assert text.evaluate("box => box.scrollHeight <= box.clientHeight")


def test_documents_and_a_stale_tab(page, text, server):
    menu = page.locator("#notebook-document option:checked")
    text.fill("First <i>words</i>")
    expect(menu).to_have_text("First <i>words</i>")
    press(page, "Rename the document")
    page.keyboard.type("Log")
    page.keyboard.press("Enter")
    expect(menu).to_have_text("Log")

    stale = page.context.new_page()
    held = []

    def hold_back(socket):
        far = socket.connect_to_server()
        far.on_message(
            lambda frame: (held and '"feed"' in frame[:9] and "Newer" in frame) or socket.send(frame)
        )

    stale.route_web_socket("**/live", hold_back)
    stale_text = open_notebook(stale, server.url)
    expect(stale_text).to_have_value("First <i>words</i>")
    held.append(True)
    text.fill("Newer")
    saved(page)
    stale_text.fill("Typed in the stale tab")
    expect(stale.locator("#notebook")).to_contain_text("kept as this new one")
    expect(stale_text).to_have_value("Typed in the stale tab")
    expect(text).to_have_value("Newer")

    page.select_option("#notebook-document", label="Log (copy)")
    expect(text).to_have_value("Typed in the stale tab")
    press(page, "Delete the document")
    press(page, "Delete")
    expect(text).to_have_value("Newer")
    expect(stale.locator("#notebook-document option:checked")).to_have_text("Log")


def test_a_reload_joins_a_continuation_and_a_kill_loses_nothing(page, smollm_gguf, tmp_path):
    flags = ["--model", smollm_gguf, *GREEDY, "--ban-eos-token", "--max-new-tokens", 8000, "--n-ctx", 8192]
    with serve(*flags, data_dir=tmp_path) as server:
        text = open_notebook(page, server.url)
        text.fill("Once")
        press(page, "Continue")
        expect(generated(page)).to_have_count(1)
        page.reload()
        open_tab(page, "Notebook")
        expect(generated(page)).to_have_count(1)
        expect(text).not_to_be_editable()
        page.keyboard.press("Escape")
        expect(page.locator("#notebook .details")).to_contain_text("Stopped")
        so_far = text.input_value()
        server.process.kill()
        text.press("Control+End")
        text.press_sequentially(" Typed after.")
        expect(page.locator("#notebook-saved")).to_have_text("Not saved yet")
    with serve("--listen-port", server.url.rpartition(":")[2], data_dir=tmp_path):
        text = open_notebook(page, server.url)
        saved(page)
        expect(text).to_have_value(f"{so_far} Typed after.")
        expect(generated(page)).to_have_count(1)
