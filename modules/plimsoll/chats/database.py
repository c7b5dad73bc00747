"""The SQLite file that holds chats and notebooks."""

import contextlib
import sqlite3
import threading
from collections.abc import Iterator
from pathlib import Path

from plimsoll import __version__
from plimsoll.chats.read_only import connect_to_read
from plimsoll.chats.schema import APPLICATION_ID, MIGRATIONS
from plimsoll.core.errors import PlimsollError

_START_AFRESH = "move it elsewhere to start without its chats"


class Database:
    """Any thread may use it. A file that is damaged, newer or another program's is refused untouched."""

    def __init__(self, path: Path | None, read_only: bool = False) -> None:
        """With no path it lives in memory, and nothing of it reaches the disk.

        With `read_only` the file stays as it is, and its disk may be full or write-protected.
        """
        self._path = path or ":memory:"
        self._lock = threading.Lock()
        self._closed = False
        with self._plain_errors(), contextlib.ExitStack() as on_failure:
            self._connection = connect_to_read(path) if path and read_only else _connect(path)
            on_failure.callback(lambda: self._connection.close())
            with self.reading():
                version = self._check_file()
            if read_only and version < len(MIGRATIONS):
                self._go_on_in_memory()
            writes = path and not read_only
            self._connection.execute("PRAGMA journal_mode = WAL" if writes else "PRAGMA temp_store = MEMORY")
            self._connection.row_factory = sqlite3.Row
            if version < len(MIGRATIONS):
                self._migrate()
            # Only now, so that a migration can rebuild a table without setting off its cascades.
            self._connection.execute("PRAGMA foreign_keys = ON")
            on_failure.pop_all()

    def reading(self) -> contextlib.AbstractContextManager[sqlite3.Connection]:
        return self._transaction("BEGIN")

    def writing(self) -> contextlib.AbstractContextManager[sqlite3.Connection]:
        """All of the block is saved, or none of it."""
        return self._transaction("BEGIN IMMEDIATE")

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._connection.close()

    @contextlib.contextmanager
    def _transaction(self, begin: str) -> Iterator[sqlite3.Connection]:
        with self._lock, self._plain_errors():
            if self._closed:
                raise PlimsollError("Plimsoll is shutting down. Start it again to go on.")
            with self._connection:
                self._connection.execute(begin)
                yield self._connection

    def _pragma(self, name: str) -> int:
        return int(self._connection.execute(f"PRAGMA {name}").fetchone()[0])

    def _check_file(self) -> int:
        """Returns the version of its format."""
        has_tables = self._connection.execute("SELECT 1 FROM sqlite_master").fetchone()
        if has_tables and self._pragma("application_id") != APPLICATION_ID:
            raise PlimsollError(f"{self._path} is another program's database. Move it elsewhere.")
        version = self._pragma("user_version")
        if version > len(MIGRATIONS):
            raise PlimsollError(
                f"{self._path} was written by a newer Plimsoll than {__version__}. "
                f"Upgrade Plimsoll, or {_START_AFRESH}."
            )
        if self._connection.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
            raise self._damaged("it fails SQLite's check")
        return version

    def _go_on_in_memory(self) -> None:
        with contextlib.closing(self._connection) as file:
            self._connection = _connect(None)
            file.backup(self._connection)

    def _migrate(self) -> None:
        with self.writing() as connection:
            # Read again under the write lock: another Plimsoll may be starting too.
            for step in MIGRATIONS[self._pragma("user_version") :]:
                for statement in step:
                    connection.execute(statement)
            connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            connection.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")

    @contextlib.contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.OperationalError, OSError) as error:
            reason = error.strerror if isinstance(error, OSError) else error
            raise PlimsollError(
                f"Could not use {self._path}: {reason}. Check that the disk has room, "
                "that the folder is writable, and that no other program has the file open."
            ) from error
        except sqlite3.DatabaseError as error:
            if type(error) is not sqlite3.DatabaseError:
                raise  # its other subclasses are mistakes in a statement, not in the file
            raise self._damaged(str(error)) from error

    def _damaged(self, reason: str) -> PlimsollError:
        return PlimsollError(
            f"{self._path} is damaged ({reason}) and has been left as it is. "
            f"Restore it from a backup, or {_START_AFRESH}."
        )


def _connect(path: Path | None) -> sqlite3.Connection:
    if path and not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600)  # chats are private
    return sqlite3.connect(path or ":memory:", isolation_level=None, check_same_thread=False)
