"""The sidebar, what can be done to a message, and the composer's other ways to write."""

import json
import re

from playwright.sync_api import expect

from tests.support.waiting import wait_for
from tests.web.driving import QUESTION, expect_texts, open_stored_chat, pick, press, replies, send, turns

THINKING_TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "<|im_start|>assistant\n{% if enable_thinking %}<think>\n{% endif %}"
)


def test_a_chat_is_renamed_pinned_found_deleted_and_brought_back(page, chat_server):
    filler = [f"Filler {number}" for number in range(60)]
    open_stored_chat(page, chat_server.url, "수도?", "대한민국의 수도는 서울입니다.", *filler, "北京呢？")
    pick(page, "Chat options", "Rename")
    page.get_by_label("Title").fill("<b>Capitals</b>")
    page.keyboard.press("Enter")
    expect(page.locator("#chat-heading")).to_have_text("<b>Capitals</b>")
    pick(page, "Chat options", "Pin")
    expect(page.locator(".chat-list > *").first).to_have_text("Pinned")

    page.click("#new-chat")
    page.keyboard.press("Control+k")
    page.keyboard.insert_text("北京")
    expect(page.locator(".chat-list mark")).to_have_text("北京")
    page.fill("#search-chats", "서울")
    expect(page.locator(".chat-list mark")).to_have_text("서울")
    page.keyboard.press("Enter")
    expect(turns(page).filter(has_text="서울입니다")).to_be_in_viewport()
    page.fill("#search-chats", "")

    page.fill("#message", "A draft")
    pick(page, "Chat options", "Delete")
    expect(page.locator(".chat-list")).not_to_contain_text("Capitals")
    expect(page.locator("#transcript")).to_be_empty()
    press(page, "Undo")
    expect(turns(page).last).to_contain_text("北京")
    expect(page.locator("#message")).to_have_value("A draft")


def test_a_chat_is_exported_and_imported(page, chat_server, tmp_path):
    open_stored_chat(page, chat_server.url, "Hi", "**Hello**", title="../a/b: c")
    files = {}
    for kind in ("Markdown", "JSON"):
        with page.expect_download() as download:
            pick(page, "Chat options", f"Export as {kind}")
        files[download.value.suggested_filename] = download.value.path().read_text()
    assert files["a b  c.md"].endswith("## You\n\nHi\n\n## Assistant\n\n**Hello**\n\n")

    [record] = json.loads(files["a b  c.json"])
    (tmp_path / "in.json").write_text(
        json.dumps([record, record | {"id": "", "title": "Copy"}, {"title": "Bad"}])
    )
    with page.expect_file_chooser() as chooser:
        pick(page, "Import and export", "Import chats")
    chooser.value.set_files(tmp_path / "in.json")
    expect(page.get_by_role("dialog")).to_contain_text("Imported 1 chat. 1 was already here.")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("Chat 3 (Bad) was skipped")
    expect(page.locator("#chat-heading")).to_have_text("Copy")
    expect_texts(page, "Hi", "Hello")


def test_a_temporary_chat_leaves_nothing_on_the_disk_or_in_the_browser(page, chat_server):
    page.goto(chat_server.url)
    press(page, "New temporary chat")
    expect(page.locator("#welcome")).to_contain_text("never written to disk")
    send(page, "Say quokka.")
    expect(replies(page, "done")).to_have_count(1)
    page.fill("#message", "More on the quokka")
    assert "quokka" not in page.evaluate("JSON.stringify([localStorage, sessionStorage])")
    assert not any(b"quokka" in path.read_bytes() for path in chat_server.data.rglob("*") if path.is_file())


def test_messages_are_edited_deleted_pinned_and_branched_and_no_version_is_lost(page, chat_server):
    open_stored_chat(page, chat_server.url, "Hi", "**Hello**", "Bye", "Farewell")
    question, reply = turns(page).nth(0), turns(page).nth(1)
    press(reply, "Copy")
    wait_for(lambda: page.evaluate("navigator.clipboard.readText()") == "**Hello**")

    press(reply, "Edit")
    page.get_by_label("Edit the message").fill("Ahoy")
    page.reload()
    expect(page.get_by_label("Edit the message")).to_have_value("Ahoy")
    press(reply, "Save")
    expect_texts(page, "Hi", "Ahoy", "Bye", "Farewell")
    expect(reply.get_by_role("group", name="Versions")).to_have_text("2 of 2")

    press(question, "Edit")
    page.get_by_label("Edit the message").fill(QUESTION)
    page.keyboard.press("Control+Enter")
    expect_texts(page, QUESTION, re.compile("Paris"))
    expect(replies(page, "done")).to_have_count(1)
    press(question, "Previous version")
    expect_texts(page, "Hi", "Ahoy", "Bye", "Farewell")
    expect(question.get_by_role("button", name="Previous version")).to_be_focused()
    press(reply, "Previous version")
    expect_texts(page, "Hi", "Hello", "Bye", "Farewell")

    pick(turns(page).nth(2), "More", "Delete")
    expect_texts(page, "Hi", "Hello", "Farewell")
    press(page, "Undo")
    expect_texts(page, "Hi", "Hello", "Bye", "Farewell")

    pick(question, "More", "Pin")
    expect(question).to_contain_text("Pinned")
    pick(reply, "More", "Branch")
    expect(page.locator("#chat-heading")).to_have_text("Hi (branch)")
    expect_texts(page, "Hi", "Hello")


