"""What the model has already written, by everything that it depended on."""

import contextlib
import hashlib
import json
import logging
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from plimsoll.core.model import ModelFacts
from plimsoll.documents.document import Document

_log = logging.getLogger(__name__)
_MOST_ROWS = 50_000
_SCHEMA = """
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS kept (key TEXT PRIMARY KEY, documents TEXT, value TEXT, written REAL);
"""


def key_of(*facts: object) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()


def fingerprint(document: Document) -> str:
    return hashlib.sha256(document.text.encode(errors="replace")).hexdigest()[:24]


def model_key(facts: ModelFacts) -> str:
    """A model that is replaced under the same name is another."""
    try:
        files = sorted(facts.path.iterdir()) if facts.path.is_dir() else [facts.path]
        changed = [file.stat().st_mtime_ns for file in files]
    except OSError:
        changed = []
    return key_of(str(facts.path), facts.size_bytes, changed)


class Kept:
    """A cache that the page and commands share. If its file cannot be used, work goes on without it.

    Without a path it lives in memory.
    """

    def __init__(self, path: Path | None) -> None:
        self.problem: str | None = None
        self._path = path
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None

    def get(self, key: str) -> str | None:
        with self._using(create=False) as connection:
            if connection and (
                row := connection.execute("SELECT value FROM kept WHERE key = ?", [key]).fetchone()
            ):
                return str(row[0])
        return None

    def put(self, key: str, value: str, fingerprints: Sequence[str]) -> None:
        with self._using(create=True) as connection:
            if connection:
                row = (key, " ".join(fingerprints), value, time.time())
                connection.execute("INSERT OR REPLACE INTO kept VALUES (?, ?, ?, ?)", row)
                self.problem = None

    def forget(self, document: Document) -> None:
        with self._using(create=False) as connection:
            if connection:
                connection.execute("DELETE FROM kept WHERE instr(documents, ?)", [fingerprint(document)])

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
            self._connection = None

    @contextlib.contextmanager
    def _using(self, create: bool) -> Iterator[sqlite3.Connection | None]:
        with self._lock:
            try:
                if not self._connection and (create or (self._path and self._path.exists())):
                    self._connection = self._open()
            except (sqlite3.Error, OSError) as error:
                self._give_up(error)
            try:
                yield self._connection
            except sqlite3.Error as error:
                self._give_up(error)

    def _open(self) -> sqlite3.Connection:
        if self._path and not self._path.exists():
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.touch(mode=0o600)  # notes are as private as their documents
        connection = sqlite3.connect(self._path or ":memory:", isolation_level=None, check_same_thread=False)
        try:
            connection.executescript(_SCHEMA)
            connection.execute(
                "DELETE FROM kept WHERE key NOT IN (SELECT key FROM kept ORDER BY written DESC LIMIT ?)",
                [_MOST_ROWS],
            )
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    def _give_up(self, error: Exception) -> None:
        _log.debug("Could not use %s: %s", self._path, error)
        self.problem = (
            f"Finished parts could not be kept in {self._path} ({error}), so this job cannot resume. "
            "Check that the disk has room, or delete that file."
        )
