"""One chat's tree of messages, within a transaction."""

import json
import sqlite3
import time
from collections.abc import Iterable
from dataclasses import replace

from plimsoll.chats.message import Message
from plimsoll.chats.rows import columns, message_from
from plimsoll.chats.search import index_message
from plimsoll.core.errors import PlimsollError

_GONE = "That message no longer exists. It may have been deleted in another tab."
_EVERY = 2**62
_SELECT = """
    SELECT m.*, (
        SELECT group_concat(id) FROM messages AS sibling
        WHERE sibling.chat_id = m.chat_id AND sibling.parent_id IS m.parent_id AND deleted_at IS NULL
    ) AS versions FROM messages AS m
"""
# From a message up: `count` of them, and further while they are no older than `since`.
_WITH_PATH = """
    WITH RECURSIVE path (id, parent_id, steps) AS (
        SELECT id, parent_id, 1 FROM messages WHERE id = :end
        UNION ALL
        SELECT up.id, up.parent_id, steps + 1 FROM path JOIN messages AS up ON up.id = path.parent_id
        WHERE steps < :count OR up.id >= :since
    )
"""


class Tree:
    def __init__(self, connection: sqlite3.Connection, chat_id: str, leaf_id: int | None) -> None:
        self.connection = connection
        self.chat_id = chat_id
        self.leaf_id = leaf_id  # the end of the selected branch

    def path(self, end: int | None, count: int | None = None, since: int | None = None) -> list[Message]:
        """Oldest first. With `count`, only that many from the end, or back to `since` if that is further."""
        rows = self.connection.execute(
            f"{_WITH_PATH} {_SELECT} WHERE m.id IN (SELECT id FROM path) ORDER BY m.id",
            {"end": end, "count": count or _EVERY, "since": since},
        )
        return [message_from(row) for row in rows]

    def everything(self) -> list[tuple[Message, bool]]:
        """Each message of every branch, parents first, and whether it is selected among its siblings."""
        rows = self.connection.execute(
            f"{_SELECT} WHERE m.chat_id = ? AND m.deleted_at IS NULL ORDER BY m.id", [self.chat_id]
        )
        return [(message_from(row), bool(row["selected"])) for row in rows]

    def get(self, message_id: int | None) -> Message:
        row = self.connection.execute(
            f"{_SELECT} WHERE m.id = ? AND m.chat_id = ? AND m.deleted_at IS NULL",
            [_storable(message_id), self.chat_id],
        ).fetchone()
        if row is None:
            raise PlimsollError(_GONE)
        return message_from(row)

    def add(self, parent_id: int | None, message: Message) -> Message:
        """It becomes the selected version, and the end of the branch."""
        self._deselect_children(parent_id)
        values = columns(message) | {
            "chat_id": self.chat_id,
            "parent_id": parent_id,
            "created_at": time.time(),
            "pinned": message.pinned,
        }
        new_id = self.connection.execute(
            f"INSERT INTO messages ({', '.join(values)}) VALUES ({', '.join('?' * len(values))})",
            list(values.values()),
        ).lastrowid
        assert new_id is not None
        added = replace(message, id=new_id, parent_id=parent_id)
        index_message(self.connection, added)
        self._end_at(new_id)
        return added

    def add_copies(self, parent_id: int | None, messages: Iterable[Message]) -> None:
        for message in messages:
            parent_id = self.add(parent_id, replace(message, unseen=())).id  # those ids are the originals'

    def select(self, message_id: int) -> None:
        """Shows the branch through this message, and below it the one that was last shown."""
        passed_over = self.connection.execute(
            f"{_WITH_PATH} SELECT id, parent_id FROM messages"
            " WHERE id IN (SELECT id FROM path) AND NOT selected",
            {"end": message_id, "count": _EVERY, "since": None},
        ).fetchall()
        for each, parent_id in passed_over:
            self._choose(each, parent_id)
        self._descend_from(message_id)

    def prefer(self, messages: Iterable[Message]) -> None:
        """Selects each among its siblings only."""
        for message in messages:
            self._choose(message.id, message.parent_id)
        self._descend_from(None)

    def pin(self, message_id: int, pinned: bool) -> None:
        self.connection.execute("UPDATE messages SET pinned = ? WHERE id = ?", [pinned, message_id])

    def remove(self, message: Message) -> None:
        """Only this one goes: its parent takes over its children."""
        self.select(message.id)
        children = self.connection.execute("SELECT id FROM messages WHERE parent_id = ?", [message.id])
        self.connection.execute(
            "UPDATE messages SET selected = 0, deleted_at = ?, orphans = ? WHERE id = ?",
            [time.time(), json.dumps([child for (child,) in children]), message.id],
        )
        self.connection.execute(
            "UPDATE messages SET parent_id = ? WHERE parent_id = ?", [message.parent_id, message.id]
        )
        self._select_a_child(message.parent_id)
        self._descend_from(message.parent_id)

    def restore(self, message_id: int) -> None:
        row = self.connection.execute(
            "SELECT parent_id, orphans FROM messages WHERE id = ? AND chat_id = ? AND deleted_at IS NOT NULL",
            [_storable(message_id), self.chat_id],
        ).fetchone()
        if row is None:
            raise PlimsollError("That message can no longer be brought back.")
        self.connection.executemany(
            "UPDATE messages SET parent_id = ? WHERE id = ? AND parent_id IS ?",
            [(message_id, child, row["parent_id"]) for child in self._with_their_orphans(row["orphans"])],
        )
        self.connection.execute(
            "UPDATE messages SET deleted_at = NULL, orphans = NULL WHERE id = ?", [message_id]
        )
        self._select_a_child(message_id)
        self.select(message_id)

    def clear(self) -> None:
        self.connection.execute("DELETE FROM messages WHERE chat_id = ?", [self.chat_id])
        self._end_at(None)

    def _with_their_orphans(self, orphans: str) -> list[int]:
        """One that has been deleted since has passed its own children up as well."""
        rows = self.connection.execute(
            """WITH RECURSIVE heirs (id) AS (
                SELECT value FROM json_each(?)
                UNION
                SELECT value FROM heirs JOIN messages AS m ON m.id = heirs.id, json_each(m.orphans)
            ) SELECT id FROM heirs""",
            [orphans],
        )
        return [heir for (heir,) in rows]

    def _choose(self, message_id: int, parent_id: int | None) -> None:
        self._deselect_children(parent_id)
        self.connection.execute("UPDATE messages SET selected = 1 WHERE id = ?", [message_id])

    def _deselect_children(self, parent_id: int | None) -> None:
        self.connection.execute(
            "UPDATE messages SET selected = 0 WHERE chat_id = ? AND parent_id IS ? AND selected",
            [self.chat_id, parent_id],
        )

    def _select_a_child(self, parent_id: int | None) -> None:
        """The newest, unless one is selected already."""
        self.connection.execute(
            """UPDATE messages SET selected = 1 WHERE id = (
                SELECT id FROM messages WHERE chat_id = ? AND parent_id IS ? AND deleted_at IS NULL
                ORDER BY selected DESC, id DESC LIMIT 1)""",
            [self.chat_id, parent_id],
        )

    def _descend_from(self, message_id: int | None) -> None:
        (leaf_id,) = self.connection.execute(
            """WITH RECURSIVE down (id) AS (
                SELECT id FROM messages WHERE chat_id = ? AND parent_id IS ? AND selected
                UNION ALL
                SELECT child.id FROM down
                JOIN messages AS child ON child.parent_id = down.id AND child.selected
            ) SELECT max(id) FROM down""",
            [self.chat_id, message_id],
        ).fetchone()
        self._end_at(leaf_id or message_id)

    def _end_at(self, leaf_id: int | None) -> None:
        self.leaf_id = leaf_id
        self.connection.execute("UPDATE chats SET leaf_id = ? WHERE id = ?", [leaf_id, self.chat_id])


def _storable(message_id: int | None) -> int | None:
    """SQLite would raise OverflowError."""
    return message_id if message_id is not None and 0 < message_id < _EVERY else None
