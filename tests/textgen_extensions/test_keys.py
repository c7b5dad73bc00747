"""API keys in a script's `params`."""

import logging

import pytest

from plimsoll.options.settings import SettingsStore
from tests.textgen_extensions.scripts import ask

KEY = "sk-4711/abc"
SOURCE = """
    from urllib.parse import urlencode

    params = {"api_key": "", "voice": "Contralto"}

    def output_modifier(string):
        raise OSError(f"{params['api_key']} was refused at /speak?{urlencode(params)}")
"""


def test_a_fault_that_quotes_one_is_told_without_it(running, extend, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("plimsoll"), "propagate", True)
    caplog.set_level(logging.DEBUG, "plimsoll.plugins")
    running.settings.update(extension_settings={"speaker": {"api_key": KEY}})
    extension = extend("speaker", SOURCE, broken=True)
    chat_id, reply = ask(running)
    assert "[hidden] was refused at /speak?api_key=[hidden]&voice=Contralto" in extension.problem
    assert extension.problem in reply.notes and "Traceback" in caplog.text
    assert "sk-4711" not in f"{caplog.text} {list(running.chats.export(chat_id))}"


def test_the_file_that_holds_one_is_its_owners_alone(tmp_path):
    path = tmp_path / "settings.yaml"
    path.touch()
    path.chmod(0o644)
    SettingsStore(path).update(extension_settings={"speaker": {"api_key": KEY}})
    assert KEY in path.read_text() and path.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("written", ["*sk-4711", "!sk-4711 ", "!sk-4711!x ", "@sk-4711", '"sk-4711'])
def test_one_that_spoils_the_file_is_not_quoted(tmp_path, written):
    path = tmp_path / "settings.yaml"
    path.write_text(f"extension_settings:\n  speaker:\n    api_key: {written}\n")
    problem = SettingsStore(path).problem
    assert "is not valid YAML" in problem and "sk-4711" not in problem
