"""Characters, the Set-up panel, templates and the context meter, on SmolLM2 with a small context."""

import re

import httpx
import pytest
from playwright.sync_api import expect

from tests.characters.cards import SEFA, card, picture
from tests.support.server import serve
from tests.web.driving import GREEDY, QUESTION, open_stored_chat, replies, send, serious_violations


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    return tmp_path_factory.mktemp("data")


@pytest.fixture(scope="module")
def server(smollm_gguf, data_dir):
    with serve(
        "--model", smollm_gguf, *GREEDY, "--n-ctx", 512, "--max-new-tokens", 10, data_dir=data_dir
    ) as server:
        yield server


@pytest.fixture
def panel(page, server):
    page.goto(server.url)
    page.get_by_role("button", name="Set-up").click()
    return page.locator("#setup")


def upload(name, content):
    return {"name": name, "mimeType": "image/png", "buffer": content}


def dialog(page, name):
    return page.get_by_role("dialog", name=name)


def next_prompt(page):
    page.click("#context-meter")
    text = page.get_by_role("region", name="Prompt").text_content()
    page.keyboard.press("Escape")
    return text


def check_access(page, selector):
    assert serious_violations(page, selector) == []
    assert page.eval_on_selector(selector, "node => node.scrollWidth <= node.clientWidth")


def test_an_imported_card_greets_and_brings_its_lore(page, panel, server, data_dir):
    (data_dir / "characters").mkdir(exist_ok=True)
    (data_dir / "characters" / "torn.yaml").write_text("name: [")
    panel.get_by_role("button", name="Character").click()
    library = dialog(page, "Characters")
    files = [upload("sefa.png", card(SEFA)), upload("holiday.png", picture())]
    library.locator("[type=file]").set_input_files(files)
    expect(library).to_contain_text("holiday.png was not imported. It is a picture with no character card")
    expect(library).to_contain_text("torn.yaml cannot be used")
    expect(library.get_by_role("button", name=re.compile("^Sefa Quill"))).to_be_focused()
    check_access(page, "dialog")
    page.keyboard.press("Enter")

    greeting = replies(page).first
    expect(greeting).to_contain_text("This was right on Monday, User.")
    expect(greeting).to_contain_text("1 of 2")
    expect(greeting.locator("img")).to_have_js_property("naturalWidth", 40)
    assert "every spring" not in next_prompt(page)
    page.fill("#message", "Where is the Amble?")
    assert "Amble?\n\n[The Amble changes its bed every spring.]\n[Stay in character.]" in next_prompt(page)
    for mode, ending in [("Chat-instruct", "assistant\nSefa Quill:"), ("Chat", "character.]\nSefa Quill:")]:
        panel.get_by_role("radio", name=mode, exact=True).check()
        assert next_prompt(page).endswith(ending)
    send(page, "Where is the Amble?")
    expect(replies(page, "done").nth(1).locator(".content")).to_have_text(re.compile(r"\w"))
    check_access(page, "#setup")
    for route in ("characters/..%2Fsettings", "models/x", "characters/torn"):
        assert httpx.get(f"{server.url}/pictures/{route}", trust_env=False, timeout=180).status_code == 404


def test_a_character_is_written_edited_and_deleted_on_a_phone(page, panel):
    page.emulate_media(color_scheme="dark")
    page.set_viewport_size({"width": 390, "height": 760})
    panel.get_by_role("button", name="Character").click()
    page.get_by_role("button", name="New character").click()
    editor = dialog(page, "New character")
    editor.get_by_label("Greeting", exact=True).fill("Ahoy, {{user}}.")
    editor.get_by_role("button", name="Save").click()
    expect(editor.get_by_role("alert")).to_contain_text("no name")
    editor.get_by_label("Name", exact=True).fill("<b>Bo/sun</b>")
    editor.locator("[type=file]").set_input_files(upload("bo.png", picture()))
    editor.get_by_text("Lorebook").click()
    editor.get_by_role("button", name="Add an entry").click()
    page.keyboard.insert_text("rope, line")
    page.keyboard.press("Tab")
    page.keyboard.insert_text("Ropes are called lines.")
    page.keyboard.press("Escape")
    page.keyboard.press("Escape")
    editor.get_by_role("button", name="Close").click()
    expect(editor).to_contain_text("Your changes are not saved.")
    check_access(page, ".speaker-editor")
    editor.get_by_role("button", name="Save").click()
    page.get_by_role("button", name="<b>Bo/sun</b> Ahoy").click()
    expect(replies(page).first).to_contain_text("<b>Bo/sun</b>Ahoy, User.")

    panel.get_by_role("button", name="Character").click()
    page.get_by_role("button", name="Edit <b>Bo/sun</b>").click()
    editor = dialog(page, "Edit")
    editor.get_by_text("Lorebook (1)").click()
    expect(editor.get_by_label("Keys")).to_have_value("rope, line")
    expect(editor.locator("img")).to_have_js_property("naturalWidth", 40)
    editor.get_by_role("button", name="Delete").click()
    editor.get_by_role("button", name="Delete for good").click()
    expect(panel).to_contain_text("is no longer in")
    page.get_by_role("button", name="No character").click()
    expect(replies(page)).to_have_count(0)
    check_access(page, "#setup")


