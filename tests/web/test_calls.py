import json
import re
import sys

import pytest
from playwright.sync_api import expect

from tests.functions.test_mcp import SCRIPT
from tests.support.extensions import write_extension
from tests.support.server import serve
from tests.web.driving import GREEDY, open_tab, press, replies, send, serious_violations

PLAYS_THE_MODEL = r"""
@hook
def write_reply(prompt):
    if "returned this result" in prompt.rpartition("Add them")[2]:
        return "That is **all**."
    call = '{"name": "local_add", "arguments": {"a": 2, "b": 40, "why": "<img src=x>\u202e"}}'
    return f"I will add them.\n<tool_call>{call}</tool_call>"
"""


@pytest.fixture
def server(smollm_gguf, tmp_path):
    write_extension(tmp_path, "player", PLAYS_THE_MODEL)
    flags = ["--model", smollm_gguf, *GREEDY, "--n-ctx", 2048, "--extensions", "mcp", "player"]
    with serve(*flags, data_dir=tmp_path) as server:
        yield server


def test_adding_a_server_and_approving_its_calls(page, server, tmp_path):
    page.goto(server.url)
    open_tab(page, "Extensions")
    box = page.get_by_label("Servers, as JSON")
    expect(box).to_have_value('{\n  "mcpServers": {}\n}\n')
    box.fill('{"mcpServers": ')
    press(page, "Save")
    expect(page.get_by_text("Nothing was saved")).to_contain_text("not valid JSON")
    servers = {"local": {"command": sys.executable, "args": [SCRIPT]}, "<i>gone": {"command": "./absent"}}
    box.fill(json.dumps({"mcpServers": servers}, indent=2))
    press(page, "Save")
    states = page.locator("#mcp-servers")
    states.get_by_text("7 functions").click()
    expect(states).to_contain_text("Gives <b>its</b> process")
    expect(states.locator(".server", has_text="<i>gone")).to_contain_text("./absent cannot be run")

    listed = tmp_path / "extension-data" / "mcp" / "mcp.json"
    listed.write_text(by_hand := json.dumps({"mcpServers": {"local": servers["local"]}}))
    press(page, "Save")
    expect(page.get_by_text("Nothing was saved")).to_contain_text("changed elsewhere")
    assert listed.read_text() == by_hand and listed.stat().st_mode & 0o077 == 0
    press(page, "Restart all")
    expect(states.locator(".server")).to_have_text([re.compile("localRunning")])

    open_tab(page, "Chat")
    send(page, "Add them")
    call = replies(page).last.locator(".call")
    expect(call).to_contain_text("Needs your approval")
    page.reload()
    expect(call.locator("pre")).to_contain_text(r'"why": "<img src=x>\u202e"')
    assert serious_violations(page, "#transcript") == []
    press(call, "Allow once")
    expect(replies(page, "done").locator(".markdown")).to_have_text(["I will add them.", "That is all."])
    call.locator("summary").click()
    expect(call.locator("pre").last).to_have_text("42")

    answers = {"Stop": "Stopped", "Deny": "Denied", "Always allow this function": "Done", None: "Done"}
    for number, (answer, state) in enumerate(answers.items(), 2):
        send(page, f"Add them, {number}")
        expect(replies(page)).to_have_count(number)
        if answer:
            expect(call).to_contain_text("Needs your approval")
            press(page, answer)
        expect(replies(page, "done")).to_have_count(number)
        expect(call.locator(".call-state")).to_have_text(state)

    press(page, "Functions")
    expect(page.get_by_text("Always allowed", exact=True)).to_have_count(1)
    press(page, "Revoke local_add")
    expect(page.get_by_text("Asks first")).to_have_count(7)
    page.keyboard.press("Escape")
    send(page, "Add them again")
    expect(call).to_contain_text("Needs your approval")

    page.set_extra_http_headers({"X-Forwarded-For": "192.0.2.1"})  # as a proxy reports a visitor
    page.reload()
    open_tab(page, "Extensions")
    expect(box).to_have_attribute("placeholder", re.compile("only on the computer that runs Plimsoll"))
    expect(box).to_have_value("")
    press(page, "Save")
    expect(page.get_by_text("Nothing was saved")).to_contain_text("only on the computer")
