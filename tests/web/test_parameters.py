"""The Parameters panel's presets. The server runs in this process, so that a test can reach its App."""

import struct

import pytest
from playwright.sync_api import expect

from plimsoll.options.load import LoadOptions
from tests.support.waiting import wait_for
from tests.web.driving import number, serious_violations
from tests.web.test_page import serving


@pytest.fixture
def panel(page, app):
    with serving(app) as url:
        page.goto(url)
        page.get_by_role("button", name="Parameters").click()
        yield page.locator("#sampling")
        page.goto("about:blank")


def press(panel, name):
    panel.get_by_role("button", name=name, exact=True).click()


def with_a_temperature(source, copy, temperature):
    """With a second key that pads the two to 64 bytes, so that the weights stay aligned."""
    keys = b"".join(
        struct.pack(f"<Q{len(key)}sIf", len(key), key, 6, temperature)
        for key in (b"general.sampling.temp", b"general.pad")
    )
    data = source.read_bytes()
    count = int.from_bytes(data[16:24], "little") + 2
    copy.write_bytes(data[:16] + count.to_bytes(8, "little") + keys + data[24:])
    return copy


def test_presets_are_chosen_saved_renamed_and_deleted(page, app, panel):
    menu, temperature = panel.get_by_label("Preset", exact=True), number(page, "Temperature")
    app.folders.presets.mkdir()
    (app.folders.presets / "<b>Bad.yaml").write_text("top_p: 7")
    expect(panel).to_contain_text("<b>Bad.yaml, top_p cannot be 7")
    for name in ("Creative", "Greedy", "Precise"):
        menu.select_option(name)
    expect(temperature).to_have_value("0.2")
    number(page, "Top-k").fill("12")
    expect(panel.get_by_text("Edited")).to_be_visible()
    assert app.settings.current.sampling == {"top_k": 12}

    press(panel, "Save as")
    page.keyboard.type("greedy")
    page.keyboard.press("Enter")
    expect(panel.get_by_role("alert")).to_contain_text("already a preset")
    panel.get_by_label("Name of the new preset").fill("../나의 것")
    page.keyboard.press("Enter")
    expect(menu).to_have_value("../나의 것")
    expect(menu).to_be_focused()
    temperature.fill("0.4")
    press(panel, "Save")
    expect(panel.get_by_text("Edited")).to_be_hidden()
    press(panel, "Rename")
    page.keyboard.type("Mine")
    assert serious_violations(page) == []
    page.keyboard.press("Enter")
    expect(menu).to_have_value("Mine")
    assert (app.folders.presets / "Mine.yaml").read_text() == "temperature: 0.4\ntop_p: 0.9\ntop_k: 12\n"

    page.reload()
    page.get_by_role("button", name="Parameters").click()
    expect(menu).to_have_value("Mine")
    expect(temperature).to_have_value("0.4")
    temperature.fill("1.5")
    press(panel, "Reset")
    expect(temperature).to_have_value("0.4")
    press(panel, "Delete")
    press(panel, "Delete")
    expect(menu).to_have_value("Automatic")
    expect(temperature).to_have_value("0.7")


def test_the_model_s_sampling_shows_once_loaded_and_half_a_schema_stays(page, app, panel, tiny, tmp_path):
    panel.get_by_role("button", name="Structured output").click()
    schema = panel.get_by_label("JSON schema")
    schema.fill('{"type": "object"}')
    wait_for(lambda: app.settings.sampling().json_schema)
    panel.get_by_label("Regular expression").fill("a+")
    expect(panel).to_contain_text("Empty the JSON schema box first")
    schema.fill('{"type":\n')
    expect(panel).to_contain_text("The last one that was right still applies")

    model = with_a_temperature(tiny.gguf("llama"), tmp_path / "advised.gguf", 0.35)
    app.models.load(str(model), LoadOptions(threads=1))
    expect(panel).to_contain_text("What the files of advised.gguf recommend")
    expect(number(page, "Temperature")).to_have_value("0.35")
    expect(schema).to_have_value('{"type":\n')
    assert app.settings.current.sampling["json_schema"] == '{"type": "object"}'
    assert "temperature" not in app.settings.current.sampling
