"""What is too large for the page is refused by name, in the browser where it can be."""

import http.client
import json
from contextlib import closing
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from plimsoll.documents.reading.limits import MAX_FILE_BYTES
from plimsoll.web.chat_import import LARGEST_IMPORT_BYTES


@pytest.mark.parametrize(
    ("route", "limit", "words"),
    [
        ("/documents?name=a.pdf", MAX_FILE_BYTES, "a.pdf is larger than 300 MB"),
        ("/chats/import", LARGEST_IMPORT_BYTES, "over 200 MB"),
    ],
)
def test_a_file_over_the_limit_is_refused_before_it_is_sent(chat_server, route, limit, words):
    with closing(http.client.HTTPConnection(urlsplit(chat_server.url).netloc, timeout=120)) as link:
        link.request("POST", route, headers={"Content-Length": str(limit + 1)})
        assert words in json.load(link.getresponse())["error"]


def test_the_browser_refuses_what_the_server_would_and_keeps_the_draft(page, chat_server):
    page.goto(chat_server.url)
    page.fill("#message", "Still here")
    reason = "(error) => error.message"
    sized = "Object.defineProperty(new File(['x'], 'a.png'), 'size', { value: size })"
    send = "(await import('/page/live.js')).call('search_chats', { query: 'a'.repeat(size) })"
    assert "over 16 MB" in page.evaluate(f"async (size) => {send}.catch({reason})", 16_000_000)
    read = f"(await import('/page/speaker-parts.js')).fileInBase64({sized})"
    assert "a.png is over 11 MB" in page.evaluate(f"async (size) => {read}.catch({reason})", 11_000_001)
    attach = f"(await import('/page/attachment-tray.js')).attach({{ name: 'a.png', file: {sized} }})"
    page.evaluate(f"async (size) => {{ {attach} }}", MAX_FILE_BYTES + 1)
    expect(page.locator(".tray")).to_contain_text(f"a.png is larger than {MAX_FILE_BYTES // 10**6} MB")
    bring = f"(await import('/page/chat-commands.js')).importChats({sized})"
    page.evaluate(f"async (size) => {bring}", LARGEST_IMPORT_BYTES + 1)
    expect(page.get_by_text(f"a.png is over {LARGEST_IMPORT_BYTES // 10**6} MB")).to_be_visible()
    expect(page.locator("#message textarea")).to_have_value("Still here")