def test_a_reply_starts_as_asked_says_that_it_was_cut_off_and_goes_on(page, chat_server):
    page.goto(chat_server.url)
    pick(page, "More ways to write", "Start the reply with")
    page.keyboard.insert_text("Once upon a midnight,")
    send(page, "Tell me a long story about a ship.")
    reply = replies(page, "done")
    expect(reply.locator(".content")).to_have_text(re.compile(r"^Once upon a midnight, \w"))
    opening = reply.locator(".content").inner_text()
    expect(reply).to_contain_text("limit of 12 tokens")
    press(reply, "Continue")
    expect(reply.locator(".figures")).to_contain_text(re.compile(r"24 tokens.*9\d% reused"))
    page.press("#message", "Alt+Enter")
    expect(reply.locator(".figures")).to_contain_text("36 tokens")
    expect(reply.locator(".content")).to_have_text(re.compile(f"^{re.escape(opening)}.{{24}}", re.S))

    reply.locator(".figures").click()
    record = ["SmolLM2", "Automatic", re.compile(r"^\d+$"), "reused", "tokens/s", "length limit"]
    expect(reply.locator(".record dd")).to_contain_text(record)


def test_the_model_writes_for_the_user(page, chat_server):
    open_stored_chat(page, chat_server.url, QUESTION, "Paris.")
    page.fill("#message", "And what is the")
    pick(page, "More ways to write", "Impersonate")
    expect(page.locator("#message")).to_have_value(re.compile(r"^And what is the \w+"))
    expect(page.locator("#send")).to_be_visible()
    expect_texts(page, QUESTION, "Paris.")


def test_a_template_that_knows_reasoning_brings_a_switch(page, chat_server):
    def use_template(source):
        choose = """async (source) => {
            const { call } = await import("/page/live.js");
            await call("choose_template", { model: (await call("list_templates")).model, source });
        }"""
        page.evaluate(choose, source)

    page.goto(chat_server.url)
    expect(page.locator("#model-state")).to_contain_text("Ready")
    expect(page.locator("#thinking")).to_be_hidden()
    use_template(THINKING_TEMPLATE)
    try:
        for count, (choice, blocks) in enumerate([("Off", 0), ("On", 1)], 1):
            page.click("#thinking")
            page.get_by_role("menuitemradio", name=choice).click()
            expect(page.locator("#thinking")).to_have_text(f"Thinking {choice.lower()}")
            send(page, f"{count}. {QUESTION}")
            expect(replies(page, "done")).to_have_count(count)
            expect(page.locator(".reasoning:not([open])")).to_have_count(blocks)
    finally:
        use_template(None)


def test_what_the_model_no_longer_sees_is_marked(page, chat_server):
    paste = {"content": "A long paste. " * 3000}
    open_stored_chat(page, chat_server.url, paste, "Noted.", "Hi", "Hello.")
    send(page, QUESTION)
    expect(page.locator("#transcript .unseen .content")).to_contain_text(["A long paste.", "Noted."])
    page.reload()
    expect(page.locator("#transcript .unseen")).to_have_count(2)
    expect(page.locator(".horizon + .turn")).to_contain_text("Hi")


def test_a_tab_that_has_fallen_behind_cannot_send_and_keeps_its_text(page, chat_server):
    behind = []

    def relay(socket):
        def down(frame):
            if not (behind and "feed" in json.loads(frame)):
                socket.send(frame)

        socket.connect_to_server().on_message(down)

    page.route_web_socket("**/live", relay)
    open_stored_chat(page, chat_server.url, "Hi", "Hello.", title="Shared")
    behind.append(True)
    other = page.context.new_page()
    other.goto(chat_server.url)
    press(other, "Shared")
    send(other, QUESTION)
    expect(replies(other, "done")).to_have_count(2)

    page.fill("#message", "Too late")
    page.click("#send")
    expect(page.locator("#composer").get_by_role("alert")).to_contain_text("changed in another tab")
    expect(page.locator("#message")).to_have_value("Too late")
    expect(turns(other)).to_have_count(4)


def test_a_draft_that_the_browser_cannot_store_outlasts_a_look_at_another_chat(page, chat_server):
    open_stored_chat(page, chat_server.url, "Hi", "Hello", title="No room")
    page.evaluate("() => { Storage.prototype.setItem = () => { throw new DOMException('Full'); }; }")
    page.fill("#message", "Keep me")
    page.click("#new-chat")
    expect(page.locator("#message")).to_have_value("")
    page.locator(".chat-title", has_text="No room").click()
    expect(page.locator("#message")).to_have_value("Keep me")
