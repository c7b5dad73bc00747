"""The chats of one database, in SQL."""

import contextlib
import json
import re
import sqlite3
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping

import pydantic

from plimsoll.chats.database import Database
from plimsoll.chats.message import ChatSummary, Message
from plimsoll.chats.pictures.stored import pictures_of
from plimsoll.chats.rows import columns
from plimsoll.chats.search import Hit, index_message, index_title, search
from plimsoll.chats.setup import ChatSetup
from plimsoll.chats.tree import Tree
from plimsoll.core.errors import PlimsollError
from plimsoll.core.picture import Picture
from plimsoll.core.text import whole_characters

TEMPORARY_PREFIX = "temporary-"


class NoSuchChat(PlimsollError):
    def __init__(self) -> None:
        super().__init__("This chat no longer exists. Start a new one.")


class StoredChat(Tree):
    """A chat's own row, files and pictures, and its tree, within a transaction."""

    def __init__(self, connection: sqlite3.Connection, chat_id: str) -> None:
        row = connection.execute(
            "SELECT * FROM chats WHERE id = ? AND deleted_at IS NULL", [whole_characters(chat_id)]
        ).fetchone()
        if row is None:
            raise NoSuchChat
        super().__init__(connection, chat_id, row["leaf_id"])
        self.row: sqlite3.Row = row  # as it was when the transaction began

    def setup(self) -> ChatSetup:
        try:
            return ChatSetup.model_validate_json(self.row["setup"])
        except pydantic.ValidationError as error:
            reason = error.errors()[0]["msg"]
            raise PlimsollError(f"This chat's set-up cannot be read ({reason}). Start a new chat.") from error

    def update(self, **values: object) -> None:
        assignments = ", ".join(f"{name} = ?" for name in values)
        self.connection.execute(
            f"UPDATE chats SET {assignments} WHERE id = ?", [*values.values(), self.chat_id]
        )

    def adopt_id(self, wanted: str) -> None:
        """For a chat that is still empty. It keeps its own if that is taken, or is not of our form."""
        taken = self.connection.execute("SELECT 1 FROM chats WHERE id = ?", [wanted]).fetchone()
        if re.fullmatch("[0-9a-f]{32}", wanted) and not taken:
            self.update(id=wanted)
            self.chat_id = wanted

    def rename(self, title: str) -> None:
        self.update(title=title)
        index_title(self.connection, self.chat_id, title)

    def backdate(self, message_id: int, created_at: float) -> None:
        self.connection.execute("UPDATE messages SET created_at = ? WHERE id = ?", [created_at, message_id])

    def set_extras(self, message_id: int, extras: dict[str, object]) -> None:
        self.connection.execute(
            "UPDATE messages SET extras = ? WHERE id = ?", [json.dumps(extras), message_id]
        )

    def files(self) -> dict[str, str]:
        rows = self.connection.execute("SELECT key, text FROM chat_files WHERE chat_id = ?", [self.chat_id])
        return {row["key"]: row["text"] for row in rows}

    def file(self, key: str) -> str | None:
        row = self.connection.execute(
            "SELECT text FROM chat_files WHERE chat_id = ? AND key = ?", [self.chat_id, whole_characters(key)]
        ).fetchone()
        return row["text"] if row else None

    def keep_files(self, files: Mapping[str, str]) -> None:
        self.connection.executemany(
            "INSERT OR REPLACE INTO chat_files VALUES (?, ?, ?)",
            [(self.chat_id, whole_characters(key), whole_characters(text)) for key, text in files.items()],
        )

    def picture(self, key: str) -> Picture | None:
        row = self.connection.execute(
            "SELECT data, media_type, width, height FROM chat_pictures WHERE chat_id = ? AND key = ?",
            [self.chat_id, whole_characters(key)],
        ).fetchone()
        return Picture(*row) if row else None

    def pictures_in(self, messages: Iterable[Message]) -> dict[str, Picture]:
        keys = dict.fromkeys(each.key for message in messages for each in pictures_of(message))
        return {key: picture for key in keys if (picture := self.picture(key))}

    def keep_pictures(self, pictures: Mapping[str, Picture]) -> None:
        self.connection.executemany(
            "INSERT OR IGNORE INTO chat_pictures VALUES (?, ?, ?, ?, ?, ?)",
            [
                (self.chat_id, key, it.media_type, it.width, it.height, it.data)
                for key, it in pictures.items()
            ],
        )


