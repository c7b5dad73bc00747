import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime
from functools import partial
from types import SimpleNamespace

import pytest

from plimsoll.app import App
from plimsoll.chats.attachments.stored import attachments_of
from plimsoll.chats.functions.record import rounds_in
from plimsoll.chats.pictures.stored import pictures_of
from plimsoll.core.errors import PlimsollError
from plimsoll.core.folders import Folders
from plimsoll.core.work import Work
from plimsoll.options.settings import SettingsStore
from plimsoll.textgen.importing.move import Home
from plimsoll.textgen.importing.run import import_textgen
from tests.conftest import CACHE
from tests.support.server import plimsoll
from tests.textgen.installs import add_model, fingerprint, full_install, log, write

GREETING = "*looks up from the lamp* You're soaked. Come in."


def bring(app, folder):
    report = import_textgen(str(folder), Home(app.folders, app.settings, app.catalog, app.templates), Work())
    app.chats.notice_changes(report.chat_ids)
    return report


def chat(app, title):
    [found] = [each.id for each in app.chats.list() if each.title.startswith(title)]
    return found


def texts(app, title):
    return [message.content for message in app.chats.messages(chat(app, title))]


def why(report, name):
    [reason] = [reason for reason, names in report.left.items() if name in names]
    return reason


@pytest.fixture(scope="module")
def moved(samples, tmp_path_factory):
    """Every sample, in the new layout. Tests only read it."""
    root = tmp_path_factory.mktemp("textgen")
    full_install(samples, root / "user_data")
    before = fingerprint(root)
    with closing(App(Folders(tmp_path_factory.mktemp("data"), CACHE))) as app:
        yield SimpleNamespace(app=app, root=root, before=before, report=bring(app, root))


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        ("How far", [GREETING, "How far is the harbour?", "Two miles.\nKeep the sea on your left."]),
        ("Is 3", [GREETING, "Is 3 < 5 & 5 > 4?", "Yes, both are true.", "Thanks!", "Don't mention it."]),
        (
            "What does",
            [GREETING, 'What does "fog bell" mean?', "A bell rung when ships can't see the light."],
        ),
        (
            "Tea",
            [
                *(GREETING, "Tea & toast, please. A café would be too far."),
                *("*fills the kettle* It's on its way.", "The kettle starts to sing.", "Any sugar?"),
            ],
        ),
        (
            "Tell me",
            [GREETING, "Tell me about the storm.", "It took the roof off the boathouse & bent the mast."],
        ),
    ],
)
def test_a_character_s_chats_of_every_generation(moved, title, expected):
    assert texts(moved.app, title) == expected
    setup = moved.app.chats.setup(chat(moved.app, title))
    assert (setup.character, setup.mode) == ("Orla Venn", "chat")
    assert ("Is the lamp lit?" in setup.system_prompt) == (title == "How far")


def test_versions_times_and_titles(moved):
    [record] = moved.app.chats.export(chat(moved.app, "Tell me"))
    versions = [(node["content"][:8], node["selected"]) for node in record["tree"] if node["parent"] == 1]
    assert versions == [("It's not", False), ("It took ", True)]
    assert datetime.fromtimestamp(record["updated_at"]) == datetime(2025, 7, 2, 20, 17)
    assert texts(moved.app, "HTML notes")[1] == '```html\n<a href="/a?x=1&y=2">Next</a>\n```'


def test_attachments_reasoning_and_function_calls(moved):
    app, chat_id = moved.app, chat(moved.app, "Summarise")
    asked, answered, pictured, _, _, calculated = app.chats.messages(chat_id)
    document = app.attachments.document(chat_id, attachments_of(asked)[0].key)
    assert (document.name, document.text) == ("tides.txt", "High tide 06:10\nHigh tide 18:35\n")
    assert (answered.reasoning, answered.content[:9]) == ("The note lists two tides.", "High tide")
    assert answered.model == "tiny-chat-1b-Q4_K_M.gguf"
    [swatch] = pictures_of(pictured)
    assert (swatch.name, attachments_of(pictured)) == ("swatch.png", ())
    assert app.chats.read_picture(chat_id, swatch.key).width == swatch.width
    assert "data:image/png;base64,iVBOR" in json.dumps(list(app.chats.export(chat_id)))
    [[call]] = (each.calls for each in rounds_in(calculated.extras))
    assert (call.name, call.arguments, call.state) == ("calculate", '{"expression": "17 * 23"}', "done")
    assert (call.result, calculated.content) == ('{"result": 391}', "17 * 23 = 391.")


