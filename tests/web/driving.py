"""What a user does on the page."""

from contextlib import contextmanager

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.chats.stored import as_export
from tests.support.waiting import wait_for

QUESTION = "What is the capital of France?"
# One thread, since several crawl when the browser takes a core from them.
GREEDY = ("--temperature", 0, "--threads", 1)


def send(page, text):
    page.fill("#message", text)
    page.click("#send")
    expect(page.locator("#transcript .user .content").last).to_have_text(text)


def replies(page, state=None):
    return page.locator("#transcript .assistant" + (f"[data-state={state}]" if state else ""))


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()


@contextmanager
def events_finished(page):
    """Waits for the events that the block sets off: Gradio logs an error for any that a reload cuts short."""
    pending = set()
    page.on("request", lambda request: "/gradio_api/" in request.url and pending.add(request))
    for ending in ("requestfinished", "requestfailed"):
        page.on(ending, lambda request: pending.discard(request))
    yield

    def is_quiet():
        was_quiet = not pending
        page.wait_for_timeout(300)  # one event may start another
        return was_quiet and not pending

    wait_for(is_quiet, "Gradio's events")


def choose(page, label, choice):
    page.get_by_role("combobox", name=label).click()
    page.get_by_role("option", name=choice).click()


def number(page, label):
    return page.get_by_label(f"number input for {label}")


def serious_violations(page, within="html"):
    """What axe finds on the page as it is now."""
    found = Axe().run(page, within).response["violations"]
    serious = [each for each in found if each["impact"] in ("serious", "critical")]
    return [
        (each["id"], node["html"][:150], node["failureSummary"]) for each in serious for node in each["nodes"]
    ]


def open_stored_chat(page, url, *contents, **facts):
    """Imports a chat, in which the user speaks first, and opens the page at it."""
    answer = page.request.post(f"{url}/chats/import", data=as_export(*contents, **facts)).json()
    page.add_init_script(f"sessionStorage['plimsoll.chat'] ??= '{answer['chats'][0]}'")
    page.goto(url)
    expect(turns(page).last).to_be_visible()


def turns(page):
    return page.locator("#transcript .turn")


def expect_texts(page, *texts):
    expect(turns(page).locator(".content")).to_have_text(list(texts))


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def pick(scope, menu, item):
    press(scope, menu)
    getattr(scope, "page", scope).get_by_role("menuitem", name=item).click()
