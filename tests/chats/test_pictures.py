import contextlib
import json
import sqlite3
import time
from dataclasses import replace

import pytest

from plimsoll.chats import archive
from plimsoll.chats.database import Database
from plimsoll.chats.generation import Plan
from plimsoll.chats.pictures.stored import NamedPicture, pictures_of
from plimsoll.chats.schema import APPLICATION_ID, MIGRATIONS
from plimsoll.chats.service import Chats
from plimsoll.chats.setup import ChatSetup
from plimsoll.chats.store import ChatStore, NoSuchChat
from plimsoll.core.errors import UnsuitableModel
from plimsoll.core.events import Done, Usage
from plimsoll.core.picture_files import read_picture
from plimsoll.engine.backend import BLIND, BackendStatus
from plimsoll.options.parameters import Sampling
from plimsoll.options.sampling import SamplingOptions
from tests.chats.stored import store_chat
from tests.chats.test_database import FIRST_ROWS
from tests.support.images import image_file

RED = NamedPicture("red [1].png", read_picture(image_file("red")))
BLUE = NamedPicture("blue.jpg", read_picture(image_file("blue", kind="JPEG")))


@pytest.fixture
def backend(backend):
    backend.model = replace(backend.model, blindness=None)
    backend.status = lambda: BackendStatus("puppet", "ready", model=backend.model)
    return backend


@pytest.fixture
def show(chats, backend, ended):
    def send(chat_id, text, *pictures):
        chat_id = chats.send(chat_id, text, pictures=pictures)
        backend.answer("Seen.")
        ended(chat_id)
        return chat_id

    return send


def seen(backend):
    """In the order of their marks in the last prompt."""
    prompt = backend.requests[-1].prompt
    return sorted(prompt.pictures, key=lambda picture: prompt.text.index(picture.mark))


def stored(database):
    with database.reading() as connection:
        return sorted(key for (key,) in connection.execute("SELECT key FROM chat_pictures"))


@pytest.mark.parametrize("mode", ["instruct", "chat", "chat-instruct"])
def test_each_picture_reaches_the_model_where_it_was_sent(chats, backend, show, ended, mode):
    backend.model = replace(backend.model, options=backend.model.options.updated({"n_ctx": 2000}))
    chat_id = show(chats.create(ChatSetup(mode=mode, authors_note="Be brief.")), "", RED)
    show(chat_id, "And this?", BLUE)
    text = backend.requests[-1].prompt.text
    assert seen(backend) == [RED.picture, BLUE.picture]
    assert text.index(RED.picture.mark) < text.index("Seen.") < text.index(BLUE.picture.mark)
    assert (chats.summary(chat_id).title, ended(chat_id).notes) == (RED.name, ())

    chats.impersonate(chat_id)
    backend.answer("Thanks.")
    assert seen(backend) == [RED.picture, BLUE.picture]


def test_they_stay_through_edits_versions_and_branches(chats, backend, show, ended, database):
    chat_id = show(show(None, "First", RED), "Second", BLUE)
    first = chats.messages(chat_id)[0]
    branch = chats.branch_off(chat_id, first.id)
    chats.edit(chat_id, first.id, "")
    chats.edit_and_send(chat_id, chats.messages(chat_id)[2].id, "Changed")
    backend.answer("Again.")
    ended(chat_id)
    assert seen(backend) == [RED.picture, BLUE.picture]

    chats.delete(chat_id)
    with pytest.raises(NoSuchChat):
        chats.read_picture(chat_id, RED.key)
    ChatStore(database).purge(time.time())
    assert stored(database) == [RED.key]
    chats.regenerate(branch)
    backend.answer("Still here.")
    assert seen(backend) == [RED.picture]


def test_a_picture_leaves_with_the_last_message_that_shows_it(chats, show, database):
    chat_id = show(show(None, "Both", RED, BLUE), "One again", BLUE)
    chats.delete_message(chat_id, chats.messages(chat_id)[0].id)
    ChatStore(database).purge(0)
    assert len(stored(database)) == 2  # Undo is still on offer
    ChatStore(database).purge(time.time())
    assert stored(database) == [BLUE.key]