def test_the_files_work_where_they_land(moved):
    app = moved.app
    characters = app.library.characters.list()
    assert (len(characters.items), characters.problems) == (7, ())
    assert app.library.characters.picture("v2-sefa-quill").name == "v2-sefa-quill.avatar.png"
    assert (len(app.parameters.presets.usable()), app.parameters.presets.problems()) == (4 + 15, [])
    assert not app.parameters.presets.is_own(app.parameters.presets.get("Creative"))
    assert {"Llama-v2", "Llama-v3", "Alpaca (textgen)"} <= app.templates.offer().sources.keys()
    assert {each.title for each in app.notebook.list()} == {"QA", "Tides"}
    assert moved.report.came["Grammars"] == ["json", "list"]


def test_settings_and_models(moved):
    app, saved = moved.app, SettingsStore(moved.app.folders.settings).current
    assert (saved.preset, saved.sampling, saved.new_chat) == (
        "min_p",
        {"max_new_tokens": 512},
        {"mode": "chat"},
    )
    assert saved.extension_settings == {"gallery": {"items_per_page": 50, "open": False}}
    harbour = app.catalog.find("harbour-7b.Q5_K_M.gguf")
    assert "sailor" in app.adapters.names()
    assert harbour.path.parent == moved.root / "user_data/models"
    assert app.models.options_for(harbour).given() == {
        **{"loader": "llama.cpp", "n_ctx": 4096, "n_batch": 512},
        **{"n_gpu_layers": 33, "threads": 8, "mlock": True},
    }
    assert saved.templates[harbour.name].stop == ("<|im_end|>", "<|im_start|>")


def test_what_stays_behind_is_named_and_the_source_is_untouched(moved):
    assert "copy its folder" in why(moved.report, "extensions/gallery")
    assert "No model" in why(moved.report, "example-org_Lantern-3B$ in config-user.yaml")
    assert "copy it into" in why(moved.report, "CMD_FLAGS.txt")
    assert not moved.app.folders.extensions.exists() and not moved.app.settings.current.extensions
    assert not any("otherwise" in remark for remark in moved.report.remarks)
    assert fingerprint(moved.root) == moved.before


def test_the_old_layout_elsewhere_holds_nothing_new_but_its_models(moved, samples, app, tmp_path):
    assert bring(moved.app, moved.root / "user_data").came == {}
    assert bring(app, full_install(samples, tmp_path / "old")).came == moved.report.came


def test_a_second_run_brings_nothing_back_that_was_changed_or_deleted(app, samples, tmp_path):
    source = full_install(samples, tmp_path / "old")
    bring(app, source)
    app.chats.delete(chat(app, "Tea"))
    app.chats.edit(storm := chat(app, "Tell me"), app.chats.messages(storm)[-1].id, "Mine")
    app.library.characters.delete("Example")
    app.library.characters.save("Orla Venn", {"name": "Orla V."})
    app.parameters.delete("min_p")
    app.notebook.delete(app.notebook.list()[0].id)
    app.catalog.remove_folder(str(source / "models"))
    app.settings.update(new_chat={}, sampling={})
    before = list(app.chats.export(None)), app.settings.current, app.notebook.list()
    (source / "logs/instruct/HTML notes.json").rename(source / "logs/instruct/Renamed.json")
    assert bring(app, source).came == {}
    assert (list(app.chats.export(None)), app.settings.current, app.notebook.list()) == before


def test_a_chat_that_goes_on_in_textgen_grows_here(app, tmp_path):
    def go_on(*rows):
        names = ("Left", "Continued", "Deleted")
        return write(
            tmp_path / "t", {f"logs/instruct/{name}.json": log((name, "A1"), *rows) for name in names}
        )

    bring(app, go_on())
    app.chats.delete(chat(app, "Deleted"))
    app.chats.edit(own := chat(app, "Continued"), app.chats.messages(own)[-1].id, "Mine")
    report = bring(app, go_on(("Q2", "A2")))
    assert texts(app, "Left") == ["Left", "A1", "Q2", "A2"]
    assert texts(app, "Continued") == ["Continued", "Mine"]
    assert [node["content"] for node in next(iter(app.chats.export(own)))["tree"]][1:] == [
        "A1",
        "Mine",
        "Q2",
        "A2",
    ]
    assert "deleted it here" in why(report, "logs/instruct/Deleted.json")
    assert len(app.chats.list()) == 2


