import contextlib
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest

from plimsoll.chats.database import Database
from plimsoll.chats.message import Message
from plimsoll.chats.schema import APPLICATION_ID, MIGRATIONS
from plimsoll.chats.store import ChatStore
from plimsoll.core.errors import PlimsollError
from plimsoll.notebook.store import NotebookStore

# As the first release wrote them. Users have such rows, so these never change.
FIRST_ROWS = """
    INSERT INTO chats (id, title, created_at, updated_at, leaf_id, setup) VALUES ('c', 'Old', 1, 2, 1,
        '{"mode": "chat-instruct", "system_prompt": "a", "character": "b", "persona": "c",
          "authors_note": "d", "story": "e", "story_covers": 2, "thinking": true}');
    INSERT INTO messages (chat_id, created_at, role, state, seed, usage, notes, unseen, content)
    VALUES ('c', 1, 'assistant', 'done', '18446744073709551615',
        '{"prompt_tokens": 9, "cached_tokens": 1, "reply_tokens": 3,
          "prompt_seconds": 2.0, "reply_seconds": 0.5, "reply_steps": 3}', '["A note."]', '[[4, 5]]', 'Hi');
    INSERT INTO notebooks (name, opening, created_at, updated_at, revision, generated, text)
    VALUES ('', 'Once', 1, 2, 7, '[[4, 9]]', 'Once upon');
"""


def add_chat(store, *texts):
    with store.writing(None) as chat:
        chat.add_copies(None, [Message(0, "user", text) for text in texts])
    return chat.chat_id


@pytest.fixture
def path(tmp_path):
    """A closed database with one chat."""
    path = tmp_path / "new folder" / "chats.db"
    with contextlib.closing(Database(path)) as database:
        add_chat(ChatStore(database), "Hello " * 5000)
    return path


def execute(path, statement):
    with contextlib.closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement).fetchall()


def assert_refused_untouched(path, words):
    before = path.read_bytes()
    with pytest.raises(PlimsollError, match=words) as caught:
        Database(path)
    assert str(path) in str(caught.value)
    assert path.read_bytes() == before


def test_a_new_file_is_private_versioned_and_in_wal_mode(path):
    assert path.stat().st_mode & 0o077 == 0
    assert execute(path, "PRAGMA user_version") == [(len(MIGRATIONS),)]
    assert execute(path, "PRAGMA journal_mode") == [("wal",)]


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"Not a database at all." * 100,
        lambda data: data[: len(data) // 2],
        lambda data: data[:8192] + b"\xff" * 8192 + data[16384:],
    ],
    ids=["something else", "cut off", "overwritten in the middle"],
)
def test_a_damaged_file_is_refused(path, damage):
    path.write_bytes(damage(path.read_bytes()))
    assert_refused_untouched(path, "is damaged")


def test_a_newer_file_is_refused(path):
    execute(path, "PRAGMA user_version = 999")
    assert_refused_untouched(path, "newer Plimsoll")


def test_another_programs_file_is_refused(tmp_path):
    execute(tmp_path / "other.db", "CREATE TABLE recipes (name)")
    assert_refused_untouched(tmp_path / "other.db", "another program")


def test_a_path_that_cannot_be_used_says_so(path):
    with pytest.raises(PlimsollError, match="Could not use"):
        Database(path / "below a file.db")


def test_a_later_format_is_reached_by_its_missing_steps(path, monkeypatch):
    step = ("ALTER TABLE chats ADD COLUMN extra DEFAULT 7",)
    monkeypatch.setattr("plimsoll.chats.database.MIGRATIONS", (*MIGRATIONS, step))
    Database(path).close()
    Database(path).close()
    assert execute(path, "SELECT extra FROM chats") == [(7,)]


def test_a_failed_migration_changes_nothing(path, monkeypatch):
    step = ("DROP TABLE messages", "DROP TABLE missing")
    monkeypatch.setattr("plimsoll.chats.database.MIGRATIONS", (*MIGRATIONS, step))
    assert_refused_untouched(path, "missing")


def test_many_threads_can_write(database):
    store = ChatStore(database)
    with ThreadPoolExecutor(8) as pool:
        chat_ids = list(pool.map(lambda n: add_chat(store, str(n)), range(40)))
    assert [store.branch(chat_id)[0].content for chat_id in chat_ids] == [str(n) for n in range(40)]


def test_a_very_deep_chat_can_be_read_and_deleted(database):
    store = ChatStore(database)
    chat_id = add_chat(store, *["Again"] * 3000)
    assert len(store.branch(chat_id)) == 3000
    with store.writing(chat_id) as chat:
        chat.update(deleted_at=1)
    store.purge(2)
    with database.reading() as connection:
        assert connection.execute("SELECT count(*) FROM messages").fetchone()[0] == 0


def test_rows_of_the_first_format_stay_readable(tmp_path):
    marks = [f"PRAGMA application_id = {APPLICATION_ID}", "PRAGMA user_version = 1"]
    with contextlib.closing(sqlite3.connect(tmp_path / "old.db")) as connection:
        connection.executescript(";".join([*MIGRATIONS[0], *marks, FIRST_ROWS]))
    with contextlib.closing(Database(tmp_path / "old.db")) as database:
        with ChatStore(database).reading("c") as chat:
            setup, [reply] = chat.setup(), chat.path(chat.leaf_id)
        writing, revision = NotebookStore(database).read(1)
    assert (setup.mode, setup.story_covers, setup.thinking) == ("chat-instruct", 2, True)
    assert [setup.system_prompt, setup.character, setup.persona, setup.authors_note, setup.story] == [
        *"abcde"
    ]
    assert (reply.content, reply.seed) == ("Hi", 2**64 - 1)
    assert (reply.notes, reply.unseen) == (("A note.",), ((4, 5),))
    assert (reply.usage.prompt_speed, reply.usage.reply_speed) == (4, 6)
    assert (writing.text, writing.generated, revision) == ("Once upon", ((4, 9),), 7)
