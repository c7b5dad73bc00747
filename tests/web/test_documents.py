"""Attaching documents in Chat, with SmolLM2 and a context that holds about a page."""

import re

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.documents.files import SCAN, pdf
from tests.documents.languages import SENTENCES
from tests.support.server import serve
from tests.web.driving import GREEDY, replies

WEATHER = "\n".join(f"On day {day} the wind was light and the sea was calm." for day in range(1, 13))
KEY = "The cook hid the brass key inside a pumpkin."
LOG = pdf(WEATHER, SCAN, f"{KEY}\n{WEATHER}", WEATHER.replace("light", "fresh"))


@pytest.fixture(scope="module")
def server(smollm_gguf, tmp_path_factory):
    flags = ["--model", smollm_gguf, *GREEDY, "--n-ctx", 512, "--max-new-tokens", 20]
    no_embedding_model = {"HF_HUB_CACHE": str(tmp_path_factory.mktemp("hub"))}
    with serve(*flags, data_dir=tmp_path_factory.mktemp("data"), env=no_embedding_model) as server:
        yield server


def attach(page, name, data):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Attach files").press("Enter")
    chooser.value.set_files({"name": name, "mimeType": "application/octet-stream", "buffer": data})


def ask(page, text):
    page.fill("#message", text)
    page.click("#send")


def check_access(page):
    violations = Axe().run(page, context="#chat-tab, .dialog").response["violations"]
    assert [(each["id"], [node["html"] for node in each["nodes"]]) for each in violations] == []
    assert page.evaluate("document.querySelector('#conversation').scrollWidth <= innerWidth")


def test_files_are_dropped_pasted_corrected_and_refused(page, server):
    page.goto(server.url)
    tray, box = page.locator(".tray"), page.locator("#message textarea")
    attach(page, "<b>ferry.txt", SENTENCES["Russian"][1].encode("cp1251"))
    expect(tray).to_contain_text("<b>ferry.txt: Its encoding was guessed: Windows-1251")
    page.get_by_label("Encoding of <b>ferry.txt").select_option("koi8-r")
    tray.get_by_role("button", name=re.compile("^<b>ferry.txt .* characters")).click()
    expect(page.get_by_role("dialog")).to_contain_text("Паром".encode("cp1251").decode("koi8-r"))
    page.keyboard.press("Escape")

    dropped = page.evaluate_handle(
        "() => { const d = new DataTransfer(); d.items.add(new File(['x'], 'a.pdf')); return d }"
    )
    page.dispatch_event("#conversation", "dragover", {"dataTransfer": dropped})
    expect(page.get_by_text("Drop to attach")).to_be_visible()
    page.dispatch_event("#conversation", "drop", {"dataTransfer": dropped})
    expect(tray.get_by_role("alert")).to_contain_text("a.pdf is damaged")
    ask(page, "Hello")
    expect(page.locator("#composer .feedback")).to_contain_text("Remove it to send")
    expect(box).to_have_value("Hello")
    check_access(page)
    for name in ("a.pdf", "<b>ferry.txt"):
        page.get_by_role("button", name=f"Remove {name}").click()

    page.evaluate("text => navigator.clipboard.writeText(text)", WEATHER * 20)
    box.press("ControlOrMeta+v")
    expect(tray).to_contain_text(f"Pasted text{len(WEATHER) * 20:,} characters")
    page.reload()
    page.get_by_role("button", name="Put it in the message").click()
    assert sorted(box.input_value().partition("Hello")) == sorted(["", "Hello", WEATHER * 20])
    expect(page.locator(".forecast")).to_contain_text("The context of 512 cannot take")


def test_a_question_is_answered_from_passages_and_then_from_everything(page, server):
    page.set_viewport_size({"width": 390, "height": 780})
    page.goto(server.url)
    attach(page, "log.pdf", LOG)
    expect(page.locator(".tray")).to_contain_text("Page 2 of 4 is scanned")
    expect(page.locator(".forecast")).to_contain_text(
        re.compile(r"it will be read in \d parts, in (about|a few)")
    )
    ask(page, "Where did the cook hide the brass key?")
    reply = replies(page, "done")
    expect(reply.locator(".content")).to_contain_text("pumpkin")
    expect(reply.locator(".reading-title")).to_have_text(re.compile(r"Read \d passages? of log.pdf"))
    expect(page.locator(".tray")).to_be_hidden()

    page.reload()
    citation = reply.locator(".content").get_by_role("button", name=re.compile("^Source 1: log.pdf, p"))
    citation.first.press("Enter")
    expect(page.get_by_role("dialog").locator("mark.closest", has_text=KEY)).to_be_in_viewport()
    expect(page.get_by_role("dialog")).to_contain_text("Page 3")
    check_access(page)
    page.keyboard.press("Escape")
    expect(citation.first).to_be_focused()
    with page.expect_download() as download:
        reply.get_by_role("button", name="Export").click()
    assert re.search(r"## References\n\n\[1\] log.pdf, p", download.value.path().read_text())

    reply.get_by_role("button", name="Read everything").click()
    expect(reply.locator(".reading-title")).to_have_text(re.compile(r"Read all of log.pdf in \d parts"))
    expect(reply.locator(".strip")).to_have_attribute("aria-label", re.compile(r"(\d) of \1 parts read"))
    reply.locator(".notes-fold summary").press("Enter")
    expect(reply.locator(".notes")).to_contain_text("pumpkin")
    check_access(page)


def test_a_long_message_is_stopped_resumed_and_then_read_in_one_pass(page, server):
    page.goto(server.url)
    # Far more parts than can be read before the next click.
    ask(page, "Summarize this log.\n\n" + "\n\n".join(WEATHER.replace("sea", f"sea {n}") for n in range(24)))
    reply = replies(page)
    expect(reply.locator(".notes li").first).to_be_visible()
    page.keyboard.press("Escape")
    expect(reply.locator(".reading-title")).to_have_text(re.compile(r"Stopped after \d+ of \d+ parts"))
    expect(reply).to_contain_text("Instruction: Summarize this log.")
    expect(page.get_by_role("button", name=re.compile("^Show all [0-9,]+ characters"))).to_be_visible()
    reply.get_by_role("button", name="Resume").click()
    expect(reply.locator(".reading")).to_contain_text(re.compile(r"It resumes with \d+ done"))
    expect(reply.locator(".stage")).to_contain_text(re.compile("part.* left"))
    reply.get_by_role("button", name="Reload for one pass").click()
    expect(reply.locator(".stage")).to_contain_text("Reading the prompt")
    expect(reply.locator(".reading")).to_have_count(0)
    page.click("#stop")
    expect(replies(page, "done")).to_have_count(1)
