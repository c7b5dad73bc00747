"""A script's `ui()` and its listeners, without a browser."""

import asyncio
from pathlib import Path

import gradio
import pytest
from gradio.state_holder import SessionState

from plimsoll.web.page import build_page
from tests.textgen_extensions.scripts import ask, module_of

SOURCE = """
    from pathlib import Path

    import gradio as gr
    import gradio.components
    from gradio import Textbox

    from modules import shared

    params = {"words": [], "kept": 1, "odd": None}

    async def add(word: str, request: gr.Request = None) -> gr.Textbox | None:
        params["words"].append(word)
        params["odd"] = object()
        return Textbox.update(value=word.upper(), colour="red")

    def export():
        Path("extensions/forms/out.txt").write_text("Out")
        return gr.update(value=["extensions/forms/out.txt"]), gr.Textbox(lines=4, colour="red")

    def input_modifier(string):
        return string

    def ui():
        global box, sound
        with gr.Box().style(rounded=True):
            box, files = Textbox(source="nowhere"), gr.File(type="file", file_count="multiple")
            sound = gradio.Audio(source="microphone")
            gr.Variable([])
        box.submit(add, box, box, api_name="add")
        box.blur(export, None, [files, box])
        box.focus(lambda history: {box: history["internal"][0][0]}, shared.gradio["history"], [box, files])
"""


@pytest.fixture
def run(running, extend):
    """Runs the script's listener for an event, on a page that was built for the second time."""
    extend("forms", SOURCE)
    build_page(running)
    page = build_page(running)

    def run(event, *inputs):
        target = (module_of("forms").box._id, event)
        listener = next(each for each in page.fns.values() if target in each.targets)
        return asyncio.run(page.process_api(listener, list(inputs), SessionState(page)))["data"]

    return run


def test_old_idioms_work_for_the_script_and_for_nobody_else(running, run):
    assert module_of("forms").sound.sources == ["microphone"]
    assert "Group(rounded=), Textbox(source=)" in running.extensions.named("forms").notices[-1]
    assert not any([hasattr(gradio, "Box"), hasattr(gradio.Textbox, "update"), hasattr(gradio.Row, "style")])
    with pytest.raises(TypeError):
        gradio.Textbox(source="nowhere")


def test_only_the_params_that_a_listener_changed_are_saved(running, run):
    assert run("submit", "one")[0]["value"] == "ONE"
    assert running.settings.current.extension_settings["forms"] == {"words": ["one"]}


def test_a_file_in_its_folder_is_served_as_a_copy(running, run):
    files, box = run("blur")
    assert box["lines"] == 4
    path = Path(files["value"][0]["path"])
    assert path.read_text() == "Out" and not path.is_relative_to(running.folders.data)


def test_the_stand_in_for_history_has_the_chat_that_its_hooks_saw(running, run):
    chat_id, _ = ask(running, "First")
    ask(running, "Second", chat_id)
    assert run("focus", "")[0] == "First"