def test_a_temporary_chat_writes_none(chats, backend, show, database):
    chat_id = show(chats.create(temporary=True), "Look", RED)
    assert (
        chats.read_picture(chats.branch_off(chat_id, chats.messages(chat_id)[0].id), RED.key) == RED.picture
    )
    assert stored(database) == []


def test_a_blind_model_refuses_a_new_picture_and_owns_up_to_old_ones(chats, backend, show, ended):
    chat_id = show(None, "", RED, BLUE)
    backend.model = replace(backend.model, blindness=BLIND)
    with pytest.raises(UnsuitableModel, match=r"not sent\. This model cannot see"):
        chats.send(chat_id, "And this?", pictures=[RED])
    assert len(chats.messages(chat_id)) == 2

    show(chat_id, "Go on")
    assert ended(chat_id).notes == (f"The model did not see the 2 pictures in this chat. {BLIND}",)
    assert seen(backend) == [] and backend.requests[-1].prompt.text.count("(A picture") == 2


def test_a_reply_that_is_written_without_the_chats_prompt_says_that_it_saw_none(database, backend, until):
    plan, sampling = Plan(lambda stop: [Done("end", Usage(), 1)]), Sampling(SamplingOptions(), "Calm")
    with contextlib.closing(Chats(database, lambda: backend, lambda turn: plan, lambda _: sampling)) as chats:
        chat_id = chats.send(None, "Read this", pictures=[RED])
        until(lambda: not chats.live(chat_id))
        assert "did not see the picture" in chats.messages(chat_id)[-1].notes[0]


def test_export_and_import(chats, backend, show, ended):
    [record] = chats.export(show(None, "Look", RED, BLUE))
    markdown = "".join(archive.as_markdown([record]))
    assert f"![red  1 .png][{RED.key}]" in markdown and f"[{RED.key}]: {RED.picture.data_url}" in markdown

    [copy] = chats.import_json(json.dumps(record | {"id": ""}).encode()).chat_ids
    show(copy, "Again")
    assert [(each.media_type, each.width) for each in seen(backend)] == [
        ("image/png", 48),
        ("image/jpeg", 48),
    ]
    assert seen(backend)[0] == RED.picture

    record["pictures"][BLUE.key] = "data:image/png;base64,PHN2Zy8+"
    imported = chats.import_json(json.dumps(record | {"id": ""}).encode())
    assert ["SVG" in each and "came without it" in each for each in imported.problems] == [True]
    assert "did not see 1 of the 2 pictures" in ended(show(imported.chat_ids[0], "Again")).notes[0]


@pytest.mark.parametrize("pictures", [7, "x", [None], [{"key": "../x", "name": "", "width": 1, "height": 1}]])
def test_what_only_looks_like_pictures_in_an_imported_chat_is_passed_over(chats, show, pictures):
    chat_id = show(store_chat(chats, {"content": "Hi", "extras": {"pictures": pictures}}, "Hello"), "More")
    assert pictures_of(chats.messages(chat_id)[0]) == ()
    assert "More" in "".join(archive.as_markdown(chats.export(chat_id)))


def test_a_database_from_before_pictures_takes_them(tmp_path):
    marks = [f"PRAGMA application_id = {APPLICATION_ID}", "PRAGMA user_version = 1"]
    with contextlib.closing(sqlite3.connect(tmp_path / "old.db")) as connection:
        connection.executescript(";".join([*MIGRATIONS[0], *marks, FIRST_ROWS]))
    with (
        contextlib.closing(Database(tmp_path / "old.db")) as database,
        ChatStore(database).writing("c") as chat,
    ):
        chat.keep_pictures({RED.key: RED.picture})
    with (
        contextlib.closing(Database(tmp_path / "old.db")) as database,
        ChatStore(database).reading("c") as chat,
    ):
        assert (chat.picture(RED.key), chat.path(chat.leaf_id)[0].content) == (RED.picture, "Hi")
