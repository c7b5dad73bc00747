import pytest
from playwright.sync_api import expect

from tests.support.server import serve
from tests.web.driving import GREEDY, QUESTION, open_tab, replies, send


@pytest.fixture
def server(chat_server):
    return chat_server


def check_the_answer(page, server, loader):
    page.goto(server.url)
    send(page, QUESTION)
    reply = replies(page, "done")
    expect(reply.locator(".content")).to_contain_text("Paris")
    expect(reply.locator(".figures").get_by_text("Prompt ")).to_contain_text("tokens/s")
    expect(reply.locator(".figures").get_by_text("Reply ")).to_contain_text("tokens/s")
    expect(page.locator("#message textarea")).to_have_value("")
    open_tab(page, "Model")
    expect(page.locator("#loaded dd").first).to_have_text(loader)


def test_llama_cpp_answers(page, server):
    check_the_answer(page, server, "llama.cpp")


def test_transformers_answers(page, smollm_folder, tmp_path):
    flags = ["--model", smollm_folder, "--loader", "transformers", *GREEDY, "--max-new-tokens", 12]
    with serve(*flags, data_dir=tmp_path) as server:
        check_the_answer(page, server, "transformers")


def test_enter_sends_but_not_with_shift_or_while_composing(page, server):
    page.goto(server.url)
    box = page.locator("#message textarea")
    box.fill("안녕")
    box.dispatch_event("keydown", {"key": "Enter", "isComposing": True})
    box.dispatch_event("keydown", {"key": "Enter", "keyCode": 229})
    box.press("Shift+Enter")
    box.press_sequentially("there")
    box.press("Enter")
    expect(replies(page, "done")).to_have_count(1)
    assert page.locator("#transcript .user .content").all_inner_texts() == ["안녕\nthere"]


def test_chats_are_listed_keep_their_drafts_and_can_be_deleted(page, server):
    page.goto(server.url)
    send(page, "Name a fish.")
    page.fill("#message", "a draft about fish")
    page.click("#new-chat")
    expect(page.locator("#transcript")).to_be_empty()
    expect(page.locator("#message")).to_have_value("")
    page.fill("#message", "a new draft")
    page.reload()
    expect(page.locator("#message")).to_have_value("a new draft")

    page.get_by_role("button", name="Name a fish.", exact=True).click()
    expect(page.locator("#transcript")).to_contain_text("Name a fish.")
    expect(page.locator("#message")).to_have_value("a draft about fish")

    # The other tab loses the chat, but not what was typed in it.
    other = page.context.new_page()
    other.goto(server.url)
    expect(other.locator("#message")).to_have_value("a draft about fish")
    page.get_by_role("button", name="Chat options").click()
    page.get_by_role("menuitem", name="Delete").click()
    for tab in (page, other):
        expect(tab.locator("#sidebar")).not_to_contain_text("Name a fish.")
        expect(tab.locator("#transcript")).to_be_empty()
    expect(other.locator("#message")).to_have_value("a new draft\n\na draft about fish")


def test_a_key_regenerates_the_last_reply(page, server):
    page.goto(server.url)
    for count, text in enumerate(["Name a bird.", QUESTION], 1):
        send(page, text)
        expect(replies(page, "done")).to_have_count(count)
    replaced = replies(page).last.element_handle()
    page.keyboard.press("Control+Enter")
    replaced.wait_for_element_state("hidden")
    expect(replies(page, "done")).to_have_count(2)
    expect(replies(page).last).to_contain_text("Paris")


def test_a_narrow_screen_holds_every_tab(page, server):
    page.set_viewport_size({"width": 390, "height": 720})
    page.goto(server.url)
    send(page, "x" * 200)
    expect(replies(page, "done")).to_have_count(1)
    page.get_by_role("button", name="Chats", exact=True).click()
    expect(page.locator("#new-chat")).to_be_focused()
    page.keyboard.press("Escape")
    expect(page.locator("#sidebar")).to_be_hidden()
    for tab, scroller, control in [
        ("Chat", "#conversation", "#send"),
        ("Notebook", "#notebook-tab", "#notebook-continue"),
        ("Model", "#model-tab", "#loaded button"),
    ]:
        open_tab(page, tab)
        expect(page.locator(control)).to_be_in_viewport(ratio=1)
        expect(page.locator("#memory")).to_be_in_viewport(ratio=1)
        assert page.locator(scroller).evaluate("node => node.scrollWidth <= node.clientWidth")
