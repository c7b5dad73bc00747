"""An extension written for textgen and Gradio 3, on our page."""

import pytest
import yaml
from playwright.sync_api import expect

from tests.support.server import serve
from tests.support.waiting import wait_for
from tests.textgen_extensions.scripts import write_script
from tests.web.driving import GREEDY, QUESTION, choose, open_tab, press, replies, send

NARRATOR = """
    import wave
    from pathlib import Path

    import gradio as gr

    from modules import chat, shared, ui_chat
    from modules.ui import create_refresh_button, gather_interface_values
    from modules.utils import gradio

    params = {"activate": True, "voice": "Alto", "pace": 1.0, "sign": "Yours"}
    voices = ["Alto", "Bass"]

    def output_modifier(string, state):
        if not params["activate"]:
            return string
        path = Path("extensions/narrator/last.wav")
        with wave.open(str(path), "wb") as sound:
            sound.setparams((1, 1, 8000, 0, "NONE", ""))
            sound.writeframes(bytes(8000))
        return f'<audio src="file/{path.as_posix()}" controls></audio>{string}<br><i>{params["voice"]}</i>'

    def refreshed():
        return {"choices": voices, "info": f"{len(voices)} voices"}

    def custom_css():
        return "#sign textarea { letter-spacing: 2px; }"

    def custom_js():
        return "document.getElementById('sign').dataset.seen = 'yes';"

    def ui():
        with gr.Accordion("Voice", open=True):
            activate = gr.Checkbox(value=params["activate"], label="Read replies aloud")
            with gr.Row():
                voice = gr.Dropdown(list(voices), value=params["voice"], label="Voice")
                create_refresh_button(voice, lambda: voices.append("Tenor"), refreshed, "r")
            pace = gr.Slider(0.5, 2, value=params["pace"], step=0.1, label="Pace", info="Words in a breath")
        with gr.Box():
            gr.Markdown("### Signature\\nIt follows **every** message.")
            sign = gr.Textbox(params["sign"], label="Sign", elem_id="sign").style(show_copy_button=True)
            with gr.Row():
                dictate = gr.Button("Sign the draft", variant="primary").style(full_width=False)
                forget = gr.Button("Forget", variant="stop")
                confirm = gr.Button("Really forget", visible=False)
        told = gr.Textbox(label="Told", interactive=False)

        activate.change(lambda x: params.update({"activate": x}), activate, None)
        voice.change(lambda x: params.update({"voice": x}), voice, None)
        pace.change(lambda x: params.update({"pace": x}), pace, None)
        dictate.click(lambda *texts: " ".join(texts), [shared.gradio["textbox"], sign], gradio("textbox"))
        forget.click(lambda: gr.Button.update(visible=True), None, confirm, show_progress=False)
        state = gradio("interface_state")
        confirm.click(gather_interface_values, gradio(shared.input_elements), state).then(
            lambda state: f"{state['mode']} {state['max_new_tokens']}", state, told
        ).then(chat.redraw_html, gradio(ui_chat.reload_arr), gradio("display")).then(
            None, None, None, _js="() => { document.title = 'Forgotten'; }"
        )
        shared.gradio["Generate"].click(lambda: None)
"""
WORKSHOP = """
    import gradio as gr

    from modules import shared
    from modules.text_generation import generate_reply

    params = {"display_name": "Workshop", "is_tab": True}

    def write(text, state, progress=gr.Progress()):
        for reply in generate_reply(text, {**state, "max_new_tokens": 2}):
            yield text + reply

    def ui():
        with gr.Blocks(), gr.Row():
            with gr.Column(), gr.Tab("Write"):
                text = gr.Textbox("The capital of France is", label="Text", lines=3)
                gr.Radio(["Short", "Long"], value="Short", label="Length")
                gr.CheckboxGroup(["Rhyme", "Metre"], value=["Rhyme"], label="Form")
                with gr.Group():
                    gr.Number(3, label="Verses")
                    gr.Textbox(label="Title")
                go = gr.Button("Go on")
            with gr.Column():
                gr.File(label="Notes", type="file")
                gr.Audio(source="upload", label="Dictation")
                gr.Dataframe([["Paris", 1]], headers=["Word", "Uses"])
        assert isinstance(text, gr.Textbox)
        gr.on([go.click], write, [text, shared.gradio["interface_state"]], text, api_name=False)
"""


@pytest.fixture(scope="module")
def server(smollm_gguf, tmp_path_factory):
    data = tmp_path_factory.mktemp("data")
    write_script(data, "narrator", NARRATOR)
    write_script(data, "workshop", WORKSHOP)
    flags = ("--model", smollm_gguf, *GREEDY, "--max-new-tokens", 12, "--n-ctx", 512)
    with serve("--extensions", "narrator", *flags, data_dir=data) as server:
        server.settings = data / "settings.yaml"
        yield server
        assert "Traceback" not in server.log(), server.log()


def test_a_panel_and_a_tab_in_the_idioms_of_gradio_3(page, server):
    page.goto(server.url)
    open_tab(page, "Extensions")
    page.get_by_role("checkbox", name="workshop").click()  # the page is built a second time
    open_tab(page, "Workshop")
    press(page, "Go on")
    expect(page.get_by_label("Text", exact=True)).to_have_value("The capital of France is Paris.")

    open_tab(page, "Chat")
    page.fill("#message", "Dear all.")
    open_tab(page, "Extensions")
    expect(page.locator("#sign")).to_have_attribute("data-seen", "yes")
    expect(page.locator("#sign textarea")).to_have_css("letter-spacing", "2px")
    press(page, "Sign the draft")
    expect(page.locator("#message textarea")).to_have_value("Dear all. Yours")
    press(page, "Forget")
    press(page, "Really forget")
    expect(page.get_by_label("Told")).to_have_value("instruct 12")
    expect(page).to_have_title("Forgotten")
    notices = page.locator('#extensions li[data-name="narrator"]')
    for words in ("never fire here: Generate", "Button(full_width=)", "sets display"):
        expect(notices).to_contain_text(words)

    press(page, "Refresh")
    expect(page.get_by_text("3 voices")).to_be_visible()
    choose(page, "Voice", "Bass")
    wait_for(lambda: "Bass" in server.settings.read_text(), "the saved voice")
    saved = yaml.safe_load(server.settings.read_text())
    assert saved["extension_settings"] == {"narrator": {"voice": "Bass"}}

    page = page.context.new_page()
    page.goto(server.url)
    send(page, QUESTION)
    expect(replies(page, "done")).to_contain_text("Paris")
    expect(replies(page, "done").locator("em")).to_have_text("Bass")
    expect(replies(page, "done").locator("audio")).to_have_js_property("duration", 1)
    open_tab(page, "Extensions")
    expect(page.get_by_role("combobox", name="Voice")).to_have_value("Bass")
