"""The documents' rows in the database."""

import json
import time
from typing import NamedTuple

from plimsoll.chats.database import Database
from plimsoll.chats.text import title_from
from plimsoll.notebook.writing import Writing

_OPENING = 300  # characters from which a document without a name gets its title


class Listed(NamedTuple):
    id: int
    title: str


class NotebookStore:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.changes = 0  # moves whenever the list may have

    def list(self) -> list[Listed]:
        """The last to be changed comes first."""
        with self._database.reading() as connection:
            rows = connection.execute(
                "SELECT id, name, opening FROM notebooks ORDER BY updated_at DESC, id DESC"
            ).fetchall()
        return [Listed(row["id"], row["name"] or row["opening"]) for row in rows]

    def create(self, writing: Writing, name: str = "") -> int:
        with self._database.writing() as connection:
            cursor = connection.execute(
                """INSERT INTO notebooks (name, opening, created_at, updated_at, revision, generated, text)
                   VALUES (:name, :opening, :now, :now, 1, :generated, :text)""",
                _columns(writing) | {"name": name},
            )
        self.changes += 1
        assert cursor.lastrowid
        return cursor.lastrowid

    def read(self, document_id: int) -> tuple[Writing, int] | None:
        """Its writing and its revision."""
        if not 0 < document_id < 2**63:
            return None
        with self._database.reading() as connection:
            row = connection.execute(
                "SELECT text, generated, revision FROM notebooks WHERE id = ?", [document_id]
            ).fetchone()
        return (Writing.of(row["text"], json.loads(row["generated"])), row["revision"]) if row else None

    def revision(self, document_id: int) -> int | None:
        with self._database.reading() as connection:
            row = connection.execute("SELECT revision FROM notebooks WHERE id = ?", [document_id]).fetchone()
        return row["revision"] if row else None

    def write(self, document_id: int, writing: Writing, revision: int) -> None:
        self._change(
            """UPDATE notebooks SET opening = :opening, updated_at = :now, revision = :revision,
               generated = :generated, text = :text WHERE id = :id""",
            _columns(writing) | {"id": document_id, "revision": revision},
        )

    def rename(self, document_id: int, name: str) -> None:
        self._change("UPDATE notebooks SET name = :name WHERE id = :id", {"id": document_id, "name": name})

    def delete(self, document_id: int) -> None:
        self._change("DELETE FROM notebooks WHERE id = :id", {"id": document_id})

    def _change(self, statement: str, values: dict[str, object]) -> None:
        with self._database.writing() as connection:
            connection.execute(statement, values)
        self.changes += 1


def _columns(writing: Writing) -> dict[str, object]:
    first_line = writing.text.lstrip("# \t\n")[:_OPENING].partition("\n")[0]
    return {
        "opening": title_from(first_line),
        "now": time.time(),
        "generated": json.dumps(writing.generated),
        "text": writing.text,
    }
