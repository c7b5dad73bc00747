"""The tree of messages, in SQL."""

import json
import sqlite3
import time
import uuid
from dataclasses import asdict

from plimsoll.chats.database import Database
from plimsoll.chats.message import ChatSummary, Message, Role, State
from plimsoll.chats.text import title_from, whole_characters
from plimsoll.core.errors import PlimsollError
from plimsoll.core.events import Usage

_WITH_BRANCH = """
    WITH RECURSIVE branch (id) AS (
        SELECT id FROM messages WHERE chat_id = ? AND parent_id IS NULL AND selected
        UNION ALL
        SELECT child.id FROM branch JOIN messages AS child ON child.parent_id = branch.id AND child.selected
    )
"""


class ChatStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def summaries(self, limit: int) -> list[ChatSummary]:
        with self._database.reading() as connection:
            rows = connection.execute(
                "SELECT id, title, updated_at FROM chats ORDER BY updated_at DESC LIMIT ?", [limit]
            )
            return [ChatSummary(*row) for row in rows]

    def branch(self, chat_id: str) -> list[Message]:
        with self._database.reading() as connection:
            rows = connection.execute(
                f"{_WITH_BRANCH} SELECT messages.* FROM branch JOIN messages USING (id) ORDER BY branch.id",
                [whole_characters(chat_id)],
            )
            return [_message(row) for row in rows]

    def add_turn(self, chat_id: str | None, text: str) -> tuple[str, int]:
        """Adds the user's message and an empty reply. Returns the ids of the chat and the reply."""
        with self._database.writing() as connection:
            if chat_id is None:
                chat_id, parent_id, now = uuid.uuid4().hex, None, time.time()
                connection.execute(
                    "INSERT INTO chats (id, title, created_at, updated_at) VALUES (?, ?, ?, ?)",
                    [chat_id, title_from(text), now, now],
                )
            else:
                parent_id = _last_message(connection, chat_id)["id"]
            question_id = _add(connection, chat_id, parent_id, "user", text, "done")
            return chat_id, _add(connection, chat_id, question_id, "assistant", "", "streaming")

    def add_sibling_of_last_reply(self, chat_id: str) -> int:
        with self._database.writing() as connection:
            last = _last_message(connection, chat_id)
            connection.execute("UPDATE messages SET selected = 0 WHERE id = ?", [last["id"]])
            return _add(connection, chat_id, last["parent_id"], "assistant", "", "streaming")

    def save_reply(self, reply: Message) -> None:
        """Does nothing if its chat has been deleted."""
        with self._database.writing() as connection:
            connection.execute(
                """UPDATE messages SET content = ?, state = ?, model = ?, seed = ?, usage = ?,
                   finish_reason = ?, error = ?, notes = ? WHERE id = ?""",
                [
                    reply.content,
                    reply.state,
                    reply.model,
                    None if reply.seed is None else str(reply.seed),
                    json.dumps(asdict(reply.usage)) if reply.usage else None,
                    reply.finish_reason,
                    reply.error,
                    json.dumps(reply.notes),
                    reply.id,
                ],
            )

    def fail_unfinished(self, error: str) -> None:
        with self._database.writing() as connection:
            connection.execute(
                "UPDATE messages SET state = 'failed', error = ? WHERE state = 'streaming'", [error]
            )

    def delete(self, chat_id: str) -> None:
        with self._database.writing() as connection:
            connection.execute("DELETE FROM chats WHERE id = ?", [whole_characters(chat_id)])


def _last_message(connection: sqlite3.Connection, chat_id: str) -> sqlite3.Row:
    row: sqlite3.Row | None = connection.execute(
        f"{_WITH_BRANCH} SELECT id, parent_id FROM messages WHERE id = (SELECT max(id) FROM branch)",
        [whole_characters(chat_id)],
    ).fetchone()
    if row is None:
        raise PlimsollError("This chat no longer exists. Start a new one.")
    return row


def _add(
    connection: sqlite3.Connection, chat_id: str, parent_id: int | None, role: Role, text: str, state: State
) -> int:
    now = time.time()
    connection.execute("UPDATE chats SET updated_at = ? WHERE id = ?", [now, chat_id])
    message_id = connection.execute(
        """INSERT INTO messages (chat_id, parent_id, created_at, role, state, content)
           VALUES (?, ?, ?, ?, ?, ?)""",
        [chat_id, parent_id, now, role, state, text],
    ).lastrowid
    assert message_id is not None
    return message_id


def _message(row: sqlite3.Row) -> Message:
    return Message(
        id=row["id"],
        role=row["role"],
        content=row["content"],
        state=row["state"],
        model=row["model"],
        seed=None if row["seed"] is None else int(row["seed"]),
        usage=Usage(**json.loads(row["usage"])) if row["usage"] else None,
        finish_reason=row["finish_reason"],
        error=row["error"],
        notes=tuple(json.loads(row["notes"])),
    )
