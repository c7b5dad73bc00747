"""The page by keyboard alone, and as axe sees it."""

import pytest
from playwright.sync_api import expect

from tests.web.driving import expect_texts, open_stored_chat, press, serious_violations, turns

RICH_REPLY = {
    "content": "# Title\n\n[A link](https://example.com), $$x^2$$\n\n"
    "|a|\n|-|\n|1|\n\n```python\nf(1, 'a')  # b\n```",
    "reasoning": "Let me think.",
    "model": "A model",
    "finish_reason": "length",
    "notes": ["It was cut short."],
}


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 390)])
def test_axe_finds_nothing_serious_on_any_tab(page, chat_server, scheme, width):
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": 800})
    open_stored_chat(page, chat_server.url, "Hi", RICH_REPLY)
    expect(page.locator(".reasoning .markdown")).to_be_hidden()
    page.click(".reasoning summary")
    expect(page.locator(".reasoning .markdown")).to_have_text("Let me think.")
    page.click(".figures")
    press(turns(page).last, "More")
    violations = serious_violations(page)
    page.keyboard.press("Escape")

    press(page, "Parameters")
    violations += serious_violations(page, "#sampling")
    page.keyboard.press("Escape")
    for tab in page.locator("#tabs > .tab-wrapper").get_by_role("tab").all()[1:]:
        tab.click()
        panel = f"#{tab.get_attribute('aria-controls')}"
        expect(page.locator(f"{panel} button:visible").first).to_be_visible()
        violations += serious_violations(page, panel)
    assert violations == []


def test_the_keyboard_alone_is_enough(page, chat_server):
    def tab_back_to(name):
        for _ in range(30):
            page.keyboard.press("Shift+Tab")
            if page.evaluate("document.activeElement.ariaLabel") == name:
                return
        pytest.fail(f"Tab never reaches {name}.")

    def keys(*names):
        for name in names:
            page.keyboard.press(name)

    open_stored_chat(page, chat_server.url, "Hi", "Hello")
    expect(page.locator("#message textarea")).to_be_focused()
    keys("Control+/")
    expect(page.get_by_role("dialog")).to_contain_text("Regenerate the last reply")
    keys("Escape", "ArrowUp", "!", "Tab", "Tab", "Enter")
    expect_texts(page, "Hi!", "Hello")

    tab_back_to("More")
    keys("Enter", "End", "Enter")
    expect_texts(page, "Hi!")
    expect(page.get_by_role("button", name="Undo")).to_be_focused()
    keys("Enter")
    expect_texts(page, "Hi!", "Hello")

    keys("Control+Shift+O")
    expect(page.locator("#transcript")).to_be_empty()
    keys("Control+k", "ArrowDown", "Enter")
    expect(turns(page).first).to_be_visible()
    expect(page.locator("#message textarea")).to_be_focused()