def test_a_setup_belongs_to_its_chat_until_it_is_used_for_new_ones(page, panel):
    system_prompt = panel.get_by_label("System prompt")
    system_prompt.press_sequentially("Answer {{user}} in French.")
    panel.get_by_role("button", name="Your persona").click()
    page.get_by_role("button", name="New persona").click()
    page.keyboard.insert_text("Ann")
    page.get_by_label("About you").fill("A sailor.")
    dialog(page, "New persona").get_by_role("button", name="Save").click()
    page.get_by_role("button", name="Ann A sailor.").click()
    expect(panel.get_by_role("button", name="Your persona")).to_contain_text("Ann")
    page.reload()
    assert "system\nAnswer Ann in French.\n\nAbout Ann: A sailor.<|im_end|>" in next_prompt(page)

    page.get_by_role("button", name="Set-up").click()
    page.click("#new-chat")
    expect(system_prompt).to_have_value("")
    for default in ("Be brief.", ""):
        system_prompt.fill(default)
        panel.get_by_role("button", name="Use for new chats").click()
        page.click("#new-chat")
        send(page, QUESTION)
        assert ("Be brief." in next_prompt(page)) == bool(default)


def test_a_template_is_picked_edited_and_taken_back(page, panel):
    row, editor = panel.get_by_role("button", name="Chat template"), dialog(page, "Chat template")
    row.click()
    editor.get_by_role("combobox").select_option("Alpaca")
    expect(editor.get_by_role("region", name="Sample")).to_contain_text("### Response:")
    check_access(page, "dialog")
    source = editor.get_by_label("Jinja source")
    alpaca = source.input_value()
    source.fill("{% if %}")
    editor.get_by_role("button", name="Use this template").click()
    expect(editor.get_by_role("alert")).to_contain_text("line 1")
    source.fill(alpaca.replace("Response", "Answer"))
    editor.get_by_role("button", name="Use this template").click()
    expect(row).to_contain_text("Edited")
    send(page, QUESTION)
    expect(replies(page, "done")).to_have_count(1)
    assert f"### Instruction:\n{QUESTION}\n\n### Answer:\n" in next_prompt(page)

    row.click()
    editor.get_by_role("combobox").select_option("The model's own")
    editor.get_by_role("button", name="Use this template").click()
    expect(row).to_contain_text("The model's own")
    assert next_prompt(page).endswith("<|im_start|>assistant\n")


def test_the_meter_counts_what_is_sent_and_what_has_left_is_folded(page, server):
    said = [f"On day {day} we sailed past island number {day} in good weather." for day in range(30)]
    open_stored_chat(page, server.url, *said)
    meter = page.locator("#context-meter")
    expect(meter).to_have_attribute("title", re.compile("messages left out"))
    page.fill("#message", "word " * 600)
    expect(meter).to_have_text("In parts")
    page.fill("#message", QUESTION)
    expect(meter).to_have_attribute("data-level", "full")
    counted = meter.inner_text().split()[0]
    send(page, QUESTION)
    expect(replies(page, "done")).to_have_count(16)
    replies(page).last.locator(".figures").click()
    expect(replies(page).last).to_contain_text(f"{counted} tokens")

    meter.click()
    expect(dialog(page, "The next prompt")).to_contain_text("will not see the")
    check_access(page, "dialog")
    dialog(page, "The next prompt").get_by_role("button", name="Story so far").click()
    story = page.get_by_label("Story so far")
    expect(story).to_be_focused()
    page.get_by_role("button", name="Fold in").click()
    expect(page.get_by_role("button", name="Undo the fold")).to_be_focused()
    expect(story).to_have_value(re.compile(r"\w"))
    assert f"The story so far:\n{story.input_value()}" in next_prompt(page)
    check_access(page, "#setup")
    story.fill("We sailed.")
    assert "The story so far:\nWe sailed.<|im_end|>" in next_prompt(page)
    page.get_by_role("button", name="Undo the fold").click()
    expect(story).to_have_value("")
