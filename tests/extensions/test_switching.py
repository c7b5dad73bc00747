"""Finding extensions, switching them on and off, and what happens to one that fails."""

import sys
from contextlib import closing

import pytest

from plimsoll.app import App
from plimsoll.core.errors import NoModel, PlimsollError
from tests.support.extensions import write_extension

LIFE = """
@hook
def settings():
    return [Setting("level", 3)]

@hook
def setup(app):
    (app.folder / "life").write_text("on")

@hook
def teardown(app):
    (app.folder / "life").write_text("off")
"""


def names(app):
    return [each.name for each in app.extensions.chosen() if each.is_running]


def test_the_choice_its_order_and_its_settings_outlast_a_restart(folders):
    for name in ("a", "b c", "flagged"):
        write_extension(folders.data, name, LIFE)
    with closing(App(folders)) as app:
        app.extensions.start(["FLAGGED"])
        app.extensions.switch("a", True)
        app.extensions.switch("b c", True)
        app.extensions.move("b c", -1)
        assert names(app) == ["flagged", "b c", "a"]
        handle = app.extensions.named("a").handle
        assert (handle.settings, (handle.folder / "life").read_text()) == ({"level": 3}, "on")
        handle.save_settings(level=5, other=["é"])
    assert (handle.folder / "life").read_text() == "off"
    with closing(App(folders)) as app:
        app.extensions.start(app.settings.current.extensions)
        assert names(app) == ["b c", "a"]
        assert app.extensions.named("a").handle.settings == {"level": 5, "other": ["é"]}
        assert app.extensions.named("b c").handle.settings == {"level": 3}


def test_a_users_folder_hides_a_bundled_one_and_two_may_have_modules_of_one_name(app):
    source = "from . import words\n@hook\ndef css():\n    return words.WORD"
    for name in ("example", "other"):
        write_extension(app.folders.data, name, source, words=f"WORD = {name!r}")
    app.extensions.start(["example", "other"])
    assert [each.call("css", str) for each in app.extensions.chosen()] == ["example", "other"]
    assert app.extensions.found()["Playground"].source == "Bundled"


def test_an_installed_package_is_found_by_its_entry_point(app, tmp_path, monkeypatch):
    (tmp_path / "packaged_extension.py").write_text(f"from plimsoll.extension import *\n{LIFE}")
    (record := tmp_path / "packaged-1.0.dist-info").mkdir()
    (record / "METADATA").write_text(
        "Metadata-Version: 2.1\nName: packaged\nVersion: 1.0\nSummary: From pip\n"
    )
    (record / "entry_points.txt").write_text("[plimsoll.extensions]\npackaged = packaged_extension\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert app.extensions.found()["packaged"].description == "From pip"
    assert "packaged_extension" not in sys.modules
    app.extensions.switch("packaged", True)
    assert app.extensions.named("packaged").handle.settings == {"level": 3}


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("1 / 0", "ZeroDivisionError: division by zero (extension.py, line 2)."),
        ("def f(:", "SyntaxError"),
        ("raise SystemExit(3)", "SystemExit: 3"),
        ("import no_such_module", "No module named 'no_such_module'"),
        ("@hook\ndef change_inptu(text): pass", "There is no hook change_inptu."),
        ("def change_input(text): pass", "change_input would never run. Put @hook above it."),
        ("@hook\ndef change_input(txet): pass", "txet"),
        ("@hook\ndef settings(): return 'x'", "It gave str where a list was wanted."),
        ("@hook\ndef settings(): return [Setting('x', [1])]", "default of the setting x"),
        ("@hook\ndef settings(): return [Setting('x', float('inf'))]", "x must be finite"),
        ("@hook\ndef settings(): return [Setting('x', 1, object())]", "label and help of the setting x"),
        ("@hook\ndef settings(): return [Setting('x', 'a', choices=None)]", "choices of the setting x"),
        ("@hook\ndef settings(): return [Setting('x', 1, choices=(1, 2))]", "choices of the setting x"),
        ("@hook\nasync def setup(): pass", "Its hook setup is async"),
        ("import asyncio\n@hook\ndef setup(): raise asyncio.CancelledError", "CancelledError"),
        (
            "@hook\ndef setup(): raise Problem('No key is set.')",
            "hook setup and was switched off. No key is set.",
        ),
    ],
)
def test_one_that_fails_is_named_and_the_next_still_starts(app, source, said):
    write_extension(app.folders.data, "broken", source)
    app.extensions.start(["broken", "example"])
    problem = app.extensions.named("broken").problem
    assert problem.startswith("The extension broken failed in")
    assert said in problem
    assert names(app) == ["example"]


@pytest.mark.parametrize("fault", ["ValueError", "SystemExit", "CancelledError"])
def test_a_failing_teardown_is_named_and_the_rest_of_the_stop_goes_on(app, fault):
    source = f"from asyncio import CancelledError\n@hook\ndef teardown(): raise {fault}"
    write_extension(app.folders.data, "broken", source)
    app.extensions.start(["broken"])
    extension, ended = app.extensions.named("broken"), []
    extension.when_stopped(lambda: ended.append(True))
    app.extensions.switch("broken", False)
    assert extension.notices[0].startswith(f"Its hook teardown failed. {fault}")
    assert ended


def test_missing_requirements_are_named_and_a_mended_one_is_read_again(app):
    folder = write_extension(app.folders.data, "needy", "import no_such_module")
    (folder / "requirements.txt").write_text("# what it needs\nnumpy\nno-such-package>=2  # why\n--pre\n")
    app.extensions.switch("needy", True)
    assert app.extensions.named("needy").problem.endswith("-m pip install 'no-such-package>=2'")
    write_extension(app.folders.data, "needy", LIFE)
    app.extensions.switch("needy", True)
    assert names(app) == ["needy"]


def test_an_unknown_name_lists_those_there_are(app):
    app.extensions.start(["../nothing"])
    assert "Playground" in app.extensions.named("../nothing").problem
    with pytest.raises(PlimsollError, match="No extension has that name"):
        app.extensions.switch("nothing", True)
    assert app.settings.current.extensions == ()


def test_files_in_the_wrong_place_are_named_with_the_cure(app):
    write_extension(app.folders.data, "sound", LIFE)
    for name in ("alone.py", "package/__init__.py", "zip/zip-main/script.py", "notes/a.txt", "__init__.py"):
        (path := app.folders.extensions / name).parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    assert app.extensions.misplaced() == [
        "alone.py needs a folder of its own. Move it to alone/extension.py.",
        "The folder “package” has no extension.py. Give its main file that name.",
        "zip/zip-main lies one folder too deep. Move it up.",
    ]
    app.extensions.start(["package"])
    assert "“package” has no extension.py" in app.extensions.named("package").problem


def test_the_handle_says_when_there_is_no_model(app):
    app.extensions.start(["example"])
    handle = app.extensions.named("example").handle
    assert handle.model is None
    with pytest.raises(NoModel):
        handle.generate("Hello")