def test_a_chat_goes_on_in_a_folder_that_has_moved(app, tmp_path):
    name = "logs/instruct/20250101-10-00-00.json"
    bring(app, write(tmp_path / "v1", {name: log(("Q1", "A1"))}))
    bring(app, write(tmp_path / "v2/user_data", {name: log(("Q1", "A1"), ("Q2", "A2"))}))
    assert texts(app, "Q1") == ["Q1", "A1", "Q2", "A2"]
    bring(app, write(tmp_path / "unrelated", {name: log(("Other", "A"))}))
    assert (texts(app, "Other"), len(app.chats.list())) == (["Other", "A"], 2)


def test_the_shorter_log_that_an_update_left_behind_is_the_same_chat(app, tmp_path):
    files = {
        "logs/instruct/Notes.json": log(("Q1", "A1")),
        "user_data/logs/instruct/Notes.json": log(("Q1", "A1"), ("Q2", "A2")),
    }
    report = bring(app, write(tmp_path / "t", files))
    assert (report.came, report.remarks) == ({"Chats": ["“Notes”"]}, {})
    assert texts(app, "Notes") == ["Q1", "A1", "Q2", "A2"]


def test_a_copy_of_a_chat_is_named_and_comes_once_it_differs(app, tmp_path):
    source = write(tmp_path / "t", {f"logs/instruct/{name}.json": log(("Q", "A")) for name in ("One", "Two")})
    for _ in range(2):
        assert "a copy" in why(bring(app, source), "logs/instruct/Two.json")
    bring(app, write(source, {"logs/instruct/Two.json": log(("Q", "A"), ("More", "Yes"))}))
    assert (texts(app, "One"), texts(app, "Two")) == (["Q", "A"], ["Q", "A", "More", "Yes"])


def test_folders_that_are_not_read_are_named(app, tmp_path):
    files = {
        "characters/old/Ann.yaml": "name: Ann",
        "prompts/stories/Tide.txt": "Once",
        "characters/instruction-following/T.jinja": "{{ messages }}",
    }
    report = bring(app, write(tmp_path / "t", files))
    assert list(report.left.values()) == [["characters/old/", "prompts/stories/"]]


def test_nothing_here_is_overwritten(app, tmp_path):
    app.library.characters.save(None, {"name": "Orla", "context": "Mine"})
    app.parameters.choose("Precise")
    app.settings.update(models={"m.gguf": {"n_ctx": 512}}, new_chat={"system_prompt": "Mine"})
    add_model(tmp_path / "t/models/m.gguf")
    files = {
        "characters/orla.yaml": "name: Orla\ncontext: Theirs",
        "logs/chat/orla/20240101-00-00-00.json": log(("Hello", "Hi")),
        "presets/P.yaml": "top_k: 2",
        "settings.yaml": "preset: P\ntop_k: 3\ncustom_system_message: Theirs\nseed: 4",
        "models/config-user.yaml": "m.gguf$: {ctx_size: 1024}",
    }
    report = bring(app, write(tmp_path / "t", files))
    assert app.library.characters.get("Orla").context == "Mine"
    assert app.library.characters.get(app.chats.setup(chat(app, "Hello")).character).context == "Theirs"
    current = app.settings.current
    assert (current.preset, current.sampling, current.models) == (
        "Precise",
        {"seed": 4},
        {"m.gguf": {"n_ctx": 512}},
    )
    for name in ("preset", "top_k", "system_prompt", "load options of m.gguf"):
        assert "chosen otherwise" in why(report, name)
    write(tmp_path / "t", {"presets/P.yaml": "top_k: 9"})
    assert "has changed in textgen" in why(bring(app, tmp_path / "t"), "presets/P.yaml")


def test_personas_pictures_and_what_only_the_settings_hold(app, samples, tmp_path):
    picture = (samples / "textgen/made/cards/v1-pim-harrow.png").read_bytes()
    add_model(tmp_path / "disk/m.gguf")
    files = {
        "users/Ann.yaml": "name: Ann\nuser_bio: A walker.",
        "users/Ann.png": picture,
        "cache/pfp_me.png": picture,
        "characters/Dr. No.yml": "name: Dr. No\ncontext: Saved",
        "characters/Dr. No.jpg": picture,
        "settings.json": {"name1": "Bo", "character": "Dr. No", "context": "Unsaved"},
        "CMD_FLAGS.txt": "--model-dir ../disk",
    }
    bring(app, write(tmp_path / "t", files))
    characters, personas = app.library.characters, app.library.personas
    assert personas.picture("Ann") and personas.picture("Bo") and characters.picture("Dr. No")
    assert app.chats.setup(None).persona == "Bo"
    assert characters.get("Dr. No (from settings)").context == "Unsaved"
    assert app.catalog.find("m.gguf").path.parent == tmp_path / "disk"


