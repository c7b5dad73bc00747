"""What a user does on the page."""

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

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


def choose(page, label, choice):
    page.get_by_role("combobox", name=label).click()
    page.get_by_role("option", name=choice).click()


def number(page, label):
    return page.get_by_label(f"number input for {label}")


def serious_violations(page):
    """What axe finds on the page as it is now."""
    found = Axe().run(page).response["violations"]
    serious = [each for each in found if each["impact"] in ("serious", "critical")]
    return [(each["id"], node["html"][:150]) for each in serious for node in each["nodes"]]
