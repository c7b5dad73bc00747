"""What can happen while a reply is being written. This server's replies go on until they are stopped."""

import json
import os
import signal
from contextlib import closing

import pytest
from playwright.sync_api import expect

from plimsoll.chats.database import Database
from plimsoll.chats.service import Chats
from plimsoll.core.folders import Folders
from tests.support.server import plimsoll, serve
from tests.support.waiting import wait_for
from tests.web.driving import GREEDY, QUESTION, open_tab, replies, send

STORY = "Tell me a long story about a ship."


@pytest.fixture(scope="module")
def server(smollm_gguf, tmp_path_factory):
    flags = ["--model", smollm_gguf, *GREEDY, "--ban-eos-token", "--n-ctx", 8192]
    with serve(*flags, "--max-new-tokens", 8000, data_dir=tmp_path_factory.mktemp("data")) as server:
        yield server


def words(page):
    return replies(page).last.locator(".content").inner_text()


def start_a_story(page, server):
    page.goto(server.url)
    send(page, STORY)
    wait_for(lambda: len(words(page)) > 30)
    return words(page)[:30]


def wait_for_more(page, characters=20):
    length = len(words(page))
    wait_for(lambda: len(words(page)) > length + characters)


def stop(page):
    page.click("#stop")
    expect(replies(page).last).to_contain_text("Stopped")


def test_stop_and_escape_keep_what_was_written(page, server):
    opening = start_a_story(page, server)
    page.fill("#message", "Too early")
    page.press("#message", "Enter")
    expect(page.locator("#composer").get_by_role("alert")).to_contain_text("still being written")
    expect(page.locator("#message")).to_have_value("Too early")
    stop(page)
    assert words(page).startswith(opening)

    send(page, "Go on.")
    expect(page.locator("#stop")).to_be_visible()
    page.keyboard.press("Escape")
    expect(replies(page, "done")).to_have_count(2)
    expect(page.locator("#send")).to_be_visible()


def test_a_reload_rejoins_the_reply(page, server):
    opening = start_a_story(page, server)
    page.reload()
    expect(replies(page, "streaming")).to_contain_text(opening)
    wait_for_more(page)
    stop(page)
    streamed = words(page)
    page.reload()
    assert words(page) == streamed


def test_other_tabs_join_the_reply_and_another_chat_does_not_disturb_it(page, server):
    opening = start_a_story(page, server)
    other = page.context.new_page()
    other.goto(server.url)
    expect(replies(other, "streaming")).to_contain_text(opening)

    page.click("#new-chat")
    send(page, QUESTION)
    expect(replies(page, "streaming")).to_contain_text("Paris")
    expect(page.locator("#sidebar").get_by_role("img", name="Writing")).to_have_count(2)
    stop(page)
    wait_for_more(other)
    stop(other)
    assert words(other).startswith(opening)
    expect(page.locator("#transcript .turn")).to_have_count(2)


def test_after_kill_9_the_message_and_the_reply_are_there(page, smollm_gguf, tmp_path):
    def saved_reply():
        return json.loads(plimsoll("export-chats", data_dir=tmp_path).stdout)[0]["messages"][1]["content"]

    with serve("--model", smollm_gguf, *GREEDY, "--ban-eos-token", data_dir=tmp_path) as server:
        opening = start_a_story(page, server)
        # With the model held still, no later word can be what brings the save about.
        os.kill(worker := server.worker_pid(), signal.SIGSTOP)
        try:
            wait_for(lambda: opening in saved_reply())
            server.process.kill()
        finally:
            os.kill(worker, signal.SIGKILL)
    with closing(Database(Folders.locate(tmp_path).database)) as database:
        chats = Chats(database, None, None, None)
        question, reply = chats.messages(chats.list()[0].id)
    assert (question.content, reply.state) == (STORY, "failed")
    assert opening in reply.content
    assert "interrupted" in reply.error


def test_a_killed_worker_is_explained_and_the_next_message_works(page, server):
    opening = start_a_story(page, server)
    os.kill(server.worker_pid(), signal.SIGKILL)
    expect(replies(page, "failed").get_by_role("alert")).to_contain_text("SIGKILL")
    expect(page.locator("#model-state")).to_contain_text("Crashed")
    assert words(page).startswith(opening)

    send(page, QUESTION)
    expect(replies(page, "streaming")).to_contain_text("Paris")
    expect(page.locator("#model-state")).to_contain_text("Ready")
    stop(page)


def test_the_page_follows_the_reply_only_while_the_reader_is_at_its_end(page, server):
    page.set_viewport_size({"width": 390, "height": 360})
    start_a_story(page, server)
    scroller = page.locator("#conversation")

    def above():
        return scroller.evaluate("node => node.scrollTop")

    def below():
        return scroller.evaluate("node => node.scrollHeight - node.scrollTop - node.clientHeight")

    wait_for(lambda: above() > 60)
    assert below() <= 1

    scroller.hover()
    page.mouse.wheel(0, -10_000)
    wait_for(lambda: above() == 0)
    wait_for_more(page, 80)
    assert above() == 0

    page.get_by_role("button", name="Go to the end").click()
    wait_for_more(page, 80)
    assert below() <= 1
    stop(page)


def test_the_notebook_streams_and_stops(page, server):
    page.goto(server.url)
    open_tab(page, "Notebook")
    text = page.locator("#notebook-text")
    text.fill("Once upon a time")
    text.press("Control+Enter")
    wait_for(lambda: len(text.input_value()) > 50)
    expect(text).not_to_be_editable()
    so_far = text.input_value()
    page.click("#notebook-stop")
    expect(page.locator("#notebook .details")).to_contain_text("Stopped")
    expect(text).to_be_editable()
    assert text.input_value().startswith(so_far)