class ChatStore:
    def __init__(self, database: Database, temporary: bool = False) -> None:
        self._database = database
        self._temporary = temporary

    @contextlib.contextmanager
    def reading(self, chat_id: str) -> Iterator[StoredChat]:
        with self._database.reading() as connection:
            yield StoredChat(connection, chat_id)

    @contextlib.contextmanager
    def writing(self, chat_id: str | None) -> Iterator[StoredChat]:
        """None makes a chat. All of the block is saved, or none of it."""
        with self._database.writing() as connection:
            if chat_id is None:
                chat_id, now = (TEMPORARY_PREFIX if self._temporary else "") + uuid.uuid4().hex, time.time()
                connection.execute(
                    "INSERT INTO chats (id, title, created_at, updated_at) VALUES (?, '', ?, ?)",
                    [chat_id, now, now],
                )
            yield StoredChat(connection, chat_id)

    def summaries(self, limit: int = -1) -> list[ChatSummary]:
        """Pinned ones first, and then the most recently used."""
        with self._database.reading() as connection:
            rows = connection.execute(
                """SELECT id, title, updated_at, pinned FROM chats WHERE deleted_at IS NULL
                   ORDER BY pinned DESC, updated_at DESC LIMIT ?""",
                [limit],
            )
            return [ChatSummary(row[0], row[1], row[2], bool(row[3]), self._temporary) for row in rows]

    def search(self, query: str, limit: int) -> list[Hit]:
        with self._database.reading() as connection:
            return search(connection, whole_characters(query), limit, self._temporary)

    def branch(self, chat_id: str, count: int | None = None, since: int | None = None) -> list[Message]:
        """The selected one, or its end. Empty if there is no such chat."""
        with contextlib.suppress(NoSuchChat), self.reading(chat_id) as chat:
            return chat.path(chat.leaf_id, count, since)
        return []

    def save_reply(self, reply: Message) -> None:
        """Also in a deleted chat, which may yet be brought back."""
        values = columns(reply)
        assignments = ", ".join(f"{name} = ?" for name in values)
        with self._database.writing() as connection:
            statement = f"UPDATE messages SET {assignments} WHERE id = ?"
            if connection.execute(statement, [*values.values(), reply.id]).rowcount:
                index_message(connection, reply)

    def fail_unfinished(self, error: str) -> None:
        with self._database.writing() as connection:
            rows = connection.execute("SELECT id, content FROM messages WHERE state = 'streaming'").fetchall()
            for message_id, content in rows:
                index_message(connection, Message(message_id, "assistant", content))
            connection.execute(
                "UPDATE messages SET state = 'failed', error = ? WHERE state = 'streaming'", [error]
            )

    def restore(self, chat_id: str) -> None:
        with self._database.writing() as connection:
            statement = "UPDATE chats SET deleted_at = NULL WHERE id = ?"
            if not connection.execute(statement, [whole_characters(chat_id)]).rowcount:
                raise PlimsollError("That chat can no longer be brought back.")

    def purge(self, before: float) -> None:
        """Erases what was deleted before that time."""
        with self._database.writing() as connection:
            connection.execute("DELETE FROM chats WHERE deleted_at <= ?", [before])
            connection.execute(
                """DELETE FROM chat_pictures AS p
                   WHERE chat_id IN (SELECT chat_id FROM messages WHERE deleted_at <= :before)
                   AND NOT EXISTS (
                       SELECT 1 FROM messages WHERE chat_id = p.chat_id AND instr(extras, p.key)
                       AND (deleted_at IS NULL OR deleted_at > :before))""",
                {"before": before},
            )
            connection.execute("DELETE FROM messages WHERE deleted_at <= ?", [before])