def test_a_bad_file_costs_only_itself(app, tmp_path):
    bad = {
        "logs/cut.json": ('{"internal": [["a"', "not valid JSON"),
        "logs/other.json": ("[]", "not a chat log"),
        "logs/rows.json": ({"data": [["a", "b"], ["c"]]}, "row 2"),
        "logs/empty.json": (log(), "empty"),
        "characters/x.yaml": ("context: c", "no name"),
        "presets/p.txt": ("temperature=print(1)", "temperature cannot be"),
        "presets/deep.yaml": ("top_k: " + "[" * 600, "nested too deeply"),
        "grammars/g.gbnf": ("root ::= (", "cannot be used"),
        "instruction-templates/t.yaml": ("a: b", "turn_template"),
        "settings.yaml": ("[", "not valid YAML"),
    }
    files = {name: content for name, (content, _) in bad.items()} | {"logs/chat/Gone/1.json": log(("Q", "A"))}
    report = bring(app, write(tmp_path / "t", files))
    assert report.came == {"Chats": ["“1”"]}
    assert all(words in why(report, name) for name, (_, words) in bad.items())
    assert "Its character, Gone, did not come over" in report.as_text()


def test_a_file_over_the_limit_is_named_and_the_others_come_over(app, tmp_path):
    folder = write(tmp_path / "t", {"logs/chat/Gone/1.json": log(("Q", "A"))})
    with (folder / "logs/huge.json").open("wb") as file:
        file.truncate(200_000_001)
    report = bring(app, folder)
    assert (report.came, why(report, "logs/huge.json")) == ({"Chats": ["“1”"]}, "It is over 200 MB.")


def test_the_import_of_our_own_exports_points_the_way(app):
    [problem] = app.chats.import_json(json.dumps(log(("Q", "A"))).encode()).problems
    assert "Import from textgen" in problem


def test_a_folder_that_is_not_textgen_s(app, tmp_path):
    write(tmp_path, {"other/notes.txt": "", "data/presets/p.yaml": "{}"})
    for name, words in (("none", "no folder"), ("other", "not textgen's"), ("data", "own data folder")):
        with pytest.raises(PlimsollError, match=words):
            bring(app, tmp_path / name)


def test_two_commands_at_once_beside_a_running_app(app, tmp_path):
    add_model(tmp_path / "t/models/m.gguf")
    files = {f"logs/instruct/{number}.json": log((f"Q{number}", "A")) for number in range(30)}
    files |= {"presets/P.yaml": "top_k: 2", "settings.yaml": "preset: P\nseed: 4\nmode: Chat"}
    source = write(tmp_path / "t", files | {"models/config-user.yaml": "m.gguf$: {ctx_size: 1024}"})
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(partial(plimsoll, "import-textgen", data_dir=app.folders.data), [source] * 2))
    assert sorted(("Nothing new" in each.stdout, each.returncode) for each in results) == [
        (False, 0),
        (True, 0),
    ]
    assert len(app.chats.list()) == 30
    # The app has not read the file since, and must not write over what came.
    app.settings.update(models={"own": {"n_ctx": 512}}, model_folders=("/own",))
    app.settings.change_sampling({"min_p": 0.5})
    saved = SettingsStore(app.folders.settings).current
    assert (saved.preset, saved.sampling, saved.new_chat) == (
        "P",
        {"seed": 4, "min_p": 0.5},
        {"mode": "chat"},
    )
    assert (set(saved.models), saved.model_folders) == ({"own", "m.gguf"}, ("/own", str(source / "models")))


def test_projectors_are_linked_and_a_model_keeps_its_own(app, tmp_path):
    source = write(
        tmp_path / "textgen",
        {
            "user_data/mmproj/eyes.gguf": "theirs",
            "user_data/mmproj/taken.gguf": "theirs",
            "user_data/models/config-user.yaml": "m.gguf$: {mmproj: user_data/mmproj/taken.gguf}",
        },
    )
    add_model(source / "user_data/models/m.gguf")
    write(app.folders.projectors, {"taken.gguf": "mine"})
    assert "Rename one" in why(bring(app, source), "mmproj/taken.gguf")
    assert [path.read_text() for path in sorted(app.folders.projectors.iterdir())] == ["theirs", "mine"]
    chosen = app.models.options_for(app.catalog.find("m.gguf")).mmproj
    assert chosen == str(source / "user_data/mmproj/taken.gguf")
    (app.folders.projectors / "eyes.gguf").unlink()
    assert bring(app, source).came == {}
