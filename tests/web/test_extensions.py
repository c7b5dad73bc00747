"""The Extensions tab, Playground, and extensions that break the page."""

import pytest
from playwright.sync_api import expect

from tests.support.extensions import write_extension
from tests.support.server import serve
from tests.support.waiting import wait_for
from tests.web.driving import (
    GREEDY,
    QUESTION,
    events_finished,
    open_tab,
    press,
    replies,
    send,
    serious_violations,
)

BROKEN = {
    "at-import": "raise ValueError('<b>no</b>')",
    "in-ui": """
        import gradio as gr

        @hook
        def views():
            return [View("Half", lambda: (gr.Button("Left over"), 1 / 0))]
    """,
    "in-script": "@hook\ndef js():\n    return 'nothing.here()'",
    "on-click": """
        import gradio as gr

        @hook
        def views():
            return [View("Fragile", lambda: gr.Button("Break").click(lambda: {}["key"]))]

        @hook
        def css():
            return "#message { letter-spacing: 3px !important; }"
    """,
    "in-hook": "@hook\ndef change_input(text):\n    return text.missing",
    "in-listener": """
        import gradio as gr

        def build():
            box = gr.Textbox(label="Scripted")
            gr.Button("Statements").click(None, box, box, js="const [was] = arguments; return was + '!';")
            gr.Button("Mistype").click(None, js="() => { alert(")

        @hook
        def views():
            return [View("Typo", build)]
    """,
}


@pytest.fixture(scope="module")
def server(smollm_gguf, tmp_path_factory):
    data = tmp_path_factory.mktemp("data")
    for name, source in BROKEN.items():
        write_extension(data, name, source)
    flags = ("--model", smollm_gguf, *GREEDY, "--max-new-tokens", 12, "--n-ctx", 512)
    with serve("--extensions", "Playground", *BROKEN, *flags, data_dir=data) as server:
        server.data = data
        yield server
        assert "Traceback" not in server.log(), server.log()


def row(page, name):
    return page.locator(f'#extensions li[data-name="{name}"]')


def select(box, start, end):
    box.evaluate("(box, [start, end]) => box.setSelectionRange(start, end)", [start, end])


def selected(box):
    return box.evaluate("box => box.value.slice(box.selectionStart, box.selectionEnd)")


def test_broken_extensions_are_named_and_the_page_and_the_message_go_on(page, server):
    page.goto(server.url)
    expect(page.locator("#message")).to_have_css("letter-spacing", "3px")
    send(page, QUESTION)
    expect(replies(page, "done")).to_contain_text("Paris")
    expect(replies(page, "done")).to_contain_text("The extension in-hook failed in its hook change_input")
    expect(page.get_by_role("tab", name="Half")).to_have_count(0)
    open_tab(page, "Fragile")
    press(page, "Break")
    expect(page.locator("#banners")).to_contain_text("on-click failed in its UI")
    expect(page.get_by_role("tab", name="Fragile")).to_be_hidden()
    expect(page.locator("#message")).not_to_have_css("letter-spacing", "3px")
    open_tab(page, "Typo")
    press(page, "Statements")
    expect(page.get_by_label("Scripted")).to_have_value("!")
    press(page, "Mistype")
    expect(page.get_by_role("tab", name="Typo")).to_be_hidden()
    open_tab(page, "Extensions")
    faults = [
        "ValueError: <b>no</b>",
        "ZeroDivisionError",
        "nothing is not defined",
        "KeyError",
        "missing",
        "SyntaxError",
    ]
    for name, fault in zip(BROKEN, faults, strict=True):
        expect(row(page, name).get_by_role("alert")).to_contain_text(fault)
        expect(row(page, name).get_by_role("checkbox")).not_to_be_checked()


