"""The page with no model. The server runs in this process, so that a test can reach its App."""

import json

import pytest
from playwright.sync_api import expect

from plimsoll.loaders.state import LoaderState
from plimsoll.options.sampling import SamplingOptions
from plimsoll.web.site import build_site
from tests.support.server import serving as serving_site
from tests.support.waiting import wait_for
from tests.web.driving import number, open_tab, replies


def serving(app, port=0):
    return serving_site(build_site(app, lambda: True), port)


@pytest.fixture
def url(app):
    with serving(app) as url:
        yield url


def store_chat(app, turns):
    roles = ("user", "assistant")
    messages = [
        {"role": role, "content": text} for turn in turns for role, text in zip(roles, turn, strict=True)
    ]
    return app.chats.import_json(json.dumps({"messages": messages}).encode()).chat_ids[0]


def test_markup_stays_text_and_markdown_fetches_nothing(page, app, url, hub):
    markup = f'<img src="{hub.url}/a.png"><script>document.title = "run"</script> $5 or $10'
    code = 'print("<b>")\n'
    store_chat(
        app, [(markup, f"{markup}\n\n![cat]({hub.url}/b.png)\n\n|a|\n|-|\n|1|\n\n```python\n{code}```")]
    )
    page.goto(url)
    page.click(".chat-title")
    expect(page.locator("#transcript .user .content")).to_have_text(markup)
    expect(replies(page).locator("p").first).to_have_text(markup)
    expect(replies(page).get_by_role("cell")).to_have_text("1")
    page.click(".code button")
    wait_for(lambda: page.evaluate("navigator.clipboard.readText()") == code)
    assert page.locator("#shell :is(img, script)").count() == 0
    assert page.title() == "Plimsoll"
    assert hub.requests == []


def test_a_long_chat_opens_at_its_end_and_shows_more_at_its_top(page, app, url):
    store_chat(app, [(f"Question {count}", f"Answer {count}") for count in range(30)])
    page.goto(url)
    page.click(".chat-title")
    expect(replies(page)).to_have_count(20)
    expect(replies(page).last).to_be_in_viewport()
    page.locator("#conversation").hover()
    page.mouse.wheel(0, -100_000)
    expect(replies(page).locator(".content")).to_have_text([f"Answer {count}" for count in range(30)])
    expect(page.get_by_text("Answer 10")).to_be_in_viewport()


def test_sampling_is_saved_on_change_and_shown_after_a_reload(page, app, url):
    page.goto(url)
    page.get_by_role("button", name="Parameters").click()
    page.get_by_label("range slider for Top-k").press("ArrowRight")
    number(page, "Temperature").fill("3.5")  # beyond its slider
    number(page, "Reply length").fill("77")
    page.get_by_label("Seed").fill("many")
    expect(page.locator("#sampling").get_by_role("alert")).to_contain_text("seed cannot be 'many'")
    page.get_by_label("Seed").fill(str(2**64 - 1))
    page.get_by_label("Stop strings").fill("END\n\\nUser:")
    page.get_by_role("button", name="Advanced").click()
    page.get_by_label("Never end").check()
    chosen = {
        "top_k": 1,
        "temperature": 3.5,
        "max_new_tokens": 77,
        "seed": 2**64 - 1,
        "stop": ["END", "\nUser:"],
        "ban_eos_token": True,
    }
    wait_for(lambda: app.settings.current.sampling == chosen)

    page.reload()
    page.get_by_role("button", name="Parameters").click()
    expect(number(page, "Temperature")).to_have_value("3.5")
    expect(page.get_by_label("Seed")).to_have_value(str(2**64 - 1))
    expect(page.get_by_label("Stop strings")).to_have_value("END\n\\nUser:")
    page.locator("#option-max_new_tokens").get_by_label("Automatic", exact=True).check()
    automatic = SamplingOptions().updated(chosen | {"max_new_tokens": None})
    wait_for(lambda: app.settings.sampling() == automatic)

    page.get_by_label("Seed").dispatch_event("keydown", {"key": "Escape", "isComposing": True})
    page.get_by_label("range slider for Reply length").press("End")
    expect(page.locator("#option-max_new_tokens").get_by_label("Automatic", exact=True)).not_to_be_checked()
    longest = int(number(page, "Reply length").input_value())
    wait_for(lambda: app.settings.sampling().max_new_tokens == longest)


def test_loaders_are_named_with_their_progress_or_their_cure(page, app, url, monkeypatch):
    states = [
        LoaderState("llama.cpp", False, "Compiling llama.cpp, 40%", pending=True),
        LoaderState("transformers", False, "torch is not installed. Install it."),
    ]
    monkeypatch.setattr(app.loaders, "states", lambda: states)
    page.goto(url)
    welcome = page.locator("#welcome")
    expect(welcome).to_contain_text("Compiling llama.cpp, 40%")
    states[0] = LoaderState("llama.cpp", False, "There is no compiler. Install one.")
    expect(welcome.get_by_role("alert")).to_have_text("llama.cpp: There is no compiler. Install one.")
    states[0] = LoaderState("llama.cpp", True, "Runs on the CPU.", notice="This build cannot use the GPU.")
    expect(welcome).to_contain_text("This build cannot use the GPU.")
    expect(welcome).not_to_contain_text("torch")
    open_tab(page, "Model")
    expect(page.locator("#loaders")).to_contain_text("torch is not installed. Install it.")


def test_the_page_outlives_a_restart_and_loses_nothing_typed(page, app):
    with serving(app) as url:
        page.goto(url)
        expect(page.locator("#memory")).to_contain_text("GiB")
        open_tab(page, "Notebook")
        expect(page.locator("#notebook-text")).to_be_editable()
    expect(page.locator("#banners")).to_contain_text("not answering")
    page.fill("#notebook-text", "Typed while it was down.")
    open_tab(page, "Chat")
    page.fill("#message", "Anyone there?")
    page.click("#send")
    expect(page.locator("#composer").get_by_role("alert")).to_contain_text("not answering")
    expect(page.locator("#message")).to_have_value("Anyone there?")
    with serving(app, int(url.rpartition(":")[2])):
        expect(page.locator("#banners")).to_be_empty()
        wait_for(lambda: app.notebook.latest().view().text == "Typed while it was down.")


def test_more_tabs_work_than_a_browser_has_connections(page, app, url):
    for tab in [page, *(page.context.new_page() for _ in range(7))]:
        tab.goto(url)
        expect(tab.locator("#memory")).to_contain_text("GiB")
    tab.get_by_role("button", name="Parameters").click()
    number(tab, "Top-k").fill("8")
    wait_for(lambda: app.settings.sampling().top_k == 8)
