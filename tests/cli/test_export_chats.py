import contextlib
import json

from plimsoll.chats.archive import as_markdown
from plimsoll.chats.database import Database
from plimsoll.chats.service import Chats
from plimsoll.core.folders import Folders
from tests.chats.stored import ids, store_chat
from tests.support.server import plimsoll


def test_it_prints_the_selected_branch_in_any_locale(tmp_path):
    assert json.loads(plimsoll("export-chats", data_dir=tmp_path).stdout) == []
    with contextlib.closing(Database(Folders.locate(tmp_path).database)) as database:
        chats = Chats(database, None, None, None)
        chat = store_chat(chats, "안녕 🙂", "Old")
        chats.edit(chat, ids(chats, chat)[1], "New")
        result = plimsoll("export-chats", data_dir=tmp_path, env={"PYTHONIOENCODING": "ascii"})
    [record] = json.loads(result.stdout)
    assert record["title"] == "안녕 🙂"
    assert [(each["role"], each["content"]) for each in record["messages"]] == [
        ("user", "안녕 🙂"),
        ("assistant", "New"),
    ]


def test_a_damaged_database_is_explained_and_left_alone(tmp_path):
    path = Folders.locate(tmp_path).database
    path.write_bytes(b"Not a database." * 100)
    result = plimsoll("export-chats", data_dir=tmp_path)
    assert (result.returncode, result.stdout) == (1, "")
    assert "is damaged" in result.stderr
    assert path.read_bytes() == b"Not a database." * 100


def test_a_folder_without_a_store_is_named_and_not_made(tmp_path):
    result = plimsoll("export-chats", data_dir=tmp_path / "mistyped")
    assert (result.returncode, result.stdout) == (0, "[]\n")
    (line,) = result.stderr.splitlines()
    assert f"no chat store in {tmp_path / 'mistyped'}" in line and "--user-data-dir" in line
    assert not (tmp_path / "mistyped").exists()


def test_markdown_keeps_the_indentation_that_a_message_begins_with(tmp_path):
    with contextlib.closing(Database(Folders.locate(tmp_path).database)) as database:
        chats = Chats(database, None, None, None)
        chat = store_chat(chats, "    asked()", "    answered()")
        written = "".join(as_markdown(chats.export(chat)))
    assert "\n\n    asked()\n\n" in written and "\n\n    answered()\n\n" in written
