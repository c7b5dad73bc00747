from playwright.sync_api import expect

from plimsoll.options.settings import SettingsStore
from tests.support.waiting import wait_for
from tests.textgen.installs import log, write
from tests.web.driving import expect_texts, open_tab, press, serious_violations


def test_moving_in_by_the_button_and_by_dropping_files(page, newcomer, tmp_path):
    files = {
        "user_data/logs/instruct/Tides.json": log(("When is high tide?", "At six.")),
        "user_data/logs/<img src=x>.json": "{",
        "user_data/grammars/yes.gbnf": 'root ::= "Yes"',
        "user_data/logs/notebook/Story.txt": "Once",
    }
    write(tmp_path / "textgen", files)
    write(tmp_path / "data", {"prompts/Dropped.txt": "Twice"})
    page.goto(newcomer.url)
    open_tab(page, "Model")
    drawer = page.locator("#from-textgen")
    drawer.locator("summary").click()
    drawer.get_by_role("textbox").fill("~/nowhere")
    press(drawer, "Import")
    expect(drawer.get_by_role("alert")).to_contain_text("There is no folder")
    drawer.get_by_role("textbox").fill("~/textgen")
    press(drawer, "Import")
    expect(drawer.locator("section").first).to_contain_text("Chats (1)")
    expect(drawer.locator("section").last).to_contain_text("logs/<img src=x>.jsonIt is not valid JSON")
    assert serious_violations(page, "#from-textgen") == []
    press(drawer, "Import")
    expect(drawer).to_contain_text("Nothing new")

    open_tab(page, "Notebook")
    expect(page.locator("#notebook-document")).to_contain_text("Story")
    expect(page.locator("#notebook-document")).to_contain_text("Dropped")
    open_tab(page, "Chat")
    page.get_by_text("Tides", exact=True).click()
    expect_texts(page, "When is high tide?", "At six.")

    press(page, "Parameters")
    page.get_by_role("button", name="Structured output").click()
    page.get_by_label("Grammar file").select_option("yes.gbnf")
    expect(page.locator("#option-grammar textarea")).to_have_value('root ::= "Yes"')
    settings = tmp_path / "data/settings.yaml"
    wait_for(lambda: SettingsStore(settings).current.sampling.get("grammar") == 'root ::= "Yes"', "the save")