def test_an_extension_with_a_panel_comes_and_goes_without_a_restart(page, server):
    with events_finished(page):
        page.goto(server.url)
        open_tab(page, "Extensions")
    worker = server.worker_pid()
    row(page, "example").get_by_role("checkbox", name="example").click()
    page.get_by_label("Text", exact=True).fill("one two three")
    press(page, "Count tokens")
    expect(page.get_by_label("Tokens", exact=True)).to_have_value("3")
    page.get_by_label("Shorthand").fill("/it")
    page.get_by_label("What the model reads in its place").fill("Italy")
    page.keyboard.press("Tab")
    assert serious_violations(page, "#extensions") == []
    open_tab(page, "Chat")
    send(page, "What is the capital of /it?")
    expect(replies(page, "done")).to_contain_text("Rome")
    expect(replies(page, "done").locator(".content em")).to_have_text("Words: 6")
    expect(page.locator("#transcript .user .content")).to_have_text("What is the capital of /it?")
    assert "shorthand: /it" in (server.data / "settings.yaml").read_text()
    open_tab(page, "Extensions")
    with page.expect_navigation():
        row(page, "example").get_by_role("checkbox", name="example").click()
    expect(row(page, "example")).to_be_visible()
    expect(page.get_by_role("button", name="Count tokens")).to_have_count(0)
    assert server.worker_pid() == worker


def test_playground_writes_from_the_selection_summarises_and_compares(page, server):
    page.goto(server.url)
    open_tab(page, "Playground")
    left, right, memory = map(page.get_by_label, ("Left pane", "Right pane", "Memory note"))
    desk = page.locator("#playground")

    def run(name, pane=0):
        desk.get_by_role("button", name=name, exact=True).nth(pane).click()

    def settle():
        expect(desk.locator("#playground-status")).to_contain_text("limit of 8 tokens")
        expect(desk.get_by_role("button", name="Stop")).to_have_count(0)

    desk.get_by_label("number input for Tokens to write").fill("8")
    desk.get_by_role("combobox", name="Preset", exact=True).click()
    page.get_by_role("option", name="Greedy").click()
    text = "😀 Ignore this. Monday, Tuesday, [end]"
    left.fill(text)
    select(left, 16, 32)
    run("Continue")
    settle()
    expect(left).to_have_value(
        "😀 Ignore this. Monday, Tuesday, Wednesday, Thursday, Friday, Saturday, [end]"
    )
    wait_for(
        lambda: selected(left) == "Monday, Tuesday, Wednesday, Thursday, Friday, Saturday,", "the selection"
    )
    run("Undo")
    expect(left).to_have_value(text)
    wait_for(lambda: selected(left) == "Monday, Tuesday,", "the earlier selection")

    memory.fill("The ship's cat is called Barnaby.")
    right.fill("The ship's cat is called")
    run("Compare", 1)
    takes = desk.locator("#playground-takes textarea")
    expect(takes).to_have_count(3)
    expect(desk.get_by_role("button", name="Stop")).to_have_count(0)
    greedy = desk.locator("#playground-takes .column", has_text="Greedy")
    assert greedy.locator("textarea").input_value().startswith(" Barnaby")
    written = "The ship's cat is called" + greedy.locator("textarea").input_value()
    press(greedy, "Use this")
    expect(right).to_have_value(written)

    left.fill("Ada sailed to Lisbon in May. She sold her boat there, and bought a bakery.")
    run("Summarise")
    page.wait_for_function("document.querySelector('#playground-memory textarea').value.includes('Lisbon')")
    expect(memory).to_be_enabled()
    remembered = memory.input_value()
    assert remembered.startswith("The ship's cat is called Barnaby.\n")
    with events_finished(page):
        left.fill("Pasted, and never continued.")
    saved = server.data / "extension-data" / "Playground" / "left.txt"
    wait_for(lambda: saved.read_text() == "Pasted, and never continued.", "the pane's file")
    page.reload()
    open_tab(page, "Playground")
    expect(left).to_have_value("Pasted, and never continued.")
    expect(memory).to_have_value(remembered)
    expect(right).to_have_value(written)
