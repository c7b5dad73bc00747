"""Importing a script: its params, its files, and textgen's modules."""

import os
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse, RedirectResponse
from starlette.routing import Route

from plimsoll.core.adapter import Adapter
from plimsoll.textgen.adapter.fetching import safe_get
from tests.support.server import plimsoll, serving
from tests.textgen_extensions.scripts import module_of, write_script


def test_saved_settings_replace_existing_params_before_setup(running, extend):
    running.settings.update(extension_settings={"tuned": {"level": 5, "stray": 1}})
    extend(
        "tuned", "params = {'level': 1, 'name': 'a'}\ndef setup():\n    global seen\n    seen = dict(params)"
    )
    assert module_of("tuned").seen == {"level": 5, "name": "a"}


def test_its_own_files_import_in_every_way_and_again_after_switching(running, extend, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    source = """
        import os, sys
        import extensions.many.parts.deep
        from extensions.many.first import VALUE as a
        from extensions.neighbour.script import VALUE as b
        from . import first
        from .parts.deep import name

        sys.path.append(os.path.dirname(__file__))
        import bare_helper

        seen = (a, b, first.VALUE, extensions.many.parts.deep.name == name == bare_helper.name)
    """
    named = "from modules import shared\nname = shared.model_name"
    write_script(running.folders.data, "neighbour", "VALUE = 0")
    finders = list(sys.meta_path)
    for value in (1, 2):
        extend("many", source, first=f"VALUE = {value}", parts__deep=named, bare_helper=named)
        assert module_of("many").seen == (value, 0, value, True)
        running.extensions.switch("many", False)
        assert not [name for name in sys.modules if name.startswith(("extensions.many", "bare_helper"))]
    assert [each for each in sys.meta_path if each not in finders] == []
    assert "modules.shared" not in sys.modules


def test_lora_names_are_those_in_use(running, extend, monkeypatch):
    extend("adapted", "from modules import shared")
    shared, status = module_of("adapted").shared, running.models.default_status()
    assert shared.lora_names == []
    facts = replace(status.model.facts, adapters=(Adapter("sailor", 0.5, Path("sailor.gguf"), None, 0),))
    adapted = replace(status, model=replace(status.model, facts=facts))
    monkeypatch.setattr(running.models, "default_status", lambda: adapted)
    assert shared.lora_names == ["sailor"]


def test_paths_into_its_folder_work_and_the_working_directory_stays(running, extend):
    source = """
        import os, sqlite3
        from pathlib import Path

        name = "my-files"
        with open("extensions/my-files/a.txt", "w") as file:
            file.write("a")
        sqlite3.connect("./extensions/my-files/b.db").execute("create table t (x)")
        Path(f"extensions/{name}/c.txt").touch()
        (Path("extensions") / name / "d.txt").touch()
        Path(os.path.join("user_data/extensions", name, "e.txt")).touch()
        Path("extensions/" + name + "/f.txt").touch()
        words = ("extensions", "extensions/my-files-too", f"file/{name}/extensions/my-files")
    """
    before = Path.cwd()
    folder = extend("my-files", source).found.folder
    assert " ".join(sorted(path.stem for path in folder.iterdir())) == "a b c d e f script"
    assert module_of("my-files").words[:2] == ("extensions", "extensions/my-files-too")
    assert module_of("my-files").words[2] == "file/my-files/extensions/my-files"
    assert Path.cwd() == before


def test_the_common_names_work(running, extend):
    source = """
        import modules.shared as shared
        import modules.text_generation
        from modules import chat, extensions, models, ui, utils
        from modules.html_generator import fix_newlines
        from modules.logging_colors import logger
        from modules.text_generation import *
        from modules.ui_chat import reload_arr
        from modules.web_search import safe_get

        try:
            from modules.exllamav2 import Exllamav2Model
        except ImportError:
            Exllamav2Model = None

        def input_modifier(string):
            return string + "!"
    """
    extension = extend("names", source)
    script = module_of("names")
    shared, state = script.shared, script.ui.gather_interface_values()
    ids = script.encode("Hello there")
    assert (ids.shape, script.decode(ids[0]), script.get_encoded_length("Hello there")) == (
        (1, 2),
        "Hello there",
        2,
    )
    assert shared.tokenizer.decode(shared.tokenizer.encode("Hi")) == "Hi"
    assert (
        shared.model
        and shared.model_name == shared.args.model == running.models.default_status().model.facts.name
    )
    assert (shared.user_data_dir, shared.args.extensions) == (running.folders.data, ["names"])
    assert script.get_max_prompt_length(state) == shared.settings["truncation_length"] - 8 == 504
    prompt = script.chat.generate_chat_prompt("What is the capital of France?", state)
    assert prompt.endswith("France?<|im_end|>\n<|im_start|>assistant\n")
    replies = list(script.generate_reply(prompt, state | {"max_new_tokens": 4}))
    assert replies[0].startswith("The") and replies[-1] == "The capital of France"
    assert script.extensions.apply_extensions("input", "a", state, is_chat=True) == "a!"
    assert script.chat.replace_character_names("{{user}} <BOT>", "A", "B") == "A B"
    assert script.utils.get_available_characters() == ["Mira"]
    assert script.fix_newlines("a\nb\n\n\nc") == "a\n\nb\n\nc"
    assert extension.notices == ()
    script.models.reload_model()
    shared.processing_message = "*Is recording*"
    assert "reload_model does nothing" in extension.notices[0]
    assert "shared.processing_message" in extension.notices[1]


@pytest.mark.parametrize(
    ("source", "wanted"),
    [
        ("from modules.LoRA import add_lora_to_model", "modules.LoRA.add_lora_to_model"),
        ("import modules.training", "modules.training"),
        ("from modules import shared, sampler_hijack", "modules.sampler_hijack"),
        ("from modules.chat import chatbot_wrapper", "modules.chat.chatbot_wrapper"),
        ("from modules import shared; shared.model.config", "shared.model.config"),
        ("from modules import shared; shared.tokenizer('a')", "shared.tokenizer(…)"),
        ("from modules import shared; shared.args.wbits", "shared.args.wbits"),
        ("from modules import shared; shared.gradio['lora_menu']", "shared.gradio['lora_menu']"),
    ],
)
def test_one_that_reaches_deeper_is_told_what_it_wanted(extend, source, wanted):
    problem = extend("deep", source, broken=True).problem
    assert f"It wants textgen's {wanted}, which" in problem
    assert "(script.py, line 1)" in problem
    assert "extensions.deep" not in sys.modules


def test_safe_get_checks_each_address_on_the_way():
    routes = [
        Route("/page", lambda request: PlainTextResponse("Here")),
        Route("/near", lambda request: RedirectResponse("/page")),
        Route("/loop", lambda request: RedirectResponse("/loop")),
    ]
    with serving(Starlette(routes=routes)) as url, pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "127.0.0.1")
        with pytest.raises(ValueError, match="not a public web address"):
            safe_get(f"{url}/page")
        assert safe_get(f"{url}/near", allows=lambda host: True).text == "Here"
        answers = iter([True, False])
        with pytest.raises(ValueError, match="/page is not a public"):
            safe_get(f"{url}/near", allows=lambda host: next(answers))
        with pytest.raises(ValueError, match="redirects more than 1"):
            safe_get(f"{url}/loop", max_redirects=1, allows=lambda host: True)


def test_a_batch_imports_the_adapter_only_for_a_script_and_never_gradio(smollm_gguf, tmp_path, monkeypatch):
    source = """
        import gradio as gr

        def ui():
            gr.Box()

        def output_modifier(string):
            return string.upper()
    """
    write_script(tmp_path / "data", "loud", source)
    monkeypatch.chdir(tmp_path)
    Path("in.txt").write_text("The capital of France is\n")
    flags = (
        "--model",
        os.path.relpath(smollm_gguf),
        "--threads",
        1,
        "--temperature",
        0,
        "--max-new-tokens",
        2,
    )

    def run(output, *more):
        command = ("batch", *flags, "--n-ctx", 256, "--input", "in.txt", "--output", output, *more)
        done = plimsoll(*command, data_dir="data", env={"PYTHONPROFILEIMPORTTIME": "1"})
        assert done.returncode == 0, done.stderr[-2000:]
        return Path(output).read_text(), done.stderr

    text, imports = run("plain.txt", "--extensions", "example")
    assert "Paris" in text and "textgen.adapter" not in imports
    text, imports = run("loud.txt", "--extensions", "loud")
    assert "PARIS" in text and "textgen.adapter" in imports and " gradio" not in imports
